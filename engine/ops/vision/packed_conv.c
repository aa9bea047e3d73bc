/* Chooses how a float32 convolution is computed. */
#include "ir/formulas.h"
#include "ir/lowering/operands.h"
#include "ir/options/options.h"
#include "kernels/linear/gemm.h"
#include "ops/vision/conv_slices.h"
#include "ops/vision/conv_tasks.h"

Value *build_planned(Builder *b, const char *op, const ConvPlan *plan, Values inputs) {
    return build(b, op, inputs, ATTRS(bytes_attr("plan", plan, sizeof *plan)));
}

static size_t lanes_of(const Builder *b) {
    return PICK_KERNELS(gemm_kernels, b->isa)->lanes;
}

/* ---- Narrow groups ---- */

static bool is_depthwise(const Convolution *conv) {
    return conv->inputs == 1 && conv->outputs == 1;
}

/* Groups that fill less than a vector are joined, with zeros between them: the lanes were idle anyway.
 * Returns how many became one. */
static int64_t join_groups(const Builder *b, Convolution *conv) {
    if (!b->options->optimize || is_depthwise(conv) || !conv->outputs)
        return 1;
    int64_t joined = MAX((int64_t)lanes_of(b) / conv->outputs, 1);
    while (conv->groups % joined)
        joined--;
    *conv = (Convolution){conv->window, conv->groups / joined, conv->inputs * joined, conv->outputs * joined};
    return joined;
}

/* The weights of joined groups as [groups, joined, rows, joined, rest]. */
static Shape joined_shape(const Convolution *conv, int64_t joined) {
    Shape weights = conv_weights_shape(conv);
    return SHAPE(conv->groups, joined, weights.dims[0] / conv->groups / joined, joined,
                 shape_product(&weights, 1, weights.rank) / joined);
}

/* `blocks` where its two axes of joined groups agree, and zero elsewhere. */
static Value *on_diagonal(Builder *b, Value *blocks, int64_t joined) {
    Value *members = op_iota(b, joined);
    Value *agree = op_binary(b, "Equal", op_reshape(b, members, SHAPE(joined, 1, 1, 1)),
                             op_reshape(b, members, SHAPE(joined, 1)));
    return op_where(b, agree, blocks, scalar_like(b, blocks, 0));
}

/* ---- Costs, counted in vector multiply-adds ---- */

/* Measured, for each point of a vector that is transformed. */
static const double IMAGE_TRANSFORM_COST = 5, WEIGHT_TRANSFORM_COST = 4;

/* About how many patches share the transform of a filter, and how many channels that of a patch. */
enum { PATCHES_PER_FILTER = 48, CHANNELS_PER_PATCH = 128 };

/* Larger transformed weights cost more to keep and to fetch than to compute again. */
enum { MOST_TRANSFORMED_BYTES = 5 << 19 };

static bool suits_winograd(const Convolution *conv) {
    const WindowAxis *depth = conv->window.axes;
    for (const WindowAxis *a = depth + 1; a < depth + WINDOW_AXES; a++)
        if (a->size != 3 || a->stride != 1 || a->dilation != 1)
            return false;
    return depth->size == 1 && depth->stride == 1 && !depth->pad && depth->in == depth->out;
}

static double direct_cost(const Convolution *conv, size_t lanes) {
    double taps = (double)conv->window.batch * conv->window.axes[0].out;
    for (const WindowAxis *a = conv->window.axes + 1; a < conv->window.axes + WINDOW_AXES; a++)
        taps *= 3 * MIN(a->in, a->out) - (a->in == a->out ? 2 : 0);
    size_t vectors = CEIL_DIV(conv->outputs, lanes);
    return taps * conv->inputs * vectors;
}

static double winograd_cost(const ConvPlan *plan, size_t lanes) {
    size_t patches = winograd_patches(plan), inputs = plan->conv.inputs, outputs = plan->conv.outputs;
    size_t vectors = CEIL_DIV(outputs, lanes);
    double products = (double)patches * inputs * vectors;
    size_t image_vectors = CEIL_DIV(inputs, lanes) * CEIL_DIV(outputs, CHANNELS_PER_PATCH) + vectors;
    size_t filter_rounds = plan->transforms_ahead ? 0 : CEIL_DIV(patches, PATCHES_PER_FILTER);
    double images = (double)patches * image_vectors, filters = (double)filter_rounds * inputs * vectors;
    return (products + images * IMAGE_TRANSFORM_COST + filters * WEIGHT_TRANSFORM_COST) *
           winograd_points(plan);
}

