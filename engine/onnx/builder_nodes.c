/* The builder's nodes and their attributes. */
#include "onnx/builder.h"
#include "onnx/tensors.h"

static char *copy_text(WeftBuilder *b, const char *text) {
    char *copy = arena_text(b->document->arena, text ? text : "");
    return builder_has(b, copy) ? copy : "";
}

/* ---- Nodes ---- */

static void annotate(WeftBuilder *b) {
    const bool *is_placed = b->scope->is_placed;
    const double *places = b->scope->places;
    if (is_placed[WEFT_PLACE_VIRTUAL_GRAPH])
        weft_builder_set_int(b, "__ipu_number", (int64_t)places[WEFT_PLACE_VIRTUAL_GRAPH]);
    if (is_placed[WEFT_PLACE_EXECUTION_PHASE])
        weft_builder_set_int(b, "__execution_phase", (int64_t)places[WEFT_PLACE_EXECUTION_PHASE]);
    if (is_placed[WEFT_PLACE_PRIORITY])
        weft_builder_set_float(b, "__schedule_priority", (float)places[WEFT_PLACE_PRIORITY]);
    if (is_placed[WEFT_PLACE_RECOMPUTE])
        weft_builder_set_int(b, "__recompute_output_in_backward_pass",
                             places[WEFT_PLACE_RECOMPUTE] != 0 ? RECOMPUTE_YES : RECOMPUTE_KEEP);
    if (is_placed[WEFT_PLACE_IO_TILES])
        weft_builder_set_int(b, "__tile_set", places[WEFT_PLACE_IO_TILES] != 0);
}

static void set_operator(WeftBuilder *b, Onnx__Node *node, const char *op) {
    char *text = copy_text(b, op), *colon = strrchr(text, ':');
    node->op_type = colon ? colon + 1 : text;
    if (colon) {
        *colon = '\0';
        node->domain = text;
        builder_import(b, text, 1);
    }
}

static char *name_output(WeftBuilder *b, const Onnx__Node *node, const char *wanted, size_t index) {
    if (wanted)
        return *wanted ? builder_name(b, wanted) : "";
    const char *standard = arena_printf(&b->scratch, "%s:%zu", node->op_type, index);
    return builder_has(b, standard) ? builder_name(b, standard) : "";
}

void weft_builder_node(WeftBuilder *builder, const char *op, const char *const inputs[], size_t n_inputs,
                       const char *outputs[], size_t n_outputs) {
    Document *document = builder->document;
    Onnx__Graph *graph = builder->scope->graph;
    Onnx__Node *node = document_message(document, &onnx__node__descriptor);
    if (!builder_has(builder, node && (node->input = ARENA_NEW(document->arena, char *, n_inputs)) &&
                                  (node->output = ARENA_NEW(document->arena, char *, n_outputs)) &&
                                  document_append(document, &graph->node, &graph->n_node, node))) {
        for (size_t i = 0; i < n_outputs; i++)
            outputs[i] = "";
        return;
    }
    builder->last = node;
    set_operator(builder, node, op);
    for (; node->n_input < n_inputs; node->n_input++)
        node->input[node->n_input] = copy_text(builder, inputs[node->n_input]);
    for (size_t i = 0; i < n_outputs; i++)
        outputs[i] = node->output[node->n_output++] = name_output(builder, node, outputs[i], i);
    annotate(builder);
}

const char *weft_builder_op(WeftBuilder *builder, const char *op, const char *const inputs[],
                            size_t n_inputs) {
    const char *output = NULL;
    weft_builder_node(builder, op, inputs, n_inputs, &output, 1);
    return output;
}

static Onnx__Node *last_node(WeftBuilder *b, const char *wanted) {
    if (!b->last)
        builder_fail(b, "there is no node yet to give '%s' to", wanted);
    return builder_failed(b) ? NULL : b->last;
}

void weft_builder_set_name(WeftBuilder *builder, const char *name) {
    Onnx__Node *node = last_node(builder, name);
    if (node)
        builder_has(builder, (node->name = arena_printf(builder->document->arena, "%s%s",
                                                        builder->scope->prefix, name)));
}

/* ---- Attributes ---- */

Onnx__Attribute *builder_attribute(WeftBuilder *b, const char *name, Onnx__AttributeType type) {
    Onnx__Node *node = last_node(b, name);
    Onnx__Attribute *attribute = document_message(b->document, &onnx__attribute__descriptor);
    if (!node || !builder_has(b, attribute))
        return NULL;
    attribute->name = copy_text(b, name);
    attribute->has_type = true;
    attribute->type = type;
    for (size_t i = 0; i < node->n_attribute; i++)
        if (same_text(node->attribute[i]->name, name))
            return node->attribute[i] = attribute;
    return builder_has(b, document_append(b->document, &node->attribute, &node->n_attribute, attribute))
               ? attribute
               : NULL;
}

void weft_builder_set_int(WeftBuilder *builder, const char *name, int64_t value) {
    Onnx__Attribute *attribute = builder_attribute(builder, name, ONNX__ATTRIBUTE_TYPE__INT);
    if (!attribute)
        return;
    attribute->has_i = true;
    attribute->i = value;
}

void weft_builder_set_float(WeftBuilder *builder, const char *name, float value) {
    Onnx__Attribute *attribute = builder_attribute(builder, name, ONNX__ATTRIBUTE_TYPE__FLOAT);
    if (!attribute)
        return;
    attribute->has_f = true;
    attribute->f = value;
}

void weft_builder_set_text(WeftBuilder *builder, const char *name, const char *value) {
    Onnx__Attribute *attribute = builder_attribute(builder, name, ONNX__ATTRIBUTE_TYPE__STRING);
    if (!attribute)
        return;
    char *copy = copy_text(builder, value);
    attribute->has_s = true;
    attribute->s = (ProtobufCBinaryData){strlen(copy), (uint8_t *)copy};
}

void weft_builder_set_ints(WeftBuilder *builder, const char *name, const int64_t values[], size_t count) {
    Onnx__Attribute *attribute = builder_attribute(builder, name, ONNX__ATTRIBUTE_TYPE__INTS);
    if (!attribute)
        return;
    attribute->n_ints = count;
    builder_has(builder,
                (attribute->ints = arena_copy(builder->document->arena, values, count * sizeof *values)));
}

void weft_builder_set_floats(WeftBuilder *builder, const char *name, const float values[], size_t count) {
    Onnx__Attribute *attribute = builder_attribute(builder, name, ONNX__ATTRIBUTE_TYPE__FLOATS);
    if (!attribute)
        return;
    attribute->n_floats = count;
    builder_has(builder,
                (attribute->floats = arena_copy(builder->document->arena, values, count * sizeof *values)));
}

void weft_builder_set_texts(WeftBuilder *builder, const char *name, const char *const values[],
                            size_t count) {
    Onnx__Attribute *attribute = builder_attribute(builder, name, ONNX__ATTRIBUTE_TYPE__STRINGS);
    if (!attribute)
        return;
    attribute->n_strings = count;
    builder_has(builder, (attribute->strings = bytes_of(builder->document->arena, values, count)));
}

void weft_builder_set_tensor(WeftBuilder *builder, const char *name, const WeftTensor *value) {
    Onnx__Attribute *attribute = builder_attribute(builder, name, ONNX__ATTRIBUTE_TYPE__TENSOR);
    if (attribute)
        attribute->t = builder_tensor(builder, value);
}
