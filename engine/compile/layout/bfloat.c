/* Under `--precision bf16`, an image that only such convolutions read is rounded by the one that writes it.
 * It then takes half the memory, and its readers multiply it where it lies. */
#include "compile/passes.h"
#include "ops/vision/packed_conv.h"

static bool is_packed_conv(const Node *node) {
    return node_is(node, "PackedConv") || node_is(node, "PackedConvInto");
}

static bool all_read_narrow(const Value *image) {
    EACH_USE (use, image)
        if (!is_packed_conv(use->node) || !conv_may_be_narrow(conv_plan(use->node), use->index))
            return false;
    return !image->n_results;
}

/* No rule can do this, since the result changes its type. */
void keep_bfloat16(Compilation *c) {
    Builder *b = &c->builder;
    for (Node *node = c->graph->first; node && !build_failed(b); node = node_following(node)) {
        if (!node_is(node, "PackedConv") || node->placement.role != ROLE_FORWARD || node_is_constant(node))
            continue;
        ConvPlan plan = *conv_plan(node);
        if (!conv_may_be_narrow(&plan, CONV_ADDEND) || !all_read_narrow(node->out[0]))
            continue;
        plan.is_narrow = true;
        builder_replace(b, node);
        Value *narrow = build_planned(b, "PackedConv", &plan, node_inputs(node));
        if (build_failed(b))
            return;
        value_replace(c->graph, node->out[0], narrow);
        graph_remove(c->graph, node);
    }
}
