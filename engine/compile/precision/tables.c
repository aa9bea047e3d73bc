#include "compile/precision/tables.h"

#include "ir/formulas.h"
#include "ops/math/formula.h"
#include "ops/quantized/byte_ops.h"

enum { MOST_VISITS = 32 };

static bool is_single_number(const Value *x) {
    return value_is_constant(x) && value_elements(x) == 1;
}

static bool changes_levels(const Node *node) {
    return node_is(node, "Quantize") || node_is(node, "Dequantize");
}

/* Whether `x` follows element by element from `*source`, which the first bytes on the way become. */
static bool follows_from(Value *x, Value **source, int *budget) {
    const Node *node = x->producer;
    if (is_single_number(x))
        return true;
    if (type_in(x->type, TYPES_BYTE)) {
        x = node_is(node, "ByteLookUp") ? node->in[0] : x;
        *source = *source ? *source : x;
        return *source == x;
    }
    if (--*budget < 0 || !node || node->is_ordered || !(node->op->is_elementwise || changes_levels(node)) ||
        node->n_in > MAX_FORMULA_INPUTS)
        return false;
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && !follows_from(node->in[i], source, budget))
            return false;
    return true;
}

static Value *table_of_node(Builder *b, const Node *node, Value *all_bytes);

static Value *table_of(Builder *b, Value *x, Value *all_bytes) {
    if (is_single_number(x))
        return op_reshape(b, x, SCALAR_SHAPE);
    if (!type_in(x->type, TYPES_BYTE))
        return table_of_node(b, x->producer, all_bytes);
    if (!producer_if(x, "ByteLookUp"))
        return all_bytes;
    builder_absorb(b, x->producer);
    return x->producer->in[1];
}

static Value *table_of_node(Builder *b, const Node *node, Value *all_bytes) {
    Value *in[MAX_FORMULA_INPUTS] = {0}, *y;
    builder_absorb(b, node);
    for (int i = 0; i < node->n_in; i++)
        in[i] = node->in[i] ? table_of(b, node->in[i], all_bytes) : NULL;
    if (changes_levels(node))
        return spell_out_levels(b, node, in[0]);
    build_like(b, node, (Values){in, node->n_in}, &y);
    return y;
}

Value *tabulate(Builder *b, const Node *quantize) {
    Value *source = NULL;
    int budget = MOST_VISITS;
    for (int i = 0; i < quantize->n_in; i++)
        if (i ? !is_single_number(quantize->in[i]) : !follows_from(quantize->in[0], &source, &budget))
            return NULL;
    if (!source || !shape_equal(&source->shape, &quantize->out[0]->shape))
        return NULL;
    uint8_t bytes[UINT8_MAX + 1];
    for (size_t i = 0; i < COUNT(bytes); i++)
        bytes[i] = (uint8_t)i;
    Value *table = table_of_node(b, quantize, constant(b, source->type, SHAPE(COUNT(bytes)), bytes));
    return op_binary(b, "ByteLookUp", source, table);
}
