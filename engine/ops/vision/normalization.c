/* The normalisations of images, as formulas over the operators of channel.h. */
#include "ir/widening.h"
#include "ops/vision/channel.h"

static bool require_channels(Builder *b, const Value *x) {
    return build_require(b, x->shape.rank >= 2, "the input %s has no channels", shape_text(&x->shape).text);
}

/* Input `index` as a vector of `count` numbers, in the type of the image. */
static Value *parameter(Builder *b, const Node *node, int index, int64_t count) {
    static const char *const names[] = {"input", "scale", "bias", "mean", "variance"};
    Value *given = node->in[index];
    if (value_elements(given) != count)
        return build_fail(b, "the %s is %s, but needs %lld numbers", names[index],
                          shape_text(&given->shape).text, (long long)count);
    given = given->shape.rank == 1 ? given : op_reshape(b, given, SHAPE(count));
    return op_cast(b, given, node->in[0]->type);
}

/* (x - mean) / sqrt(variance + epsilon) * scale + bias, with all that can be done for a whole channel done
 * first. */
static Value *normalize(Builder *b, const Node *node, Value *x, Moments moments, Value *scale, Value *bias) {
    Value *deviation = op_unary(b, "Sqrt", op_plus(b, moments.variance, attr_float(node, "epsilon", 1e-5)));
    Value *factor = op_div(b, scale, deviation);
    return op_channel_affine(b, x, factor, op_sub(b, bias, op_mul(b, moments.mean, factor)));
}

/* ---- BatchNormalization ---- */

static bool is_training(const Builder *b, const Node *node) {
    if (b->mode != MODE_AS_WRITTEN)
        return b->mode == MODE_TRAINING;
    return node->version >= 14 ? attr_int(node, "training_mode", 0) : node->n_out > 1;
}

static Value *blend(Builder *b, const Node *node, Value *running, Value *current, double correction) {
    double momentum = attr_float(node, "momentum", 0.9);
    return op_add(b, op_times(b, running, momentum), op_times(b, current, (1 - momentum) * correction));
}

/* `numbers` in the type and shape of `like`. */
static Value *shaped_like(Builder *b, Value *numbers, const Value *like) {
    if (!shape_equal(&numbers->shape, &like->shape))
        numbers = op_reshape(b, numbers, like->shape);
    return op_cast(b, numbers, like->type);
}

/* A layer that is called again goes on from what its last call left. */
static Value *latest_contents(Value *variable) {
    EACH_USE (use, variable)
        if (use->index == 0 && use->node->op->overwrites & INPUT_BIT(0))
            return latest_contents(use->node->out[0]);
    return variable;
}

/* Half-precision statistics reach an expansion through a Cast. */
static void update_statistic(Builder *b, const Node *node, Value *statistic, Value *current,
                             double correction) {
    const Node *cast = producer_if(statistic, "Cast");
    statistic = cast ? cast->in[0] : statistic;
    if (statistic->kind != VALUE_VARIABLE || build_failed(b))
        return;
    statistic = latest_contents(statistic);
    Value *next = blend(b, node, shaped_like(b, statistic, current), current, correction);
    build(b, "WriteStatistic", INPUTS(statistic, shaped_like(b, next, statistic)), NO_ATTRS);
}

static void batch_norm_expand(Builder *b, const Node *node, Value *y[]) {
    Value *image = node->in[0], *x = image;
    if (expand_widened(b, node, y)) {
        for (int i = 0; i < node->n_out; i++)
            y[i] = op_cast(b, y[i], node->in[i ? 3 : 0]->type);
        return;
    }
    if (x->shape.rank < 2 || !attr_int(node, "spatial", 1))
        x = op_reshape(b, x, SHAPE(value_dim(x, 0), shape_product(&x->shape, 1, x->shape.rank)));
    int64_t channels = value_dim(x, 1), population = value_elements(x) / MAX(channels, 1);
    Moments running = {parameter(b, node, 3, channels), parameter(b, node, 4, channels)}, used = running;
    if (is_training(b, node)) {
        used = op_channel_moments(b, x, false);
        /* Training keeps the unbiased variance, as PyTorch does; ONNX's output is the biased one. */
        double correction = population / MAX(population - 1.0, 1);
        update_statistic(b, node, node->in[3], used.mean, 1);
        update_statistic(b, node, node->in[4], used.variance, correction);
        running.mean = blend(b, node, running.mean, used.mean, 1);
        running.variance = blend(b, node, running.variance, used.variance, 1);
    }
    Value *scale = parameter(b, node, 1, channels), *bias = parameter(b, node, 2, channels);
    y[0] = shaped_like(b, normalize(b, node, x, used, scale, bias), image);
    Value *statistics[] = {running.mean, running.variance, used.mean, used.variance};
    for (int i = 1; i < node->n_out; i++)
        y[i] = shaped_like(b, statistics[i - 1], node->in[3]);
}

/* ---- InstanceNormalization and GroupNormalization ---- */

/* [..., groups, 1] as [..., channels] */
static Value *for_each_member(Builder *b, Value *of_group, int64_t members) {
    if (build_failed(b))
        return of_group;
    Shape shape = of_group->shape;
    shape.dims[shape.rank - 1] = members;
    Value *repeated = op_expand(b, of_group, shape);
    shape.rank--;
    shape.dims[shape.rank - 1] *= members;
    return op_reshape(b, repeated, shape);
}

