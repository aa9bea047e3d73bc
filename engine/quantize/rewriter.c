#include "quantize/rewriter.h"

#include "ir/op.h"
#include "onnx/edit.h"
#include "onnx/importer.h"
#include "onnx/pytorch.h"

enum { IR_OF_OPSET_13 = 7 };

/* ---- Writing ---- */

void keep_node(Rewriter *r, Onnx__Node *proto) {
    Onnx__Graph *graph = r->b->scope->graph;
    builder_has(r->b, document_append(r->b->document, &graph->node, &graph->n_node, proto));
    r->b->last = proto;
}

static const char *joined(Rewriter *r, const char *base, char mark, const char *part) {
    const char *name = arena_printf(&r->b->scratch, "%s%c%s", base, mark, part);
    return builder_has(r->b, name) ? name : "";
}

/* It lies in the module of the node that it serves, since that is what names a layer for adapters. */
char *add_node(Rewriter *r, const char *op, const char *const inputs[], size_t count) {
    const char *output = joined(r, r->label, '_', strchr(op, ':') ? strchr(op, ':') + 1 : op);
    weft_builder_node(r->b, op, inputs, count, &output, 1);
    if (!builder_failed(r->b)) {
        r->b->last->name = (char *)output;
        builder_has(r->b, !r->visited || copy_recorded_scope(r->b->document, r->visited, r->b->last));
    }
    return (char *)output;
}

void give_as(Rewriter *r, const char *name) {
    char *copy = arena_text(r->b->document->arena, name);
    if (builder_has(r->b, copy))
        r->b->last->output[0] = copy;
}

void name_after(Rewriter *r, const Onnx__Node *proto) {
    if (!builder_failed(r->b) && *proto->name)
        r->b->last->name = proto->name;
}

char *add_tensor(Rewriter *r, const char *base, const char *part, Tensor tensor) {
    BuilderScope *scope = r->b->scope;
    Onnx__Graph *inner = scope->graph;
    scope->graph = r->b->document->model->graph;
    const char *name =
        builder_failed(r->b) ? "" : weft_builder_initializer(r->b, joined(r, base, '/', part), &tensor);
    scope->graph = inner;
    return (char *)name;
}

char *add_float(Rewriter *r, const char *part, float number) {
    return add_tensor(r, r->label, part, (Tensor){WEFT_FLOAT32, .data = &number});
}

void set_input(Rewriter *r, Onnx__Node *proto, size_t index, const char *name) {
    while (!builder_failed(r->b) && proto->n_input <= index)
        builder_has(r->b, document_append(r->b->document, &proto->input, &proto->n_input, ""));
    if (!builder_failed(r->b))
        proto->input[index] = (char *)name;
}

/* ---- Walking ---- */

Tensor described(const Rewriter *r, const WeftGraph *shapes, const Value *value) {
    int index = r->place->owner ? -1 : weft_graph_find_value(shapes, value->name);
    return index < 0 ? (Tensor){value->type, value->shape}
                     : (Tensor){shapes->values[index].type, shapes->values[index].shape};
}

/* NULL for a custom operator, and for a node that gives nothing. */
static const Node *node_of(const Graph *graph, const Onnx__Node *proto) {
    const Value *output = NULL;
    for (size_t i = 0; i < proto->n_output && !output; i++)
        output = *proto->output[i] ? graph_find(graph, proto->output[i]) : NULL;
    const Node *node = output ? output->producer : NULL;
    return node_is(node, proto->op_type) && node->op == op_find(proto->domain, proto->op_type) ? node : NULL;
}

static void walk(Rewriter *r, NodeVisitor *visit, const Place *place, Onnx__Graph *graph) {
    Onnx__Node **protos = graph->node;
    size_t count = graph->n_node;
    graph->node = NULL;
    graph->n_node = 0;
    for (size_t i = 0; i < count && !builder_failed(r->b); i++) {
        Onnx__Node *proto = protos[i];
        const Node *node = node_of(place->graph, proto);
        for (size_t k = 0; node && k < proto->n_attribute; k++) {
            const Attr *body = attrs_find(node->attrs, proto->attribute[k]->name, ATTR_GRAPH);
            if (body && proto->attribute[k]->g)
                walk(r, visit, &(Place){body->graph, node, place}, proto->attribute[k]->g);
        }
        r->b->scope->graph = graph;
        r->place = place;
        r->label = proto_label(proto);
        r->visited = proto;
        if (node)
            visit(r, node, proto);
        else
            keep_node(r, proto);
    }
    r->place = NULL;
    r->visited = NULL;
}

