/* Chain: fused element-wise nodes. It has the attributes "steps" and "shape". */
#include "ir/slicing.h"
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

static void build_chain_slice(Builder *b, const SliceCall *call, Value *out[]) {
    Shape shape = shape_of_slice(call->node->out[0]->shape, call->slice);
    out[0] = build(
        b, "Chain", call->in,
        ATTRS(*attrs_find(call->node->attrs, "steps", ATTR_BYTES), ints_attr("shape", shape_dims(&shape))));
}

const OpDef chain_ops[] = {
    {"Chain", DOMAIN_WEFT, 1, .inputs = {1, MAX_FORMULA_INPUTS}, .infer = chain_infer, .lower = chain_lower,
     .slicing = &(const Slicing){plan_broadcast_slices, build_chain_slice}},
    {0},
};
