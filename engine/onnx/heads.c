/* A classifier's head: renewing the one that a model has, or adding one. */
#include "onnx/edit.h"

#include "onnx/importer.h"
#include <math.h>

enum { MOST_CLASSES = 1 << 24, MOST_TAIL = 16 };

static WeftStatus check_head(const WeftModel *model, int64_t classes, WeftError *error) {
    if (classes < 1 || classes > MOST_CLASSES)
        return error_set(error, WEFT_INVALID, "a head has from 1 to %d outputs", MOST_CLASSES);
    return model->outputs.count ? WEFT_OK : error_set(error, WEFT_INVALID, "the model has no output");
}

static char *add_floats(WeftBuilder *b, const char *name, WeftType type, Shape shape, float *numbers) {
    WeftTensor tensor = {type, shape,
                         arena_alloc(&b->scratch, (size_t)shape_elements(&shape), weft_type_size(type))};
    if (!builder_has(b, numbers && tensor.data) ||
        weft_tensor_convert(&(WeftTensor){WEFT_FLOAT32, shape, numbers}, &tensor, &b->error) != WEFT_OK)
        return "";
    return (char *)weft_builder_initializer(b, name, &tensor);
}

char *add_fresh_weight(WeftBuilder *b, const char *name, WeftType type, Shape shape, int64_t fan_in,
                       uint64_t seed) {
    size_t count = (size_t)shape_elements(&shape);
    float *numbers = ARENA_NEW(&b->scratch, float, count);
    Hash stream = hash_word(hash_text((Hash){0}, name), seed);
    for (size_t i = 0; numbers && i < count; i++)
        numbers[i] =
            (float)(((double)hash_word(hash_word(stream, i), 0).high * 0x1p-63 - 1) / sqrt((double)fan_in));
    return add_floats(b, name, type, shape, numbers);
}

static char *add_integers(WeftBuilder *b, const char *name, Shape shape, const int64_t *values) {
    return (char *)weft_builder_initializer(b, name, &(WeftTensor){WEFT_INT64, shape, (void *)values});
}

/* ---- Renewing ---- */

/* The nodes from the last linear layer to the first output. */
typedef struct {
    Onnx__Node *linear, *bias_adder, *reshape; /* the last two may be NULL */
    int bias_index;
} Tail;

static bool is_one_of(const Onnx__Node *node, const char *const *types) {
    while (*types && !same_text(node->op_type, *types))
        types++;
    return *types && !*plain_domain(node->domain);
}

static bool is_op(const Onnx__Node *node, const char *type) {
    return is_one_of(node, (const char *[]){type, NULL});
}

static Onnx__Node *producer_of(const Onnx__Graph *graph, const char *name) {
    for (size_t i = 0; i < graph->n_node; i++)
        if (graph->node[i]->n_output && same_text(graph->node[i]->output[0], name))
            return graph->node[i];
    return NULL;
}

static bool is_weight(const Onnx__Graph *graph, const char *name) {
    static const char *const copiers[] = {"Identity", "Transpose", "Cast", "DequantizeLinear", NULL};
    const Onnx__Node *node;
    while ((node = producer_of(graph, name)) && is_one_of(node, copiers) && node->n_input)
        name = node->input[0];
    for (size_t i = 0; !node && i < graph->n_initializer; i++)
        if (same_text(graph->initializer[i]->name, name))
            return true;
    return node && is_op(node, "Constant");
}

static WeftStatus find_tail(const Onnx__Graph *graph, Tail *tail, WeftError *error) {
    static const char *const linears[] = {"Gemm", "MatMul", "Conv", NULL};
    static const char *const passed[] = {"Softmax", "LogSoftmax", "Sigmoid", "Relu",    "Identity",
                                         "Cast",    "Dropout",    "Flatten", "Squeeze", "GlobalAveragePool",
                                         NULL};
    const char *name = graph->output[0]->name;
    Onnx__Node *node;
    for (int steps = 0; (node = producer_of(graph, name)) && node->n_input && steps < MOST_TAIL; steps++) {
        int index = 0;
        bool is_binary = node->n_input >= 2;
        if (is_binary && is_one_of(node, linears) && is_weight(graph, node->input[1])) {
            tail->linear = node;
            return WEFT_OK;
        }
        if (is_binary && is_op(node, "Add") && !tail->bias_adder &&
            is_weight(graph, node->input[0]) != is_weight(graph, node->input[1])) {
            tail->bias_adder = node;
            index = is_weight(graph, node->input[0]);
            tail->bias_index = !index;
        } else if (is_binary && is_op(node, "Reshape") && !tail->reshape) {
            tail->reshape = node;
        } else if (!is_one_of(node, passed)) {
            break;
        }
        name = node->input[index];
    }
    return error_set(error, WEFT_INVALID,
                     "the model does not end in a linear layer, but in %s '%s': add a head instead",
                     node ? node->op_type : "the input", name);
}