/* Only the largest patch is worth it, so the store keeps one form of the weights for nearly all shapes. */
static bool may_transform_ahead(const ConvPlan *plan) {
    const Convolution *conv = &plan->conv;
    double bytes =
        (double)conv->groups * conv->inputs * conv->outputs * winograd_points(plan) * sizeof(float);
    return plan->patch == WINOGRAD_MOST && bytes <= MOST_TRANSFORMED_BYTES;
}

/* Twice the rate, on images that stay narrow, gains more than Winograd saves. */
static bool runs_faster_in_bfloat16(const Builder *b, const Convolution *conv) {
    return b->options->linear.bfloat16 && conv->groups == 1 &&
           multiplier_for(METHOD_BFLOAT16, b->isa)->is_faster();
}

static ConvPlan cheapest_plan(const Builder *b, const Convolution *conv, bool is_gradient) {
    ConvPlan best = {*conv, is_depthwise(conv) ? CONV_DEPTHWISE : CONV_DIRECT};
    if (!b->options->optimize || is_depthwise(conv) || !suits_winograd(conv) ||
        (!is_gradient && runs_faster_in_bfloat16(b, conv)))
        return best;
    double least = 0.9 * direct_cost(conv, lanes_of(b)); /* a near tie goes to the more exact */
    for (int patch = WINOGRAD_LEAST; patch <= WINOGRAD_MOST; patch++) {
        ConvPlan plan = {*conv, CONV_WINOGRAD, .patch = patch};
        plan.transforms_ahead = !is_gradient && may_transform_ahead(&plan);
        double cost = winograd_cost(&plan, lanes_of(b));
        if (cost < least) {
            least = cost;
            best = plan;
        }
    }
    return best;
}

/* A direct convolution becomes an unfolded one if its products may be in bfloat16. */
static void consider_unfolding(const Builder *b, ConvPlan *plan) {
    const Convolution *conv = &plan->conv;
    const Window *window = &conv->window;
    bool has_gaps =
        window->is_transposed && window->axes[0].stride * window->axes[1].stride * window->axes[2].stride > 1;
    if (plan->algorithm != CONV_DIRECT || conv->groups > 1 || plan->joining.inputs || has_gaps)
        return;
    if (choose_method(window_size(window) * conv->inputs, b->options) == METHOD_BFLOAT16)
        plan->algorithm = CONV_UNFOLDED;
}

enum { LEAST_STREAMED_BYTES = 1 << 19, MOST_STREAMED_TAPS = 36 };
static const double MEMORY_TRIP_COST = 40; /* for each vector */

/* Packing large weights in every run costs a trip through memory, which few pixels do not repay. */
static bool streaming_pays(const Builder *b, const ConvPlan *plan, const Value *weights) {
    const Convolution *conv = &plan->conv;
    const Window *window = &conv->window;
    if (!b->options->optimize || value_is_constant(weights) || value_bytes(weights) < LEAST_STREAMED_BYTES ||
        window_size(window) > MOST_STREAMED_TAPS ||
        window->batch * window_outputs(window) > MOST_STREAMED_PIXELS)
        return false;
    if (plan->algorithm != CONV_WINOGRAD)
        return plan->algorithm == CONV_DIRECT;
    size_t lanes = lanes_of(b), vectors = WINOGRAD_TAPS * conv->inputs * CEIL_DIV(conv->outputs, lanes);
    return direct_cost(conv, lanes) < winograd_cost(plan, lanes) + (double)vectors * MEMORY_TRIP_COST;
}

