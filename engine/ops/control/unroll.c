/* Loop and Scan in a graph that may not be cut, such as one that is trained: the body is bound once for each
 * trip, so that gradients pass through it. A loop whose end depends on data is left to the host. */
#include "ops/control/control.h"
#include "ops/shape/shape.h"

enum { MOST_TRIPS = 1 << 16, MOST_NODES = 1 << 18 };

/* The body's inputs from `first_input` on, and its outputs from `first_output` on, are carried from trip to
 * trip; its later outputs are stacked. */
typedef struct {
    const Node *node;
    const Graph *body;
    int first_input, first_output, n_carried;
    Value **in, **out;
    ARRAY(Value *) items; /* to be stacked, trip after trip */
    int n_trips, first_node;
} Unrolled;

static int count_stacks(const Unrolled *u) {
    return MAX(u->node->n_out - u->n_carried, 0);
}

/* False for whatever the host should run, or refuse in its own words. */
static bool start(Builder *b, Unrolled *u, Value *const initial[], int n_inputs) {
    u->body = body_of(u->node, "body");
    if (!binder_needs_one_graph(b) || !u->body || u->body->inputs.count != (size_t)n_inputs ||
        (int)u->body->results.count < u->first_output + u->n_carried + count_stacks(u))
        return false;
    u->in = BUILD_NEW(b, Value *, (size_t)n_inputs);
    u->out = BUILD_NEW(b, Value *, u->body->results.count);
    u->first_node = b->graph->n_nodes;
    for (int i = 0; i < u->n_carried && !build_failed(b); i++)
        if (!(u->in[u->first_input + i] = initial[i]))
            return false;
    return !build_failed(b);
}

/* The same node of the body must draw other random numbers on each trip. */
static void give_own_streams(Builder *b, Node *first, int trip) {
    for (Node *node = first; node; node = node->next) {
        const Attr *stream = node->op->varies ? attrs_find(node->attrs, "stream", ATTR_INT) : NULL;
        Attr *items = stream ? BUILD_NEW(b, Attr, (size_t)node->attrs.count) : NULL;
        if (!items)
            continue;
        copy_bytes(items, node->attrs.items, (size_t)node->attrs.count * sizeof *items);
        items[stream - node->attrs.items].i =
            (int64_t)hash_word((Hash){(uint64_t)stream->i}, (uint64_t)trip).low;
        node->attrs.items = items;
    }
}

static bool make_trip(Builder *b, Unrolled *u) {
    const Node *mark = b->graph->last;
    if (u->n_trips == MOST_TRIPS || b->graph->n_nodes - u->first_node > MOST_NODES ||
        !bind_body(b, u->body, (Values){u->in, (int)u->body->inputs.count}, node_inputs(u->node), u->out) ||
        build_failed(b))
        return false;
    give_own_streams(b, node_after(b->graph, mark), u->n_trips++);
    copy_bytes(u->in + u->first_input, u->out + u->first_output, (size_t)u->n_carried * sizeof *u->in);
    for (int i = 0; i < count_stacks(u); i++)
        build_check_memory(
            b, ARRAY_PUSH(b->graph->arena, &u->items, u->out[u->first_output + u->n_carried + i]));
    return !build_failed(b);
}

static Value *stacked(Builder *b, const Unrolled *u, int stack) {
    Value **parts = BUILD_NEW(b, Value *, (size_t)u->n_trips);
    int axis = checked_axis(b, listed(attr_ints(u->node, "scan_output_axes"), (size_t)stack),
                            u->items.items[stack]->shape.rank + 1);
    bool is_reversed = listed(attr_ints(u->node, "scan_output_directions"), (size_t)stack);
    for (int trip = 0; parts && trip < u->n_trips; trip++)
        parts[is_reversed ? u->n_trips - 1 - trip : trip] =
            op_unsqueeze(b, u->items.items[trip * count_stacks(u) + stack], axis);
    return parts ? op_concat(b, (Values){parts, u->n_trips}, axis) : build_nothing(b);
}

