/* Follows growing axes through primitives, by their trait `carry_axis`. */
#include "compile/bind/growth.h"

#include "ir/axes.h"
#include "ir/binding.h"
#include <math.h>

Growth *growth_of(Grower *g, const Value *value) {
    Growth *growth = value ? map_find(&g->growths, hash_pointer(value)) : NULL;
    return growth ? growth : &g->none;
}

Value *set_growth(Grower *g, Value *value, Growth growth) {
    if (build_failed(g->b) || (!growth.axes && !growth.now))
        return value;
    value = op_unfolded(g->b, value, g->extent);
    if (!value_elements(value))
        return build_unsupported(g->b, "an empty tensor grows");
    const Growth *kept = arena_copy(g->scratch, &growth, sizeof growth);
    if ((!kept || !map_store(g->scratch, &g->growths, hash_pointer(value), kept)) && !build_failed(g->b))
        arena_error(g->scratch, &g->b->error);
    return value;
}

void add_growing_axis(Grower *g, Growth *growth, int axis, Line length) {
    int64_t offset = length.now - g->now;
    if (length.slope != 1 || is_less(g, length, (Line){0}) || is_less(g, (Line){g->room}, length))
        build_unsupported(g->b, "it has an axis that does not fit the room of the states");
    if (grows_along(growth, axis) && growth->offsets[axis] != offset)
        build_unsupported(g->b, "it joins growing axes of different lengths");
    growth->axes |= 1u << axis;
    growth->offsets[axis] = offset;
}

Line length_of(Grower *g, const Value *value, int axis) {
    const Growth *growth = growth_of(g, value);
    return grows_along(growth, axis) ? (Line){g->now + growth->offsets[axis], 1}
                                     : (Line){value_dim(value, axis)};
}

GrowingAxis growing_axis(Grower *g, const Value *value, int axis) {
    return (GrowingAxis){g->extent, axis, growth_of(g, value)->offsets[axis]};
}

/* ---- States ---- */

static void require_room(Grower *g, Line length) {
    if (is_less(g, (Line){g->room}, length) && !build_failed(g->b))
        error_set(&g->b->error, WEFT_CHECK_FAILED,
                  "the state is full: %lld positions do not fit its capacity", (long long)length.now);
}

void grow_input(Grower *g, Value *input, const StatePort *port, int64_t offset) {
    Growth growth = {.state = port->output ? port : NULL};
    add_growing_axis(g, &growth, port->axis, (Line){g->now + offset, 1});
    set_growth(g, input, growth);
}

void continue_state(Grower *g, Value *state, Value *continued, int64_t count) {
    Growth *before = growth_of(g, state), after = *before;
    int64_t *offset = &after.offsets[before->state->axis];
    *offset += count;
    require_room(g, (Line){g->now + *offset, 1});
    before->is_continued = true;
    set_growth(g, continued, after);
}

Value *append_to_state(Grower *g, Value *state, Value *fresh, int axis) {
    Value *continued = op_append(g->b, state, fresh, growing_axis(g, state, axis));
    continue_state(g, state, continued, value_dim(fresh, axis));
    return continued;
}

Value *grow_result(Grower *g, const char *name, Value *value, Value *input) {
    const Growth *state = growth_of(g, input);
    if (!state->state) {
        if (growth_of(g, value)->axes)
            build_unsupported(g->b, "the output '%.200s' grows, but is no growing state", name);
        return value;
    }
    int axis = state->state->axis;
    bool is_first =
        !growth_of(g, value)->axes && !state->is_continued && !is_less(g, (Line){0}, (Line){g->now, 1});
    if (is_first) /* as in the first branch of a merged export, which leaves the empty past out */
        value = append_to_state(g, input, value, axis);
    const Growth *growth = growth_of(g, value);
    if (growth->state != state->state)
        return build_unsupported(g->b, "the output '%.200s' is not its state with more appended", name);
    if (g->segment->growth >= 0 && g->segment->growth != growth->offsets[axis])
        return build_fail(g->b, "the states grow by different amounts");
    g->segment->growth = growth->offsets[axis];
    return value;
}

/* ---- Indices ---- */

static Value *with_padding(Grower *g, Value *x, uint32_t axes, double filler) {
    Growth growth = *growth_of(g, x);
    for (int axis = 0; axis < MAX_RANK; axis++)
        if ((axes & growth.axes) >> axis & 1)
            x = op_padded(g->b, x, (GrowingAxis){g->extent, axis, growth.offsets[axis]}, filler);
    growth.state = NULL;
    return axes & growth.axes ? set_growth(g, x, growth) : x;
}