/* ---- Before and after ---- */

/* A new name must differ from those of every body too, and nodes are named as their outputs are. */
static bool reserve_names(WeftBuilder *b, const Onnx__Graph *graph) {
    bool fits = true;
    for (size_t i = 0; fits && i < graph->n_input; i++)
        fits = map_put(&b->scratch, &b->repeats, graph->input[i]->name, (void *)1);
    for (size_t i = 0; fits && i < graph->n_initializer; i++)
        fits = map_put(&b->scratch, &b->repeats, graph->initializer[i]->name, (void *)1);
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t k = 0; fits && k <= graph->node[i]->n_output; k++)
            fits = map_put(&b->scratch, &b->repeats, k ? graph->node[i]->output[k - 1] : graph->node[i]->name,
                           (void *)1);
    return fits;
}

static bool list_initializers(Arena *arena, const Onnx__Graph *graph, Map *names) {
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (!map_put(arena, names, graph->initializer[i]->name, graph))
            return false;
    return true;
}

/* Inputs stay, read or not, but for those whose initializer has gone. Old files had to list every initializer
 * as an input; in a newer one that would keep runtimes from folding it. */
static bool prune(Arena *scratch, Onnx__Graph *graph, bool lists_all) {
    Map before = {0}, after = {0};
    size_t count = graph->n_input;
    Onnx__ValueInfo **inputs = arena_copy(scratch, graph->input, count * sizeof *inputs);
    if (!inputs || !list_initializers(scratch, graph, &before) || !prune_graph(scratch, graph) ||
        !list_initializers(scratch, graph, &after))
        return false;
    graph->n_input = 0;
    for (size_t i = 0; i < count; i++)
        if (!map_get(&before, inputs[i]->name) || (map_get(&after, inputs[i]->name) && !lists_all))
            graph->input[graph->n_input++] = inputs[i];
    return true;
}

int model_opset(const WeftModel *model) {
    const Onnx__Model *proto = model->document->model;
    int64_t newest = 0;
    for (size_t i = 0; i < proto->n_opset_import; i++)
        if (!*plain_domain(proto->opset_import[i]->domain))
            newest = MAX(newest, proto->opset_import[i]->version);
    return newest ? (int)MIN(newest, LATEST_VERSION) : 10; /* as on importing */
}

static void raise_versions(WeftBuilder *b, int opset) {
    Onnx__Model *proto = b->document->model;
    proto->has_ir_version = true;
    proto->ir_version = MAX(proto->ir_version, opset ? IR_OF_OPSET_13 : IR_WITH_FREE_INITIALIZERS);
    if (opset)
        builder_import(b, "", opset);
    for (size_t i = 0; i < proto->n_opset_import; i++)
        if (!*plain_domain(proto->opset_import[i]->domain))
            proto->opset_import[i]->version = MAX(proto->opset_import[i]->version, opset);
}

WeftStatus rewriter_start(Rewriter *r, const WeftModel *model, GraphList *graphs, WeftError *error) {
    TRY(builder_from(model, &r->b, error));
    builder_has(r->b, list_graphs(&r->b->scratch, r->b->document->model->graph, graphs));
    EACH (graph, *graphs)
        builder_has(r->b, reserve_names(r->b, *graph));
    return WEFT_OK;
}

WeftStatus rewriter_finish(Rewriter *r, WeftModel **out, WeftError *error) {
    TRY(weft_builder_finish(r->b, out, error));
    return keep_model_if(weft_model_check(*out, error), out);
}

WeftStatus rewrite_model(const WeftModel *model, NodeVisitor *visit, void *context, int opset,
                         WeftModel **out, WeftError *error) {
    Rewriter r = {.context = context};
    GraphList graphs = {0};
    TRY(rewriter_start(&r, model, &graphs, error));
    WeftBuilder *b = r.b;
    Onnx__Model *proto = b->document->model;
    walk(&r, visit, &(Place){model->graph}, proto->graph);
    if (!out) {
        WeftStatus status = error_copy(error, &b->error);
        weft_builder_free(b);
        return status;
    }
    for (size_t i = graphs.count;
         i-- > 0 && !builder_failed(b);) /* bodies first: they read what is around them */
        builder_has(b, prune(&b->scratch, graphs.items[i], proto->ir_version < IR_WITH_FREE_INITIALIZERS));
    raise_versions(b, opset);
    return rewriter_finish(&r, out, error);
}
