/* RNN, GRU and LSTM: one product projects the inputs of all steps and directions; a recurrence follows. */
#include "ir/formulas.h"
#include "ops/linear/linear.h"
#include "ops/linear/recurrence.h"

static bool is_batch_first(const Node *node) {
    return attr_int(node, "layout", 0);
}

static void check_input(Builder *b, const Node *node, int index, const char *name, Shape shape) {
    const Value *value = node_input(node, index);
    WeftType type = index == IN_LENGTHS ? WEFT_INT32 : node->in[IN_X]->type;
    if (value && (value->type != type || !shape_equal(&value->shape, &shape)))
        build_fail(b, "%s must be %s %s, not %s %s", name, weft_type_name(type), shape_text(&shape).text,
                   weft_type_name(value->type), shape_text(&value->shape).text);
}

static Recurrence read_recurrence(Builder *b, const Node *node) {
    const Value *x = node->in[IN_X];
    const char *direction = attr_text(node, "direction", "forward");
    Recurrence r = {
        .kind = node_is(node, "LSTM")  ? CELL_LSTM
                : node_is(node, "GRU") ? CELL_GRU
                                       : CELL_RNN,
        .steps = value_dim(x, is_batch_first(node)),
        .batch = value_dim(x, !is_batch_first(node)),
        .directions = same_text(direction, "bidirectional") ? 2 : 1,
        .hidden = value_dim(node->in[IN_R], -1),
        .starts_reversed = same_text(direction, "reverse"),
    };
    if (r.directions == 1 && !r.starts_reversed && !same_text(direction, "forward"))
        build_fail(b, "direction must be forward, reverse or bidirectional, not \"%s\"", direction);
    if (x->shape.rank != 3)
        build_fail(b, "X must have 3 dimensions, not %s", shape_text(&x->shape).text);
    if (attr_int(node, "hidden_size", r.hidden) != r.hidden)
        build_fail(b, "hidden_size does not match R, which is %s", shape_text(&node->in[IN_R]->shape).text);
    int64_t width = cell_gates(r.kind) * r.hidden;
    Shape state = is_batch_first(node) ? SHAPE(r.batch, r.directions, r.hidden)
                                       : SHAPE(r.directions, r.batch, r.hidden);
    check_input(b, node, IN_W, "W", SHAPE(r.directions, width, value_dim(x, 2)));
    check_input(b, node, IN_R, "R", SHAPE(r.directions, width, r.hidden));
    check_input(b, node, IN_BIAS, "B", SHAPE(r.directions, 2 * width));
    check_input(b, node, IN_LENGTHS, "sequence_lens", SHAPE(r.batch));
    check_input(b, node, IN_H, "initial_h", state);
    check_input(b, node, IN_C, "initial_c", state);
    check_input(b, node, IN_PEEPHOLES, "P", SHAPE(r.directions, 3 * r.hidden));
    return r;
}

/* Swaps the first two axes if the node has its batch first. */
static Value *swap_layout(Builder *b, const Node *node, Value *x) {
    return is_batch_first(node) ? op_swap_axes(b, x, 0, 1) : x;
}

static Value *initial_state(Builder *b, const Node *node, const Recurrence *r, int input) {
    Value *given = node_input(node, input);
    return given ? swap_layout(b, node, given)
                 : op_full(b, node->in[IN_X]->type, SHAPE(r->directions, r->batch, r->hidden), 0);
}

/* x W with both biases, but for the recurrent one of a GRU's third gate, which a reset may scale. */
static Value *project_inputs(Builder *b, const Node *node, const Recurrence *r) {
    int64_t width = cell_gates(r->kind) * r->hidden, held_back = r->kind == CELL_GRU ? r->hidden : 0;
    Value *w = op_reshape(b, node->in[IN_W], SHAPE(r->directions * width, value_dim(node->in[IN_X], 2)));
    Value *y = op_matmul(b, swap_layout(b, node, node->in[IN_X]), op_swap_axes(b, w, 0, 1));
    Value *bias = node_input(node, IN_BIAS);
    if (bias) {
        Value *recurrent = op_slice(b, bias, 1, width, 2 * width - held_back);
        bias = op_add(b, op_slice(b, bias, 1, 0, width),
                      held_back ? op_pad(b, recurrent, 1, 0, held_back) : recurrent);
        y = op_add(b, y, op_reshape(b, bias, SHAPE(r->directions * width)));
    }
    return op_reshape(b, y, SHAPE(r->steps, r->batch, r->directions, width));
}

