#include "ops/math/elementwise.h"

void infer_step(Builder *b, Node *node, Step step) {
    Shape shape = SCALAR_SHAPE;
    int first = step.function == FN_WHERE;
    for (int i = 0; i < node->n_in; i++) {
        const Value *x = node->in[i];
        Shape wider;
        if (!build_require(b, x, "input %d is missing", i) ||
            !build_require(b, i <= first || x->type == node->in[first]->type,
                           "the inputs must have one type, not %s and %s",
                           weft_type_name(node->in[first]->type), weft_type_name(x->type)) ||
            !build_require(b, shape_broadcast(&shape, &x->shape, &wider), "cannot broadcast %s with %s",
                           shape_text(&shape).text, shape_text(&x->shape).text))
            return;
        shape = wider;
    }
    step.type = node->in[first]->type;
    step.result_type = step.result_type ? step.result_type : step.type;
    node->params = BUILD_NEW(b, Step, 1);
    if (node->params)
        *(Step *)node->params = step;
    set_output(node, 0, step.result_type, shape);
}

static double coefficient_of(const Node *node, Coefficient coefficient) {
    return coefficient.name ? attr_float(node, coefficient.name, coefficient.otherwise) : 0;
}

void elementwise_infer(Builder *b, Node *node) {
    const Elementwise *op = node->op->data;
    infer_step(b, node,
               (Step){op->function, .result_type = op->gives_bool ? WEFT_BOOL : WEFT_UNDEFINED,
                      .alpha = coefficient_of(node, op->alpha), .beta = coefficient_of(node, op->beta)});
}

int append_steps(const Node *node, const int operands[], Step steps[], int count) {
    Step step = *(const Step *)node->params;
    for (int i = 0; i < MAX_ARITY; i++)
        step.operands[i] = operands[i < MIN(function_arity(step.function), node->n_in) ? i : 0];
    steps[count++] = step;
    for (int k = 1; k < count_steps(node); k++) { /* Sum, Max and Min take in one input after another */
        step.operands[0] = step.operands[2] = FIRST_STEP + count - 1;
        step.operands[1] = operands[k + 1];
        steps[count++] = step;
    }
    return count;
}

WeftStatus elementwise_lower(Lowering *l, const Node *node) {
    const Step *step = node->params;
    if (!count_steps(node) || (step->function == FN_CAST && step->type == step->result_type))
        return lower_as_view(l, node);
    int operands[MAX_FORMULA_INPUTS] = {0};
    for (int i = 0; i < node->n_in; i++)
        operands[i] = i;
    Step steps[MAX_FORMULA_INPUTS];
    return emit_formula(l, node, steps, append_steps(node, operands, steps, 0));
}

Value *aligned_at(Builder *b, Value *x, int axis, int rank) {
    Shape shape = x->shape;
    if (!build_require(b, axis + shape.rank <= rank, "%s does not fit at axis %d of %d axes",
                       shape_text(&shape).text, axis, rank))
        return x;
    while (axis + shape.rank < rank)
        shape.dims[shape.rank++] = 1;
    return shape.rank == x->shape.rank ? x : op_reshape(b, x, shape);
}

void expand_old_broadcast(Builder *b, const Node *node, Value *out[]) {
    if (!attr_int(node, "broadcast", 0) || !has_attr(node, "axis"))
        return;
    int rank = node->in[0]->shape.rank, axis = checked_axis(b, attr_int(node, "axis", 0), rank);
    out[0] = op_binary(b, node->type, node->in[0], aligned_at(b, node->in[1], axis, rank));
}

void expand_alias(Builder *b, const Node *node, Value *out[]) {
    const Alias *alias = node->op->data;
    out[0] =
        build(b, alias->type, node_inputs(node), (Attrs){&alias->attribute, alias->attribute.name != NULL});
}

WeftType attr_type(Builder *b, const Node *node, const char *name, WeftType otherwise, TypeSet allowed) {
    int64_t number = attr_int(node, name, 0);
    number = number ? number : otherwise;
    bool is_known = number > 0 && number <= WEFT_NOTHING;
    if (is_known && type_in((WeftType)number, allowed))
        return (WeftType)number;
    build_fail(b, "'%s' cannot be type %lld (%s)", name, (long long)number,
               weft_type_name(is_known ? (WeftType)number : WEFT_UNDEFINED));
    return WEFT_FLOAT32;
}

Value *op_square(Builder *b, Value *x) {
    return op_unary(b, "Square", x);
}

Value *op_with(Builder *b, const char *op, Value *x, double number) {
    return op_binary(b, op, x, scalar_like(b, x, number));
}

Value *op_only_where(Builder *b, Value *condition, Value *x) {
    return op_where(b, condition, x, scalar_like(b, x, 0));
}

Value *sum_to_input(Builder *b, Value *gradient, const Node *node, int input) {
    return op_sum_to(b, gradient, node->in[input]->shape);
}
