#include "ops/math/module.h"
#include "modules.h"
#include "runtime/options.h"

/* Whoever has chosen a set of patterns gets just those, until the gradients have been expanded. */
static void simplify_forward(Compilation *c) {
    if (c->options->train.patterns.is_chosen)
        return;
    apply_rules(&c->builder, arithmetic_rules);
    apply_rules(&c->builder, recognition_rules);
}

static void simplify_all(Compilation *c) {
    apply_rules(&c->builder, arithmetic_rules);
}

static const OpDef *const ops[] = {
    activation_ops, arithmetic_ops, cast_ops, chain_ops,          graphcore_math_ops, logic_ops,
    random_ops,     reduce_ops,     scan_ops, transcendental_ops, determinant_ops,    microsoft_math_ops,
    quantize_ops,   pack_ops,       gguf_ops, fourier_ops,        signal_window_ops,  feature_ops,
    category_ops,   score_ops,      svm_ops,  tree_ops,           numbered_tree_ops,  NULL};

static const Pass passes[] = {
    {"simplify-arithmetic", STAGE_SIMPLIFIED, simplify_forward},
    {"simplify-gradient-arithmetic", STAGE_FUSED, simplify_all},
    {"fuse-chains", STAGE_CHAINED, fuse_chains},
    {0},
};

const Module math_module = {.ops = ops, .passes = passes};
