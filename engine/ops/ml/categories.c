/* The operators of ai.onnx.ml that look up categories. */
#include "ir/axes.h"
#include "ir/lowering/lower.h"
#include "ir/numbers.h"
#include "ops/ml/ml.h"
#include <math.h>

/* ---- FindKey(x, keys): the place of the last key that equals each element, else the count of keys ---- */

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

static Value *default_label(Builder *b, const Node *node, WeftType type) {
    if (has_attr(node, "default_tensor"))
        return needed_list(b, node, "default_tensor");
    const char *text = attr_text(node, "default_string", "_Unused");
    if (type == WEFT_STRING)
        return constant(b, type, SHAPE(1), &text);
    Value *number = type_is_float(type) ? scalar(b, type, attr_float(node, "default_float", -0.0))
                                        : scalar_int(b, attr_int(node, "default_int64", -1));
    return op_unsqueeze(b, op_cast(b, number, type), 0);
}

static Value *translated(Builder *b, const Node *node, Value *keys, Value *values) {
    if (!build_require(b, value_elements(keys) == value_elements(values), "it needs as many values as keys"))
        return values;
    Value *labels = op_concat(b, INPUTS(values, default_label(b, node, values->type)), 0);
    return op_gather(b, labels, op_binary(b, "FindKey", node->in[0], keys), 0);
}

/* From strings to integers or back, as the input's type says. */
static Value *translated_either_way(Builder *b, const Node *node, Value *strings, Value *integers) {
    return node->in[0]->type == WEFT_STRING ? translated(b, node, strings, integers)
                                            : translated(b, node, integers, strings);
}

static void label_encoder_expand(Builder *b, const Node *node, Value *out[]) {
    Value *classes = find_list(b, node, "classes_strings"); /* in the first version */
    out[0] = classes ? translated_either_way(b, node, classes, op_iota(b, value_elements(classes)))
                     : translated(b, node, needed_list(b, node, "keys_"), needed_list(b, node, "values_"));
}

static void category_mapper_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = translated_either_way(b, node, needed_list(b, node, "cats_strings"),
                                   needed_list(b, node, "cats_int64s"));
}

static void one_hot_encoder_expand(Builder *b, const Node *node, Value *out[]) {
    Value *categories = needed_list(b, node, "cats_"), *x = node->in[0];
    int64_t count = value_elements(categories);
    Value *places =
        op_binary(b, "FindKey", x->type == WEFT_STRING ? x : op_cast(b, x, WEFT_INT64), categories);
    if (!attr_int(node, "zeros", 1))
        places = op_within(b, places, 0, count - 1, "a category is unknown: its place");
    out[0] = op_cast(b, op_binary(b, "Equal", op_unsqueeze(b, places, x->shape.rank), op_iota(b, count)),
                     WEFT_FLOAT32);
}

const OpDef category_ops[] = {
    {"LabelEncoder", DOMAIN_ML, 1, .inputs = {1}, .types = TYPES_LABEL,
     .attributes = "keys_int64s:ints keys_floats:floats keys_strings:texts keys_tensor:t "
                   "values_int64s:ints values_floats:floats values_strings:texts values_tensor:t "
                   "default_int64:i default_float:f default_string:s default_tensor:t classes_strings:texts",
     .expand = label_encoder_expand},
    {"CategoryMapper", DOMAIN_ML, 1, .inputs = {1}, .types = TYPE_BIT(WEFT_INT64) | TYPE_BIT(WEFT_STRING),
     .attributes = "cats_int64s:ints cats_strings:texts default_int64:i default_string:s",
     .expand = category_mapper_expand},
    {"OneHotEncoder", DOMAIN_ML, 1, .inputs = {1}, .types = TYPES_LABEL,
     .attributes = "cats_int64s:ints cats_strings:texts zeros:i", .expand = one_hot_encoder_expand},
    {"FindKey", DOMAIN_WEFT, 1, .inputs = {2}, .types = TYPES_LABEL, .infer = find_key_infer,
     .lower = find_key_lower, .carry_axis = carry_any_axis},
    {0},
};
