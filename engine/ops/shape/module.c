#include "modules.h"
#include "ops/shape/shape.h"
#include "ops/shape/simplify.h"
#include "runtime/options.h"

/* Someone who has chosen the patterns expects to see what those alone make of the graph. */
static void simplify_unless_chosen(Compilation *c) {
    if (!c->options->train.patterns.is_chosen)
        simplify_movement(c);
}

static const OpDef *const ops[] = {
    constant_ops, reshape_ops, transpose_ops, slice_ops,  concat_ops,    expand_ops, pad_ops,
    gather_ops,   scatter_ops, mask_ops,      window_ops, group_ops,     sort_ops,   select_ops,
    sequence_ops, string_ops,  ngram_ops,     check_ops,  graphcore_ops, packed_ops, NULL,
};

static const Pass passes[] = {
    {"simplify-movement", STAGE_SIMPLIFIED, simplify_unless_chosen},
    {"simplify-movement", STAGE_EXPANDED, simplify_movement},
    {"simplify-movement", STAGE_FUSED, simplify_movement},
    {0},
};

const Module shape_module = {.ops = ops, .passes = passes};
