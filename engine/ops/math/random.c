/* Dropout and the random operators. All are made of two primitives, Dropout and UniformNoise, which carry the
 * key of their stream as the attribute "stream". */
#include "kernels/math/random.h"
#include "ir/axes.h"
#include "ops/math/elementwise.h"
#include <math.h>

/* A model's node keeps its streams in every plan. `number` tells several of them apart. */
static Attr stream_of(const Builder *b, const Node *node, int number) {
    const Node *origin = node->origins.count ? node->origins.items[0] : NULL;
    double seed = attr_float(node, "seed", (double)attr_int(node, "seed", 0));
    Hash key = hash_bytes(hash_word((Hash){0}, (uint64_t)number), &seed, sizeof seed);
    key = hash_word(key, (uint64_t)(origin ? origin->id : node->id));
    return int_attr("stream", (int64_t)(origin ? hash_text(key, node_label(origin)) : key).low);
}

typedef struct {
    const RandomKernels *kernels;
    uint64_t stream;
    size_t elements;
    double ratio;
} RandomArgs;

enum { DRAWS_PER_TILE = 16384 };

/* The tile's numbers, and in `*first` its first element. */
static Draw draw_of(const Tile *tile, size_t *first) {
    const RandomArgs *a = tile->args;
    Range range = tile_range(tile->index, DRAWS_PER_TILE, a->elements);
    *first = range.first;
    return (Draw){hash_word((Hash){a->stream}, tile->seed).high, tile->part * a->elements + range.first,
                  range.end - range.first};
}

static WeftStatus emit_random(Lowering *l, const Node *node, Task task) {
    RandomArgs args = {PICK_KERNELS(random_kernels, l->isa), (uint64_t)attr_int(node, "stream", 0),
                       (size_t)value_elements(node->out[0]), attr_float(node, "ratio", 0)};
    task.tiles = CEIL_DIV(args.elements, DRAWS_PER_TILE);
    task.args = &args;
    task.args_size = sizeof args;
    task.flops = 16 * (double)args.elements;
    return emit(l, task);
}

/* ---- Dropout ---- */

static Value *dropout(Builder *b, Value *x, double ratio, Attr stream) {
    if (!(ratio >= 0 && ratio < 1))
        return build_fail(b, "the ratio must be at least 0 and below 1, not %g", ratio);
    return build(b, "Dropout", INPUTS(x), ATTRS(float_attr("ratio", ratio), stream));
}

static bool is_training(Builder *b, const Node *node) {
    if (b->mode != MODE_AS_WRITTEN)
        return b->mode == MODE_TRAINING;
    return node->version < 7 ? !attr_int(node, "is_test", 0) : known_int(b, node_input(node, 2), 0);
}

static void dropout_expand(Builder *b, const Node *node, Value *out[]) {
    if (has_attr(node, "stream"))
        return;
    Value *x = node->in[0], *wide = op_cast(b, x, x->type == WEFT_FLOAT64 ? x->type : WEFT_FLOAT32);
    double ratio =
        is_training(b, node) ? known_number(b, node_input(node, 1), attr_float(node, "ratio", 0.5)) : 0;
    out[0] = op_cast(b, dropout(b, wide, ratio, stream_of(b, node, 0)), x->type);
    if (node->n_out < 2)
        return;
    Value *ones = op_full(b, WEFT_FLOAT32, x->shape, 1);
    Value *mask = op_cast(b, ratio ? dropout(b, ones, ratio, stream_of(b, node, 0)) : ones, WEFT_BOOL);
    out[1] = node->version < 10 ? op_cast(b, mask, x->type) : mask;
}

static void dropout_tile(const Tile *tile) {
    const RandomArgs *a = tile->args;
    size_t first;
    Draw draw = draw_of(tile, &first);
    a->kernels->dropout(draw, (float)a->ratio, (const float *)tile->in[0] + first,
                        (float *)tile->out[0] + first);
}

