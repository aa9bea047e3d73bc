/* Resize and Upsample, one axis at a time. */
#include "ops/sampling/sampling.h"

#include <math.h>

typedef enum { NEAREST, LINEAR, CUBIC } Interpolation;
typedef enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL,
    CROP
} Coordinates;
typedef enum {
    PREFER_FLOOR,
    PREFER_CEIL,
    FLOOR,
    CEIL,
    AS_PYTORCH,    /* PopART's: the floor of the asymmetric position, whatever the coordinates */
    CEIL_IF_SHRUNK /* opset 10 names no rounding; this is ONNX Runtime's */
} Rounding;

typedef struct {
    Interpolation interpolation;
    Coordinates coordinates;
    Rounding rounding;
    bool antialiases, excludes_outside;
    double cubic_a;
} Method;

typedef struct {
    int axis;
    int64_t from, to;
    double times, over; /* the scale as a fraction, so that a whole position comes out whole */
    double crop_start, crop_end;
} Stretch;

static double cubic_weight(double distance, double a) {
    double x = fabs(distance);
    return x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
}

static Method read_method(Builder *b, const Node *node) {
    static const char *const modes[] = {"nearest", "linear", "cubic", "bilinear", NULL};
    static const char *const coordinates[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {
        "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "pytorch", NULL};
    int mode = checked_choice(b, node, "mode", modes);
    bool is_old = node->version < 11 || node_is(node, "Upsample");
    Rounding rounding = is_old && !has_attr(node, "nearest_mode")
                            ? CEIL_IF_SHRUNK
                            : checked_choice(b, node, "nearest_mode", roundings);
    bool is_asymmetric = (is_old && !has_attr(node, "coordinate_transformation_mode")) ||
                         (mode == NEAREST && rounding == AS_PYTORCH);
    return (Method){
        .interpolation = mode > CUBIC ? LINEAR : mode,
        .coordinates = is_asymmetric ? ASYMMETRIC
                                     : checked_choice(b, node, "coordinate_transformation_mode", coordinates),
        .rounding = rounding,
        .antialiases = attr_int(node, "antialias", 0),
        .excludes_outside = attr_int(node, "exclude_outside", 0),
        .cubic_a = attr_float(node, "cubic_coeff_a", -0.75),
    };
}

/* Where position `at` of the output lies in the input. */
static double source_position(Coordinates coordinates, const Stretch *s, double at) {
    double last = (double)s->from - 1, share = s->to > 1 ? at / (double)(s->to - 1) : 0.5;
    double centred = (at + 0.5) * s->over / s->times - 0.5;
    switch (coordinates) {
    case HALF_PIXEL_SYMMETRIC:
        return centred + ((double)s->from - (double)s->to * s->over / s->times) / 2;
    case PYTORCH_HALF_PIXEL:
        return s->to > 1 ? centred : 0;
    case ALIGN_CORNERS:
        return s->to > 1 ? at * last / (double)(s->to - 1) : 0;
    case ASYMMETRIC:
        return at * s->over / s->times;
    case TF_HALF_PIXEL:
        return centred + 0.5;
    case CROP:
        return (s->crop_start + share * (s->crop_end - s->crop_start)) * last;
    default:
        return centred;
    }
}

static int64_t clamped(double position, int64_t length) {
    return position > 0 ? (int64_t)MIN(position, (double)length - 1) : 0;
}

static double rounded(Rounding rounding, const Stretch *s, double x) {
    switch (rounding) {
    case PREFER_FLOOR:
        return ceil(x - 0.5);
    case PREFER_CEIL:
        return floor(x + 0.5);
    case CEIL:
        return ceil(x);
    case CEIL_IF_SHRUNK:
        return s->times < s->over ? ceil(x) : floor(x);
    default:
        return floor(x);
    }
}

/* How far the filter is widened, so that shrinking does not alias. */
static double filter_spread(const Method *method, const Stretch *s) {
    return method->antialiases ? MAX(s->over / s->times, 1) : 1;
}

static void weigh_neighbours(const Method *method, const Stretch *s, double position, int64_t width,
                             int64_t sources[], double weights[]) {
    double spread = filter_spread(method, s), reach = method->interpolation * spread, total = 0;
    int64_t count = 0;
    for (int64_t tap = 0; tap < width; tap++) {
        double source = floor(position - reach) + 1 + (double)tap,
               distance = fabs(source - position) / spread;
        if (!(distance < method->interpolation) ||
            (method->excludes_outside && (source < 0 || source >= (double)s->from)))
            continue;
        double weight =
            method->interpolation == LINEAR ? 1 - distance : cubic_weight(distance, method->cubic_a);
        sources[count] = clamped(source, s->from);
        weights[count] = weight;
        count += weight != 0;
        total += weight;
    }
    for (int64_t tap = 0; tap < width; tap++) {
        weights[tap] = tap < count ? weights[tap] / total : 0;
        sources[tap] = tap < count ? sources[tap] : -1;
    }
}

static Value *stretch_axis(Builder *b, Value *x, const Method *method, const Stretch *s) {
    bool is_nearest = method->interpolation == NEAREST;
    Taps taps;
    if (!taps_new(b, s->to,
                  is_nearest ? 1 : (int64_t)ceil(2 * method->interpolation * filter_spread(method, s)),
                  &taps))
        return x;
    bool stays = s->to == s->from;
    for (int64_t at = 0; at < s->to; at++) {
        double position = source_position(method->coordinates, s, (double)at);
        stays &= position == (double)at;
        if (is_nearest) {
            taps.sources[at] = clamped(rounded(method->rounding, s, position), s->from);
            taps.weights[at] = 1;
        } else {
            weigh_neighbours(method, s, position, taps.width, taps.sources + at * taps.width,
                             taps.weights + at * taps.width);
        }
    }
    if (stays)
        return x;
    if (x->type == WEFT_FLOAT32 || x->type == WEFT_FLOAT64)
        return op_resample(b, x, s->axis, &taps);
    return op_gather(b, x, constant(b, WEFT_INT64, SHAPE(s->to), taps.sources), s->axis);
}

static Value *extrapolate(Builder *b, const Node *node, Value *y, const Stretch *s) {
    bool *is_inside = BUILD_NEW(b, bool, (size_t)s->to);
    for (int64_t at = 0; is_inside && at < s->to; at++) {
        double position = source_position(CROP, s, (double)at);
        is_inside[at] = position >= 0 && position <= (double)s->from - 1;
    }
    Shape shape = {y->shape.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == s->axis ? s->to : 1;
    return op_where(b, constant(b, WEFT_BOOL, shape, is_inside), y,
                    scalar_like(b, y, attr_float(node, "extrapolation_value", 0)));
}

/* An empty tensor stands for one that is left out. */
static Value *given(const Node *node, int input) {
    Value *value = node_input(node, input);
    return value && value_elements(value) ? value : NULL;
}

typedef struct {
    double times, over;
} Fraction;

/* The simple fraction that a float32 scale was rounded from, such as 1/3. By the rounded scale, pixel 1 would
 * come from 2.9999999, and not from 3 as in PyTorch. The candidates are the continued fraction's. */
static Fraction as_fraction(double scale) {
    enum { LARGEST_DENOMINATOR = 4096 }; /* beyond it, any scale is near some fraction */
    Fraction older = {0, 1}, last = {1, 0};
    for (double rest = scale; rest > 0 && isfinite(rest) && last.over <= LARGEST_DENOMINATOR;
         rest = 1 / (rest - floor(rest))) {
        Fraction next = {floor(rest) * last.times + older.times, floor(rest) * last.over + older.over};
        if (next.over <= LARGEST_DENOMINATOR && (float)(next.times / next.over) == (float)scale)
            return next;
        older = last;
        last = next;
    }
    return (Fraction){scale, 1};
}

static void scale_by(Builder *b, Stretch *s, Fraction scale, double rounding) {
    double times = s->times = scale.times, over = s->over = scale.over;
    /* Scales are float32, and so is the product that other runtimes round down. */
    double length =
        rounding ? (double)s->from * times / over + rounding : (float)s->from * (float)(times / over);
    if (build_require(b, times > 0 && length < 0x1p40, "the scale %g is not positive, or is too large",
                      times / over))
        s->to = (int64_t)length;
}

static void read_sizes(Builder *b, const Node *node, Ints sizes, Stretch stretches[]) {
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    int policy = checked_choice(b, node, "keep_aspect_ratio_policy", policies);
    Stretch chosen = {0};
    for (int i = 0; i < sizes.count; i++) {
        Stretch *s = &stretches[i];
        s->to = sizes.items[i];
        s->times = (double)s->to;
        s->over = (double)s->from;
        if (i == 0 || (s->times * chosen.over < chosen.times * s->over) == (policy == 1))
            chosen = *s;
    }
    for (int i = 0; policy && i < sizes.count; i++)
        scale_by(b, &stretches[i], (Fraction){chosen.times, chosen.over}, 0.5);
}

static void read_scales(Builder *b, const Node *node, int count, Stretch stretches[]) {
    const Attr *listed = attrs_find(node->attrs, "scales", ATTR_FLOATS);
    Value *scales = given(node, node->version < 11 || node_is(node, "Upsample") ? 1 : 2),
          *sizes = given(node, 3);
    if (listed)
        scales = constant(b, WEFT_FLOAT32, SHAPE(listed->count), listed->floats);
    if (!build_require(b, !scales != !sizes && value_elements(scales ? scales : sizes) == count,
                       "it needs either scales or sizes, one for each of its %d axes", count))
        return;
    if (sizes)
        read_sizes(b, node, known_ints(b, sizes), stretches);
    const double *numbers = known_numbers(b, scales);
    for (int i = 0; numbers && i < count; i++)
        scale_by(b, &stretches[i], as_fraction(numbers[i]), 0);
}

static int read_stretches(Builder *b, const Node *node, const Method *method, Stretch stretches[]) {
    const Value *x = node->in[0];
    Ints axes = attr_ints(node, "axes");
    int count = axes.count ? axes.count : x->shape.rank;
    uint32_t seen = 0;
    for (int i = 0; i < count; i++) {
        int axis = axes.count ? checked_axis(b, axes.items[i], x->shape.rank) : i;
        if (!build_require(b, !(seen >> axis & 1), "axis %d is listed twice", axis))
            return 0;
        seen |= 1u << axis;
        stretches[i] = (Stretch){axis, x->shape.dims[axis], .crop_end = 1};
    }
    read_scales(b, node, count, stretches);
    Value *roi = method->coordinates == CROP ? given(node, 1) : NULL;
    const double *ends =
        roi && build_require(b, value_elements(roi) == 2 * count, "roi needs %d numbers", 2 * count)
            ? known_numbers(b, roi)
            : NULL;
    for (int i = 0; i < count; i++) {
        stretches[i].crop_start = ends ? ends[i] : 0;
        stretches[i].crop_end = ends ? ends[count + i] : 1;
        if (stretches[i].to < 0 || (stretches[i].to > 0 && stretches[i].from == 0))
            build_fail(b, "an axis of %lld cannot become one of %lld", (long long)stretches[i].from,
                       (long long)stretches[i].to);
    }
    return build_failed(b) ? 0 : count;
}

static void resize_expand(Builder *b, const Node *node, Value *out[]) {
    Method method = read_method(b, node);
    Stretch stretches[MAX_RANK];
    int count = read_stretches(b, node, &method, stretches);
    Value *x = node->in[0], *y = x;
    bool blends_integers = method.interpolation != NEAREST && !type_in(x->type, TYPES_FLOAT);
    if (blends_integers)
        y = op_cast(b, y, WEFT_FLOAT64);
    for (int i = count - 1; i >= 0;
         i--) /* the innermost axis is the slowest to blend, so it goes while the image is small */
        y = stretches[i].to ? stretch_axis(b, y, &method, &stretches[i])
                            : op_slice(b, y, stretches[i].axis, 0, 0);
    for (int i = 0; i < count && method.coordinates == CROP; i++)
        y = extrapolate(b, node, y, &stretches[i]);
    if (blends_integers) {
        double span = ldexp(1, 8 * (int)weft_type_size(x->type)),
               least = type_in(x->type, TYPES_SIGNED) ? -span / 2 : 0;
        y = build(
            b, "Clip",
            INPUTS(op_unary(b, "Round", y), scalar_like(b, y, least), scalar_like(b, y, least + span - 1)),
            NO_ATTRS);
    }
    out[0] = op_cast(b, y, x->type);
}

const OpDef resize_ops[] = {
    {"Resize", .since = 10, .inputs = {1, 4}, .types = TYPES_TENSOR, .expand = resize_expand, .widens = true,
     .no_grad = INPUT_BIT(1) | INPUT_BIT(2),
     .attributes = "mode:s coordinate_transformation_mode:s nearest_mode:s cubic_coeff_a:f exclude_outside:i "
                   "extrapolation_value:f antialias:i axes:ints keep_aspect_ratio_policy:s"},
    {"Upsample", .since = 7, .inputs = {1, 2}, .types = TYPES_TENSOR, .attributes = "mode:s scales:floats",
     .expand = resize_expand, .widens = true, .no_grad = INPUT_BIT(1)},
    {0},
};