Value *checked_indices(Grower *g, const Value *data, Value *indices, int axis, bool are_tuples) {
    Builder *b = g->b;
    Growth growth = *growth_of(g, indices);
    int count = are_tuples ? (int)value_dim(indices, -1) : 1;
    indices = with_padding(g, indices, UINT32_MAX, 0);
    if (!(growth_of(g, data)->axes >> axis & ((1u << count) - 1)))
        return indices;
    Value *each[MAX_RANK];
    for (int i = 0; i < count; i++)
        each[i] = op_unsqueeze(b, line_value(g, length_of(g, data, axis + i)), 0);
    Value *lengths = op_concat(b, (Values){each, count}, 0), *zero = scalar_int(b, 0);
    lengths = are_tuples ? lengths : op_squeeze(b, lengths, 0);
    indices = op_cast(b, indices, WEFT_INT64);
    indices = op_where(b, op_binary(b, "Less", indices, zero), op_add(b, indices, lengths), indices);
    Value *fit = op_binary(b, "And", op_binary(b, "GreaterOrEqual", indices, zero),
                           op_binary(b, "Less", indices, lengths));
    growth.state = NULL;
    growth.now = growth.next = NULL;
    return set_growth(g, op_require(b, indices, fit, "an index must lie within its axis"), growth);
}

static bool is_gather(const Node *node) {
    return node_is(node, "Gather") || node_is(node, "GatherElements") || node_is(node, "GatherND");
}

/* ---- Primitives ---- */

static int fate_of(const Node *node, int input, int axis, int output) {
    AxisQuestion question = {input, axis, output, .period = 1};
    if (node->op->is_view)
        return input ? AXIS_MIXED : axis_after_reshape(&node->in[0]->shape, axis, &node->out[output]->shape);
    if (node->op->is_elementwise)
        return carry_broadcast(node, &question);
    return node->op->carry_axis ? node->op->carry_axis(node, &question) : AXIS_MIXED;
}

static void pad_input(Grower *g, Node *node, int input, int axis, double filler) {
    Value *padded = with_padding(g, node->in[input], 1u << axis, filler);
    if (!build_failed(g->b))
        node_set_input(node, input, padded);
}

/* Makes padding harmless along an axis that the node mixes. Gives the axis of the output that grows as this
 * one does, or AXIS_MIXED for none. A composite may have divided its sum by the room, so it is refused. */
static int neutralize(Grower *g, Node *node, int input, int axis, int fate, const Node *model_node) {
    const Growth *own = growth_of(g, node->in[input]);
    if (fate == AXIS_INDEXED && is_gather(node))
        return AXIS_MIXED;
    if (node_is(node, "CumSum") && input == 0 && !attr_int(node, "reverse", 0))
        return axis;
    if (node_is(node, "Softmax") || node_is(node, "LogSoftmax")) {
        pad_input(g, node, input, axis, -INFINITY);
        return axis;
    }
    bool takes_largest = node_is(node, "ReduceMax");
    if ((takes_largest || node_is(node, "ReduceMin")) && type_in(node->in[0]->type, TYPES_FLOAT)) {
        pad_input(g, node, input, axis, takes_largest ? -INFINITY : INFINITY);
        return AXIS_MIXED;
    }
    bool is_summed = fate == AXIS_SUMMED && node->op == model_node->op && node->op->reduces;
    if (node_is(node, "MatMul")) {
        const Value *other = node->in[!input];
        Line length = length_of(g, other, MAX(other->shape.rank - (input ? 1 : 2), 0));
        is_summed = length.slope == 1 && length.now == g->now + own->offsets[axis];
    }
    if (is_summed)
        pad_input(g, node, input, axis, 0);
    else
        build_unsupported(g->b, "its %s mixes a growing axis", node->type);
    return AXIS_MIXED;
}

/* An axis as long as the room that meets a growing one must grow too. */
static bool meets_fixed_axis(Grower *g, const Node *node, int output, const Growth *growth) {
    for (int input = 0; input < node->n_in; input++)
        for (int axis = 0; node->in[input] && axis < node->in[input]->shape.rank; axis++) {
            if (value_dim(node->in[input], axis) != g->room ||
                grows_along(growth_of(g, node->in[input]), axis))
                continue;
            int fate = fate_of(node, input, axis, output);
            if (fate >= 0 && grows_along(growth, fate))
                return true;
        }
    return false;
}

