/* The operators of ai.onnx.ml that prepare features. */
#include "ops/ml/ml.h"
#include <math.h>

static void array_feature_extractor_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0]->shape.rank == 1 ? op_unsqueeze(b, node->in[0], 0) : node->in[0];
    out[0] = op_gather(b, x, op_reshape(b, node->in[1], SHAPE(value_elements(node->in[1]))), -1);
}

static void binarizer_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = op_cast(b, node->in[0], WEFT_FLOAT64);
    out[0] = op_cast(b, op_with(b, "Greater", x, attr_float(node, "threshold", 0)), node->in[0]->type);
}

static void scaler_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0]->type == WEFT_FLOAT64 ? node->in[0] : op_cast(b, node->in[0], WEFT_FLOAT32);
    out[0] =
        op_cast(b, by_column(b, "Mul", by_column(b, "Sub", x, node, "offset"), node, "scale"), WEFT_FLOAT32);
}

/* A row whose norm is zero stays as it is. */
static void normalizer_expand(Builder *b, const Node *node, Value *out[]) {
    static const char *const reductions[] = {"ReduceMax", "ReduceL1", "ReduceL2"};
    int kind = checked_choice(b, node, "norm", (const char *const[]){"MAX", "L1", "L2", NULL});
    Value *x = as_samples(b, node->in[0], WEFT_FLOAT32),
          *norms = op_reduce(b, reductions[kind], x, INTS(1), true);
    norms = op_where(b, op_with(b, "Equal", norms, 0), scalar_like(b, x, 1), norms);
    out[0] = op_reshape(b, op_div(b, x, norms), node->in[0]->shape);
}

static void imputer_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *is_missing;
    double missing = attr_float(node, "replaced_value_float", 0);
    if (type_in(x->type, TYPES_FLOAT))
        is_missing = isnan(missing) ? op_unary(b, "IsNaN", x) : op_with(b, "Equal", x, missing);
    else
        is_missing = op_binary(b, "Equal", op_cast(b, x, WEFT_INT64),
                               scalar_int(b, attr_int(node, "replaced_value_int64", 0)));
    Value *imputed = needed_list(b, node, "imputed_value_");
    if (build_require(b, value_elements(imputed) == 1 || value_elements(imputed) == value_dim(x, -1),
                      "it needs one imputed value, or one for each of %lld columns",
                      (long long)value_dim(x, -1)))
        out[0] = op_where(b, is_missing, op_cast(b, imputed, x->type), x);
}

/* Each input is cut or padded to its width. */
static void feature_vectorizer_expand(Builder *b, const Node *node, Value *out[]) {
    Ints widths = attr_ints(node, "inputdimensions");
    Value **parts = BUILD_NEW(b, Value *, (size_t)node->n_in);
    for (int i = 0; i < node->n_in; i++) {
        if (!build_require(b, widths.count == node->n_in && node->in[i] && widths.items[i] >= 0,
                           "it needs an input for each width in 'inputdimensions'"))
            return;
        Value *x = node->in[i]->shape.rank > 2 ? op_unary(b, "Flatten", node->in[i]) : node->in[i];
        parts[i] = op_pad(b, as_samples(b, x, WEFT_FLOAT32), 1, 0, widths.items[i] - value_dim(x, -1));
    }
    out[0] = op_concat(b, (Values){parts, node->n_in}, 1);
}

const OpDef feature_ops[] = {
    {"ArrayFeatureExtractor", DOMAIN_ML, 1, .inputs = {2}, .types = TYPES_LABEL,
     .expand = array_feature_extractor_expand},
    {"Binarizer", DOMAIN_ML, 1, .inputs = {1}, .types = TYPES_NUMBER, .attributes = "threshold:f",
     .expand = binarizer_expand},
    {"Scaler", DOMAIN_ML, 1, .inputs = {1}, .types = TYPES_NUMBER, .attributes = "offset:floats scale:floats",
     .expand = scaler_expand},
    {"Normalizer", DOMAIN_ML, 1, .inputs = {1}, .types = TYPES_NUMBER, .attributes = "norm:s",
     .expand = normalizer_expand},
    {"Imputer", DOMAIN_ML, 1, .inputs = {1}, .types = TYPES_NUMBER,
     .attributes = "imputed_value_floats:floats imputed_value_int64s:ints replaced_value_float:f "
                   "replaced_value_int64:i",
     .expand = imputer_expand},
    {"FeatureVectorizer", DOMAIN_ML, 1, .inputs = {1, MANY}, .types = TYPES_NUMBER,
     .attributes = "inputdimensions:ints", .expand = feature_vectorizer_expand},
    {0},
};
