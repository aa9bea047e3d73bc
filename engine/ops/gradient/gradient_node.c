#include "ops/gradient/gradient_node.h"
#include "ir/axes.h"
#include "ir/formulas.h"
#include "ir/lowering/lower.h"

extern const OpDef gradient_ops[];
static const OpDef *const generic_gradient = &gradient_ops[0];

const Node *gradient_forward(const Node *node) {
    return node && node->op == generic_gradient ? node->params : NULL;
}

/* Such as Concat. The gradient of each input reads no other input, and linking them all would take quadratic
 * room. */
static bool only_joins(const Node *forward) {
    return forward->op->only_moves && forward->op->inputs.most == MANY;
}

static int linked_inputs(const Node *forward) {
    return only_joins(forward) ? 1 : forward->n_in;
}

Node gradient_forward_now(const Node *node) {
    Node forward = *gradient_forward(node);
    forward.in = only_joins(&forward) ? forward.in : node->in;
    forward.out = node->in + linked_inputs(&forward) + forward.n_out;
    return forward;
}

static const char *gradient_type(Arena *arena, const Node *forward, int input) {
    int candidates = 0;
    for (int i = 0; i < forward->n_in && candidates < 2; i++)
        candidates += input_takes_gradient(forward, i) && type_in(forward->in[i]->type, TYPES_FLOAT);
    return candidates > 1 ? arena_printf(arena, "%sArg%dGrad", forward->type, input)
                          : arena_printf(arena, "%sGrad", forward->type);
}

Value *build_gradient_node(Builder *b, const Node *forward, Value *const dy[], int input) {
    Graph *graph = b->graph;
    int linked = linked_inputs(forward);
    Node *node = graph_new_node(graph, linked + 2 * forward->n_out, 1), *copy = BUILD_NEW(b, Node, 1);
    Value *dx = graph_new_value(graph, VALUE_TEMPORARY);
    const char *type = gradient_type(graph->arena, forward, input);
    if (!build_check_memory(b, node && dx && type &&
                                   attrs_copy(graph->arena, ATTRS(int_attr("input", input)), &node->attrs)))
        return build_nothing(b);
    *copy = *forward;
    node->op = generic_gradient;
    node->type = type;
    node->domain = DOMAIN_WEFT;
    node->version = LATEST_VERSION;
    node->params = copy;
    node->name = b->name;
    node->origins = b->origins;
    node->placement = b->placement;
    node->made_by = b->made_by;
    for (int i = 0; i < linked; i++)
        node->in[i] = forward->in[only_joins(forward) ? input : i];
    for (int i = 0; i < forward->n_out; i++) {
        node->in[linked + i] = dy[i];
        node->in[linked + forward->n_out + i] = forward->out[i];
    }
    dx->type = forward->in[input]->type;
    dx->shape = forward->in[input]->shape;
    node->out[0] = dx;
    graph_insert(graph, node, b->before);
    return dx;
}

Value *expand_gradient(Builder *b, const Node *node) {
    if (!gradient_forward(node))
        return NULL;
    Node forward = gradient_forward_now(node);
    Value **dy = node->in + linked_inputs(&forward), *wanted = node->out[0];
    Value *dx = forward.op->grad(b, &forward, dy, (int)attr_int(node, "input", 0));
    if (!dx)
        return op_full(b, wanted->type, wanted->shape, 0);
    if (!build_failed(b) && (dx->type != wanted->type || !shape_equal(&dx->shape, &wanted->shape)))
        return build_fail(b, "%s is %s%s, but should be %s%s", node->type, weft_type_name(dx->type),
                          shape_text(&dx->shape).text, weft_type_name(wanted->type),
                          shape_text(&wanted->shape).text);
    return dx;
}

static WeftStatus lower_nothing(Lowering *l, const Node *node) {
    return WEFT_OK;
}

static void infer_nothing(Builder *b, Node *node) {}

static Value *first_input(Builder *b, const Node *node) {
    return node->in[0];
}

static Value *passed_on_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return dy[0];
}

const OpDef gradient_ops[] = {
    {"GenericGrad", DOMAIN_WEFT, .inputs = {0, MANY}, .attributes = "input:i", .infer = infer_like_input,
     .spell_out = expand_gradient},

    /* Keeps a tensor whose gradient is wanted out of reach of rewrites, until it has been differentiated. */
    {"GradientTap", DOMAIN_WEFT, .inputs = {1}, .attributes = "tensor:s", .infer = infer_like_input,
     .lower = lower_as_view, .grad = passed_on_grad, .varies = true, .carry_axis = carry_any_axis},

    /* (value, carrier): the first, with the gradient of the second. It goes once gradients are expanded. */
    {"StraightThrough", DOMAIN_WEFT, .inputs = {2}, .infer = infer_like_input, .lower = lower_as_view,
     .grad = passed_on_grad, .spell_out = first_input, .carry_axis = carry_broadcast,
     .no_grad = INPUT_BIT(0)},

    /* (weight, gradient). The optimizer takes its place; without one, it keeps the gradient computed. */
    {"OptimizerStep", DOMAIN_WEFT, .inputs = {2}, .infer = infer_nothing, .lower = lower_nothing,
     .has_effect = true},
    {0},
};
