/* Puts adapters behind layers. All those of one layer share two products, whatever their number:
 *
 *     y + (x Concat(down, ...)') Concat(Pad(scale up), ...)'
 */
#include "onnx/adapters.h"

#include "onnx/edit.h"
#include "onnx/pytorch.h"

typedef struct {
    WeftBuilder *b;
    Adaptation *adaptation;
    AdaptedLayer *layer; /* that is being worked on */
    const char *stem;    /* "lora", unless the file still has the nodes of an earlier tuning */
    const char *scope;   /* of the call that is being worked on */
} Editor;

#define REMEMBER(e, array, ...) builder_has((e)->b, ARRAY_PUSH((e)->b->document->arena, array, __VA_ARGS__))

PRINTF_LIKE(2, 3) static const char *text(Editor *e, const char *format, ...) {
    char line[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    const char *copy = arena_text(e->b->document->arena, line);
    return builder_has(e->b, copy) ? copy : "";
}

static const char *unused_stem(Editor *e) {
    const Onnx__Graph *graph = e->b->scope->graph;
    for (int number = 1;; number++) {
        const char *stem = number > 1 ? text(e, "lora%d", number) : "lora", *mark = text(e, ".%s_A.", stem);
        bool is_taken = false;
        for (size_t i = 0; i < graph->n_initializer; i++)
            is_taken |= strstr(graph->initializer[i]->name, mark) != NULL;
        if (!is_taken || builder_failed(e->b))
            return stem;
    }
}

/* ---- Weights, which lie in the main graph ---- */

static const char *added(Editor *e, const char *name) {
    REMEMBER(e, &e->layer->additions, name);
    return name;
}

static const char *add_matrix(Editor *e, const char *name, Shape shape, const float *numbers) {
    if (!numbers)
        numbers = ARENA_NEW(&e->b->scratch, float, (size_t)shape_elements(&shape));
    return builder_has(e->b, numbers)
               ? weft_builder_initializer(e->b, name, &(WeftTensor){WEFT_FLOAT32, shape, (void *)numbers})
               : "";
}

static void add_weights(Editor *e, WeftAdapter *a, uint64_t seed) {
    Shape down = SHAPE(a->rank, a->inputs);
    a->module = text(e, "%s", a->module);
    const char *name = text(e, "%s.%s_A.weight", a->module, e->stem);
    a->down_name = added(e, a->down ? add_matrix(e, name, down, a->down)
                                    : add_fresh_weight(e->b, name, WEFT_FLOAT32, down, a->inputs, seed));
    name = text(e, "%s.%s_B.weight", a->module, e->stem);
    a->up_name = added(e, add_matrix(e, name, SHAPE(a->outputs, a->rank), a->up));
    Arena *arena = e->b->document->arena;
    builder_has(e->b, map_put(arena, &e->adaptation->weights, a->down_name, a) &&
                          map_put(arena, &e->adaptation->weights, a->up_name, a));
    REMEMBER(e, &e->adaptation->adapters, a);
}

/* ---- Nodes, in the graph of the call ---- */

/* `side` is "A" or "B". */
static const char *add_node(Editor *e, const char *side, const char *op, const char *const inputs[],
                            size_t count) {
    const char *name = text(e, "/%s/%s_%s/%s", e->scope, e->stem, side, op);
    weft_builder_node(e->b, op, inputs, count, &name, 1);
    weft_builder_set_name(e->b, name);
    return added(e, name);
}

static const char *add_setting(Editor *e, const WeftTensor *value) {
    const char *name = add_node(e, "B", "Constant", NULL, 0);
    weft_builder_set_tensor(e->b, "value", value);
    return name;
}

static const char *cast_to(Editor *e, const char *side, const char *x, WeftType type) {
    if (e->layer->type == WEFT_FLOAT32)
        return x;
    x = add_node(e, side, "Cast", WEFT_INPUTS(x));
    weft_builder_set_int(e->b, "to", type);
    return x;
}

static const char *placed_up(Editor *e, const Adapter *adapter) {
    const WeftAdapter *a = &adapter->about;
    const char *up = a->up_name;
    if (a->scale != 1) {
        const char *scale = add_setting(e, &(WeftTensor){WEFT_FLOAT32, .data = &(float){(float)a->scale}});
        up = add_node(e, "B", "Mul", WEFT_INPUTS(up, scale));
    }
    if (a->outputs == e->layer->outputs)
        return up;
    int64_t pads[] = {adapter->first, 0, e->layer->outputs - adapter->first - a->outputs, 0};
    if (builder_opset(e->b) >= 11) {
        const char *sizes = add_setting(e, &(WeftTensor){WEFT_INT64, SHAPE(COUNT(pads)), pads});
        return add_node(e, "B", "Pad", WEFT_INPUTS(up, sizes));
    }
    up = add_node(e, "B", "Pad", WEFT_INPUTS(up));
    weft_builder_set_ints(e->b, "pads", pads, COUNT(pads));
    return up;
}

/* x times the transpose of `parts`, which are joined along `axis`. */
static const char *project(Editor *e, const char *side, const char *x, const char **parts, int64_t axis) {
    const char *whole = parts[0];
    if (e->layer->adapters.count > 1) {
        whole = add_node(e, side, "Concat", parts, e->layer->adapters.count);
        weft_builder_set_int(e->b, "axis", axis);
    }
    whole = add_node(e, side, "Transpose", WEFT_INPUTS(whole));
    weft_builder_set_ints(e->b, "perm", (const int64_t[]){1, 0}, 2);
    return add_node(e, side, "MatMul", WEFT_INPUTS(x, whole));
}

/* Adapters lie within their layer, so that pictures fold them with it and reports add them to it. */
static const char *scope_of_call(Editor *e, const Onnx__Node *call) {
    const char *name = call->name ? call->name + (*call->name == '/') : "", *end = strrchr(name, '/');
    const char *scope = end ? text(e, "%.*s", (int)(end - name), name) : NULL;
    builder_has(e->b, read_recorded_scope(&e->b->scratch, call, &scope));
    return scope ? scope : e->layer->module;
}

static void adapt_call(Editor *e, Onnx__Node *call) {
    e->scope = scope_of_call(e, call);
    size_t count = e->layer->adapters.count;
    const char **downs = ARENA_NEW(&e->b->scratch, const char *, 2 * count);
    if (!builder_has(e->b, downs))
        return;
    const char **ups = downs + count;
    for (size_t i = 0; i < count; i++) {
        downs[i] = e->layer->adapters.items[i].about.down_name;
        ups[i] = placed_up(e, &e->layer->adapters.items[i]);
    }
    const char *narrow = project(e, "A", cast_to(e, "A", call->input[0], WEFT_FLOAT32), downs, 0);
    const char *term = cast_to(e, "B", project(e, "B", narrow, ups, 1), e->layer->type);

    char *result = call->output[0];
    call->output[0] = builder_name(e->b, text(e, "/%s/%s_base", e->scope, e->stem));
    REMEMBER(e, &e->layer->bare_results, call->output[0]);
    add_node(e, "B", "Add", WEFT_INPUTS(call->output[0], term));
    if (!builder_failed(e->b))
        e->b->last->output[0] = result;
}

/* `graph` is the copy of `original`. Its nodes are listed anew, each call followed by its adapters. */
static void adapt_graph(Editor *e, Onnx__Graph *graph, const Onnx__Graph *original, const Map *by_call) {
    Onnx__Node **nodes = graph->node;
    graph->node = NULL;
    graph->n_node = 0;
    e->b->scope->graph = graph;
    for (size_t i = 0; i < original->n_node; i++) {
        if (!builder_has(e->b, document_append(e->b->document, &graph->node, &graph->n_node, nodes[i])))
            return;
        if ((e->layer = map_find(by_call, hash_pointer(original->node[i]))))
            adapt_call(e, nodes[i]);
    }
}

/* ---- The model ---- */

static void add_layer(Editor *e, const AdaptedLayer *given, uint64_t seed) {
    AdaptedLayer layer = {text(e, "%s", given->module), given->inputs, given->outputs, given->type};
    e->layer = &layer;
    EACH (adapter, given->adapters)
        REMEMBER(e, &layer.adapters, *adapter);
    EACH (adapter, layer.adapters)
        add_weights(e, &adapter->about, seed);
    REMEMBER(e, &e->adaptation->layers, layer);
    e->layer = NULL;
}

static void adapt(Editor *e, const WeftModel *model, const AdaptedLayer layers[], size_t count,
                  uint64_t seed) {
    WeftBuilder *b = e->b;
    Onnx__Model *proto = b->document->model;
    proto->ir_version = MAX(proto->ir_version, IR_WITH_FREE_INITIALIZERS);
    e->stem = unused_stem(e);
    for (size_t i = 0; i < count; i++)
        add_layer(e, &layers[i], seed);

    Map by_call = {0};
    GraphList graphs = {0}, originals = {0};
    for (size_t i = 0; i < count && !builder_failed(b); i++)
        EACH (call, layers[i].calls)
            builder_has(
                b, map_store(&b->scratch, &by_call, hash_pointer(*call), &e->adaptation->layers.items[i]));
    builder_has(b, list_graphs(&b->scratch, proto->graph, &graphs) &&
                       list_graphs(&b->scratch, model->document->model->graph, &originals));
    for (size_t i = 0; i < graphs.count && !builder_failed(b); i++)
        adapt_graph(e, graphs.items[i], originals.items[i], &by_call);
}

WeftStatus model_with_adapters(const WeftModel *model, const AdaptedLayer layers[], size_t count,
                               uint64_t seed, WeftModel **out, WeftError *error) {
    Editor e = {0};
    *out = NULL;
    TRY(builder_from(model, &e.b, error));
    if (builder_opset(e.b) < 7)
        builder_fail(e.b, "adapters need opset 7 or later");
    e.b->document->adaptation = e.adaptation = ARENA_NEW(e.b->document->arena, Adaptation, 1);
    if (builder_has(e.b, e.adaptation))
        adapt(&e, model, layers, count, seed);
    TRY(weft_builder_finish(e.b, out, error));
    EACH (layer, e.adaptation->layers)
        EACH (adapter, layer->adapters) {
            adapter->about.down = graph_find((*out)->graph, adapter->about.down_name)->stored->data;
            adapter->about.up = graph_find((*out)->graph, adapter->about.up_name)->stored->data;
        }
    return WEFT_OK;
}

const Adaptation *adaptation_of(const Document *document) {
    while (!document->adaptation && document->original)
        document = document->original->document;
    return document->adaptation;
}

const WeftAdapter *weft_model_adapter(const WeftModel *model, size_t index) {
    const Adaptation *adaptation = adaptation_of(model->document);
    return adaptation && index < adaptation->adapters.count ? adaptation->adapters.items[index] : NULL;
}
