/* The forms that need no calibration. */
#include "quantize/quantizer.h"

enum { ROUNDS_INPUT_TO_BYTES = 4 }; /* the accuracy_level at which runtimes multiply in integers */

static const char *add_cast(Rewriter *r, const char *input) {
    const char *floats = ADD_NODE(r, "Cast", input);
    weft_builder_set_int(r->b, "to", WEFT_FLOAT32);
    return floats;
}

/* ---- Tables. Only the rows that are looked up become floats. ---- */

static const char *look_up(Rewriter *r, Onnx__Node *proto, const char *table) {
    set_input(r, proto, 0, table);
    proto->output[0] = builder_name(r->b, proto->output[0]);
    keep_node(r, proto);
    return add_cast(r, proto->output[0]);
}

static void write_table(Rewriter *r, const Layer *layer, Onnx__Node *proto) {
    Bytes bytes = store_bytes(r, layer, true, NULL);
    const char *column = add_tensor(r, layer->weights.items->name, "scale",
                                    (Tensor){WEFT_FLOAT32, SHAPE(bytes.channels, 1), (float *)bytes.steps});
    const char *scales = ADD_NODE(r, "Gather", column, proto->input[1]);
    ADD_NODE(r, "Mul", look_up(r, proto, bytes.levels), scales);
}

/* ---- Products ---- */

/* Bytes, their scale and their zero point. Products of one input share them. */
static const char *const *quantized_input(Rewriter *r, const char *input) {
    Making *m = r->context;
    Hash key = hash_text(hash_pointer(r->place->graph), input);
    const char **outputs = map_find(&m->made, key);
    if (outputs)
        return outputs;
    static const char *const parts[] = {"uint8", "scale", "zero_point"};
    outputs = ARENA_NEW(m->arena, const char *, COUNT(parts));
    if (!builder_has(r->b, outputs && map_store(m->arena, &m->made, key, outputs)))
        return parts;
    for (size_t i = 0; i < COUNT(parts); i++)
        builder_has(r->b, (outputs[i] = arena_printf(m->arena, "%s/%s", input, parts[i])));
    weft_builder_node(r->b, "DynamicQuantizeLinear", &input, 1, outputs, COUNT(parts));
    return outputs;
}

static const char *add_dynamic_product(Rewriter *r, const Layer *layer, const Onnx__Node *proto,
                                       const char *input) {
    const char *const *x = quantized_input(r, input);
    Bytes w = store_bytes(r, layer, false, NULL);
    const char *scales = ADD_NODE(r, "Mul", x[1], w.scales);
    const char *sums = ADD_NODE(r, "MatMulInteger", x[0], w.levels, x[2], w.zeros);
    name_after(r, proto);
    return ADD_NODE(r, "Mul", add_cast(r, sums), scales);
}

static const char *add_nibble_product(Rewriter *r, const Layer *layer, const Onnx__Node *proto,
                                      const char *input) {
    Nibbles w = store_nibbles(r, layer);
    const char *product = ADD_NODE(r, DOMAIN_MICROSOFT ":MatMulNBits", input, w.levels, w.scales, w.zeros);
    name_after(r, proto);
    weft_builder_set_int(r->b, "K", w.depth);
    weft_builder_set_int(r->b, "N", w.channels);
    weft_builder_set_int(r->b, "bits", 4);
    weft_builder_set_int(r->b, "block_size", ((Making *)r->context)->q->settings.block);
    weft_builder_set_int(r->b, "accuracy_level", ROUNDS_INPUT_TO_BYTES);
    return product;
}

static const char *times_attribute(Rewriter *r, const char *x, const Node *node, const char *attribute) {
    float factor = (float)attr_float(node, attribute, 1);
    return factor == 1 ? x : ADD_NODE(r, "Mul", x, add_float(r, attribute, factor));
}

static void write_product(Rewriter *r, const Layer *layer, const Onnx__Node *proto) {
    const Node *node = layer->node;
    const char *input =
        attr_int(node, "transA", 0) ? ADD_NODE(r, "Transpose", proto->input[0]) : proto->input[0];
    bool has_nibbles = ((Making *)r->context)->q->settings.form == WEFT_INT4_WEIGHTS;
    const char *product = (has_nibbles ? add_nibble_product : add_dynamic_product)(r, layer, proto, input);
    product = times_attribute(r, product, node, "alpha");
    if (node_input(node, 2) && attr_float(node, "beta", 1) != 0)
        ADD_NODE(r, "Add", product, times_attribute(r, proto->input[2], node, "beta"));
}

/* ---- Float16. Runtimes widen the weights once, on loading: CPUs compute in float32. ---- */

static void write_with_halves(Rewriter *r, const Layer *layer, Onnx__Node *proto) {
    if (node_is(layer->node, "Gather")) {
        look_up(r, proto, store_halves(r, layer->weights.items));
        return;
    }
    EACH (weight, layer->weights)
        set_input(r, proto, (size_t)weight->input, add_cast(r, store_halves(r, weight)));
    keep_node(r, proto);
}

void write_node(Rewriter *r, const Node *node, Onnx__Node *proto) {
    const WeftQuantizer *q = ((Making *)r->context)->q;
    const Layer *layer = chosen_layer(q, node);
    const char *output = proto->output[0];
    if (write_static(r, node, proto))
        return;
    if (!layer)
        keep_node(r, proto);
    else if (q->settings.form == WEFT_FLOAT16_WEIGHTS)
        write_with_halves(r, layer, proto);
    else if (layer->kind == LAYER_TABLE)
        write_table(r, layer, proto);
    else
        write_product(r, layer, proto);
    if (layer)
        give_as(r, output);
}