/* A group's variance is the mean of its channels' variances, plus the variance of their means. */
static Moments moments_of_groups(Builder *b, Value *x, int64_t groups) {
    Shape split = SHAPE(value_dim(x, 0), groups, value_dim(x, 1) / groups);
    Moments channels = op_channel_moments(b, x, true);
    Value *means = op_reshape(b, channels.mean, split);
    Value *mean = op_reduce(b, "ReduceMean", means, INTS(2), true), *offset = op_sub(b, means, mean);
    Value *spread = op_add(b, op_reshape(b, channels.variance, split), op_mul(b, offset, offset));
    Value *variance = op_reduce(b, "ReduceMean", spread, INTS(2), true);
    return (Moments){for_each_member(b, mean, split.dims[2]), for_each_member(b, variance, split.dims[2])};
}

static Value *shared_parameter(Builder *b, const Node *node, int index, int64_t groups, int64_t channels) {
    Value *of_group = op_reshape(b, parameter(b, node, index, groups), SHAPE(groups, 1));
    return for_each_member(b, of_group, channels / groups);
}

static Value *group_parameter(Builder *b, const Node *node, int index, int64_t groups) {
    int64_t channels = value_dim(node->in[0], 1);
    if (node->version >= 21 || value_elements(node->in[index]) == channels)
        return parameter(b, node, index, channels);
    return shared_parameter(b, node, index, groups, channels);
}

static void group_norm_expand(Builder *b, const Node *node, Value *y[]) {
    Value *x = node->in[0];
    int64_t groups = attr_int(node, "num_groups", 0), channels = value_dim(x, 1);
    if (!require_channels(b, x) ||
        !build_require(b, groups > 0 && channels % groups == 0, "%lld channels do not make %lld groups",
                       (long long)channels, (long long)groups))
        return;
    y[0] = normalize(b, node, x, moments_of_groups(b, x, groups), group_parameter(b, node, 1, groups),
                     group_parameter(b, node, 2, groups));
}

/* PyTorch exports group normalisation as this one, on the image reshaped to [N, groups, rest].
 * Working on the image itself lets it keep its layout. */
static Value *grouped_image(const Value *x) {
    const Node *reshape = producer_if(x, "Reshape");
    Value *image = reshape && value_elements(x) ? reshape->in[0] : NULL;
    bool fits = image && image->shape.rank > 2 && value_dim(image, 0) == value_dim(x, 0) &&
                value_dim(image, 1) % value_dim(x, 1) == 0;
    return fits ? image : NULL;
}

static void instance_norm_expand(Builder *b, const Node *node, Value *y[]) {
    Value *x = node->in[0], *image = grouped_image(x);
    if (!require_channels(b, x))
        return;
    int64_t count = value_dim(x, 1);
    if (!image) {
        y[0] = normalize(b, node, x, op_channel_moments(b, x, true), parameter(b, node, 1, count),
                         parameter(b, node, 2, count));
        return;
    }
    Value *scale = shared_parameter(b, node, 1, count, value_dim(image, 1));
    Value *bias = shared_parameter(b, node, 2, count, value_dim(image, 1));
    y[0] =
        op_reshape(b, normalize(b, node, image, moments_of_groups(b, image, count), scale, bias), x->shape);
}

/* ---- LRN ---- */

static void lrn_expand(Builder *b, const Node *node, Value *y[]) {
    Value *x = node->in[0];
    int64_t size = attr_int(node, "size", 0), channels = value_dim(x, 1);
    if (!require_channels(b, x) || !build_require(b, size > 0, "size must be positive"))
        return;
    int64_t before = MIN((size - 1) / 2, channels), after = MIN(size / 2, channels);
    Value *squares = op_pad(b, op_mul(b, x, x), 1, before, after),
          *sum = op_slice(b, squares, 1, 0, channels);
    for (int64_t i = 1; i <= before + after; i++)
        sum = op_add(b, sum, op_slice(b, squares, 1, i, i + channels));
    Value *base =
        op_plus(b, op_times(b, sum, attr_float(node, "alpha", 1e-4) / size), attr_float(node, "bias", 1));
    y[0] = op_mul(b, x, op_binary(b, "Pow", base, scalar_like(b, x, -attr_float(node, "beta", 0.75))));
}

const OpDef image_normalization_ops[] = {
    {"BatchNormalization", .since = 1, .inputs = {5}, .outputs = 5, .types = TYPES_FLOAT,
     .attributes = "epsilon:f momentum:f training_mode:i spatial:i is_test:i consumed_inputs:ints",
     .expand = batch_norm_expand, .no_grad = INPUT_BIT(3) | INPUT_BIT(4),
     .operands = {[1] = OPERAND_WEIGHT, OPERAND_BIAS, OPERAND_STATISTIC, OPERAND_STATISTIC}},
    {"InstanceNormalization", .since = 1, .inputs = {3}, .types = TYPES_FLOAT,
     .attributes = "epsilon:f consumed_inputs:ints", .expand = instance_norm_expand, .widens = true,
     .operands = {[1] = OPERAND_WEIGHT, OPERAND_BIAS}},
    {"GroupNormalization", .since = 18, .inputs = {3}, .types = TYPES_FLOAT,
     .attributes = "epsilon:f num_groups:i stash_type:i", .expand = group_norm_expand, .widens = true,
     .operands = {[1] = OPERAND_WEIGHT, OPERAND_BIAS}},
    {"LRN", .since = 1, .inputs = {1}, .types = TYPES_FLOAT, .attributes = "alpha:f beta:f bias:f size:i",
     .expand = lrn_expand, .widens = true},
    {0},
};