Value *op_packed_conv(Builder *b, Convolution conv, Value *x, Value *weights, Value *bias) {
    int64_t joined = join_groups(b, &conv);
    if (joined > 1) {
        Shape apart = joined_shape(&conv, joined);
        apart.dims[3] = 1;
        weights =
            op_reshape(b, on_diagonal(b, op_reshape(b, weights, apart), joined), conv_weights_shape(&conv));
    }
    ConvPlan plan = cheapest_plan(b, &conv, false);
    if (joined > 1)
        plan.joining = (Joining){conv.inputs / joined, conv.outputs / joined};
    consider_unfolding(b, &plan);
    if (streaming_pays(b, &plan, weights))
        plan = (ConvPlan){conv, CONV_STREAMED, .joining = plan.joining};
    else if (plan.algorithm == CONV_UNFOLDED)
        weights = op_pack_unfolded_weights(b, &plan, weights);
    else
        weights = op_pack_conv_weights(b, &plan, weights);
    return build_planned(b, "PackedConv", &plan, INPUTS(x, weights, bias));
}

Value *op_packed_weight_gradient(Builder *b, Convolution conv, Value *x, Value *dy) {
    Shape shape = conv_weights_shape(&conv);
    int64_t joined = join_groups(b, &conv);
    ConvPlan plan = cheapest_plan(b, &conv, true);
    plan.splits = weight_gradient_splits(&plan, b->isa);
    Value *sum = build_planned(b, "PartialWeightGradient", &plan, INPUTS(x, dy));
    if (plan.splits > 1)
        sum = op_reduce(b, "ReduceSum", sum, INTS(0), false);
    if (joined > 1) {
        Value *blocks = op_reshape(b, sum, joined_shape(&conv, joined));
        sum = op_reduce(b, "ReduceSum", on_diagonal(b, blocks, joined), INTS(3), false);
    }
    return op_reshape(b, sum, shape);
}

/* ---- PackedConv ---- */

static int64_t output_channels(const ConvPlan *plan) {
    return plan->canvas.channels ? plan->canvas.channels : plan->conv.groups * plan->conv.outputs;
}

ConvOutput conv_output_of(const Tile *tile, const ConvPlan *plan) {
    return (ConvOutput){
        .y = (float *)tile->out[0] + plan->canvas.first,
        .stride = output_channels(plan),
        .bias = tile->in[CONV_BIAS],
        .addend = tile->in[CONV_ADDEND],
        .gate = tile->in[CONV_GATE],
        .activation = plan->activation,
    };
}

WeftStatus emit_conv(Lowering *l, const Node *node, Task task) {
    Slot *slots[CONV_INPUTS];
    task.in = all_slots(l, node, CONV_INPUTS, slots);
    task.flops += conv_flops(&conv_plan(node)->conv);
    const Value *addend = node_input(node, CONV_ADDEND);
    task.may_reuse = addend && addend->type == node->out[0]->type ? INPUT_BIT(CONV_ADDEND) : 0;
    return emit(l, task);
}

static void packed_conv_infer(Builder *b, Node *node) {
    const ConvPlan *plan = conv_plan(node);
    WeftType type = plan->algorithm == CONV_UNFOLDED && plan->is_narrow ? WEFT_BFLOAT16 : WEFT_FLOAT32;
    set_output(node, 0, type, window_output_shape(&plan->conv.window, output_channels(plan), true));
}

static WeftStatus packed_conv_lower(Lowering *l, const Node *node) {
    static WeftStatus (*const lowerings[])(Lowering *, const Node *) = {
        [CONV_DIRECT] = lower_direct_conv,     [CONV_DEPTHWISE] = lower_depthwise_conv,
        [CONV_EXPANDED] = lower_expanded_conv, [CONV_WINOGRAD] = lower_winograd_conv,
        [CONV_UNFOLDED] = lower_unfolded_conv, [CONV_STREAMED] = lower_streamed_conv,
    };
    return lowerings[conv_plan(node)->algorithm](l, node);
}

const OpDef packed_conv_ops[] = {
    {"PackedConv", DOMAIN_WEFT, .inputs = {2, CONV_INPUTS}, .infer = packed_conv_infer,
     .lower = packed_conv_lower, .slicing = &conv_slicing},
    {"PackedConvInto", DOMAIN_WEFT, .inputs = {2, CONV_INPUTS}, .infer = packed_conv_infer,
     .lower = packed_conv_lower, .overwrites = INPUT_BIT(CONV_CANVAS)},
    {0},
};
