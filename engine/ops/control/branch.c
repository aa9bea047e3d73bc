/* If and Call: bodies that run at most once. They are bound in line where they can be, so that passes see
 * through them. */
#include "ir/formulas.h"
#include "ops/control/control.h"

static const char *branch_name(bool condition) {
    return condition ? "then_branch" : "else_branch";
}

static const Graph *checked_body(Builder *b, const Node *node, const char *name) {
    const Graph *body = body_of(node, name);
    if (!build_require(b, body, "it has no %s", name))
        return NULL;
    bool fits =
        build_require(b, body->results.count == (size_t)node->n_out,
                      "it has %d outputs, but its %s gives %zu", node->n_out, name, body->results.count);
    return fits ? body : NULL;
}

/* The node's inputs, as one branch sees them. A branch that is not taken still computes, perhaps NaN;
 * selecting here keeps its gradient from reaching them. */
static Values inputs_of_branch(Builder *b, const Node *node, Value *is_taken) {
    Value **inputs = BUILD_NEW(b, Value *, (size_t)node->n_in);
    for (int i = 0; inputs && i < node->n_in; i++) {
        Value *x = node->in[i];
        bool has_gradient = !value_is_constant(x) && type_in(x->type, TYPES_FLOAT);
        inputs[i] = has_gradient ? op_where(b, is_taken, x, op_unary(b, "Detach", x)) : x;
    }
    return (Values){inputs, node->n_in};
}

/* Computes both branches and selects, which keeps the graph in one piece. */
static void select_between_branches(Builder *b, const Node *node, Value *out[]) {
    Value *condition = op_reshape(b, node->in[0], SCALAR_SHAPE);
    Value **results = BUILD_NEW(b, Value *, 2 * (size_t)node->n_out);
    for (int taken = 0; taken < 2 && !build_failed(b); taken++) {
        const Graph *body = checked_body(b, node, branch_name(taken));
        Values inputs = inputs_of_branch(b, node, taken ? condition : op_unary(b, "Not", condition));
        if (build_failed(b) || !bind_body(b, body, NO_INPUTS, inputs, results + taken * node->n_out))
            return;
    }
    for (int i = 0; i < node->n_out && !build_failed(b); i++) {
        Value *no = results[i], *yes = results[node->n_out + i];
        if (!shape_equal(&yes->shape, &no->shape))
            build_unsupported(b, "its branches give the shapes %s and %s, and which is taken depends on data",
                              shape_text(&yes->shape).text, shape_text(&no->shape).text);
        out[i] = op_where(b, condition, yes, no);
    }
}

static void if_expand(Builder *b, const Node *node, Value *out[]) {
    if (binder_has_contents(b, node->in[0])) {
        const Graph *body = checked_body(b, node, branch_name(known_int(b, node->in[0], 0)));
        if (body)
            bind_body(b, body, NO_INPUTS, node_inputs(node), out);
    } else if (binder_needs_one_graph(b)) {
        select_between_branches(b, node, out);
    }
}

static WeftStatus run_once(HostCall *call, const char *name, int n_inputs) {
    Frame *body = NULL;
    TRY(enter_body(call, name, (size_t)n_inputs, (size_t)call->node->n_out, &body));
    for (int i = 0; i < n_inputs; i++) {
        if (!call->in[i])
            return error_set(call->error, WEFT_INVALID, "input %d is missing", i);
        *body_input(body, (size_t)i) = *call->in[i];
    }
    TRY(call->run(body, call->error));
    for (int i = 0; i < call->node->n_out; i++)
        TRY(host_output_copy(call, i, body_output(body, (size_t)i)));
    return WEFT_OK;
}

static WeftStatus if_host(HostCall *call, const Node *node) {
    int64_t condition = 0;
    TRY(read_single(call->in[0], "the condition", &condition, call->error));
    return run_once(call, branch_name(condition), 0);
}

static void call_expand(Builder *b, const Node *node, Value *out[]) {
    if (attr_ints(node, "modifiedInputs").count)
        build_unsupported(b, "modifiedInputs is not supported: update the variable with CopyVarUpdate");
    Values arguments = {node->in, node->n_in - node->n_captured};
    for (int i = 0; i < arguments.count; i++)
        if (!arguments.items[i])
            build_fail(b, "input %d is missing", i);
    const Graph *body = checked_body(b, node, "callee");
    if (body)
        bind_body(b, body, arguments, node_inputs(node), out);
}

static WeftStatus call_host(HostCall *call, const Node *node) {
    return run_once(call, "callee", node->n_in - node->n_captured);
}

const OpDef branch_ops[] = {
    {"If", .since = 1, .inputs = {1}, .outputs = MANY, .types = TYPE_BIT(WEFT_BOOL),
     .attributes = "then_branch:g else_branch:g", .expand = if_expand, .host = if_host},
    {"Call", DOMAIN_GRAPHCORE, .since = 1, .inputs = {0, MANY}, .outputs = MANY,
     .attributes = "callee:g modifiedInputs:ints", .expand = call_expand, .host = call_host},
    {0},
};
