/* Conv, ConvTranspose and their gradients. The kernels here are the generic ones: a pass hands every float32
 * convolution to those of packed_conv.h. */
#include "ops/vision/conv.h"
#include "ir/axes.h"
#include "ir/formulas.h"
#include "ir/lowering/operands.h"
#include "ir/numbers.h"
#include "ops/vision/layout.h"

Shape conv_weights_shape(const Convolution *conv) {
    const Window *window = &conv->window;
    Shape shape = {window->rank + 2, {conv->outputs, conv->inputs}};
    if (window->is_transposed)
        SWAP(shape.dims[0], shape.dims[1]);
    shape.dims[0] *= conv->groups;
    for (int i = 0; i < window->rank; i++)
        shape.dims[2 + i] = window->axes[WINDOW_AXES - window->rank + i].size;
    return shape;
}

double conv_flops(const Convolution *conv) {
    const Window *window = &conv->window;
    double pixels = window->is_transposed ? window_inputs(window) : window_outputs(window);
    return 2 * pixels * window->batch * window_size(window) * conv->groups * conv->inputs * conv->outputs;
}

Value *op_per_channel(Builder *b, Value *vector, int rank) {
    Shape shape = {MAX(rank - 1, 1), {value_elements(vector)}};
    for (int i = 1; i < shape.rank; i++)
        shape.dims[i] = 1;
    return op_reshape(b, vector, shape);
}

Value *op_convolve(Builder *b, const Convolution *conv, Value *x, Value *weights, Value *bias) {
    return build(b, "Convolve", INPUTS(x, weights, bias), ATTRS(bytes_attr("conv", conv, sizeof *conv)));
}

Value *op_conv_weight_gradient(Builder *b, const Convolution *conv, Value *x, Value *dy) {
    return build(b, "ConvWeightGradient", INPUTS(x, dy), ATTRS(bytes_attr("conv", conv, sizeof *conv)));
}

/* ---- Shapes ---- */

bool convolution_from(Builder *b, const Node *node, const Value *weights, bool transposed,
                      Convolution *conv) {
    const Shape *x = &node->in[0]->shape, *w = &weights->shape;
    int64_t groups = attr_int(node, "group", 1);
    if (!build_require(b, w->rank == x->rank && x->rank > 2,
                       "the input %s and the weights %s need one rank, of at least 3", shape_text(x).text,
                       shape_text(w).text))
        return false;
    bool divides = groups > 0 && groups <= INT32_MAX && x->dims[1] % groups == 0 && w->dims[0] % groups == 0;
    if (!build_require(b, divides && (transposed ? w->dims[0] / groups : w->dims[1]) == x->dims[1] / groups,
                       "the channels of the input %s do not fit the weights %s in %lld group(s)",
                       shape_text(x).text, shape_text(w).text, (long long)groups))
        return false;
    Ints size = {w->dims + 2, w->rank - 2}, stated = attr_ints(node, "kernel_shape");
    if (stated.count &&
        (stated.count != size.count || memcmp(stated.items, size.items, size.count * sizeof(int64_t))))
        build_fail(b, "kernel_shape disagrees with the weights %s", shape_text(w).text);
    conv->groups = groups;
    conv->inputs = x->dims[1] / groups;
    conv->outputs = transposed ? w->dims[1] : w->dims[0] / groups;
    return (transposed ? transposed_window_of_node : window_of_node)(b, node, size, &conv->window);
}

static void conv_infer(Builder *b, Node *node) {
    const Value *x = node->in[0], *w = node->in[1], *bias = node_input(node, 2);
    Convolution *conv = node->params = BUILD_NEW(b, Convolution, 1);
    if (!conv)
        return;
    if (node_is(node, "Convolve"))
        memcpy(conv, attr_bytes(node, "conv"), sizeof *conv);
    else if (!convolution_from(b, node, w, node_is(node, "ConvTranspose"), conv))
        return;
    int64_t channels = conv->groups * conv->outputs;
    if (w->type != x->type || (bias && bias->type != x->type))
        build_fail(b, "the input is %s, and so must the weights and the bias be", weft_type_name(x->type));
    if (bias && !shape_equal(&bias->shape, &SHAPE(channels)))
        build_fail(b, "the bias is %s, but there are %lld output channels", shape_text(&bias->shape).text,
                   (long long)channels);
    set_output(node, 0, x->type, window_output_shape(&conv->window, channels, false));
}

static void weight_gradient_infer(Builder *b, Node *node) {
    set_output(node, 0, node->in[0]->type, conv_weights_shape(attr_bytes(node, "conv")));
}

/* ---- Gradients ---- */

static Value *conv_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    const Convolution *conv = node->params;
    Convolution back = {window_transposed(conv->window), conv->groups, conv->outputs, conv->inputs};
    if (input == 0)
        return op_convolve(b, &back, dy[0], node->in[1], NULL);
    if (input == 2)
        return op_reduce(b, "ReduceSum", dy[0], (Ints){(int64_t[]){0, 2, 3, 4}, conv->window.rank + 1},
                         false);
    Value *x = node->in[0], *y = dy[0];
    if (conv->window.is_transposed) {
        SWAP(x, y);
        conv = &back;
    }
    return op_conv_weight_gradient(b, conv, x, y);
}

/* ---- The generic kernels ---- */

typedef struct {
    Convolution conv;
    WeftType type;
} ConvArgs;

