/* DFT and STFT, over one primitive that is its own gradient. */
#include "ir/axes.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/signal/fft.h"

/* An unscaled transform along one axis. The last axis holds a real part, and perhaps an imaginary one.
 * Whatever the input lacks is zero, and whatever the output has no room for is dropped. */
BEGIN_UNPADDED
typedef struct {
    int64_t axis, length, is_inverse;
    int64_t bins, parts; /* of the output */
} Transform;
END_UNPADDED

static Value *transformed(Builder *b, Value *x, Transform transform) {
    return build(b, "Fourier", INPUTS(x), ATTRS(bytes_attr("transform", &transform, sizeof transform)));
}

static void fourier_infer(Builder *b, Node *node) {
    const Transform *t = attr_bytes(node, "transform");
    Shape shape = node->in[0]->shape;
    shape.dims[t->axis] = t->bins;
    shape.dims[shape.rank - 1] = t->parts;
    set_output(node, 0, node->in[0]->type, shape);
}

static Value *fourier_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    const Transform *t = attr_bytes(node, "transform");
    const Value *x = node->in[0];
    return transformed(
        b, dy[0],
        (Transform){t->axis, t->length, !t->is_inverse, value_dim(x, (int)t->axis), value_dim(x, -1)});
}

typedef struct {
    const Fft *fft;
    Transform transform;
    WeftType type;
    Lines lines; /* of the input, in complex numbers */
    size_t input_parts, lines_per_tile;
} FourierArgs;

static inline double read_part(WeftType type, const void *data, size_t index) {
    return type == WEFT_FLOAT32 ? ((const float *)data)[index] : ((const double *)data)[index];
}

static inline void write_part(WeftType type, void *data, size_t index, double number) {
    if (type == WEFT_FLOAT32)
        ((float *)data)[index] = (float)number;
    else
        ((double *)data)[index] = number;
}

/* The inverse is the forward transform between conjugates. */
static void transform_line(const Tile *tile, size_t outer, size_t column) {
    const FourierArgs *a = tile->args;
    size_t length = (size_t)a->transform.length, bins = (size_t)a->transform.bins,
           parts = (size_t)a->transform.parts;
    double sign = a->transform.is_inverse ? -1 : 1;
    Complex *room = tile->scratch;
    memset(room, 0, length * sizeof *room);
    for (size_t k = 0; k < MIN(length, a->lines.length); k++) {
        size_t at = ((outer * a->lines.length + k) * a->lines.inner + column) * a->input_parts;
        room[k] = complex_of(read_part(a->type, tile->in[0], at),
                             a->input_parts == 2 ? sign * read_part(a->type, tile->in[0], at + 1) : 0);
    }
    const Complex *y = fft_run(a->fft, room);
    for (size_t k = 0; k < bins; k++) {
        size_t at = ((outer * bins + k) * a->lines.inner + column) * parts;
        Complex bin = k < length ? y[k] : 0;
        write_part(a->type, tile->out[0], at, creal(bin));
        if (parts == 2)
            write_part(a->type, tile->out[0], at + 1, sign * cimag(bin));
    }
}

static void fourier_tile(const Tile *tile) {
    const FourierArgs *a = tile->args;
    Range lines = tile_range(tile->index, a->lines_per_tile, a->lines.outer * a->lines.inner);
    for (size_t line = lines.first; line < lines.end; line++)
        transform_line(tile, line / a->lines.inner, line % a->lines.inner);
}

static WeftStatus fourier_lower(Lowering *l, const Node *node) {
    const Transform *t = attr_bytes(node, "transform");
    const Value *x = node->in[0];
    FourierArgs args = {
        .fft = fft_plan(l->arena, (size_t)t->length),
        .transform = *t,
        .type = x->type,
        .lines = lines_along(&x->shape, (int)t->axis),
        .input_parts = (size_t)value_dim(x, -1),
        .lines_per_tile = items_per_tile(4 * (size_t)t->length),
    };
    if (!args.fft)
        return arena_error(l->arena, l->error);
    args.lines.inner /= args.input_parts;
    size_t lines = args.lines.outer * args.lines.inner;
    return emit(l,
                (Task){fourier_tile, CEIL_DIV(lines, args.lines_per_tile), ARGS(args),
                       .scratch_bytes = fft_room(args.fft) * sizeof(Complex),
                       .flops = 5.0 * (double)lines * (double)t->length * (64 - __builtin_clzll(t->length))});
}