static Value *extra_input(Builder *b, const Node *node, const Recurrence *r) {
    Value *bias = node_input(node, IN_BIAS);
    if (r->kind != CELL_GRU)
        return r->kind == CELL_LSTM ? initial_state(b, node, r, IN_C) : NULL;
    return bias ? op_slice(b, bias, 1, 5 * r->hidden, 6 * r->hidden)
                : op_full(b, node->in[IN_X]->type, SHAPE(r->directions, r->hidden), 0);
}

static bool is_usual_cell(const Node *node, const Recurrence *r) {
    return has_usual_activations(node, r) && !has_attr(node, "clip") && !attr_int(node, "input_forget", 0) &&
           !node_input(node, IN_PEEPHOLES) &&
           (r->kind != CELL_GRU || attr_int(node, "linear_before_reset", 0));
}

static void recurrent_expand(Builder *b, const Node *node, Value *out[]) {
    Recurrence r = read_recurrence(b, node);
    if (build_failed(b))
        return;
    Value *in[RECURRENCE_INPUTS] = {NULL,
                                    node->in[IN_R], [RECURRENCE_LENGTHS] = node_input(node, IN_LENGTHS)};
    in[RECURRENCE_INPUT] = project_inputs(b, node, &r);
    in[RECURRENCE_H] = initial_state(b, node, &r, IN_H);
    in[RECURRENCE_EXTRA] = extra_input(b, node, &r);
    Value *results[RECURRENCE_OUTPUTS] = {NULL, in[RECURRENCE_H], in[RECURRENCE_EXTRA]};
    if (!r.steps || !r.batch || !r.hidden)
        results[RECURRENCE_Y] =
            op_full(b, node->in[IN_X]->type, SHAPE(r.steps, r.batch, r.directions, r.hidden), 0);
    else if (is_usual_cell(node, &r))
        build_recurrence(b, &r, in, results);
    else
        unroll_recurrence(b, node, &r, in, results);
    if (build_failed(b))
        return;
    out[0] = is_batch_first(node) ? op_swap_axes(b, results[RECURRENCE_Y], 0, 1)
                                  : op_swap_axes(b, results[RECURRENCE_Y], 1, 2);
    for (int i = 1; i < node->n_out; i++)
        out[i] = swap_layout(b, node, results[i]);
}

#define RECURRENT .since = 7, .types = TYPES_FLOAT, .expand = recurrent_expand, .widens = true
#define SHARED_ATTRIBUTES                                                                                    \
    "activations:texts activation_alpha:floats activation_beta:floats clip:f direction:s hidden_size:i layout:i"

const OpDef recurrent_ops[] = {
    {"RNN", RECURRENT, .inputs = {3, 6}, .outputs = 2, .attributes = SHARED_ATTRIBUTES,
     .operands = {[1] = OPERAND_WEIGHT, OPERAND_WEIGHT, OPERAND_BIAS, [5] = OPERAND_STATE}},
    {"GRU", RECURRENT, .inputs = {3, 6}, .outputs = 2,
     .attributes = SHARED_ATTRIBUTES " linear_before_reset:i",
     .operands = {[1] = OPERAND_WEIGHT, OPERAND_WEIGHT, OPERAND_BIAS, [5] = OPERAND_STATE}},
    {"LSTM", RECURRENT, .inputs = {3, 8}, .outputs = 3, .attributes = SHARED_ATTRIBUTES " input_forget:i",
     .operands = {[1] = OPERAND_WEIGHT,
                  OPERAND_WEIGHT,
                  OPERAND_BIAS,
                  [5] = OPERAND_STATE,
                  OPERAND_STATE,
                  OPERAND_WEIGHT}},
    {0},
};
