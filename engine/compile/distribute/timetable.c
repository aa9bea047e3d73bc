/* On which stages and in which section each node of a whole step runs, and so what must travel. Every rank
 * comes to the same timetable. */
#include "compile/distribute/stages.h"
#include "compile/training.h"
#include "ir/numbers.h"
#include "ops/collective/collective.h"

typedef struct {
    Builder *b;
    const Staging *staging;
    Timetable *table;
    StageSet all;
    const Value *loss;
} Planner;

static Duty *duty_of(const Planner *p, const Node *node) {
    return &p->table->duties[node->id];
}

static bool overwrites(const Node *node, int input) {
    return input < 32 && node->op->overwrites & INPUT_BIT(input) && node->in[input];
}

/* ---- Stages ---- */

/* An update waits until the previous stage has its gradients. But under a memory limit it follows its own
 * gradient at once, or all the spilled sums would be resident together. */
static void find_duties(const Planner *p) {
    EACH_NODE_REVERSED (node, p->b->graph) {
        const Placement *placement = &node->placement;
        Duty *duty = duty_of(p, node);
        int stage = stage_of(node);
        duty->is_forward =
            p->b->options->train.is_scoring ||
            (stage != NO_STAGE && placement->role == ROLE_FORWARD && !placement->once_per_update);
        duty->stages = node->op->has_effect || node->op->overwrites ? p->all : 0;
        for (int i = 0; i < node->n_out; i++) {
            duty->stages |= node->out[i]->n_results ? p->all : 0;
            EACH_USE (use, node->out[i]) {
                duty->stages |= duty_of(p, use->node)->stages;
                duty->is_forward |= duty_of(p, use->node)->is_forward;
            }
        }
        duty->stages = stage == NO_STAGE ? duty->stages : stage_bit((unsigned)stage);
        duty->section = duty->is_forward || node_is_constant(node)              ? SECTION_FORWARD
                        : placement->once_per_update && !p->staging->is_limited ? SECTION_UPDATE
                                                                                : SECTION_BACKWARD;
    }
}

/* ---- Sections ---- */

typedef enum { STAYS, GOES_FORWARD, GOES_BACK, GOES_STRAIGHT } Way;

/* `reader` is NULL for a result. */
static Way way_to(const Planner *p, const Value *value, const Node *reader, int stage) {
    int from = stage_of(value->producer);
    if (from == NO_STAGE || from == stage)
        return STAYS;
    int section = duty_of(p, value->producer)->section;
    if (section == SECTION_FORWARD && stage > from)
        return GOES_FORWARD;
    return section <= SECTION_BACKWARD && stage < from && stage_of(reader) != NO_STAGE &&
                   !reader->placement.once_per_update
               ? GOES_BACK
               : GOES_STRAIGHT;
}

static int section_of_arrival(const Planner *p, const Value *value, const Node *reader) {
    int made = value->producer ? duty_of(p, value->producer)->section : SECTION_FORWARD, section = made;
    for (StageSet stages = duty_of(p, reader)->stages; stages; stages &= stages - 1) {
        Way way = way_to(p, value, reader, (int)lowest_stage(stages));
        section = MAX(section, way == GOES_STRAIGHT ? exchange_after(made)
                               : way == GOES_BACK   ? SECTION_BACKWARD
                                                    : made);
    }
    return section;
}

static int section_of_last_reader(const Planner *p, const Value *value) {
    int section = SECTION_FORWARD;
    EACH_USE (use, value) {
        const Node *node = use->node;
        section = MAX(section, duty_of(p, node)->section);
        if (use->index == 0 && (node->op->is_view || node->op->is_window))
            section = MAX(section, section_of_last_reader(p, node->out[0]));
    }
    return section;
}

static int earliest_section(const Planner *p, const Node *node) {
    int section = duty_of(p, node)->section;
    for (int i = 0; i < node->n_in; i++) {
        if (node->in[i])
            section = MAX(section, section_of_arrival(p, node->in[i], node));
        if (overwrites(node, i))
            section = MAX(section, section_of_last_reader(p, node->in[i]));
    }
    EACH (earlier, node->after)
        section = MAX(section, (*earlier)->is_removed ? 0 : duty_of(p, *earlier)->section);
    return section;
}

