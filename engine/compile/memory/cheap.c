/* With adapters there is next to no optimizer state, and a step's memory is what the backward pass keeps.
 * Over a third of that, in a transformer, follows in one pass from tensors that are kept anyway. */
#include "compile/memory/memory.h"
#include "compile/passes.h"
#include "onnx/adapters.h"

static bool is_read_backwards(const Value *value) {
    EACH_USE (use, value) {
        const Node *node = use->node;
        if (node->op->is_view ? is_read_backwards(node->out[0]) : node->placement.role == ROLE_BACKWARD)
            return true;
    }
    return false;
}

static bool is_at_hand(Value *value) {
    value = behind_views(value);
    return value->kind != VALUE_TEMPORARY || is_read_backwards(value);
}

static bool takes_one_pass(const Node *node) {
    return node->op->is_elementwise || node_is(node, "Chain") || node_is(node, "RMSNormalization") ||
           node_is(node, "LayerNormalization");
}

static bool is_cheap(const Node *node) {
    if (node->placement.role != ROLE_FORWARD || node->placement.recompute || !takes_one_pass(node) ||
        node->op->varies || !is_read_backwards(node->out[0]))
        return false;
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && !is_at_hand(node->in[i]))
            return false;
    return true;
}

void mark_cheap_results(Compilation *c) {
    const MemoryOptions *options = &c->options->memory_use;
    if (!adaptation_of(c->program->model->document) || options->recomputation != WEFT_RECOMPUTE_MARKED)
        return;
    EACH_NODE (node, c->graph)
        if (is_cheap(node))
            node->placement.recompute = RECOMPUTE_YES;
}
