/* Leaves of a whole step what this rank's stage does, section by section, with an exchange before each. */
#include "compile/distribute/stages.h"
#include "ir/formulas.h"
#include "ops/collective/collective.h"

typedef struct {
    Builder *b;
    const Staging *staging;
    Timetable table;
    ARRAY(Node *) nodes; /* of the whole step, in order */
} Keeper;

/* Kept for the backward pass, a gathered weight would be there once for each micro batch under way. */
static void gather_again_for_gradients(Builder *b) {
    int n_nodes = b->graph->n_nodes;
    Value **again = BUILD_NEW(b, Value *, (size_t)b->graph->n_values + 1);
    for (Node *node = b->graph->first; node && !build_failed(b); node = node->next) {
        for (int i = 0; i < node->n_in && node->placement.role == ROLE_BACKWARD; i++) {
            Node *gather = producer_if(node->in[i], "ReplicatedAllGather");
            if (!gather || gather->id >= n_nodes || !gather->tags.is_on_shards ||
                stage_of(gather) != NO_STAGE)
                continue;
            Value **copy = &again[gather->out[0]->id];
            builder_replace(b, gather);
            b->before = node;
            b->placement.recompute = RECOMPUTE_CLONE;
            if (!*copy)
                build_like(b, gather, node_inputs(gather), copy);
            if (!build_failed(b))
                node_set_input(node, i, *copy);
        }
    }
}

/* ---- Variables ---- */

/* A stage that has let go of a variable cannot take it up again. */
static void place_variable(const Keeper *k, const Node *node, int input) {
    Variable *variable = node->in[input]->variable;
    const Route *route = &k->table.routes[node->in[input]->id];
    const char *name = variable->whole ? variable->whole->name : variable->name;
    bool changes_each_time =
        input < 32 && node->op->overwrites & INPUT_BIT(input) && !node->placement.once_per_update;
    if (changes_each_time && route->holders != route->writers)
        build_unsupported(k->b, "'%.200s' changes in each micro batch, so only one stage can read it", name);
    if (k->table.duties[node->id].is_forward && changes_each_time && route->writers & (route->writers - 1))
        build_unsupported(k->b, "'%.200s' is changed by several stages", name);
    if (k->staging->state == STAGES_PLACING) {
        variable->staging = k->staging;
        variable->holders = route->holders;
        variable->writers = route->writers;
    }
    bool is_held = !variable->holders || !(route->holders & ~variable->holders);
    if (!is_held || (route->writers && route->writers != variable->writers))
        build_unsupported(
            k->b, "for these inputs, '%.200s' is needed on other stages than for the first batch", name);
}

static void place_variables(const Keeper *k) {
    EACH (node, k->nodes)
        for (int i = 0; i < (*node)->n_in; i++)
            if ((*node)->in[i] && (*node)->in[i]->variable)
                place_variable(k, *node, i);
}

/* ---- Exchanges ---- */

typedef struct {
    Travellers leaving, arriving;
} Traffic;

static void travel(const Keeper *k, Travellers *list, Value *value, int stage) {
    Traveller traveller = {value_current(value), {(uint32_t)stage, k->table.routes[value->id].is_shared}};
    build_check_memory(k->b, ARRAY_PUSH(k->b->graph->arena, list, traveller));
}

static void add_traffic(const Keeper *k, int exchange, Value *value, Traffic *traffic) {
    const Route *route = &k->table.routes[value->id];
    int own = (int)k->staging->own, from = stage_of(value->producer);
    if (exchange == SECTION_FORWARD && from < own && own <= route->furthest_forward)
        travel(k, &traffic->arriving, value, own - 1);
    if (exchange == SECTION_BACKWARD && from <= own && own < route->furthest_forward)
        travel(k, &traffic->leaving, value, own + 1);
    if (exchange == SECTION_BACKWARD && route->furthest_back <= own && own < from)
        travel(k, &traffic->arriving, value, own + 1);
    if (exchange == SECTION_UPDATE && route->furthest_back < own && own <= from)
        travel(k, &traffic->leaving, value, own - 1);
    if (exchange != exchange_after(k->table.duties[value->producer->id].section))
        return;
    for (StageSet stages = route->updating; stages; stages &= stages - 1) {
        int to = (int)lowest_stage(stages);
        bool has_it = route->furthest_back <= to && to <= route->furthest_forward;
        if (!has_it && from == own)
            travel(k, &traffic->leaving, value, to);
        if (!has_it && to == own)
            travel(k, &traffic->arriving, value, from);
    }
}