/* Other micro batches run between a micro batch's sections, so what each changes must not be put off. */
static bool comes_too_late(const Planner *p, const Node *node) {
    const Duty *duty = duty_of(p, node);
    bool changes_each_time = node->op->overwrites && !node->placement.once_per_update;
    return duty->section > (duty->is_forward    ? SECTION_FORWARD
                            : changes_each_time ? SECTION_BACKWARD
                                                : MOST_SECTIONS - 2);
}

/* A reader of what a node overwrites may come after it in the list, so one sweep is not enough. */
static void find_sections(const Planner *p) {
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        EACH_NODE (node, p->b->graph) {
            int section = earliest_section(p, node);
            has_changed |= section > duty_of(p, node)->section;
            duty_of(p, node)->section = section;
            p->table->n_sections = MAX(p->table->n_sections, section + 1);
            if (!comes_too_late(p, node))
                continue;
            builder_replace(p->b, node);
            build_unsupported(p->b, "it would have to wait for the backward pass or for a later stage, "
                                    "while the next micro batch needs its outcome");
            return;
        }
    }
}

/* ---- Routes ---- */

static bool is_shared(const Planner *p, const Value *value) {
    if (!value || value_is_constant(value))
        return true;
    return value->variable ? !value->variable->copy_of_replica : p->table->routes[value->id].is_shared;
}

static bool gives_all_replicas_the_same(const Planner *p, const Node *node) {
    const Collective *how = collective_of(node);
    if (how)
        return how->alike.size == how->grouping.replicas ||
               (how->grouping.size == how->grouping.replicas &&
                (how->pattern == ALL_GATHER || (how->pattern == ALL_REDUCE && how->op != OPERATOR_LOCAL)));
    bool is_same = !node->op->varies && !node->op->spans_replicas;
    for (int i = 0; i < node->n_in; i++)
        is_same &= is_shared(p, node->in[i]);
    return is_same;
}

static void lead_to(const Planner *p, const Value *value, const Node *reader, StageSet stages) {
    Route *route = &p->table->routes[value->id];
    for (; stages; stages &= stages - 1) {
        int stage = (int)lowest_stage(stages);
        Way way = way_to(p, value, reader, stage);
        if (way == GOES_FORWARD)
            route->furthest_forward = MAX(route->furthest_forward, stage);
        if (way == GOES_BACK)
            route->furthest_back = MIN(route->furthest_back, stage);
        if (way == GOES_STRAIGHT) {
            route->updating |= stage_bit((unsigned)stage);
            p->table->n_sections =
                MAX(p->table->n_sections, exchange_after(duty_of(p, value->producer)->section) + 1);
        }
        if (way != STAYS && !type_is_numeric(value->type))
            build_unsupported(p->b, "node '%.200s' gives a %s, which cannot pass to another stage",
                              node_label(value->producer), weft_type_name(value->type));
    }
}

/* The loss and the scores are the last stage's. Every stage gets the anchors. */
static void find_routes(const Planner *p) {
    EACH_NODE (node, p->b->graph) {
        const Duty *duty = duty_of(p, node);
        bool is_same = gives_all_replicas_the_same(p, node);
        for (int i = 0; i < node->n_in; i++) {
            if (!node->in[i])
                continue;
            lead_to(p, node->in[i], node, duty->stages);
            Route *route = &p->table->routes[node->in[i]->id];
            route->holders |= duty->stages;
            route->writers |= overwrites(node, i) ? duty->stages : 0;
        }
        for (int i = 0; i < node->n_out; i++) {
            const Value *value = node->out[i];
            p->table->routes[value->id] = (Route){stage_of(node), stage_of(node), .is_shared = is_same};
            if (value->n_results)
                lead_to(p, value, NULL,
                        p->b->options->train.is_scoring || (value == p->loss && value->n_results == 1)
                            ? stage_bit(p->staging->count - 1)
                            : p->all);
        }
    }
}

bool make_timetable(Compilation *c, Timetable *out) {
    Builder *b = &c->builder;
    const Staging *staging = staging_of(c);
    Planner p = {b, staging, out, UINT64_MAX >> (MOST_STAGES - staging->count),
                 graph_find(c->graph, c->program->train->loss)};
    *out = (Timetable){BUILD_NEW(b, Duty, (size_t)c->graph->n_nodes + 1),
                       BUILD_NEW(b, Route, (size_t)c->graph->n_values + 1),
                       1 + (c->options->train.is_scoring ? SECTION_BACKWARD : SECTION_UPDATE)};
    if (build_failed(b))
        return false;
    find_duties(&p);
    find_sections(&p);
    if (!build_failed(b))
        find_routes(&p);
    return !build_failed(b);
}
