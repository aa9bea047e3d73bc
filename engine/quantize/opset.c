/* From opsets 7 to 12 up to 13, the first in which a weight can have a scale for each channel. */
#include "quantize/quantizer.h"

enum { OLDEST = 7, TARGET = 13 };

typedef struct {
    const WeftGraph *shapes;
    Constants constants;
} Raising;

/* In the order in which they are moved. */
static const struct {
    const char *op, *attribute;
    size_t input;
    int since; /* it is an input from this opset on */
} moved[] = {
    {"Clip", "min", 1, 11},       {"Clip", "max", 2, 11},       {"Dropout", "ratio", 1, 12},
    {"Pad", "pads", 1, 11},       {"Pad", "value", 2, 11},      {"ReduceSum", "axes", 1, 13},
    {"Slice", "starts", 1, 10},   {"Slice", "ends", 2, 10},     {"Slice", "axes", 3, 10},
    {"Split", "split", 1, 13},    {"Squeeze", "axes", 1, 13},   {"TopK", "k", 1, 10},
    {"Unsqueeze", "axes", 1, 13}, {"Upsample", "scales", 1, 9},
};

static Onnx__Attribute *take_attribute(Onnx__Node *proto, const char *name) {
    for (size_t i = 0; i < proto->n_attribute; i++) {
        Onnx__Attribute *attribute = proto->attribute[i];
        if (same_text(attribute->name, name)) {
            proto->attribute[i] = proto->attribute[--proto->n_attribute];
            return attribute;
        }
    }
    return NULL;
}

static void refuse(Rewriter *r, const Node *node, const char *why) {
    if (!builder_failed(r->b))
        node_blame(node, error_set(&r->b->error, WEFT_UNSUPPORTED, "%s", why), &r->b->error);
}

static Tensor first_input(const Rewriter *r, const Node *node) {
    return described(r, ((Raising *)r->context)->shapes, node->in[0]);
}

static const char *attribute_as_tensor(Rewriter *r, const Node *node, Onnx__Attribute *attribute) {
    Tensor tensor = {WEFT_INT64, SHAPE((int64_t)attribute->n_ints), attribute->ints};
    double room;
    if (attribute->has_i)
        tensor = (Tensor){WEFT_INT64, SHAPE(1), &attribute->i};
    if (attribute->n_floats)
        tensor = (Tensor){WEFT_FLOAT32, SHAPE((int64_t)attribute->n_floats), attribute->floats};
    if (attrs_find(node->attrs, attribute->name, ATTR_FLOAT)) {
        WeftType type = first_input(r, node).type;
        tensor = (Tensor){type && !node_is(node, "Dropout") ? type : WEFT_FLOAT32, .data = &room};
        if (weft_tensor_convert(&(Tensor){WEFT_FLOAT32, .data = &attribute->f}, &tensor, NULL) != WEFT_OK)
            refuse(r, node, "its input is no number");
    }
    return weft_tensor_elements(&tensor) ? add_tensor(r, r->label, attribute->name, tensor) : NULL;
}

/* Before 13, it took all axes from `axis` on as one. */
static void raise_softmax(Rewriter *r, const Node *node, Onnx__Node *proto) {
    int64_t axis = attr_int(node, "axis", 1);
    int rank = first_input(r, node).shape.rank;
    bool is_last = axis == -1 || (rank > 0 && axis == rank - 1);
    const char *input = proto->input[0], *output = proto->output[0];
    if (!is_last) {
        proto->input[0] = ADD_NODE(r, "Flatten", input);
        weft_builder_set_int(r->b, "axis", axis);
        proto->output[0] = builder_name(r->b, output);
    }
    keep_node(r, proto);
    weft_builder_set_int(r->b, "axis", -1);
    if (is_last)
        return;
    const char *shape = ADD_NODE(r, "Shape", input);
    ADD_NODE(r, "Reshape", proto->output[0], shape);
    give_as(r, output);
}

