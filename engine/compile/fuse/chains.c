/* Fuses element-wise nodes. A chain grows from its last node towards the inputs, and takes in a node when it
 * holds every reader of that node's output. So only one value leaves it, and nothing is computed twice. */
#include "compile/passes.h"
#include "ops/math/elementwise.h"

typedef struct {
    Node *nodes[MAX_FORMULA_STEPS]; /* readers come before producers */
    int n_nodes, n_steps;
    Value *inputs[2 * MAX_FORMULA_INPUTS]; /* with room for a candidate's */
    int n_inputs;
} Chain;

static bool is_elementwise(const Node *node) {
    return node && node->op->is_elementwise && count_steps(node) > 0 && !node->is_ordered &&
           !value_is_constant(node->out[0]) && type_is_numeric(((const Step *)node->params)->type);
}

static int index_of_input(const Chain *chain, const Value *value) {
    for (int i = 0; i < chain->n_inputs; i++)
        if (chain->inputs[i] == value)
            return i;
    return -1;
}

static int index_of_node(const Chain *chain, const Node *node) {
    for (int i = 0; i < chain->n_nodes; i++)
        if (chain->nodes[i] == node)
            return i;
    return -1;
}

/* Fusing a node moves its reads later, which must not carry them past an update. */
static bool may_change(const Value *value) {
    for (; !value_is_constant(value); value = value->producer->in[0]) {
        if (value->kind == VALUE_VARIABLE || (value->producer && value->producer->op->overwrites))
            return true;
        if (!value->producer || !value->producer->op->is_view)
            break;
    }
    return false;
}

static bool runs_alike(const Placement *a, const Placement *b) {
    return a->role == b->role && a->virtual_graph == b->virtual_graph &&
           a->execution_phase == b->execution_phase && a->priority == b->priority &&
           a->recompute == b->recompute && a->on_io_tiles == b->on_io_tiles &&
           a->once_per_update == b->once_per_update && !a->location.count;
}

static bool may_join(const Chain *chain, const Value *value) {
    const Node *node = value->producer, *last = chain->nodes[0];
    if (!is_elementwise(node) || value->n_results || value->n_uses > 3 * MAX_FORMULA_STEPS ||
        value_elements(value) != value_elements(last->out[0]) ||
        !runs_alike(&node->placement, &last->placement))
        return false;
    EACH_USE (use, value)
        if (index_of_node(chain, use->node) < 0)
            return false;
    for (int i = 0; i < node->n_in; i++)
        if (may_change(node->in[i]))
            return false;
    return true;
}

/* False, with nothing changed, if the formula would grow too large. */
static bool add_node(Chain *chain, Node *node) {
    Chain grown = *chain;
    int place = index_of_input(&grown, node->out[0]);
    if (place >= 0)
        grown.inputs[place] = grown.inputs[--grown.n_inputs];
    for (int i = 0; i < node->n_in; i++)
        if (index_of_input(&grown, node->in[i]) < 0)
            grown.inputs[grown.n_inputs++] = node->in[i];
    grown.n_steps += count_steps(node);
    if (grown.n_inputs > MAX_FORMULA_INPUTS || grown.n_steps > MAX_FORMULA_STEPS)
        return false;
    grown.nodes[grown.n_nodes++] = node;
    *chain = grown;
    return true;
}

static void grow(Chain *chain) {
    for (int i = 0; i < chain->n_inputs; i++)
        if (may_join(chain, chain->inputs[i]) && add_node(chain, chain->inputs[i]->producer))
            i = -1; /* the new node may have been the last reader of an input that was passed over */
}

/* A formula broadcasts by itself, so it can read what an Expand reads. */
static Value *unexpanded(Value *value) {
    const Node *expand = producer_if(value, "Expand");
    return expand && !expand->is_ordered && !may_change(expand->in[0]) ? expand->in[0] : value;
}

static void write_steps(const Chain *chain, Step steps[]) {
    int count = 0, results[MAX_FORMULA_STEPS];
    for (int n = chain->n_nodes - 1; n >= 0; n--) {
        const Node *node = chain->nodes[n];
        int operands[MAX_FORMULA_INPUTS] = {0};
        for (int i = 0; i < node->n_in; i++) {
            int member = index_of_node(chain, node->in[i]->producer);
            operands[i] = member >= 0 ? results[member] : index_of_input(chain, node->in[i]);
        }
        count = append_steps(node, operands, steps, count);
        results[n] = FIRST_STEP + count - 1;
    }
}

static void fuse_from(Builder *b, Node *last) {
    Chain chain = {0};
    add_node(&chain, last);
    grow(&chain);
    Value *inputs[MAX_FORMULA_INPUTS], *y = last->out[0];
    bool is_worthwhile = chain.n_nodes > 1;
    for (int i = 0; i < chain.n_inputs; i++) {
        inputs[i] = unexpanded(chain.inputs[i]);
        is_worthwhile |= inputs[i] != chain.inputs[i];
    }
    if (!is_worthwhile)
        return;
    Step steps[MAX_FORMULA_STEPS];
    write_steps(&chain, steps);
    builder_replace(b, last);
    for (int n = 1; n < chain.n_nodes; n++)
        builder_absorb(b, chain.nodes[n]);
    Value *fused = build(b, "Chain", (Values){inputs, chain.n_inputs},
                         ATTRS(bytes_attr("steps", steps, (size_t)chain.n_steps * sizeof(Step)),
                               ints_attr("shape", shape_dims(&y->shape))));
    if (build_failed(b))
        return;
    value_replace(b->graph, y, fused);
    for (int n = 0; n < chain.n_nodes; n++)
        graph_remove(b->graph, chain.nodes[n]);
}

void fuse_chains(Compilation *c) {
    EACH_NODE_REVERSED (node, c->graph)
        if (is_elementwise(node) && !build_failed(&c->builder))
            fuse_from(&c->builder, node);
}
