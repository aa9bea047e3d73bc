/* Dropping what no output depends on. Nodes may be in any order, and bodies read the values around them. */
#include "onnx/edit.h"

typedef struct {
    Arena *arena;
    Map producers, needed;
    ARRAY(const Onnx__Node *) waiting;
} Pruner;

static bool need(Pruner *p, const char *name) {
    if (!*name || map_get(&p->needed, name))
        return true;
    const Onnx__Node *producer = map_get(&p->producers, name);
    return map_put(p->arena, &p->needed, name, name) &&
           (!producer || ARRAY_PUSH(p->arena, &p->waiting, producer));
}

static bool need_outputs(Pruner *p, const Onnx__Graph *graph) {
    for (size_t i = 0; i < graph->n_output; i++)
        if (!need(p, graph->output[i]->name))
            return false;
    return true;
}

static bool need_inputs(Pruner *p, const Onnx__Node *node) {
    for (size_t i = 0; i < node->n_input; i++)
        if (!need(p, node->input[i]))
            return false;
    for (size_t i = 0; i < node->n_attribute; i++) {
        const Onnx__Graph *body = node->attribute[i]->g;
        if (body && !need_outputs(p, body))
            return false;
        for (size_t j = 0; body && j < body->n_node; j++)
            if (!ARRAY_PUSH(p->arena, &p->waiting, body->node[j]))
                return false;
    }
    return true;
}

static bool find_needed(Pruner *p, const Onnx__Graph *graph) {
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t j = 0; j < graph->node[i]->n_output; j++)
            if (!map_put(p->arena, &p->producers, graph->node[i]->output[j], graph->node[i]))
                return false;
    bool has_room = need_outputs(p, graph);
    while (has_room && p->waiting.count)
        has_room = need_inputs(p, p->waiting.items[--p->waiting.count]);
    return has_room;
}

static bool node_is_needed(const Pruner *p, const Onnx__Node *node) {
    for (size_t i = 0; i < node->n_output; i++)
        if (map_get(&p->needed, node->output[i]))
            return true;
    return false;
}

static size_t keep_declarations(const Pruner *p, Onnx__ValueInfo **list, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (map_get(&p->needed, list[i]->name))
            list[kept++] = list[i];
    return kept;
}

bool prune_graph(Arena *scratch, Onnx__Graph *graph) {
    Pruner p = {scratch};
    if (!find_needed(&p, graph))
        return false;
    size_t nodes = 0, dense = 0, sparse = 0;
    for (size_t i = 0; i < graph->n_node; i++)
        if (node_is_needed(&p, graph->node[i]))
            graph->node[nodes++] = graph->node[i];
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (map_get(&p.needed, graph->initializer[i]->name))
            graph->initializer[dense++] = graph->initializer[i];
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        Onnx__SparseTensor *tensor = graph->sparse_initializer[i];
        if (tensor->values && map_get(&p.needed, tensor->values->name))
            graph->sparse_initializer[sparse++] = tensor;
    }
    graph->n_node = nodes;
    graph->n_initializer = dense;
    graph->n_sparse_initializer = sparse;
    graph->n_input = keep_declarations(&p, graph->input, graph->n_input);
    graph->n_value_info = keep_declarations(&p, graph->value_info, graph->n_value_info);
    return true;
}