static void dropout_float64_tile(const Tile *tile) {
    const RandomArgs *a = tile->args;
    size_t first;
    Draw draw = draw_of(tile, &first);
    float *noise = tile->scratch;
    a->kernels->uniform(draw, noise);
    const double *x = (const double *)tile->in[0] + first;
    double *y = (double *)tile->out[0] + first;
    for (size_t i = 0; i < draw.count; i++)
        y[i] = noise[i] < (float)a->ratio ? 0 : x[i] / (1 - a->ratio);
}

static WeftStatus dropout_lower(Lowering *l, const Node *node) {
    if (attr_float(node, "ratio", 0) == 0)
        return lower_as_view(l, node);
    if (node->in[0]->type == WEFT_FLOAT32)
        return emit_random(l, node, (Task){dropout_tile, .may_reuse = INPUT_BIT(0)});
    return emit_random(l, node,
                       (Task){dropout_float64_tile, .scratch_bytes = DRAWS_PER_TILE * sizeof(float)});
}

/* The same stream drops the same elements, so no mask is kept. */
static Value *dropout_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *dx;
    build_like(b, node, INPUTS(dy[0]), &dx);
    return dx;
}

static void shaped_dropout_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *ones = op_full(b, x->type, checked_shape(b, attr_ints(node, "shape")), 1);
    double ratio = attr_float(node, "ratio", 0.5);
    out[0] = b->mode == MODE_TRAINING ? op_mul(b, x, dropout(b, ones, ratio, stream_of(b, node, 0))) : x;
}

/* ---- Distributions ---- */

static void noise_infer(Builder *b, Node *node) {
    set_output(node, 0, WEFT_FLOAT32, checked_shape(b, attr_ints(node, "shape")));
}

static void noise_tile(const Tile *tile) {
    size_t first;
    Draw draw = draw_of(tile, &first);
    ((const RandomArgs *)tile->args)->kernels->uniform(draw, (float *)tile->out[0] + first);
}

static WeftStatus noise_lower(Lowering *l, const Node *node) {
    return emit_random(l, node, (Task){noise_tile});
}

static Value *noise(Builder *b, const Node *node, int number, Shape shape) {
    return build(b, "UniformNoise", NO_INPUTS,
                 ATTRS(ints_attr("shape", shape_dims(&shape)), stream_of(b, node, number)));
}

static Shape wanted_shape(Builder *b, const Node *node) {
    if (node->n_in)
        return node->in[0]->shape;
    if (!has_attr(node, "shape"))
        build_fail(b, "it needs the attribute 'shape'");
    return checked_shape(b, attr_ints(node, "shape"));
}

static Value *stretched(Builder *b, const Node *node, Value *standard, double offset, double scale) {
    WeftType type = attr_type(b, node, "dtype", node->n_in ? node->in[0]->type : WEFT_FLOAT32, TYPES_FLOAT);
    Value *wide = type == WEFT_FLOAT64 ? op_cast(b, standard, type) : standard;
    return op_cast(b, op_plus(b, op_times(b, wide, scale), offset), type);
}

static void uniform_expand(Builder *b, const Node *node, Value *out[]) {
    double low = attr_float(node, "low", 0), high = attr_float(node, "high", 1);
    out[0] = stretched(b, node, noise(b, node, 0, wanted_shape(b, node)), low, high - low);
}

/* Box and Muller's method. */
static void normal_expand(Builder *b, const Node *node, Value *out[]) {
    Shape shape = wanted_shape(b, node);
    Value *log = op_unary(b, "Log", op_minus_from(b, 1, noise(b, node, 0, shape)));
    Value *radius = op_unary(b, "Sqrt", op_times(b, log, -2));
    Value *angle = op_times(b, noise(b, node, 1, shape), 2 * M_PI);
    Value *standard = op_mul(b, radius, op_unary(b, "Cos", angle));
    out[0] = stretched(b, node, standard, attr_float(node, "mean", 0), attr_float(node, "scale", 1));
}

