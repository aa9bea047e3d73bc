/* The nodes that have weights, and which of them the form can take. */
#include "compile/parameters/analysis.h"
#include "quantize/quantizer.h"

#include <math.h>

/* A smaller or narrower table saves little, and is often no embedding: anchors, biases of positions. */
enum { SMALLEST_TABLE = 1 << 16, NARROWEST_TABLE = 32 };

#define LARGEST_HALF 65504.f
#define SMALLEST_HALF 0x1p-14f /* that has all its bits */

static bool swaps_two_axes(const Node *node) {
    Ints order = attr_ints(node, "perm");
    return order.count == 0 || (order.count == 2 && order.items[0] == 1);
}

/* Looks through Identity and Transpose, so that tied layers find the same weight. */
static LayerWeight trace_weight(WeftQuantizer *q, const Place *place, const Node *node, int input) {
    const Value *value = node->in[input], *floats = find_floats(&q->constants, place, value);
    bool is_transposed = false;
    while (floats) {
        value = outermost(&place, value);
        const Node *maker = value->producer;
        bool transposes =
            is_onnx_node(maker, "Transpose") && floats->shape.rank == 2 && swaps_two_axes(maker);
        if (!transposes && !is_onnx_node(maker, "Identity"))
            break;
        is_transposed ^= transposes;
        value = maker->in[0];
        floats = find_floats(&q->constants, place, value);
    }
    return (LayerWeight){floats ? value->name : NULL, floats, input, is_transposed};
}

static LayerKind kind_of(const Layer *layer) {
    const Node *node = layer->node;
    const LayerWeight *weight = layer->weights.items;
    bool is_matrix = weight->floats->shape.rank == 2;
    if (is_onnx_node(node, "Conv") && weight->floats->shape.rank > 2)
        return LAYER_CONVOLUTION;
    if ((is_onnx_node(node, "MatMul") || is_onnx_node(node, "Gemm")) && weight->input == 1 && is_matrix)
        return LAYER_PRODUCT;
    int64_t axis = attr_int(node, "axis", 0);
    return is_onnx_node(node, "Gather") && is_matrix && (axis == 0 || axis == -2) ? LAYER_TABLE : LAYER_OTHER;
}

bool reads_channels_first(const Layer *layer) {
    return layer->kind != LAYER_PRODUCT || attr_int(layer->node, "transB", 0);
}

int64_t input_channels(const Layer *layer) {
    const LayerWeight *weight = layer->weights.items;
    return value_dim(weight->floats, reads_channels_first(layer) != weight->is_transposed) *
           attr_int(layer->node, "group", 1);
}

static const char *obstacle_of_form(const WeftQuantizer *q, const Layer *layer) {
    const LayerWeight *weight = layer->weights.items;
    WeftQuantizedForm form = q->settings.form;
    if (node_is(layer->node, "Gather") &&
        (layer->about.weights < SMALLEST_TABLE ||
         value_dim(weight->floats, !weight->is_transposed) < NARROWEST_TABLE))
        return "the table is small";
    if (form == WEFT_FLOAT16_WEIGHTS)
        return NULL;
    if (layer->kind == LAYER_OTHER)
        return "only convolutions, tables and products with a matrix on the right take integers";
    if (layer->has_constant_input && layer->kind != LAYER_TABLE)
        return "its input is a constant too";
    if (layer->kind == LAYER_CONVOLUTION && form != WEFT_STATIC_INT8)
        return "convolutions take integers only in the static form";
    if (layer->kind == LAYER_CONVOLUTION && layer->is_in_body)
        return "calibration does not see into bodies";
    return NULL;
}

static const char *obstacle_of_numbers(Rewriter *r, const LayerWeight *weight) {
    SCOPED_ARENA(scratch);
    WeftQuantizer *q = r->context;
    const float *numbers = read_floats(r, &q->constants, weight->floats, &scratch);
    float peak = 0;
    for (int64_t i = 0, count = numbers ? value_elements(weight->floats) : 0; i < count; i++) {
        if (!isfinite(numbers[i]))
            return "a weight is not finite";
        peak = MAX(peak, fabsf(numbers[i]));
    }
    bool fits_half = peak == 0 || (peak >= SMALLEST_HALF && peak <= LARGEST_HALF);
    return q->settings.form == WEFT_FLOAT16_WEIGHTS && !fits_half ? "the weights lie beyond float16's range"
                                                                  : NULL;
}