static bool require_signal(Builder *b, const Value *x) {
    return build_require(b, x->shape.rank >= 2 && (value_dim(x, -1) == 1 || value_dim(x, -1) == 2),
                         "a signal has two or more axes, the last of length 1 or 2, not %s",
                         shape_text(&x->shape).text);
}

static bool require_length(Builder *b, int64_t length) {
    return build_require(b, length > 0 && length < MANY, "a transform cannot have the length %lld",
                         (long long)length);
}

/* Of a real signal's spectrum, each bin but the first and the middle one also stands for its mirror image. */
static Value *with_mirror_images(Builder *b, Value *x, int axis, int64_t length) {
    Value *twice_bin = op_times(b, op_iota(b, value_dim(x, axis)), 2);
    Value *counts[] = {op_cast(b, op_with(b, "LessOrEqual", twice_bin, (double)length), x->type),
                       op_cast(b,
                               op_binary(b, "And", op_with(b, "Greater", twice_bin, 0),
                                         op_with(b, "Less", twice_bin, (double)length)),
                               x->type)};
    return op_mul(b, x, aligned_at(b, op_add(b, counts[0], counts[1]), axis, x->shape.rank));
}

static void dft_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0];
    bool is_inverse = attr_int(node, "inverse", 0), is_onesided = attr_int(node, "onesided", 0);
    int axis = checked_axis(
        b, node->version < 20 ? attr_int(node, "axis", 1) : known_int(b, node_input(node, 2), -2),
        x->shape.rank);
    int64_t given = value_dim(x, axis);
    int64_t length = known_int(b, node_input(node, 1), is_inverse && is_onesided ? 2 * (given - 1) : given);
    if (!require_signal(b, x) || !require_length(b, length) ||
        !build_require(b, axis < x->shape.rank - 1, "the last axis cannot be transformed"))
        return;
    Transform transform = {axis, length, is_inverse, is_onesided && !is_inverse ? length / 2 + 1 : length,
                           is_onesided && is_inverse ? 1 : 2};
    Value *y =
        transformed(b, is_onesided && is_inverse ? with_mirror_images(b, x, axis, length) : x, transform);
    out[0] = is_inverse ? op_with(b, "Div", y, (double)length) : y;
}

static void stft_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *window = node_input(node, 2);
    x = x->shape.rank == 2 ? op_unsqueeze(b, x, 2) : x; /* as PyTorch exports it */
    int64_t samples = value_dim(x, 1), step = known_int(b, node->in[1], 0);
    int64_t length = known_int(b, node_input(node, 3), window ? value_elements(window) : samples);
    if (!require_signal(b, x) || !require_length(b, length) ||
        !build_require(b, x->shape.rank == 3, "the signal must have three axes") ||
        !build_require(b, step > 0 && length <= samples,
                       "frames of %lld samples, %lld apart, do not fit a signal of %lld", (long long)length,
                       (long long)step, (long long)samples) ||
        !build_require(b, !window || value_elements(window) == length,
                       "the window must be as long as a frame"))
        return;
    Value *starts = op_mul(b, op_iota(b, (samples - length) / step + 1), scalar_int(b, step));
    Value *frames = op_gather(b, x, op_add(b, op_unsqueeze(b, starts, 1), op_iota(b, length)), 1);
    if (window)
        frames = op_mul(b, frames, op_reshape(b, window, SHAPE(length, 1)));
    out[0] = transformed(
        b, frames, (Transform){2, length, false, attr_int(node, "onesided", 1) ? length / 2 + 1 : length, 2});
}

static int fourier_axis(const Node *node, const AxisQuestion *q) {
    const Transform *t = attr_bytes(node, "transform");
    return q->axis == t->axis ? AXIS_MIXED : carry_leading_axes(node, q);
}

const OpDef fourier_ops[] = {
    {"Fourier", DOMAIN_WEFT, 1, ONE_FLOAT, .infer = fourier_infer, .lower = fourier_lower,
     .grad = fourier_grad, .widens = true, .carry_axis = fourier_axis},
    {"DFT", .since = 17, .inputs = {1, 3}, .types = TYPES_FLOAT, .attributes = "axis:i inverse:i onesided:i",
     .expand = dft_expand, .widens = true},
    {"STFT", .since = 17, .inputs = {2, 4}, .types = TYPES_FLOAT, .attributes = "onesided:i",
     .expand = stft_expand, .widens = true},
    {0},
};
