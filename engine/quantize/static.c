/* The static form. A node between DequantizeLinear and QuantizeLinear is one that a runtime may compute in
 * integers. A convolution needs both; a product may give floats, which spares a transformer's residual
 * stream. Sums, joins and pools follow suit where they lie between such layers. */
#include "quantize/quantizer.h"

#include <math.h>

typedef enum { STAYS_FLOAT, TAKES_BYTES, GIVES_BYTES, IS_SATURATION } NodeRole;

/* What becomes of one tensor. */
typedef struct Spot {
    bool is_quantized;
    bool is_replaced;  /* all its readers get the rounded numbers, and not only the integer nodes */
    bool is_wanted;    /* it leads to a layer through nodes that can follow suit */
    const Value *like; /* whose levels it has */
    Levels levels;
    const char *scale, *zero, *rounded; /* once they are written */
} Spot;

#define LARGEST_BIAS 0x1p30 /* leaves half of an int32 for the products */

static bool is_among(const Node *node, const char *const types[]) {
    while (*types && !is_onnx_node(node, *types))
        types++;
    return *types;
}

static bool keeps_levels(const Node *node) {
    static const char *const types[] = {"Flatten",   "MaxPool",   "Reshape", "Squeeze",
                                        "Transpose", "Unsqueeze", NULL};
    return is_among(node, types);
}

/* How many of its first inputs an integer node reads as bytes; 0 if it cannot follow suit. */
static int followed_inputs(const Node *node) {
    static const char *const joins[] = {"Add", "Concat", NULL}, *const pools[] = {"AveragePool",
                                                                                  "GlobalAveragePool", NULL};
    if (node->n_out != 1 || !node->out[0])
        return 0;
    return is_among(node, joins) ? node->n_in : is_among(node, pools) || keeps_levels(node);
}

static bool is_static_layer(const Making *m, const Node *node) {
    const Layer *layer = chosen_layer(m->q, node);
    return layer && layer->kind != LAYER_TABLE;
}

static double bound_of(Making *m, const Node *clip, int input, double otherwise) {
    const Value *bound = find_floats(&m->q->constants, &(Place){m->q->model->graph}, node_input(clip, input));
    return !node_input(clip, input) ? otherwise : bound && bound->data ? *(const float *)bound->data : NAN;
}

/* The Relu or the like after a node. Levels from 0 to what it lets through saturate as it does. */
static const Node *saturation_after(Making *m, const Node *node) {
    const Node *next = sole_consumer(node->out[0]);
    if (!next || !next->out[0] || keeps_levels(node))
        return NULL;
    bool clips = is_onnx_node(next, "Clip") && bound_of(m, next, 1, -INFINITY) == 0 &&
                 bound_of(m, next, 2, INFINITY) > 0;
    return clips || is_onnx_node(next, "Relu") ? next : NULL;
}

static const Value *result_of(Making *m, const Node *node) {
    const Node *saturation = saturation_after(m, node);
    return (saturation ? saturation : node)->out[0];
}

static void give_bytes(Making *m, const Node *node) {
    const Node *saturation = saturation_after(m, node);
    Spot *spot = &m->spots[result_of(m, node)->id];
    spot->is_quantized = spot->is_replaced = true;
    if (keeps_levels(node))
        spot->like = m->spots[node->in[0]->id].like ? m->spots[node->in[0]->id].like : node->in[0];
    m->roles[node->id] = GIVES_BYTES;
    if (saturation)
        m->roles[saturation->id] = IS_SATURATION;
}

static bool follows_suit(Making *m, const Node *node) {
    bool has_bytes = false;
    for (int i = 0; i < followed_inputs(node); i++) {
        if (!node->in[i] || !m->spots[node->in[i]->id].is_quantized)
            return false;
        has_bytes |= m->spots[node->in[i]->id].is_replaced;
    }
    return has_bytes && m->spots[result_of(m, node)->id].is_wanted;
}

WeftStatus place_levels(Making *m, WeftError *error) {
    const Graph *graph = m->q->model->graph;
    m->spots = ARENA_NEW(m->arena, Spot, (size_t)graph->n_values);
    m->roles = ARENA_NEW(m->arena, uint8_t, (size_t)graph->n_nodes);
    if (!m->spots || !m->roles)
        return arena_error(m->arena, error);
    EACH_NODE_REVERSED (node, graph) {
        if (is_static_layer(m, node))
            m->spots[node->in[0]->id].is_quantized = m->spots[node->in[0]->id].is_wanted = true;
        for (int i = 0; i < followed_inputs(node) && node->in[i]; i++)
            m->spots[node->in[i]->id].is_wanted |= m->spots[result_of(m, node)->id].is_wanted;
    }
    EACH_NODE (node, graph) {
        const Value *result = is_static_layer(m, node) ? result_of(m, node) : NULL;
        if (result)
            m->roles[node->id] = TAKES_BYTES;
        if (result ? node_is(node, "Conv") || (m->spots[result->id].is_quantized && !result->n_results)
                   : follows_suit(m, node))
            give_bytes(m, node);
    }
    return WEFT_OK;
}

bool needs_range(const Making *m, const Value *value) {
    return value && m->spots[value->id].is_quantized;
}

/* ---- Writing ---- */