static void finish(Builder *b, const Unrolled *u, Value *out[]) {
    if (u->n_trips == 0 && count_stacks(u) > 0) /* only the host knows what an empty stack looks like */
        return;
    for (int i = 0; i < u->node->n_out; i++)
        out[i] = i < u->n_carried ? u->in[u->first_input + i] : stacked(b, u, i - u->n_carried);
}

/* ---- Loop ---- */

/* A body may declare its counter and its condition as scalars or as lists of one. */
static Value *as_declared(Builder *b, const Unrolled *u, size_t input, Value *single) {
    return u->body->inputs.items[input]->shape.rank == 1 ? op_reshape(b, single, SHAPE(1)) : single;
}

void unroll_loop(Builder *b, const Node *node, Value *out[]) {
    int n_own = node->n_in - node->n_captured;
    Value *limit = n_own > 0 ? node->in[0] : NULL, *condition = n_own > 1 ? node->in[1] : NULL;
    Unrolled u = {node, .first_input = 2, .first_output = 1, .n_carried = MAX(n_own - 2, 0)};
    if (!start(b, &u, node->in + MIN(n_own, 2), 2 + u.n_carried))
        return;
    bool is_counted = limit && !condition; /* such a loop ignores its body's condition */
    for (int64_t n_trips = known_int(b, limit, INT64_MAX); u.n_trips < n_trips;) {
        if (condition && !binder_has_contents(b, condition))
            return;
        if (!known_int(b, condition, true))
            break;
        u.in[0] = as_declared(b, &u, 0, scalar_int(b, u.n_trips));
        u.in[1] = as_declared(b, &u, 1, scalar(b, WEFT_BOOL, true));
        if (!make_trip(b, &u))
            return;
        condition = is_counted ? NULL : u.out[0];
    }
    finish(b, &u, out);
}

/* ---- Scan ---- */

/* Every step of a scanned input, from one Split, whose gradient is one Concat. NULL if the length differs. */
static Value **split_steps(Builder *b, const Node *node, Value *whole, size_t index, int64_t *length) {
    int axis =
        whole ? checked_axis(b, listed(attr_ints(node, "scan_input_axes"), index), whole->shape.rank) : 0;
    *length = index == 0 && whole ? value_dim(whole, axis) : *length;
    if (!whole || value_dim(whole, axis) != *length || *length == 0 || *length > MOST_TRIPS)
        return NULL;
    int64_t *ones = BUILD_NEW(b, int64_t, (size_t)*length);
    Value **steps = BUILD_NEW(b, Value *, (size_t)*length);
    if (build_failed(b))
        return NULL;
    for (int64_t i = 0; i < *length; i++)
        ones[i] = 1;
    op_split(b, whole, axis, (Ints){ones, (int)*length}, steps);
    for (int64_t i = 0; i < *length; i++)
        steps[i] = op_squeeze(b, steps[i], axis);
    return steps;
}

void unroll_scan(Builder *b, const Node *node, Value *out[]) {
    int n_own = node->n_in - node->n_captured;
    int64_t n_scanned = attr_int(node, "num_scan_inputs", 0), length = 0;
    if (node->version < 9 || n_scanned < 1 || n_scanned > n_own) /* opset 8 has a length for each sample */
        return;
    Unrolled u = {node, .n_carried = n_own - (int)n_scanned};
    Value ***steps = start(b, &u, node->in, n_own) ? BUILD_NEW(b, Value **, (size_t)n_scanned) : NULL;
    for (int i = 0; i < n_scanned; i++)
        if (!steps || !(steps[i] = split_steps(b, node, node->in[u.n_carried + i], (size_t)i, &length)))
            return;
    for (int64_t step = 0; step < length; step++) {
        for (int i = 0; i < n_scanned; i++) {
            bool is_reversed = listed(attr_ints(node, "scan_input_directions"), (size_t)i);
            u.in[u.n_carried + i] = steps[i][is_reversed ? length - 1 - step : step];
        }
        if (!make_trip(b, &u))
            return;
    }
    finish(b, &u, out);
}