/* The axis of the layer's weight that counts its outputs. */
static int class_axis(const Onnx__Node *linear, int rank) {
    for (size_t i = 0; i < linear->n_attribute; i++)
        if (same_text(linear->attribute[i]->name, "transB") && linear->attribute[i]->i)
            return 0;
    return is_op(linear, "Conv") ? 0 : rank - 1;
}

static WeftStatus renew_bias(WeftBuilder *b, const WeftModel *model, char **name, int64_t before,
                             const WeftHead *head, int64_t fan_in, WeftError *error) {
    WeftPort bias;
    TRY(probe_tensor(model, *name, &bias, error));
    for (int axis = bias.shape.rank; axis-- > 0;)
        if (bias.shape.dims[axis] == before) {
            bias.shape.dims[axis] = head->classes;
            break;
        }
    *name = add_fresh_weight(b, "head.bias", bias.type, bias.shape, fan_in, head->seed);
    return WEFT_OK;
}

/* A shape that is written out names the old number of classes. One that is computed follows by itself. */
static WeftStatus renew_reshape(WeftBuilder *b, const WeftModel *model, Onnx__Node *reshape, int64_t before,
                                int64_t classes, WeftError *error) {
    WeftPort result;
    if (!is_weight(b->scope->graph, reshape->input[1]))
        return WEFT_OK;
    TRY(probe_tensor(model, reshape->output[0], &result, error));
    for (int axis = result.shape.rank; axis-- > 0;)
        if (result.shape.dims[axis] == before) {
            result.shape.dims[axis] = classes;
            reshape->input[1] = add_integers(b, "head.shape", SHAPE(result.shape.rank), result.shape.dims);
            break;
        }
    return WEFT_OK;
}

static WeftStatus renew_head(WeftBuilder *b, const WeftModel *model, const void *wish, WeftError *error) {
    const WeftHead *head = wish;
    Tail tail = {0};
    WeftPort weight;
    TRY(check_head(model, head->classes, error));
    TRY(weft_model_check(model, error));
    TRY(find_tail(b->scope->graph, &tail, error));
    TRY(probe_tensor(model, tail.linear->input[1], &weight, error));
    if (weight.shape.rank < 2 || shape_elements(&weight.shape) == 0)
        return error_set(error, WEFT_INVALID, "the last layer's weight '%s' is no matrix", weight.name);

    int axis = class_axis(tail.linear, weight.shape.rank);
    int64_t before = weight.shape.dims[axis], fan_in = shape_elements(&weight.shape) / before;
    weight.shape.dims[axis] = head->classes;
    tail.linear->input[1] = add_fresh_weight(b, "head.weight", weight.type, weight.shape, fan_in, head->seed);
    if (tail.linear->n_input > 2 && *tail.linear->input[2])
        TRY(renew_bias(b, model, &tail.linear->input[2], before, head, fan_in, error));
    if (tail.bias_adder)
        TRY(renew_bias(b, model, &tail.bias_adder->input[tail.bias_index], before, head, fan_in, error));
    if (tail.reshape)
        TRY(renew_reshape(b, model, tail.reshape, before, head->classes, error));
    b->scope->graph->n_value_info = 0; /* some are stale now, and all are optional */
    return WEFT_OK;
}

WeftStatus weft_model_renew_head(const WeftModel *model, int64_t classes, uint64_t seed, WeftModel **out,
                                 WeftError *error) {
    return edit_graph(model, renew_head, &(WeftHead){.classes = classes, .seed = seed}, out, error);
}

/* ---- Adding ---- */

int64_t builder_opset(const WeftBuilder *b) {
    const Onnx__Model *model = b->document->model;
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (!*plain_domain(model->opset_import[i]->domain))
            return model->opset_import[i]->version;
    return 0;
}

/* The axes of these operators were an attribute, and are an input `since` some opset. */
static const char *along(WeftBuilder *b, const char *op, int since, const char *x, int64_t axis) {
    bool is_input = builder_opset(b) >= since;
    const char *inputs[] = {x, is_input ? add_integers(b, "axes", SHAPE(1), &axis) : NULL};
    const char *y = weft_builder_op(b, op, inputs, 1 + is_input);
    if (!is_input)
        weft_builder_set_ints(b, "axes", &axis, 1);
    if (starts_with(op, "Reduce"))
        weft_builder_set_int(b, "keepdims", 0);
    return y;
}

static const char *masked_mean(WeftBuilder *b, const WeftPort *x, const char *mask) {
    const char *weights = weft_builder_op(b, "Cast", WEFT_INPUTS(mask));
    weft_builder_set_int(b, "to", x->type);
    weights = along(b, "Unsqueeze", 13, weights, 2);
    const char *sum = along(b, "ReduceSum", 13, weft_builder_op(b, "Mul", WEFT_INPUTS(x->name, weights)), 1);
    const char *count = along(b, "ReduceSum", 13, weights, 1);
    const char *one = add_floats(b, "one", x->type, (Shape){0}, &(float){1});
    count = weft_builder_op(b, "Max", WEFT_INPUTS(count, one));
    return weft_builder_op(b, "Div", WEFT_INPUTS(sum, count));
}

