/* What scales and shifts each channel after a layer goes into its weights, so that no rounding lies between:
 *
 *     f (x W + b) + s = x (f W) + (f b + s)
 *
 * ONNX Runtime makes a Gemm of a MatMul and its Add wherever it knows their shapes, and then multiplies in
 * floats unless the bias has integers too. So a MatMul of two matrices becomes a Gemm here, and any other
 * gets a bias of its own rank, which ONNX Runtime leaves alone.
 */
#include "quantize/quantizer.h"

#include <math.h>

typedef struct {
    Arena *arena;
    Constants constants;
    const WeftGraph *shapes;
    bool widens_biases;
    Map folded; /* the nodes that a layer has taken in */
} Folding;

typedef struct {
    int64_t channels;
    int rank; /* of the layer's output */
    double *factors, *shifts;
    Arena *arena;
} Affine;

/* The numbers of a constant that has one for each channel, or one for all. */
static bool read_channels(Rewriter *r, const Affine *a, const Value *value, bool broadcasts, double *out) {
    Constants *constants = &((Folding *)r->context)->constants;
    const Value *found = find_floats(constants, r->place, value);
    if (!found || found->shape.rank > a->rank)
        return false;
    int64_t count = value_elements(found);
    bool is_by_channel = count == a->channels && (!broadcasts || value_dim(found, 1 - a->rank) == count);
    const float *numbers =
        is_by_channel || (broadcasts && count == 1) ? read_floats(r, constants, found, a->arena) : NULL;
    for (int64_t c = 0; numbers && c < a->channels; c++)
        out[c] = numbers[c % count];
    return numbers;
}

static bool take_batch_norm(Rewriter *r, const Node *node, const Affine *a, double *room) {
    double *gain = room, *bias = gain + a->channels, *mean = bias + a->channels,
           *variance = mean + a->channels;
    if (node->n_out != 1 || attr_int(node, "training_mode", 0))
        return false;
    for (int i = 0; i < 4; i++)
        if (!read_channels(r, a, node->in[1 + i], false, room + i * a->channels))
            return false;
    for (int64_t c = 0; c < a->channels; c++) {
        double factor = gain[c] / sqrt(variance[c] + attr_float(node, "epsilon", 1e-5));
        a->factors[c] *= factor;
        a->shifts[c] = (a->shifts[c] - mean[c]) * factor + bias[c];
    }
    return true;
}

/* Extends `a` by the node that reads `x`, if it can. */
static bool take_node(Rewriter *r, const Node *node, const Value *x, const Affine *a, double *room) {
    if (!node || !node->out[0])
        return false;
    if (is_onnx_node(node, "BatchNormalization"))
        return node->in[0] == x && take_batch_norm(r, node, a, room);
    bool multiplies = is_onnx_node(node, "Mul");
    if ((!multiplies && !is_onnx_node(node, "Add")) ||
        !read_channels(r, a, node->in[node->in[0] == x], true, room))
        return false;
    for (int64_t c = 0; c < a->channels; c++) {
        a->factors[c] *= multiplies ? room[c] : 1;
        a->shifts[c] = multiplies ? a->shifts[c] * room[c] : a->shifts[c] + room[c];
    }
    return true;
}

static void write_layer(Rewriter *r, Onnx__Node *proto, const Value *weight, bool channels_first,
                        const Affine *a) {
    float *numbers = read_floats(r, &((Folding *)r->context)->constants, weight, a->arena);
    float *bias = ARENA_NEW(a->arena, float, (size_t)a->channels);
    if (!builder_has(r->b, bias) || !numbers)
        return;
    int64_t count = value_elements(weight), run = channels_first ? count / a->channels : 1;
    for (int64_t first = 0; first < count; first += run)
        for (int64_t i = first, c = first / run % a->channels; i < first + run; i++)
            numbers[i] = (float)(numbers[i] * a->factors[c]);
    for (int64_t c = 0; c < a->channels; c++)
        bias[c] = (float)a->shifts[c];
    set_input(r, proto, 2, add_tensor(r, r->label, "bias", (Tensor){WEFT_FLOAT32, SHAPE(a->channels), bias}));
    set_input(r, proto, 1,
              add_tensor(r, proto->input[1], "folded", (Tensor){WEFT_FLOAT32, weight->shape, numbers}));
}