static void bernoulli_expand(Builder *b, const Node *node, Value *out[]) {
    Value *p = node->in[0];
    Value *hits = op_binary(b, "Less", noise(b, node, 0, p->shape), op_cast(b, p, WEFT_FLOAT32));
    out[0] = op_cast(b, hits, attr_type(b, node, "dtype", p->type, TYPES_NUMBER | TYPE_BIT(WEFT_BOOL)));
}

/* A sample is the first class whose running share of the weights passes a uniform number. */
static void multinomial_expand(Builder *b, const Node *node, Value *out[]) {
    Value *logits = op_cast(b, node->in[0], WEFT_FLOAT64);
    int64_t samples = attr_int(node, "sample_size", 1);
    if (!build_require(b, logits->shape.rank == 2 && samples > 0,
                       "it needs a matrix, and a 'sample_size' above 0"))
        return;
    Value *weights = op_unary(b, "Exp", op_sub(b, logits, op_reduce(b, "ReduceMax", logits, INTS(1), true)));
    Value *running = op_binary(b, "CumSum", op_unsqueeze(b, weights, 1), scalar_int(b, 2));
    Value *uniform = op_cast(b, noise(b, node, 0, SHAPE(value_dim(logits, 0), samples, 1)), WEFT_FLOAT64);
    Value *threshold = op_mul(b, uniform, op_reduce(b, "ReduceMax", running, INTS(2), true));
    Value *passed = op_cast(b, op_binary(b, "Greater", running, threshold), WEFT_UINT8);
    Value *classes = build(b, "ArgMax", INPUTS(passed), ATTRS(int_attr("axis", 2), int_attr("keepdims", 0)));
    out[0] = op_cast(b, classes,
                     attr_type(b, node, "dtype", WEFT_INT32, TYPE_BIT(WEFT_INT32) | TYPE_BIT(WEFT_INT64)));
}

#define TAKES_ONLY_SHAPE .inputs = {1}, .types = TYPES_TENSOR, .no_grad = INPUT_BIT(0)

const OpDef random_ops[] = {
    {"Dropout", .since = 1, .inputs = {1, 3}, .outputs = 2, .types = TYPES_FLOAT | TYPES_FLOAT8,
     .attributes = "ratio:f seed:i is_test:i " OLD_HINT, .expand = dropout_expand, .infer = infer_like_input,
     .lower = dropout_lower, .grad = dropout_grad, .no_grad = INPUT_BIT(1), .varies = true,
     .carry_axis = carry_any_axis},
    {"ShapedDropout", DOMAIN_GRAPHCORE, 1, ONE_FLOAT, .attributes = "shape:ints ratio:f",
     .expand = shaped_dropout_expand, .widens = true},
    {"UniformNoise", DOMAIN_WEFT, 1, .attributes = "shape:ints stream:i", .infer = noise_infer,
     .lower = noise_lower, .varies = true, .repeats = true},
    {"RandomUniform", .since = 1, .attributes = "shape:ints dtype:i seed:f low:f high:f",
     .expand = uniform_expand},
    {"RandomUniformLike", .since = 1, TAKES_ONLY_SHAPE, .attributes = "dtype:i seed:f low:f high:f",
     .expand = uniform_expand},
    {"RandomNormal", .since = 1, .attributes = "shape:ints dtype:i seed:f mean:f scale:f",
     .expand = normal_expand},
    {"RandomNormalLike", .since = 1, TAKES_ONLY_SHAPE, .attributes = "dtype:i seed:f mean:f scale:f",
     .expand = normal_expand},
    {"Bernoulli", .since = 15, ONE_FLOAT, .attributes = "dtype:i seed:f", .expand = bernoulli_expand,
     .no_grad = INPUT_BIT(0)},
    {"Multinomial", .since = 7, ONE_FLOAT, .attributes = "dtype:i seed:f sample_size:i",
     .expand = multinomial_expand, .no_grad = INPUT_BIT(0)},
    {0},
};
