/* The passes that every graph gets: merging duplicates, and folding what rewrites have made constant. */
#include "compile/passes.h"
#include "compile/program.h"
#include "ir/fold.h"

static Hash hash_placement(Hash seed, const Placement *placement) {
    int64_t words[] = {placement->virtual_graph, placement->execution_phase, placement->recompute,
                       placement->on_io_tiles,   placement->once_per_update, placement->pipeline_stage};
    return hash_bytes(seed, words, sizeof words);
}

/* Equal for nodes that compute the same thing in the same place. */
static Hash fingerprint(const Node *node) {
    Hash hash = hash_word(hash_pointer(node->op), (uint64_t)node->version << 32 | (uint64_t)node->n_out);
    for (int i = 0; i < node->n_in; i++) {
        const Value *input = node->in[i];
        hash = value_is_constant(input) ? hash_join(hash, input->key) : hash_word(hash, (uintptr_t)input);
    }
    for (int i = 0; i < node->n_out; i++)
        hash = hash_word(hash, (uint64_t)value_bytes(node->out[i]) << 8 | node->out[i]->type);
    if (node->op->varies)
        hash = hash_word(hash, (uintptr_t)(node->origins.count ? node->origins.items[0] : node));
    hash = hash_word(hash, node->tags.layout == LAYOUT_RESTORED);
    return hash_placement(attrs_hash(hash, node->attrs), &node->placement);
}

static bool may_merge(const Node *node) {
    return !node->op->has_effect && !node->op->overwrites && !node->is_ordered &&
           node->placement.recompute != RECOMPUTE_CLONE;
}

static bool gives_result(const Node *node) {
    for (int i = 0; i < node->n_out; i++)
        if (node->out[i]->n_results)
            return true;
    return false;
}

/* Results, ordered nodes and recomputed clones keep their own. */
void merge_duplicates(Compilation *c) {
    SCOPED_ARENA(scratch);
    Map seen = {0};
    EACH_NODE (node, c->graph) {
        if (!may_merge(node))
            continue;
        Hash hash = fingerprint(node);
        const Node *first = map_find(&seen, hash);
        if (!first && !map_store(&scratch, &seen, hash, node)) {
            arena_error(&scratch, &c->builder.error);
            return;
        }
        if (!first || gives_result(node))
            continue;
        for (int i = 0; i < node->n_out; i++)
            value_replace(c->graph, node->out[i], first->out[i]);
        graph_remove(c->graph, node);
    }
}

/* Gradients count on this to share their work, so training has it even when optimization is off. */
void merge_gradient_work(Compilation *c) {
    EACH_NODE_REVERSED (node, c->graph) {
        if (node->placement.role == ROLE_BACKWARD) {
            merge_duplicates(c);
            return;
        }
    }
}

static Value *fold_again(Builder *b, const Node *node) {
    Value **out = node_can_fold(node) ? BUILD_NEW(b, Value *, (size_t)node->n_out) : NULL;
    if (!out)
        return NULL;
    build_like(b, node, node_inputs(node), out);
    for (int i = 1; i < node->n_out && !build_failed(b); i++)
        value_replace(b->graph, node->out[i], out[i]);
    return out[0];
}

void fold_constants(Compilation *c) {
    static const Rule rules[] = {{"fold-constants", NULL, fold_again}, {0}};
    apply_rules(&c->builder, rules);
}
