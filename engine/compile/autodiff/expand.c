/* Replaces the nodes that stand for formulas with those formulas. */
#include "compile/passes.h"

/* Not by apply_rules(), which spares ordered nodes and those that exclude a pattern: none may be left. */
void expand_gradients(Compilation *c) {
    Builder *b = &c->builder;

    EACH_NODE (node, c->graph) {
        if (!node->op->spell_out)
            continue;
        builder_replace(b, node);
        Value *replacement = node->op->spell_out(b, node);
        if (build_failed(b))
            return;
        value_replace(c->graph, node->out[0], replacement);
        graph_remove(c->graph, node);
    }
}
