/* Channels last: ir/layout.h has the idea, and each operator's trait knows how. */
#include "compile/passes.h"
#include "ir/layout.h"

static Value *convert(Builder *b, const Node *node) {
    return node->op->needs_channels_last ? node->op->channels_last(b, node) : NULL;
}

void put_channels_last(Compilation *c) {
    apply_rules(&c->builder, (const Rule[]){{"channels-last", NULL, convert}, {0}});
}

static Value *follow_suit(Builder *b, const Node *node) {
    const OpDef *op = node->op;
    if (op->is_elementwise)
        return reads_restored(node) ? elementwise_channels_last(b, node) : NULL;
    return op->channels_last && !op->needs_channels_last ? op->channels_last(b, node) : NULL;
}

static bool has_images(const Graph *graph) {
    EACH_NODE (node, graph)
        if (node->n_out && is_restored(node->out[0]))
            return true;
    return false;
}

void carry_channels_last(Compilation *c) {
    if (!has_images(c->graph))
        return;
    apply_rules(&c->builder, (const Rule[]){{"carry-channels-last", NULL, follow_suit}, {0}});
    simplify_movement(c);
    merge_duplicates(c);
}