static const Spot *levels_of(Rewriter *r, const Value *value) {
    Making *m = r->context;
    value = m->spots[value->id].like ? m->spots[value->id].like : value;
    Spot *spot = &m->spots[value->id];
    if (spot->scale)
        return spot;
    if (!histogram_levels(m->q->histograms[value->id], &spot->levels))
        builder_fail(r->b, "on the calibration data, '%s' is not finite, so it has no range", value->name);
    spot->scale = add_tensor(r, value->name, "scale", (Tensor){WEFT_FLOAT32, .data = &spot->levels.step});
    spot->zero = add_tensor(r, value->name, "zero_point", (Tensor){WEFT_UINT8, .data = &spot->levels.zero});
    return spot;
}

static const char *add_rounding(Rewriter *r, const Value *value, const char *floats) {
    const Spot *spot = levels_of(r, value);
    const char *bytes = ADD_NODE(r, "QuantizeLinear", floats, spot->scale, spot->zero);
    return ADD_NODE(r, "DequantizeLinear", bytes, spot->scale, spot->zero);
}

static void read_bytes(Rewriter *r, const Node *node, Onnx__Node *proto, int input) {
    Spot *spot = &((Making *)r->context)->spots[node->in[input]->id];
    if (spot->is_replaced)
        return;
    if (!spot->rounded)
        spot->rounded = add_rounding(r, node->in[input], proto->input[input]);
    set_input(r, proto, (size_t)input, spot->rounded);
}

static const char *add_dequantized(Rewriter *r, const char *levels, const char *scales, const char *zeros,
                                   int axis) {
    const char *name = ADD_NODE(r, "DequantizeLinear", levels, scales, zeros);
    weft_builder_set_int(r->b, "axis", axis);
    return name;
}

/* NULL unless it can join the integer sums. A convolution without one gets zeros, to be corrected. */
static float *read_bias(Rewriter *r, const Layer *layer, int64_t channels, Arena *arena) {
    Constants *constants = &((Making *)r->context)->q->constants;
    const Value *found = find_floats(constants, r->place, node_input(layer->node, 2));
    if (layer->kind == LAYER_CONVOLUTION && !node_input(layer->node, 2))
        return ARENA_NEW(arena, float, (size_t)channels);
    if (!found || value_elements(found) != channels || value_dim(found, -1) != channels ||
        attr_float(layer->node, "alpha", 1) != 1 || attr_float(layer->node, "beta", 1) != 1)
        return NULL;
    float *bias = read_floats(r, constants, found, arena);
    for (int64_t c = 0; bias && c < channels; c++)
        if (!isfinite(bias[c]))
            return NULL;
    return bias;
}

/* A bias counts in steps of the input times those of its channel. Where a channel's weights have all but
 * died, that would overflow, so they get larger steps. */
static void write_parameters(Rewriter *r, const Layer *layer, Onnx__Node *proto) {
    SCOPED_ARENA(scratch);
    const LayerWeight *weight = layer->weights.items;
    bool channels_first = reads_channels_first(layer);
    int64_t channels = value_dim(weight->floats, channels_first != weight->is_transposed ? 0 : 1);
    float input_step = levels_of(r, layer->node->in[0])->levels.step;
    float *bias = read_bias(r, layer, channels, &scratch);
    float *steps = ARENA_NEW(&scratch, float, (size_t)channels);
    int32_t *levels = ARENA_NEW(&scratch, int32_t, (size_t)channels);
    if (!builder_has(r->b, steps && levels))
        return;
    for (int64_t c = 0; bias && c < channels; c++)
        steps[c] = (float)(fabsf(bias[c]) / LARGEST_BIAS / input_step);
    Bytes bytes = store_bytes(r, layer, channels_first, steps);
    set_input(r, proto, 1, add_dequantized(r, bytes.levels, bytes.scales, bytes.zeros, !channels_first));
    if (!bias || builder_failed(r->b))
        return;
    correct_bias(r, layer, &bytes, bias);
    Shape shape = SHAPE(channels);
    const char *zeros = add_tensor(r, r->label, "bias_zero_point", (Tensor){WEFT_INT32, shape, levels});
    for (int64_t c = 0; c < channels; c++) {
        steps[c] = input_step * bytes.steps[c];
        levels[c] = (int32_t)lrint(fmin(fmax((double)bias[c] / steps[c], -INT32_MAX), INT32_MAX));
    }
    const char *sums = add_tensor(r, r->label, "bias_int32", (Tensor){WEFT_INT32, shape, levels});
    const char *scales = add_tensor(r, r->label, "bias_scale", (Tensor){WEFT_FLOAT32, shape, steps});
    set_input(r, proto, 2, add_dequantized(r, sums, scales, zeros, 0));
}

bool write_static(Rewriter *r, const Node *node, Onnx__Node *proto) {
    Making *m = r->context;
    NodeRole role = m->roles && !r->place->owner ? m->roles[node->id] : STAYS_FLOAT;
    if (role == STAYS_FLOAT || role == IS_SATURATION)
        return role == IS_SATURATION;
    const Layer *layer = chosen_layer(m->q, node);
    for (int i = 0; i < (layer ? 1 : followed_inputs(node)); i++)
        read_bytes(r, node, proto, i);
    if (layer)
        write_parameters(r, layer, proto);
    keep_node(r, proto);
    if (role == GIVES_BYTES) {
        proto->output[0] = builder_name(r->b, proto->output[0]);
        add_rounding(r, result_of(m, node), proto->output[0]);
        give_as(r, result_of(m, node)->name);
    }
    return true;
}
