/* What exporters leave in the file beside the graph: the class and the line of source that a node came from,
 * and the names of axes. */
#include "inspect/capture.h"

#include "onnx/document.h"
#include "onnx/ports.h"
#include <stdlib.h>

static void list_written(Capturing *c, const Onnx__Graph *graph) {
    for (size_t n = 0; graph && n < graph->n_node; n++) {
        const Onnx__Node *node = graph->node[n];
        if (node->n_output && node->n_metadata_props)
            map_put(c->arena, c->written, node->output[0], node);
        for (size_t i = 0; i < node->n_attribute; i++)
            list_written(c, node->attribute[i]->g);
    }
}

static const char *entry_of(const Onnx__Node *node, const char *key) {
    for (size_t i = 0; i < node->n_metadata_props; i++)
        if (same_text(node->metadata_props[i]->key, key))
            return node->metadata_props[i]->value;
    return "";
}

/* "['a.Net', 'torch.nn.ReLU', 'aten.relu.default']" becomes "Net/ReLU": the last entry is the node itself. */
static char *short_classes(Arena *arena, const char *list) {
    char *classes = arena_alloc(arena, strlen(list) + 1, 1), *end = classes;
    for (const char *close; classes && (close = strstr(list, "', '")); list = close + strlen("', ")) {
        const char *name = close;
        while (name > list && !strchr(".'", name[-1]))
            name--;
        if (end > classes)
            *end++ = '/';
        end = mempcpy(end, name, (size_t)(close - name));
    }
    return classes;
}

/* Only the file's own name is kept: its folder says where the user works, and recordings travel. */
static char *innermost_line(Arena *arena, const char *trace) {
    static const char opening[] = "File \"", closing[] = "\", line ";
    const char *name = NULL, *name_end = NULL;
    for (const char *path, *end;
         (path = strstr(trace, opening)) && (end = strstr(path + strlen(opening), closing)); trace = end) {
        size_t length = (size_t)(end - path);
        if (memmem(path, length, "/torch/", strlen("/torch/")) ||
            memmem(path, length, "\\torch\\", strlen("\\torch\\")))
            continue;
        for (name = name_end = end; !strchr("/\\\"", name[-1]);)
            name--;
    }
    return name ? arena_printf(arena, "%.*s:%ld", (int)(name_end - name), name,
                               strtol(name_end + strlen(closing), NULL, 10))
                : "";
}

void capture_provenance(Capturing *c, const Node *node, Stream__Node *to) {
    const Document *document = c->subject->model->document;
    if (!c->written->count && map_store(c->arena, c->written, (Hash){0}, document))
        list_written(c, document->model->graph);
    const Value *output = node_output(node, 0);
    const Onnx__Node *written = output ? map_get(c->written, output->name) : NULL;
    if (!written)
        return;
    to->classes = short_classes(c->arena, entry_of(written, "pkg.torch.onnx.class_hierarchy"));
    to->source = innermost_line(c->arena, entry_of(written, "pkg.torch.onnx.stack_trace"));
}

static void list_declared(Capturing *c, const Onnx__Graph *graph) {
    for (size_t i = 0; graph && i < graph->n_value_info; i++)
        map_put(c->arena, &c->declared, graph->value_info[i]->name, graph->value_info[i]);
}

/* Shape inference makes up a name, such as "unk__7", for every axis that it cannot follow. */
static bool names_axis_of_input(const WeftModel *model, const char *name) {
    EACH (port, model->inputs)
        for (int axis = 0; axis < port->shape.rank; axis++)
            if (same_text(port->dim_names[axis], name))
                return true;
    return false;
}

const char *const *declared_dim_names(Capturing *c, const Value *value, int rank) {
    const WeftModel *model = c->subject->model;
    if (!c->declared.count && map_store(c->arena, &c->declared, (Hash){0}, model))
        list_declared(c, model->document->model->graph);
    const Onnx__ValueInfo *info = value->name ? map_get(&c->declared, value->name) : NULL;
    WeftPort *port = info ? ARENA_NEW(c->arena, WeftPort, 1) : NULL;
    if (!port || port_decode(info->name, info->type, port) || port->shape.rank != rank)
        return NULL;
    for (int axis = 0; axis < rank; axis++)
        if (port->dim_names[axis] && !names_axis_of_input(model, port->dim_names[axis]))
            port->dim_names[axis] = NULL;
    return port->dim_names;
}