static bool is_named_by(const Layer *layer, const char *glob) {
    EACH (weight, layer->weights)
        if (name_matches(glob, weight->name))
            return true;
    return name_matches(glob, layer->about.name) || name_matches(glob, layer->node->scope);
}

static const char *find_obstacle(Rewriter *r, const Layer *layer) {
    const WeftQuantizer *q = r->context;
    for (size_t i = 0; i < q->settings.n_kept; i++)
        if (is_named_by(layer, q->settings.kept[i]))
            return "as asked";
    const char *obstacle = obstacle_of_form(q, layer);
    EACH (weight, layer->weights)
        obstacle = obstacle ? obstacle : obstacle_of_numbers(r, weight);
    return obstacle;
}

static void list_node(Rewriter *r, const Node *node, Onnx__Node *proto) {
    WeftQuantizer *q = r->context;
    Layer found = {{node_label(node), node->type}, node, .is_in_body = r->place->owner};
    for (int i = 0; i < MIN(node->n_in, (int)COUNT(node->op->operands)); i++) {
        LayerWeight weight =
            node->op->operands[i] == OPERAND_WEIGHT ? trace_weight(q, r->place, node, i) : (LayerWeight){0};
        if (!weight.floats || weight.floats->shape.rank < 2)
            continue;
        builder_has(r->b, ARRAY_PUSH(&q->arena, &found.weights, weight));
        found.about.weights += (size_t)value_elements(weight.floats);
    }
    if (!found.weights.count || !node->out[0])
        return;
    found.kind = kind_of(&found);
    found.has_constant_input = find_floats(&q->constants, r->place, node->in[0]);
    found.about.why_float = find_obstacle(r, &found);
    Layer *layer = arena_copy(&q->arena, &found, sizeof found);
    builder_has(r->b, layer && ARRAY_PUSH(&q->arena, &q->layers, layer) &&
                          map_store(&q->arena, &q->layer_by_node, hash_pointer(node), layer) &&
                          (layer->kind != LAYER_PRODUCT ||
                           map_store(&q->arena, &q->multiplied, layer->weights.items->floats->key, layer)));
}

static WeftStatus check_globs(const WeftQuantizer *q, WeftError *error) {
    for (size_t i = 0; i < q->settings.n_kept; i++) {
        bool is_matched = false;
        EACH (layer, q->layers)
            is_matched |= is_named_by(*layer, q->settings.kept[i]);
        if (!is_matched)
            return error_set(error, WEFT_INVALID, "'%s' matches no layer; the first is called '%s'",
                             q->settings.kept[i], q->layers.items[0]->about.name);
    }
    return WEFT_OK;
}

WeftStatus list_layers(WeftQuantizer *q, WeftError *error) {
    if (!constants_start(&q->constants, &q->arena, &q->options))
        return arena_error(&q->arena, error);
    TRY(rewrite_model(q->model, list_node, q, 0, NULL, error));
    TRY(error_copy(error, &q->constants.builder.error));
    if (!q->layers.count)
        return error_set(error, WEFT_UNSUPPORTED,
                         "it has no layer with float32 weights: it may be quantized already");
    TRY(check_globs(q, error));
    EACH (layer, q->layers)
        if (!(*layer)->about.why_float)
            return WEFT_OK;
    const WeftLayer *first = &q->layers.items[0]->about;
    return error_set(error, WEFT_UNSUPPORTED, "every layer would stay float32, as '%s' (%s) does: %s",
                     first->name, first->type, first->why_float);
}

const Layer *chosen_layer(const WeftQuantizer *q, const Node *node) {
    const Layer *layer = map_find(&q->layer_by_node, hash_pointer(node));
    return layer && layer->is_chosen ? layer : NULL;
}
