/* ONNX's Gradient operator, which is the one that runs autodiff itself. */
#include "compile/training.h"

/* It differentiates the graph's own computation of `y`, so its inputs must be the very tensors
 * that it names. */
static void gradient_expand(Builder *b, const Node *node, Value *out[]) {
    const Attr *xs = attrs_find(node->attrs, "xs", ATTR_TEXTS),
               *zs = attrs_find(node->attrs, "zs", ATTR_TEXTS);
    Value *y = graph_find(b->graph, attr_text(node, "y", ""));
    if (!build_require(b, y && type_in(y->type, TYPES_FLOAT),
                       "y must name a floating-point tensor that comes before it") ||
        !build_require(b, xs && xs->count >= node->n_out && xs->count + (zs ? zs->count : 0) == node->n_in,
                       "xs and zs must name its inputs, and xs its outputs"))
        return;
    for (int i = 0; i < node->n_in; i++) {
        const char *name = i < xs->count ? xs->texts[i] : zs->texts[i - xs->count];
        if (!node->in[i] || node->in[i] != graph_find(b->graph, name) ||
            (i < xs->count && value_is_constant(node->in[i]))) {
            build_unsupported(b, "its input %d must be '%s' itself, and no constant", i, name);
            return;
        }
    }
    build_gradients(b, y, (Values){node->in, node->n_out}, out);
}

const OpDef autodiff_ops[] = {
    {"Gradient", DOMAIN_PREVIEW, .since = 1, .inputs = {1, MANY}, .outputs = MANY,
     .attributes = "xs:texts zs:texts y:s", .expand = gradient_expand},
    {0},
};