/* Recomputing leaves alone what a node of the forward pass reads, and the activations must leave as they are.
 */
static Node *build_exchange(const Keeper *k, int exchange) {
    static const char *const names[] = {"from the stage before", "to and from the next stage",
                                        "to the stage before", "among the stages"};
    Traffic traffic = {0};
    EACH (node, k->nodes)
        for (int i = 0; i < (*node)->n_out && stage_of(*node) != NO_STAGE; i++)
            add_traffic(k, exchange, (*node)->out[i], &traffic);
    builder_append(k->b, exchange <= SECTION_BACKWARD ? ROLE_FORWARD : ROLE_BACKWARD);
    k->b->name = names[MIN((size_t)exchange, COUNT(names) - 1)];
    return op_stage_exchange(k->b, traffic.leaving, traffic.arriving);
}

static bool is_own(const Keeper *k, const Node *node) {
    return k->table.duties[node->id].stages & stage_bit(k->staging->own);
}

/* A fusion would take such a reader along to a later section, by which time the numbers are gone. */
static void pin_readers(const Keeper *k, Node *update) {
    int section = k->table.duties[update->id].section;
    EACH_USE (use, update->in[0]) {
        Node *reader = use->node;
        if (reader->op->is_elementwise && reader->placement.role == ROLE_OPTIMIZER &&
            k->table.duties[reader->id].section == section)
            build_check_memory(k->b, graph_add_order(k->b->graph, reader, update));
    }
}

static void lay_out_sections(const Keeper *k) {
    Builder *b = k->b;
    Node *previous = NULL;
    for (int section = 0; section < k->table.n_sections; section++) {
        Node *exchange = build_exchange(k, section);
        if (!exchange)
            return;
        if (previous)
            build_check_memory(b, graph_add_order(b->graph, previous, exchange));
        EACH (item, k->nodes) {
            Node *node = *item;
            int its = is_own(k, node) ? k->table.duties[node->id].section : MOST_SECTIONS;
            if (its == section)
                graph_move_to_end(b->graph, node);
            if (its == section && node->op->overwrites && node->in[0])
                pin_readers(k, node);
            if (section == SECTION_BACKWARD && its == SECTION_FORWARD && node->op->overwrites)
                build_check_memory(b, graph_add_order(b->graph, node, exchange));
        }
        previous = exchange;
    }
}

static void drop_other_stages(const Keeper *k) {
    builder_append(k->b, ROLE_FORWARD);
    EACH (item, k->nodes) {
        Node *node = *item;
        if (is_own(k, node))
            continue;
        for (int i = 0; i < node->n_out; i++) {
            Value *zero = node->out[i]->n_results ? scalar_like(k->b, node->out[i], 0) : NULL;
            if (zero && !build_failed(k->b))
                value_replace(k->b->graph, node->out[i], zero);
        }
        graph_remove(k->b->graph, node);
    }
}

void keep_own_stage(Compilation *c) {
    Keeper k = {&c->builder, staging_of(c)};
    if (!k.staging || k.staging->state == STAGES_MEASURING)
        return;
    join_tied_gradients(c);
    if (batches_under_way(k.staging, k.staging->own) > 1)
        gather_again_for_gradients(k.b);
    if (build_failed(k.b) || graph_sort(c->graph, &k.b->error) != WEFT_OK)
        return;
    remove_dead_nodes(c->graph);
    if (!make_timetable(c, &k.table))
        return;
    builder_append(k.b, ROLE_FORWARD);
    EACH_NODE (node, c->graph)
        if (!node_is_constant(node))
            build_check_memory(k.b, ARRAY_PUSH(c->graph->arena, &k.nodes, node));
    place_variables(&k);
    lay_out_sections(&k);
    if (!build_failed(k.b))
        drop_other_stages(&k);
}
