/* Rewrites a graph so that a variable, an activation or a constant is resident only around its uses. */
#include "compile/memory/memory.h"
#include "compile/passes.h"

#include "ops/collective/crossing.h"
#include "ops/shape/params.h"
#include "ops/transfer/transfers.h"

static bool computes(const Node *node) {
    return node->position != IS_VIEW && node->placement.role != ROLE_TRANSFER && !node_is_constant(node);
}

/* What should run while the load for `reader` is under way: all of the phase before,
 * or else the node before. It never lies in an earlier section of a stage. */
static Node *prefetch_point(const Node *reader) {
    int phase = reader->placement.scheduled_phase;
    Node *point = NULL;
    for (Node *node = reader->previous; node && !exchange_of(node); node = node->previous) {
        int its = node->placement.scheduled_phase;
        if (!computes(node) || (phase && (!its || its >= phase)))
            continue;
        if (point && (!phase || its != point->placement.scheduled_phase))
            break;
        point = node;
    }
    return point;
}

/* Without a `point`, nothing is fetched ahead. */
static Value *load_from(Builder *b, Node *point, Node *reader, Value *source, Part part) {
    int first_id = b->graph->n_nodes;
    build_for(b, reader);
    b->placement.scheduled_phase = 0; /* a phase would have it wait for the one before */
    Value *loaded = op_load(b, source, part, point);
    position_new_nodes(reader, first_id);
    if (point)
        position_new_nodes(point, first_id);
    return loaded;
}

static Value *load_for(Builder *b, Node *reader, Value *source, Part part) {
    return load_from(b, prefetch_point(reader), reader, source, part);
}

/* New nodes go right behind `node`, and may run in any phase. */
static void build_behind(Builder *b, Node *node) {
    build_for(b, node);
    b->before = node->next;
    b->placement.scheduled_phase = 0;
}

/* ---- Activations ---- */

void spill_after(Builder *b, Value *value, int position) {
    Node *reader = next_reader(value, position);
    if (!reader)
        return;
    build_behind(b, value->producer);
    Value *receipt = op_spill(b, value);
    if (build_failed(b))
        return;
    receipt->producer->position = value->producer->position;
    Value *loaded = load_for(b, reader, receipt, whole_part(value));
    redirect_later_readers(b, value, loaded, position);
    Node *point = prefetch_point(reader);
    /* Or the room could be claimed before the tensor has left, and nothing would be saved. */
    if (!build_failed(b) && (!point || point->position > value->producer->position))
        build_check_memory(b,
                           graph_add_order(b->graph, receipt->producer, loaded->producer->in[0]->producer));
}

/* ---- Weights that are read in several parts of a step are loaded for each ---- */

static bool share_a_load(const Node *a, const Node *b, bool holds) {
    bool is_held = holds && a->placement.role == ROLE_OPTIMIZER && b->placement.role == ROLE_BACKWARD;
    return (a->placement.role == b->placement.role || is_held) &&
           a->placement.scheduled_phase == b->placement.scheduled_phase &&
           a->placement.once_per_update == b->placement.once_per_update &&
           a->placement.recompute == b->placement.recompute;
}

static bool still_reads_original(const Use *use) {
    return use->node->placement.role != ROLE_TRANSFER && !node_is_constant(use->node);
}

static Node *first_unserved_reader(const Value *value) {
    Node *first = NULL;
    EACH_USE (use, value) {
        Node *reader = still_reads_original(use) ? real_reader(use->node) : NULL;
        if (reader && (!first || reader->position < first->position))
            first = reader;
    }
    return first;
}

static void serve_readers(Value *value, Value *copy, const Node *first, bool holds) {
    for (Use *use = value->uses, *next; use; use = next) {
        next = use->next;
        if (still_reads_original(use) && share_a_load(real_reader(use->node), first, holds))
            node_set_input(use->node, use->index, copy);
    }
}

/* ---- Variables ---- */

/* The value of these bytes after their last update in place; NULL if there is none. */
static Value *last_update(const Value *value, bool *is_every_time) {
    EACH_USE (use, value) {
        Value *updated = updated_output(use->node, use->index);
        *is_every_time |= updated && !use->node->placement.once_per_update;
        Value *next = updated                                             ? updated
                      : use->node->position == IS_VIEW && use->index == 0 ? use->node->out[0]
                                                                          : NULL;
        Value *last = next ? last_update(next, is_every_time) : NULL;
        if (last)
            return last;
        if (updated || (next && node_is(use->node, "Rejoin")))
            return next;
    }
    return NULL;
}

