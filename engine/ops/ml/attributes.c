/* The lists in which ai.onnx.ml keeps a model's numbers. Most come in several spellings,
 * one for each type. */
#include "ops/ml/ml.h"

Value *find_list(Builder *b, const Node *node, const char *prefix) {
    for (const Attr *a = node->attrs.items; a && a < node->attrs.items + node->attrs.count; a++) {
        if (!starts_with(a->name, prefix))
            continue;
        if (a->kind == ATTR_TENSOR)
            return op_reshape(b, constant_stored(b, a->tensor), SHAPE(shape_elements(&a->tensor->shape)));
        WeftType type = a->kind == ATTR_INTS     ? WEFT_INT64
                        : a->kind == ATTR_FLOATS ? WEFT_FLOAT32
                                                 : WEFT_STRING;
        if (a->count)
            return constant(b, type, SHAPE(a->count), a->bytes);
    }
    return NULL;
}

Value *needed_list(Builder *b, const Node *node, const char *prefix) {
    Value *list = find_list(b, node, prefix);
    return list ? list : build_fail(b, "it needs an attribute %s*", prefix);
}

Value *listed_matrix(Builder *b, const Node *node, const char *prefix, WeftType type, int64_t rows,
                     int64_t columns) {
    Value *list = needed_list(b, node, prefix);
    int64_t count = value_elements(list);
    if (!build_require(b, columns > 0 && count % columns == 0 && (rows < 0 || count / columns == rows),
                       "the %lld numbers of '%s' do not fit, in rows of %lld", (long long)count, prefix,
                       (long long)columns))
        return build_nothing(b);
    return op_cast(b, op_reshape(b, list, SHAPE(count / columns, columns)), type);
}

Numbers listed_numbers(Builder *b, const Node *node, const char *prefix) {
    Value *list = find_list(b, node, prefix);
    const double *numbers = known_numbers(b, list);
    return (Numbers){numbers, numbers ? value_elements(list) : 0};
}

Value *by_column(Builder *b, const char *op, Value *x, const Node *node, const char *prefix) {
    Value *list = find_list(b, node, prefix);
    if (!list || !build_require(b, value_elements(list) == 1 || value_elements(list) == value_dim(x, -1),
                                "'%s' has %lld numbers for %lld columns", prefix,
                                (long long)value_elements(list), (long long)value_dim(x, -1)))
        return x;
    return op_binary(b, op, x, op_cast(b, list, x->type));
}
