/* Chain: fused element-wise nodes. It has the attributes "steps" and "shape". */
#include "ops/math/elementwise.h"

static void chain_infer(Builder *b, Node *node) {
    const Attr *steps = attrs_find(node->attrs, "steps", ATTR_BYTES);
    const Step *last = (const Step *)steps->bytes + (size_t)steps->count / sizeof(Step) - 1;
    set_output(node, 0, last->result_type, checked_shape(b, attr_ints(node, "shape")));
}

static WeftStatus chain_lower(Lowering *l, const Node *node) {
    const Attr *steps = attrs_find(node->attrs, "steps", ATTR_BYTES);
    return emit_formula(l, node, steps->bytes, steps->count / (int)sizeof(Step));
}

const OpDef chain_ops[] = {
    {"Chain", DOMAIN_WEFT, 1, .inputs = {1, MAX_FORMULA_INPUTS}, .infer = chain_infer, .lower = chain_lower},
    {0},
};