/* The old nearest neighbour lies below where an axis grows, and above where it shrinks. */
static const char *old_rounding(Rewriter *r, const Node *node) {
    SCOPED_ARENA(scratch);
    Constants *constants = &((Raising *)r->context)->constants;
    if (node_is(node, "Upsample") || !same_text(attr_text(node, "mode", "nearest"), "nearest"))
        return "floor";
    const Value *found = find_floats(constants, r->place, node_input(node, 1));
    const float *scales = found ? read_floats(r, constants, found, &scratch) : NULL;
    bool grows = !scales, shrinks = !scales;
    for (int64_t i = 0; scales && i < value_elements(found); i++) {
        grows |= scales[i] > 1;
        shrinks |= scales[i] < 1;
    }
    if (grows && shrinks)
        refuse(r, node, "it may both enlarge and shrink");
    return shrinks ? "ceil" : "floor";
}

static void raise_resize(Rewriter *r, const Node *node, Onnx__Node *proto) {
    const char *rounding = old_rounding(r, node);
    set_input(r, proto, 2, proto->n_input > 1 ? proto->input[1] : "");
    set_input(r, proto, 1, "");
    proto->op_type = "Resize";
    keep_node(r, proto);
    weft_builder_set_text(r->b, "coordinate_transformation_mode", "asymmetric");
    weft_builder_set_text(r->b, "nearest_mode", rounding);
    if (same_text(attr_text(node, "mode", ""), "bilinear"))
        weft_builder_set_text(r->b, "mode", "linear");
}

static void raise_node(Rewriter *r, const Node *node, Onnx__Node *proto) {
    for (size_t i = 0; i < COUNT(moved); i++) {
        bool applies = is_onnx_node(node, moved[i].op) && node->version < moved[i].since;
        Onnx__Attribute *attribute = applies ? take_attribute(proto, moved[i].attribute) : NULL;
        const char *tensor = attribute ? attribute_as_tensor(r, node, attribute) : NULL;
        if (tensor)
            set_input(r, proto, moved[i].input, tensor);
    }
    if (is_onnx_node(node, "Scan") && node->version < 9)
        refuse(r, node, "it has an axis of batches");
    if (is_onnx_node(node, "BatchNormalization") && take_attribute(proto, "spatial") &&
        !attr_int(node, "spatial", 1))
        refuse(r, node, "it has statistics for each pixel");
    if (is_onnx_node(node, "Dropout") && node->version < 10 && value_is_used(node_output(node, 1)))
        refuse(r, node, "its mask is read");
    if (is_onnx_node(node, "Dropout") && node->version < 10)
        proto->n_output = 1;
    if (is_onnx_node(node, "Scatter"))
        proto->op_type = "ScatterElements";

    if (is_onnx_node(node, "Softmax") || is_onnx_node(node, "LogSoftmax") || is_onnx_node(node, "Hardmax"))
        raise_softmax(r, node, proto);
    else if (is_onnx_node(node, "Upsample") || (is_onnx_node(node, "Resize") && node->version < 11))
        raise_resize(r, node, proto);
    else
        keep_node(r, proto);
}

static WeftStatus raise_model(const WeftModel *model, const WeftOptions *options, WeftModel **out,
                              WeftError *error) {
    SCOPED_ARENA(scratch);
    Raising raising;
    if (model_opset(model) < OLDEST)
        return error_set(error, WEFT_UNSUPPORTED, "weft converts only from opset %d on", OLDEST);
    if (!constants_start(&raising.constants, &scratch, options))
        return arena_error(&scratch, error);
    TRY(weft_model_shaped_graph(model, NULL, 0, &raising.shapes, &(WeftError){0}, error));
    WeftStatus status = rewrite_model(model, raise_node, &raising, TARGET, out, error);
    weft_graph_free(raising.shapes);
    return status;
}

WeftStatus raise_opset(const WeftModel *model, const WeftOptions *options, int least, WeftModel **out,
                       WeftError *error) {
    *out = model_opset(model) >= least ? model_retain(model) : NULL;
    return *out ? WEFT_OK
                : error_context(error, raise_model(model, options, out, error),
                                "this form needs a newer opset, and the model cannot go from %d to %d",
                                model_opset(model), TARGET);
}