static WeftStatus find_mask(const WeftModel *model, const char **mask, WeftError *error) {
    const char *named = *mask;
    EACH (port, model->inputs) {
        if (named || port->has_default || !strcasestr(port->name, "mask"))
            continue;
        if (*mask)
            return error_set(error, WEFT_INVALID, "name the mask: it may be '%s' or '%s'", *mask, port->name);
        *mask = port->name;
    }
    WeftPort port;
    if (!*mask)
        return WEFT_OK;
    TRY(probe_tensor(model, *mask, &port, error));
    return port.shape.rank == 2
               ? WEFT_OK
               : error_set(error, WEFT_INVALID, "the mask '%s' is not [batch, tokens]", *mask);
}

static WeftStatus pool(WeftBuilder *b, const WeftModel *model, const WeftHead *head, const WeftPort *x,
                       const char **pooled, WeftError *error) {
    const char *mask = head->mask;
    int rank = x->shape.rank;
    if (mask && (head->pooling != WEFT_POOL_MEAN || rank != 3))
        return error_set(error, WEFT_INVALID, "only the mean of tokens takes a mask");
    if (head->pooling == WEFT_POOL_NONE && rank >= 2) {
        *pooled = x->name;
    } else if (head->pooling == WEFT_POOL_FIRST && rank == 3) {
        const char *first = add_integers(b, "first", (Shape){0}, &(int64_t){0});
        *pooled = weft_builder_op(b, "Gather", WEFT_INPUTS(x->name, first));
        weft_builder_set_int(b, "axis", 1);
    } else if (head->pooling == WEFT_POOL_MEAN && rank == 3) {
        TRY(find_mask(model, &mask, error));
        *pooled = mask ? masked_mean(b, x, mask) : along(b, "ReduceMean", 18, x->name, 1);
    } else if (head->pooling == WEFT_POOL_MEAN && rank > 3) {
        const char *mean = weft_builder_op(b, "GlobalAveragePool", WEFT_INPUTS(x->name));
        *pooled = weft_builder_op(b, "Flatten", WEFT_INPUTS(mean));
    } else {
        return error_set(error, WEFT_INVALID, "'%s' has %d axes, which does not suit that pooling", x->name,
                         rank);
    }
    return WEFT_OK;
}

static WeftStatus add_head(WeftBuilder *b, const WeftModel *model, const void *wish, WeftError *error) {
    const WeftHead *head = wish;
    const char *pooled = NULL, *logits = "logits";
    WeftPort x;
    bool only_pools = !head->classes && head->pooling != WEFT_POOL_NONE;
    TRY(check_head(model, only_pools ? 1 : head->classes, error));
    if (builder_opset(b) < 8)
        return error_set(error, WEFT_UNSUPPORTED, "a head needs the broadcasting of opset 8 or later");
    const Onnx__Node *last = producer_of(b->scope->graph, model->outputs.items[0].name);
    if (last && last->n_input && is_op(last, "Softmax"))
        return error_set(error, WEFT_INVALID,
                         "the model ends in a Softmax: renew its head, or cut it at '%s' or before",
                         last->input[0]);
    TRY(probe_tensor(model, model->outputs.items[0].name, &x, error));
    weft_builder_open_scope(b, "head");
    TRY(pool(b, model, head, &x, &pooled, error));
    weft_builder_close(b);
    b->scope->graph->n_output = 0;
    if (only_pools) {
        const char *embedding = "embedding";
        weft_builder_node(b, "Identity", WEFT_INPUTS(pooled), &embedding, 1);
        weft_builder_output(b, &(WeftPort){embedding, x.type, {-1}});
        return WEFT_OK;
    }
    int64_t width = x.shape.dims[head->pooling == WEFT_POOL_MEAN && x.shape.rank > 3 ? 1 : x.shape.rank - 1];
    if (width < 1 || !strstr(weft_type_name(x.type), "float"))
        return error_set(error, WEFT_INVALID, "'%s' is not made of floats, or its width is not fixed",
                         x.name);

    const char *weight =
        add_fresh_weight(b, "head.weight", x.type, SHAPE(width, head->classes), width, head->seed);
    const char *bias = add_fresh_weight(b, "head.bias", x.type, SHAPE(head->classes), width, head->seed);
    const char *product = "head/product";
    weft_builder_node(b, "MatMul", WEFT_INPUTS(pooled, weight), &product, 1);
    weft_builder_node(b, "Add", WEFT_INPUTS(product, bias), &logits, 1);
    weft_builder_output(b, &(WeftPort){logits, x.type, {-1}});
    return WEFT_OK;
}

WeftStatus weft_model_add_head(const WeftModel *model, const WeftHead *head, WeftModel **out,
                               WeftError *error) {
    return edit_graph(model, add_head, head, out, error);
}