bool can_spill_variable(const Value *value) {
    bool is_every_time = false;
    const Value *last = last_update(value, &is_every_time);
    return !value->variable->is_settled && !value->variable->is_remote && value_bytes(value) > 0 &&
           (!last || value_bytes(last) == value_bytes(value));
}

static Value *store_behind(Builder *b, Value *variable, Value *data, size_t first_byte, bool is_every_time) {
    Node *writer = behind_views(data)->producer;
    build_behind(b, writer);
    b->placement.once_per_update = !is_every_time;
    Value *stored = op_store(b, variable, data, first_byte);
    if (!build_failed(b))
        stored->producer->position = writer->position;
    return stored;
}

static Node *consumer_of_type(const Value *value, const char *type) {
    EACH_USE (use, value)
        if (node_is(use->node, type))
            return use->node;
    return NULL;
}

/* Turns the windows of slice_update() into loads, and their rejoining into stores. A store waits for all
 * loads from the value that it replaces, so each load reads the value from two stores back: it can then run
 * one slice ahead. The first of a further update waits for them all, since its slices may be others and its
 * section of a stage a later one. */
static void stream_slices(Builder *b, Value *variable) {
    Value *latest = variable, *before_latest = variable;
    for (Node *window = consumer_of_type(variable, "Window"), *next; window && !build_failed(b);
         window = next) {
        const Use *use = window->out[0]->uses;
        Node *update = use->node;
        Value *updated = updated_output(update, use->index);
        Node *rejoin = consumer_of_type(updated, "Rejoin");

        next = consumer_of_type(rejoin->out[0], "Window");
        Part part = part_of(window);
        bool starts_again = latest != variable && !part.first_byte;
        node_set_input(update, use->index,
                       starts_again ? load_from(b, NULL, update, latest, part)
                                    : load_for(b, update, before_latest, part));
        before_latest = latest;
        latest = store_behind(b, latest, updated, part.first_byte, !update->placement.once_per_update);
        graph_remove(b->graph, window);
        graph_remove(b->graph, rejoin);
    }
}

/* Whether the variable is updated in slices, and nothing reads the outcome, or what lies between two updates.
 */
static bool is_only_sliced(const Value *variable) {
    const Value *latest = variable;
    for (const Node *window; (window = consumer_of_type(latest, "Window"));) {
        const Use *use = window->out[0]->uses;
        const Value *updated = use ? updated_output(use->node, use->index) : NULL;
        const Node *rejoin = updated ? consumer_of_type(updated, "Rejoin") : NULL;
        if (!rejoin || (latest != variable && !sole_consumer(latest)))
            return false;
        latest = rejoin->out[0];
    }
    return latest != variable && !value_is_used(latest);
}

static void make_remote(Compilation *c, Variable *variable) {
    Variables *variables = c->program->variables;
    const char *folder = c->options->memory_use.spill_folder;
    if (!variable->is_remote && folder) {
        if (!variables->spill.folder)
            variables->spill.folder = arena_text(&variables->arena, folder);
        if (!variables->spill.folder) {
            arena_error(&variables->arena, &c->builder.error);
            return;
        }
        variable->spill = &variables->spill;
        variable->spill_offset = variables->spill_bytes;
        variables->spill_bytes += ROUND_UP(variable_local_bytes(variable), 4096);
    }
    variable->is_remote = true;
}

static void load_results(Builder *b, Value *variable) {
    EACH (result, b->graph->results) {
        if (result->value != variable)
            continue;
        builder_append(b, ROLE_FORWARD);
        result->value = op_load(b, variable, whole_part(variable), NULL);
        result->value->n_results++;
        variable->n_results--;
    }
}

bool picks_few_rows(const Use *use) {
    const Node *node = use->node;
    return node_is(node, "Gather") && use->index == 0 && axis_of(node) == 0 && !node->is_ordered &&
           value_bytes(node->out[0]) > 0 && 2 * value_bytes(node->out[0]) <= value_bytes(node->in[0]);
}

static void load_picked_rows(Builder *b, Value *table) {
    for (Use *use = table->uses, *next; use && !build_failed(b); use = next) {
        next = use->next;
        if (!picks_few_rows(use))
            continue;
        Node *gather = use->node;
        build_for(b, gather);
        Value *rows = op_load_rows(b, table, gather->in[1]);
        if (build_failed(b))
            return;
        rows->producer->position = gather->position;
        value_replace(b->graph, gather->out[0], rows);
        graph_remove(b->graph, gather);
    }
}

