#include "ops/quantized/integer_layer.h"

#include "ir/axes.h"
#include "ir/formulas.h"
#include "ir/lowering/cutting.h"
#include "ir/lowering/operands.h"
#include "ops/quantized/packed_bytes.h"

Value *op_one_for_each(Builder *b, Value *numbers, int64_t count) {
    numbers = op_reshape(b, numbers, SHAPE(value_elements(numbers)));
    return value_elements(numbers) == count ? numbers : op_expand(b, numbers, SHAPE(count));
}

/* As int32, and moved as packing moves the weights, to be signed. NULL if they are then known to be zero. */
static Value *signed_zeros(Builder *b, Quantized weights, int64_t count) {
    int shift = weights.bytes->type == WEFT_UINT8 ? SIGN_BIT : 0;
    Value *zeros = weights.zero ? weights.zero : scalar_like(b, weights.bytes, 0);
    const uint8_t *known = value_is_constant(zeros) ? known_data(b, zeros) : NULL;
    if (known && known[0] == shift && !memcmp(known, known + 1, value_bytes(zeros) - 1))
        return NULL;
    return op_one_for_each(b, op_plus(b, op_cast(b, zeros, WEFT_INT32), -shift), count);
}

static IntegerLayer layer_on(const char *type, Convolution conv, Quantized x, Shape shape) {
    return (IntegerLayer){type, {conv, {WEFT_INT32}}, {[LAYER_X] = x.bytes, [LAYER_X_ZERO] = x.zero}, shape};
}

/* Groups that fill less than a vector are joined, with zeros between them: the lanes were idle anyway. */
static int64_t groups_to_join(const Builder *b, const Convolution *conv) {
    int64_t lanes = (int64_t)byte_kernels_for(b->isa, b->options)->lanes;
    int64_t joined = MAX(lanes / conv->outputs, 1);
    while (conv->groups % joined)
        joined--;
    return joined;
}

IntegerLayer integer_conv(Builder *b, Convolution conv, Quantized x, Quantized weights) {
    int64_t channels = conv.groups * conv.outputs, taps = window_size(&conv.window);
    Value *zeros = signed_zeros(b, weights, channels);
    IntegerLayer layer = layer_on("IntegerConv", conv, x, window_output_shape(&conv.window, channels, true));
    if (is_depthwise_layer(&conv)) {
        layer.in[LAYER_WEIGHTS] = build(b, "PackByteWindows", INPUTS(weights.bytes, zeros), NO_ATTRS);
        return layer;
    }
    int64_t joined = groups_to_join(b, &conv);
    conv = (Convolution){conv.window, conv.groups / joined, conv.inputs * joined, conv.outputs * joined};
    ByteFilters filters = {.groups = conv.groups,
                           .inputs = conv.inputs,
                           .outputs = conv.outputs,
                           .taps = taps,
                           .joined = joined,
                           .has_outputs_first = true};
    layer.plan.conv = conv;
    layer.in[LAYER_WEIGHTS] = op_pack_bytes(b, &filters, weights.bytes, joined > 1 ? zeros : NULL);
    layer.in[LAYER_WEIGHT_ZEROS] = zeros;
    return layer;
}

IntegerLayer integer_matmul(Builder *b, Quantized x, Quantized matrix, bool is_transposed) {
    int64_t depth = value_dim(x.bytes, -1), columns = value_dim(matrix.bytes, is_transposed ? 0 : 1);
    WindowAxis point = {.in = 1, .out = 1, .size = 1, .stride = 1, .dilation = 1}, rows = point;
    rows.in = rows.out = value_elements(x.bytes) / depth;
    Shape shape = x.bytes->shape;
    shape.dims[shape.rank - 1] = columns;
    Convolution conv = {{{point, point, rows}, .batch = 1, .rank = 1}, 1, depth, columns};
    ByteFilters filters = byte_matrices(1, depth, columns);
    filters.has_outputs_first = is_transposed;
    IntegerLayer layer = layer_on("IntegerMatMul", conv, x, shape);
    layer.in[LAYER_WEIGHTS] = op_pack_bytes(b, &filters, matrix.bytes, NULL);
    layer.in[LAYER_WEIGHT_ZEROS] = signed_zeros(b, matrix, columns);
    return layer;
}

void build_integer_layer(Builder *b, const IntegerLayer *layer, int n_out, Value *out[]) {
    build_many(b, layer->type, (Values){layer->in, LAYER_INPUTS},
               ATTRS(bytes_attr("plan", &layer->plan, sizeof layer->plan),
                     ints_attr("shape", shape_dims(&layer->shape))),
               n_out, out);
}

