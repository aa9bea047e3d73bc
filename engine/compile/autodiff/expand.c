/* Replaces the nodes that stand for formulas with those formulas. */
#include "compile/passes.h"
#include "compile/training.h"
#include "ops/gradient/gradient_node.h"

/* Not by apply_rules(), which spares ordered nodes and those that exclude a pattern: none may be left. */
void expand_gradients(Compilation *c) {
    Builder *b = &c->builder;

    EACH_NODE (node, c->graph) {
        if (!gradient_forward(node) && !node_is(node, "L1") && !node_is(node, "LambSquare"))
            continue;
        builder_replace(b, node);
        Value *replacement = gradient_forward(node) ? expand_gradient(b, node) : spell_out_reduction(b, node);
        if (build_failed(b))
            return;
        value_replace(c->graph, node->out[0], replacement);
        graph_remove(c->graph, node);
    }
}