static void follow_output(Grower *g, Node *node, int output, const Node *model_node) {
    Value *y = node->out[output];
    Growth growth = {0};
    for (int input = 0; input < node->n_in; input++)
        for (int axis = 0; axis < MAX_RANK && !build_failed(g->b); axis++) {
            if (!grows_along(growth_of(g, node->in[input]), axis))
                continue;
            int fate = value_elements(y) ? fate_of(node, input, axis, output) : AXIS_MIXED;
            if (fate < 0)
                fate = neutralize(g, node, input, axis, fate, model_node);
            if (fate >= 0 && value_dim(y, fate) != g->room)
                build_unsupported(g->b, "its %s changes the length of a growing axis", node->type);
            else if (fate >= 0)
                add_growing_axis(g, &growth, fate, length_of(g, node->in[input], axis));
        }
    if (!build_failed(g->b) && meets_fixed_axis(g, node, output, &growth))
        build_unsupported(g->b, "its %s joins a growing axis and a fixed one", node->type);
    set_growth(g, y, growth);
}

static bool reads_growing(Grower *g, Value *const in[], int count) {
    for (int i = 0; i < count; i++)
        if (growth_of(g, in[i])->axes)
            return true;
    return false;
}

void follow_axes(Grower *g, const Node *mark, const Node *model_node) {
    Builder *b = g->b;
    for (Node *node = node_after(b->graph, mark); node && !build_failed(b); node = node_following(node)) {
        if (!reads_growing(g, node->in, node->n_in))
            continue;
        if (node->op->varies || node->op->has_effect || node->op->overwrites || node_is(node, "Require"))
            build_unsupported(b, "its %s would see the padding of a growing axis", node->type);
        b->before = node;
        if (is_gather(node)) {
            Value *indices =
                checked_indices(g, node->in[0], node->in[1], axis_of(node), node_is(node, "GatherND"));
            if (!build_failed(b))
                node_set_input(node, 1, indices);
        }
        for (int i = 0; i < node->n_out; i++)
            follow_output(g, node, i, model_node);
        b->before = NULL;
    }
}

/* A composite that reads only an operand's shape, or its contents while binding, has taken room for length.
 */
static bool is_read_as_data(const Value *input, int first_new, Call call) {
    for (int i = 0; i < call.n_out; i++)
        if (call.out[i] == input)
            return true;
    EACH_USE (use, input)
        if (use->node->id >= first_new)
            return true;
    return false;
}

void build_at_room(Grower *g, Call call) {
    Builder *b = g->b;
    const Node *mark = b->graph->last;
    int first_new = b->graph->n_nodes;
    if (!build_unless_host(b, call.node, (Values){call.in, call.node->n_in}, call.n_out, call.out))
        build_unsupported(b, "its work depends on data");
    for (int i = 0; i < call.node->n_in && !build_failed(b); i++)
        if (growth_of(g, call.in[i])->axes &&
            (call.in[i]->known_as || !is_read_as_data(call.in[i], first_new, call)))
            build_unsupported(b, "it depends on the length of a growing axis");
    follow_axes(g, mark, call.node);
}

static bool has_body(const Node *node) {
    for (int i = 0; i < node->attrs.count; i++)
        if (node->attrs.items[i].kind == ATTR_GRAPH)
            return true;
    return false;
}

bool grow_node(Grower *g, Call call) {
    bool depends = false;
    for (int i = 0; i < call.node->n_in; i++)
        depends |= growth_of(g, call.in[i]) != &g->none;
    if (!depends || node_is(call.node, "If")) /* the nodes of its branch come here one by one */
        return false;
    if (has_body(call.node))
        build_unsupported(g->b, "its body reads a growing tensor");
    for (int i = 0; i < call.node->op->inputs.least; i++)
        build_require(g->b, i < call.node->n_in && call.in[i], "it lacks input %d", i);
    bool is_arithmetic = !reads_growing(g, call.in, call.node->n_in);
    if (!build_failed(g->b) && !(is_arithmetic && compute_lines(g, call)) && !apply_growth_rule(g, call))
        build_at_room(g, call);
    for (int i = 0; build_failed(g->b) && i < call.n_out; i++)
        call.out[i] = build_nothing(g->b);
    return true;
}