static void fold_layer(Rewriter *r, const Node *node, Onnx__Node *proto) {
    SCOPED_ARENA(scratch);
    Folding *f = r->context;
    bool is_conv = node_is(node, "Conv"), channels_first = is_conv || attr_int(node, "transB", 0);
    const Value *weight = find_floats(&f->constants, r->place, node->in[1]), *end = node->out[0];
    if (!weight || (is_conv ? weight->shape.rank < 3 : weight->shape.rank != 2) ||
        attr_float(node, "beta", 1) != 1)
        return;
    int64_t channels = value_dim(weight, channels_first ? 0 : 1);
    double *room = ARENA_NEW(&scratch, double, 6 * (size_t)channels);
    if (!builder_has(r->b, room))
        return;
    Affine a = {channels, weight->shape.rank, room + 4 * channels, room + 5 * channels, &scratch};
    for (int64_t c = 0; c < channels; c++)
        a.factors[c] = 1;
    if (node_input(node, 2) && !read_channels(r, &a, node->in[2], !is_conv, a.shifts))
        return;
    for (const Node *next; take_node(r, next = sole_consumer(end), end, &a, room); end = next->out[0])
        builder_has(r->b, map_store(f->arena, &f->folded, hash_pointer(next), next));
    if (end == node->out[0])
        return;
    write_layer(r, proto, weight, channels_first, &a);
    proto->op_type = is_conv ? "Conv" : "Gemm";
    r->b->last = proto;
    give_as(r, end->name);
}

static void widen_bias(Rewriter *r, const Node *sum, Onnx__Node *proto) {
    SCOPED_ARENA(scratch);
    Folding *f = r->context;
    int side = is_onnx_node(sum->in[0]->producer, "MatMul");
    const Value *product = sum->in[!side], *bias = find_floats(&f->constants, r->place, sum->in[side]);
    if (!is_onnx_node(product->producer, "MatMul") || !bias || bias->shape.rank != 1)
        return;
    Shape shape = described(r, f->shapes, product).shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis + 1 < shape.rank ? 1 : value_elements(bias);
    if (shape.rank > 2)
        set_input(r, proto, (size_t)side,
                  add_tensor(r, proto->input[side], "wide",
                             (Tensor){WEFT_FLOAT32, shape, read_floats(r, &f->constants, bias, &scratch)}));
}

static void fold_node_in(Rewriter *r, const Node *node, Onnx__Node *proto) {
    const Folding *f = r->context;
    if (map_find(&f->folded, hash_pointer(node)))
        return;
    if (is_onnx_node(node, "Conv") || is_onnx_node(node, "Gemm") ||
        (is_onnx_node(node, "MatMul") && described(r, f->shapes, node->in[0]).shape.rank == 2))
        fold_layer(r, node, proto);
    if (is_onnx_node(node, "Add") && f->widens_biases)
        widen_bias(r, node, proto);
    if (is_onnx_node(node, "Sum") && node->n_in == 2) /* only Add has a form in integers */
        proto->op_type = "Add";
    keep_node(r, proto);
}

/* Then ONNX Runtime makes no Gemm, and a plain bias is one that it fuses. */
static bool has_two_free_axes(const WeftModel *model) {
    EACH (port, model->inputs)
        for (int axis = 0, n_free = 0; axis < port->shape.rank; axis++)
            if (port->shape.dims[axis] < 0 && ++n_free == 2)
                return true;
    return false;
}

WeftStatus fold_into_layers(const WeftModel *model, const WeftOptions *options, WeftModel **out,
                            WeftError *error) {
    SCOPED_ARENA(scratch);
    Folding folding = {&scratch, .widens_biases = !has_two_free_axes(model)};
    if (!constants_start(&folding.constants, &scratch, options))
        return arena_error(&scratch, error);
    TRY(weft_model_shaped_graph(model, NULL, 0, &folding.shapes, &(WeftError){0}, error));
    WeftStatus status = rewrite_model(model, fold_node_in, &folding, 0, out, error);
    weft_graph_free(folding.shapes);
    return status;
}