Value *op_integer_layer(Builder *b, const IntegerLayer *layer) {
    Value *y;
    build_integer_layer(b, layer, 1, &y);
    return y;
}

static const IntegerPlan *plan_of(const Node *node) {
    return attr_bytes(node, "plan");
}

static void layer_infer(Builder *b, Node *node) {
    const IntegerPlan *plan = plan_of(node);
    set_output(node, 0, plan->finish.type, checked_shape(b, attr_ints(node, "shape")));
    if (node->n_out > 1)
        set_output(node, 1, WEFT_FLOAT32, SHAPE(count_dense_tiles(&plan->conv, b->isa, b->options), 2));
}

bool integer_layer_of(const Node *node, IntegerLayer *layer) {
    if (!node || node->op->infer != layer_infer)
        return false;
    *layer = (IntegerLayer){node->type, *plan_of(node), .shape = node->out[0]->shape};
    all_inputs(node, LAYER_INPUTS, layer->in);
    return true;
}

LayerOperands layer_operands(const Node *node) {
    const IntegerPlan *plan = plan_of(node);
    return (LayerOperands){plan->finish, plan->conv.groups * plan->conv.inputs,
                           plan->conv.groups * plan->conv.outputs, flip_of(node->in[0]->type)};
}

SumsOutput layer_output(const Tile *tile, const LayerOperands *operands) {
    const float *factor = tile->in[LAYER_FACTOR];
    return (SumsOutput){
        .finish = &operands->finish,
        .y = tile->out[0],
        .addend = tile->in[LAYER_ADDEND],
        .stride = operands->channels,
        .offsets = tile->in[LAYER_OFFSETS],
        .scales = tile->in[LAYER_SCALES],
        .biases = tile->in[LAYER_BIASES],
        .factor = factor ? *factor : 1,
    };
}

uint8_t layer_x_zero(const Tile *tile, const LayerOperands *operands) {
    const uint8_t *zero = tile->in[LAYER_X_ZERO];
    return (zero ? *zero : 0) ^ operands->x_flip;
}

/* The first input pixel that an output pixel may read, or the one after the last. Only the outermost axis
 * that has a length is followed, since the others start anew. */
static size_t input_bound(const Window *window, size_t pixel, bool is_end) {
    const WindowAxis *a = window->axes;
    while (a->in == 1 && a->out == 1 && a < &window->axes[WINDOW_AXES - 1])
        a++;
    int64_t outputs = window_outputs(window), inputs = window_inputs(window);
    int64_t place = (int64_t)pixel % outputs / (outputs / a->out) * a->stride - a->pad;
    place += is_end ? (a->size - 1) * a->dilation + 1 : 0;
    return (int64_t)pixel / outputs * inputs + MIN(MAX(place, 0), a->in) * (inputs / a->in);
}

void layer_touches(const Window *window, const LayerOperands *operands, Range pixels, Range channels,
                   Range *x, Range *y) {
    Range read = pixels;
    if (!window_is_pointwise(window))
        read = (Range){input_bound(window, pixels.first, false), input_bound(window, pixels.end - 1, true)};
    *x = range_times(read, operands->x_channels);
    *y = range_times(range_of_block(0, pixels, operands->channels, channels, 1),
                     weft_type_size(operands->finish.type));
}

WeftStatus emit_layer(Lowering *l, const Node *node, Task task) {
    Slot *slots[LAYER_INPUTS];
    task.in = all_slots(l, node, LAYER_INPUTS, slots);
    task.flops = conv_flops(&plan_of(node)->conv);
    /* Reading a row would otherwise wait for the masked store of the one before it. */
    task.may_reuse = value_dim(node->out[0], -1) % CACHE_LINE ? 0 : INPUT_BIT(LAYER_ADDEND);
    return emit(l, task);
}

static WeftStatus layer_lower(Lowering *l, const Node *node) {
    return (is_depthwise_layer(&plan_of(node)->conv) ? lower_depthwise_layer : lower_dense_layer)(l, node);
}

#define LAYER                                                                                                \
    DOMAIN_WEFT, .inputs = {2, LAYER_INPUTS}, .outputs = 2, .infer = layer_infer, .lower = layer_lower

const OpDef integer_layer_ops[] = {
    {"IntegerConv", LAYER, .carry_axis = carry_first_axis},
    {"IntegerMatMul", LAYER, .carry_axis = carry_leading_axes},
    {0},
};