/* A product in slices loads each by itself. */
static void load_read_windows(Builder *b, Value *variable) {
    for (Use *use = variable->uses, *next; use && !build_failed(b); use = next) {
        next = use->next;
        Node *window = use->node;
        if (!node_is(window, "Window") || is_pinned(window->out[0]))
            continue;
        Value *loaded = load_for(b, real_reader(window), variable, part_of(window));
        if (build_failed(b))
            return;
        value_replace(b->graph, window->out[0], loaded);
        graph_remove(b->graph, window);
    }
}

/* For a weight with one reader in the backward pass, and one update. */
bool can_hold_for_update(const Value *value) {
    const Node *backward = NULL, *update = NULL;
    EACH_USE (use, value) {
        const Node *reader = real_reader(use->node);
        if (reader->placement.role == ROLE_FORWARD && reader->placement.recompute != RECOMPUTE_CLONE)
            continue;
        bool updates = updated_output(use->node, use->index);
        if (use->node->op->is_window || (updates ? update : backward))
            return false;
        *(updates ? &update : &backward) = reader;
    }
    return value->variable && backward && update && update->placement.role == ROLE_OPTIMIZER &&
           backward->placement.role == ROLE_BACKWARD && share_a_load(update, backward, true);
}

void spill_variable(Compilation *c, Value *value, bool holds) {
    Builder *b = &c->builder;
    make_remote(c, value->variable);
    load_picked_rows(b, value);
    load_read_windows(b, value);
    for (Use *use = value->uses; use && !holds; use = use->next) {
        if (updated_output(use->node, use->index)) {
            slice_update(b, use->node, value);
            break;
        }
    }
    if (!holds && is_only_sliced(value))
        stream_slices(b, value);
    for (Node *reader; !build_failed(b) && (reader = first_unserved_reader(value));) {
        Value *loaded = load_for(b, reader, value, whole_part(value));
        serve_readers(value, loaded, reader, holds);
        bool is_every_time = false;
        Value *last = last_update(loaded, &is_every_time);
        if (last && !build_failed(b))
            store_behind(b, value, last, 0, is_every_time);
    }
    load_results(b, value);
}

/* ---- Constants ---- */

size_t source_bytes(const Value *value) {
    if (!value || value->data)
        return 0;
    size_t bytes = value->stored ? value_bytes(value) : 0;
    for (int i = 0; !value->stored && i < value->producer->n_in; i++)
        bytes += source_bytes(value->producer->in[i]);
    return bytes;
}

static Value *derive_each_run(Builder *b, Value *value, Node *reader) {
    if (!source_bytes(value))
        return value;
    if (value->stored)
        return load_for(b, reader, value, whole_part(value));
    const Node *node = value->producer;
    Value **in = BUILD_NEW(b, Value *, (size_t)(node->n_in + node->n_out));
    for (int i = 0; in && i < node->n_in; i++)
        in[i] = derive_each_run(b, node->in[i], reader);
    if (build_failed(b))
        return build_nothing(b);
    int first_id = b->graph->n_nodes;
    build_for(b, reader);
    build_like(b, node, (Values){in, node->n_in}, in + node->n_in);
    position_new_nodes(reader, first_id);
    return in[node->n_in + value->output_index];
}

void stream_constant(Builder *b, Value *value) {
    for (Node *reader; source_bytes(value) && !build_failed(b) && (reader = first_unserved_reader(value));)
        serve_readers(value, derive_each_run(b, value, reader), reader, false);
}

static void list_once(Arena *arena, ValueList *list, bool is_listed[], Value *value) {
    if (!is_listed[value->id])
        is_listed[value->id] = ARRAY_PUSH(arena, list, value);
}

ValueList list_weights(Builder *b, Arena *arena) {
    ValueList list = {0};
    bool *is_listed = ARENA_NEW(arena, bool, (size_t)b->graph->n_values + 1);
    for (const Node *node = b->graph->first; node && is_listed && !build_failed(b); node = node->next) {
        for (int i = 0; i < node->n_in && !node_is_constant(node); i++) {
            Value *input = node->in[i];
            if (input && (input->variable || (value_is_constant(input) && source_bytes(input))))
                list_once(arena, &list, is_listed, input);
        }
    }
    EACH (result, b->graph->results)
        if (result->value->variable && is_listed && !build_failed(b))
            list_once(arena, &list, is_listed, result->value);
    if (arena->refused && !build_failed(b))
        arena_error(arena, &b->error);
    return list;
}
