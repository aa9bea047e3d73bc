/* Window functions and the mel filter bank. */
#include "ops/math/elementwise.h"
#include <math.h>

static Value *as_output_type(Builder *b, const Node *node, Value *y) {
    return op_cast(b, y, attr_type(b, node, "output_datatype", WEFT_FLOAT32, TYPES_NUMBER));
}

static Value *real_iota(Builder *b, int64_t count) {
    return op_cast(b, op_iota(b, count), WEFT_FLOAT64);
}

/* level - first cos(t) + second cos(2t), as t goes once round. */
static Value *cosine_window(Builder *b, const Node *node, double level, double first, double second) {
    int64_t size = known_int(b, node->in[0], 0);
    if (size < 0)
        return build_fail(b, "the size cannot be negative");
    Value *t = op_times(b, real_iota(b, size), 2 * M_PI / (double)(size - !attr_int(node, "periodic", 1)));
    Value *y = op_minus_from(b, level, op_times(b, op_unary(b, "Cos", t), first));
    return as_output_type(b, node, op_add(b, y, op_times(b, op_unary(b, "Cos", op_times(b, t, 2)), second)));
}

static void hann_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = cosine_window(b, node, 0.5, 0.5, 0);
}

static void hamming_expand(Builder *b, const Node *node, Value *out[]) {
    double level = node->version < 29 ? 25.0 / 46 : 0.54;
    out[0] = cosine_window(b, node, attr_float(node, "alpha", level), attr_float(node, "beta", 1 - level), 0);
}

static void blackman_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = cosine_window(b, node, 0.42, 0.5, 0.08);
}

#define MEL_KNEE_HERTZ 700.0

/* Each band is a triangle over three neighbouring corners, which are evenly spaced in mels. */
static void mel_weight_matrix_expand(Builder *b, const Node *node, Value *out[]) {
    int64_t bands = known_int(b, node->in[0], 0), length = known_int(b, node->in[1], 0),
            rate = known_int(b, node->in[2], 0);
    double low = log1p(known_number(b, node->in[3], 0) / MEL_KNEE_HERTZ),
           high = log1p(known_number(b, node->in[4], 0) / MEL_KNEE_HERTZ);
    if (!build_require(b, bands >= 0 && bands < MANY && length >= 0 && rate > 0 && low >= 0 && low <= high,
                       "it needs sizes that are not negative, a sample rate, and edges in rising order"))
        return;
    Value *mels = op_plus(b, op_times(b, real_iota(b, bands + 2), (high - low) / (double)(bands + 2)), low);
    Value *corners = op_unary(
        b, "Floor",
        op_times(b, op_unary(b, "Expm1", mels), MEL_KNEE_HERTZ * ((double)length + 1) / (double)rate));
    Value *centre = op_slice(b, corners, 0, 1, bands + 1);
    Value *offset = op_sub(b, op_unsqueeze(b, real_iota(b, length / 2 + 1), 1), centre);
    Value *corner = op_where(b, op_with(b, "Less", offset, 0), op_slice(b, corners, 0, 0, bands),
                             op_slice(b, corners, 0, 2, bands + 2));
    Value *width = op_with(b, "Max", op_unary(b, "Abs", op_sub(b, corner, centre)), 1);
    out[0] = as_output_type(
        b, node, op_unary(b, "Relu", op_minus_from(b, 1, op_div(b, op_unary(b, "Abs", offset), width))));
}

#define WINDOW .since = 17, .inputs = {1}, .types = TYPES_INTEGER

const OpDef signal_window_ops[] = {
    {"HannWindow", WINDOW, .attributes = "periodic:i output_datatype:i", .expand = hann_expand},
    {"HammingWindow", WINDOW, .attributes = "periodic:i output_datatype:i alpha:f beta:f",
     .expand = hamming_expand},
    {"BlackmanWindow", WINDOW, .attributes = "periodic:i output_datatype:i", .expand = blackman_expand},
    {"MelWeightMatrix", .since = 17, .inputs = {5}, .types = TYPES_INTEGER, .attributes = "output_datatype:i",
     .expand = mel_weight_matrix_expand, .no_grad = INPUT_BIT(3) | INPUT_BIT(4)},
    {0},
};