/* Where the taps between one input and one output channel of a group start in the weights. */
static size_t filter_offset(const Convolution *conv, int64_t group, int64_t input, int64_t output) {
    int64_t filter = conv->window.is_transposed ? (group * conv->inputs + input) * conv->outputs + output
                                                : (group * conv->outputs + output) * conv->inputs + input;
    return filter * window_size(&conv->window);
}

/* A tile is one output channel of one image. */
static void conv_tile(const Tile *tile) {
    const ConvArgs *args = tile->args;
    const Convolution *conv = &args->conv;
    int64_t channels = conv->groups * conv->outputs, image = tile->index / channels;
    int64_t channel = tile->index % channels, group = channel / conv->outputs;
    int64_t inputs = window_inputs(&conv->window), outputs = window_outputs(&conv->window);
    Tap *taps = tile->scratch;
    for (int64_t pixel = 0; pixel < outputs; pixel++) {
        size_t n_taps = window_taps(&conv->window, pixel, taps);
        double sum = tile->in[2] ? load_double(args->type, tile->in[2], channel) : 0;
        for (int64_t c = 0; c < conv->inputs; c++) {
            size_t plane = ((image * conv->groups + group) * conv->inputs + c) * inputs;
            size_t filter = filter_offset(conv, group, c, channel % conv->outputs);
            for (size_t t = 0; t < n_taps; t++)
                sum += load_double(args->type, tile->in[0], plane + taps[t].pixel) *
                       load_double(args->type, tile->in[1], filter + taps[t].index);
        }
        store_double(args->type, tile->out[0], tile->index * outputs + pixel, sum);
    }
}

static WeftStatus conv_lower(Lowering *l, const Node *node) {
    ConvArgs args = {*(const Convolution *)node->params, node->in[0]->type};
    const Convolution *conv = &args.conv;
    Slot *slots[3];
    return emit(l, (Task){conv_tile, conv->window.batch * conv->groups * conv->outputs, ARGS(args),
                          .scratch_bytes = window_most_taps(&conv->window) * sizeof(Tap),
                          .in = all_slots(l, node, COUNT(slots), slots), .flops = conv_flops(conv)});
}

/* A tile is the taps between one input and one output channel. */
static void weight_gradient_tile(const Tile *tile) {
    const ConvArgs *args = tile->args;
    const Convolution *conv = &args->conv;
    int64_t output = tile->index / conv->inputs, size = window_size(&conv->window);
    int64_t input = output / conv->outputs * conv->inputs + tile->index % conv->inputs;
    int64_t inputs = window_inputs(&conv->window), outputs = window_outputs(&conv->window);
    double *sums = memset(tile->scratch, 0, size * sizeof(double));
    Tap *taps = (Tap *)(sums + size);
    for (int64_t pixel = 0; pixel < outputs; pixel++) {
        size_t n_taps = window_taps(&conv->window, pixel, taps);
        for (int64_t image = 0; image < conv->window.batch; image++) {
            size_t x_plane = (image * conv->groups * conv->inputs + input) * inputs;
            size_t dy_plane = (image * conv->groups * conv->outputs + output) * outputs;
            double dy = load_double(args->type, tile->in[1], dy_plane + pixel);
            for (size_t t = 0; t < n_taps; t++)
                sums[taps[t].index] += dy * load_double(args->type, tile->in[0], x_plane + taps[t].pixel);
        }
    }
    store_doubles(args->type, tile->out[0], tile->index * size, size, sums);
}

static WeftStatus weight_gradient_lower(Lowering *l, const Node *node) {
    ConvArgs args = {*(const Convolution *)attr_bytes(node, "conv"), node->in[0]->type};
    const Convolution *conv = &args.conv;
    return emit(l, (Task){weight_gradient_tile, conv->groups * conv->outputs * conv->inputs, ARGS(args),
                          .scratch_bytes = window_size(&conv->window) * (sizeof(double) + sizeof(Tap)),
                          .flops = conv_flops(conv)});
}

const Convolution *convolution_of(const Node *node) {
    return node && node->op->lower == conv_lower ? node->params : NULL;
}

const OpDef conv_ops[] = {
    {"Conv", .since = 1, .inputs = {2, 3}, .types = TYPES_FLOAT, .attributes = CONV_ATTRIBUTES,
     .infer = conv_infer, .lower = conv_lower, .grad = conv_grad, .widens = true,
     CHANNELS_LAST(convolution_last), .operands = {[1] = OPERAND_WEIGHT, OPERAND_BIAS},
     .carry_axis = carry_first_axis},
    {"ConvTranspose", .since = 1, .inputs = {2, 3}, .types = TYPES_FLOAT,
     .attributes = CONV_ATTRIBUTES " output_padding:ints output_shape:ints", .infer = conv_infer,
     .lower = conv_lower, .grad = conv_grad, .widens = true, CHANNELS_LAST(convolution_last),
     .operands = {[1] = OPERAND_WEIGHT, OPERAND_BIAS}, .carry_axis = carry_first_axis},

    /* Either of those, with a Convolution for its attributes. */
    {"Convolve", DOMAIN_WEFT, .inputs = {2, 3}, .infer = conv_infer, .lower = conv_lower,
     CHANNELS_LAST(convolution_last), .carry_axis = carry_first_axis},

    /* From the input and the output's gradient. Its window is never a transposed one. */
    {"ConvWeightGradient", DOMAIN_WEFT, .inputs = {2}, .infer = weight_gradient_infer,
     .lower = weight_gradient_lower, CHANNELS_LAST(weight_gradient_last)},
    {0},
};
