/* If and Call: bodies that run at most once. They are bound in line where they can be, so that passes see
 * through them. */
#include "ir/formulas.h"
#include "ir/options/options.h"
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

/* ---- In one graph, both branches are computed. The one that is not taken must come to nothing. ---- */

static Value *only_if(Builder *b, Value *is_taken, Value *x) {
    return op_where(b, is_taken, x, scalar_like(b, x, 0));
}

/* What a node of the branch reads in place of its input. Values from `first_own` on are the branch's. */
static Value *guarded_input(Builder *b, const Node *node, int input, Value *is_taken, int first_own) {
    Value *x = node->in[input];
    if (!x || (node->op->overwrites && input < 32 && node->op->overwrites & INPUT_BIT(input)))
        return x;
    if (node_is(node, "Abort"))
        return only_if(b, is_taken, x);
    if (node_is(node, "CopyVarUpdate") && !(x->producer && x->producer->op->spans_replicas))
        return op_where(b, is_taken, x, node->in[0]);
    const Node *update = node->op->spans_replicas && node->n_out == 1 ? sole_consumer(node->out[0]) : NULL;
    if (node_is(update, "CopyVarUpdate")) /* each replica decides before they agree on a statistic */
        return op_where(b, is_taken, x, update->in[0]);
    if (value_is_constant(x))
        return x;
    /* An index, a label or a length could stop the run, but 0 never does. */
    if (type_in(x->type, TYPE_BIT(WEFT_INT32) | TYPE_BIT(WEFT_UINT32) | TYPE_BIT(WEFT_INT64)))
        return node->op->is_elementwise || node->op->is_view ? x : only_if(b, is_taken, x);
    /* The gradient is 0 times whatever the branch computed, which may be NaN. */
    bool is_from_outside = x->id < first_own || x->kind == VALUE_VARIABLE;
    if (is_from_outside && type_in(x->type, TYPES_FLOAT) && !b->options->train.is_scoring)
        return op_where(b, is_taken, x, op_unary(b, "Detach", x));
    return x;
}

static bool bind_guarded(Builder *b, const Node *node, bool side, Value *is_taken, Value *out[]) {
    const Graph *body = checked_body(b, node, branch_name(side));
    Node *mark = b->graph->last;
    int first_own = b->graph->n_values;
    if (!body || !bind_body(b, body, NO_INPUTS, node_inputs(node), out))
        return false;
    for (Node *made = node_after(b->graph, mark); made && !build_failed(b); made = node_following(made)) {
        b->before = made;
        if (node_is(made, "Abort") && !made->n_in) {
            build_like(b, made, INPUTS(is_taken), NULL);
            graph_remove(b->graph, made);
        }
        for (int i = 0; i < made->n_in; i++) {
            Value *guarded = guarded_input(b, made, i, is_taken, first_own);
            if (guarded != made->in[i] && !build_failed(b))
                node_set_input(made, i, guarded);
        }
    }
    b->before = NULL;
    return !build_failed(b);
}

static bool select_between_branches(Builder *b, const Node *node, Value *out[]) {
    Value *condition = op_reshape(b, node->in[0], SCALAR_SHAPE);
    Value **results = BUILD_NEW(b, Value *, 2 * (size_t)node->n_out);
    if (!results || !bind_guarded(b, node, false, op_unary(b, "Not", condition), results) ||
        !bind_guarded(b, node, true, condition, results + node->n_out))
        return false;
    for (int i = 0; i < node->n_out && !build_failed(b); i++) {
        Value *no = results[i], *yes = results[node->n_out + i];
        if (!shape_equal(&yes->shape, &no->shape))
            build_unsupported(b, "its branches give the shapes %s and %s, and which is taken depends on data",
                              shape_text(&yes->shape).text, shape_text(&no->shape).text);
        out[i] = op_where(b, condition, yes, no);
    }
    return !build_failed(b);
}

static void bind_taken_branch(Builder *b, const Node *node, Value *out[]) {
    const Graph *body = checked_body(b, node, branch_name(known_int(b, node->in[0], 0)));
    if (body)
        bind_body(b, body, NO_INPUTS, node_inputs(node), out);
}

/* Where the two cannot stand side by side, the condition has to be found out first. */
static void bind_in_one_graph(Builder *b, const Node *node, Value *out[]) {
    const Node *mark = b->graph->last;
    if (select_between_branches(b, node, out) || b->error.status == WEFT_NO_MEMORY)
        return;
    WeftError reason = b->error;
    b->error.status = WEFT_OK;
    remove_nodes_after(b->graph, mark);
    memset(out, 0, (size_t)node->n_out * sizeof *out);
    known_data(b, node->in[0]);
    if (!build_failed(b))
        bind_taken_branch(b, node, out);
    else if (reason.status != WEFT_OK)
        b->error = reason;
}

static void if_expand(Builder *b, const Node *node, Value *out[]) {
    if (binder_has_contents(b, node->in[0]))
        bind_taken_branch(b, node, out);
    else if (binder_needs_one_graph(b))
        bind_in_one_graph(b, node, out);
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
    if (attr_int(node, "num_outputs", node->n_out) != node->n_out)
        build_fail(b, "it has %d outputs, but num_outputs says otherwise", node->n_out);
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
     .attributes = "callee:g modifiedInputs:ints num_outputs:i", .expand = call_expand, .host = call_host},
    {0},
};
