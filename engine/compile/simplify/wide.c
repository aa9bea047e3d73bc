/* Between 16-bit operators, numbers stay float32. That is faster and more accurate, and what ONNX Runtime
 * does. */
#include "compile/passes.h"
#include "ir/widening.h"

/* Operators that take 16-bit floats as they are, such as Transpose or TopK, do not round them either. A cache
 * that the model returns does stay narrow: widening all of it would cost more than the step that it serves.
 */
static bool takes_wide_input(const Node *node) {
    bool has_wide = false, has_narrow = false;
    for (int i = 0; i < node->n_in; i++) {
        const Value *x = node->in[i];
        has_wide |= wide_source(x) != NULL;
        has_narrow |= x && type_in(x->type, TYPES_HALF) && !wide_source(x) && !value_is_constant(x);
    }
    return has_wide && !(has_narrow && node->out[0]->n_results);
}

/* f(Narrow(x)) = Narrow(f(x)), and Widen(Narrow(x)) = x */
static Value *stay_wide(Builder *b, const Node *node) {
    if (!takes_wide_input(node))
        return NULL;
    if (node_is(node, "Cast") && has_attr(node, IMPLICIT_CAST))
        return wide_source(node->in[0]);
    bool reads_bits = node_is(node, "Cast") || node_is(node, "BitCast");
    bool takes_any_float =
        !node->op->domain || node->op->is_view ||
        (node->op->grad && !node->op->varies && !node->op->spans_replicas && !node->op->overwrites);
    if (!takes_any_float || reads_bits)
        return NULL;
    Value **out = BUILD_NEW(b, Value *, (size_t)node->n_out);
    if (!out || !expand_widened(b, node, out))
        return NULL;
    for (int i = 1; i < node->n_out && !build_failed(b); i++)
        value_replace(b->graph, node->out[i], op_cast(b, out[i], node->out[i]->type));
    return op_cast(b, out[0], node->out[0]->type);
}

static Value *gradient_stays_wide(Builder *b, const Node *node) {
    return node->placement.role == ROLE_BACKWARD ? stay_wide(b, node) : NULL;
}

void keep_numbers_wide(Compilation *c) {
    static const Rule rules[] = {{"stay-wide", NULL, stay_wide}, {0}};
    apply_rules(&c->builder, rules);
}

/* Whatever the forward pass rounds, no gradient underflows, and so no loss needs scaling. */
void keep_gradients_wide(Compilation *c) {
    static const Rule rules[] = {{"stay-wide", NULL, gradient_stays_wide}, {0}};
    apply_rules(&c->builder, rules);
}
