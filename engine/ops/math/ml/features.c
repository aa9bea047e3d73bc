/* The operators of ai.onnx.ml that prepare features. */
#include "ops/math/elementwise.h"
#include "ops/math/module.h"
#include <math.h>

static void array_feature_extractor_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0]->shape.rank == 1 ? op_unsqueeze(b, node->in[0], 0) : node->in[0];
    out[0] = op_gather(b, x, op_reshape(b, node->in[1], SHAPE(value_elements(node->in[1]))), -1);
}

static void binarizer_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = op_cast(b, node->in[0], WEFT_FLOAT64);
    out[0] = op_cast(b, op_with(b, "Greater", x, attr_float(node, "threshold", 0)), node->in[0]->type);
}

/* ---- FindKey(x, keys): the place of the last key that equals each element, or else the number of keys ----
 */

typedef struct {
    WeftType type;
    size_t elements, keys;
} FindArgs;

static bool is_key(WeftType type, const void *x, size_t i, const void *keys, size_t k) {
    if (type == WEFT_STRING)
        return same_text(((const char *const *)x)[i], ((const char *const *)keys)[k]);
    if (!type_is_float(type))
        return load_int(type, x, i) == load_int(type, keys, k);
    double number = load_double(type, x, i), key = load_double(type, keys, k);
    return number == key || (isnan(number) && isnan(key));
}

static void find_key_tile(const Tile *tile) {
    const FindArgs *a = tile->args;
    Range range = tile_range(tile->index, items_per_tile(a->keys), a->elements);
    for (size_t i = range.first; i < range.end; i++) {
        size_t end = a->keys;
        while (end > 0 && !is_key(a->type, tile->in[0], i, tile->in[1], end - 1))
            end--;
        ((int64_t *)tile->out[0])[i] = (int64_t)(end ? end - 1 : a->keys);
    }
}

static void find_key_infer(Builder *b, Node *node) {
    WeftType type = node->in[0]->type, key_type = node->in[1]->type;
    if (build_require(b, type == key_type, "the keys are %s, but the input is %s", weft_type_name(key_type),
                      weft_type_name(type)))
        set_output(node, 0, WEFT_INT64, node->in[0]->shape);
}

static WeftStatus find_key_lower(Lowering *l, const Node *node) {
    FindArgs args = {node->in[0]->type, (size_t)value_elements(node->in[0]),
                     (size_t)value_elements(node->in[1])};
    return emit(l, (Task){find_key_tile, CEIL_DIV(args.elements, items_per_tile(args.keys)), ARGS(args)});
}

/* The attribute whose name starts so, whichever way it is spelled, as a list. */
static Value *listed(Builder *b, const Node *node, const char *prefix) {
    for (const Attr *a = node->attrs.items; a && a < node->attrs.items + node->attrs.count; a++) {
        if (!starts_with(a->name, prefix))
            continue;
        if (a->kind == ATTR_TENSOR)
            return op_reshape(b, constant_stored(b, a->tensor), SHAPE(shape_elements(&a->tensor->shape)));
        WeftType type = a->kind == ATTR_INTS     ? WEFT_INT64
                        : a->kind == ATTR_FLOATS ? WEFT_FLOAT32
                                                 : WEFT_STRING;
        return constant(b, type, SHAPE(a->count), a->bytes);
    }
    return build_fail(b, "it needs one of the attributes %s*", prefix);
}

static Value *default_label(Builder *b, const Node *node, WeftType type) {
    if (has_attr(node, "default_tensor"))
        return listed(b, node, "default_tensor");
    const char *text = attr_text(node, "default_string", "_Unused");
    if (type == WEFT_STRING)
        return constant(b, type, SHAPE(1), &text);
    Value *number = type_is_float(type) ? scalar(b, type, attr_float(node, "default_float", -0.0))
                                        : scalar_int(b, attr_int(node, "default_int64", -1));
    return op_unsqueeze(b, op_cast(b, number, type), 0);
}

static void label_encoder_expand(Builder *b, const Node *node, Value *out[]) {
    Value *keys = listed(b, node, "keys_"), *values = listed(b, node, "values_");
    if (!build_require(b, value_elements(keys) == value_elements(values), "it needs as many values as keys"))
        return;
    Value *labels = op_concat(b, INPUTS(values, default_label(b, node, values->type)), 0);
    out[0] = op_gather(b, labels, op_binary(b, "FindKey", node->in[0], keys), 0);
}

#define TYPES_LABEL (TYPES_NUMBER | TYPE_BIT(WEFT_STRING))

const OpDef feature_ops[] = {
    {"ArrayFeatureExtractor", DOMAIN_ML, 1, .inputs = {2}, .types = TYPES_LABEL,
     .expand = array_feature_extractor_expand},
    {"Binarizer", DOMAIN_ML, 1, .inputs = {1}, .types = TYPES_NUMBER, .attributes = "threshold:f",
     .expand = binarizer_expand},
    {"LabelEncoder", DOMAIN_ML, 2, .inputs = {1}, .types = TYPES_LABEL,
     .attributes = "keys_int64s:ints keys_floats:floats keys_strings:texts keys_tensor:t "
                   "values_int64s:ints values_floats:floats values_strings:texts values_tensor:t "
                   "default_int64:i default_float:f default_string:s default_tensor:t",
     .expand = label_encoder_expand},
    {"FindKey", DOMAIN_WEFT, 1, .inputs = {2}, .types = TYPES_LABEL, .infer = find_key_infer,
     .lower = find_key_lower},
    {0},
};
