/* A graph's initializers, inputs and outputs. */
#include "onnx/importer.h"
#include "onnx/tensors.h"

const Stored *import_tensor(Importer *im, const char *name, const Onnx__Tensor *dense,
                            const Onnx__SparseTensor *sparse, bool is_packed) {
    Hash key = hash_pointer(dense ? (const void *)dense : sparse);
    Stored *stored = map_find(&im->tensors, key);
    if (stored)
        return stored;
    stored = ARENA_NEW(im->arena, Stored, 1);
    if (!stored || !map_store(im->scratch, &im->tensors, key, stored))
        return NULL;
    WeftError problem;
    WeftStatus status = dense ? tensor_decode(im->document, dense, is_packed, stored, &problem)
                              : sparse_decode(im->document, sparse, stored, &problem);
    if (status == WEFT_OK)
        return stored;
    if (status == WEFT_NO_MEMORY)
        return NULL;
    return findings_add(&im->findings, FOUND_TENSOR, NULL, "'%s': %s", name, problem.message) ? stored : NULL;
}

static bool add_initializer(Importer *im, Scope *scope, const char *name, const Stored *stored) {
    Value *value = stored ? scope_define(im, scope, name, VALUE_CONSTANT) : NULL;
    if (!value)
        return false;
    value->stored = stored;
    value->type = stored->type;
    value->shape = stored->shape;
    WeftModelSummary *summary = &im->model->summary;
    summary->n_initializers++;
    summary->initializer_elements += (size_t)value_elements(value);
    summary->initializer_bytes += wire_bytes(value->type, (size_t)value_elements(value));
    return ARRAY_PUSH(im->arena, &scope->level->graph->initializers, value);
}

static bool add_initializers(Importer *im, Scope *scope, const Onnx__Graph *proto) {
    for (size_t i = 0; i < proto->n_initializer; i++) {
        const Onnx__Tensor *dense = proto->initializer[i];
        if (!add_initializer(
                im, scope, dense->name,
                import_tensor(im, dense->name, dense, NULL, is_packed_by_popart(im, dense->name))))
            return false;
    }
    for (size_t i = 0; i < proto->n_sparse_initializer; i++) {
        const Onnx__SparseTensor *sparse = proto->sparse_initializer[i];
        const char *name = sparse->values ? sparse->values->name : "";
        if (!add_initializer(im, scope, name, import_tensor(im, name, NULL, sparse, false)))
            return false;
    }
    return true;
}

static bool add_inputs(Importer *im, Scope *scope, const Onnx__Graph *proto) {
    for (size_t i = 0; i < proto->n_input; i++) {
        const char *name = proto->input[i]->name;
        const Binding *initializer = map_get(&scope->bindings, name);
        Value *value = initializer && value_is_constant(initializer->value)
                           ? initializer->value
                           : scope_define(im, scope, name, VALUE_INPUT);
        if (!value || !ARRAY_PUSH(im->arena, &scope->level->graph->inputs, value))
            return false;
    }
    scope_declare(scope, proto->input, proto->n_input);
    return true;
}

static bool add_outputs(Importer *im, Scope *scope, const Onnx__Graph *proto) {
    for (size_t i = 0; i < proto->n_output; i++) {
        const char *name = proto->output[i]->name;
        Value *value;
        if (!scope_read(im, scope, name, "the graph's outputs", &value))
            return false;
        if (!value && !scope_read(im, scope, "an output that is left out", "the graph's outputs", &value))
            return false;
        if (!value || !graph_add_result(scope->level->graph, value->name, value))
            return false;
    }
    scope_declare(scope, proto->output, proto->n_output);
    return true;
}

static bool sort(Importer *im, Graph *graph) {
    WeftError problem;
    WeftStatus status = graph_sort(graph, &problem);
    if (status == WEFT_INVALID)
        return findings_add(&im->findings, FOUND_CYCLE, NULL, "%s", problem.message);
    return status == WEFT_OK || error_copy(&im->failure, &problem) == WEFT_OK;
}

bool import_graph(Importer *im, Scope *scope, const Onnx__Graph *proto) {
    size_t parts = 1 + proto->n_initializer + proto->n_sparse_initializer + proto->n_input + proto->n_output +
                   proto->n_value_info;
    Graph *graph = scope->level->graph = graph_new(im->arena);
    if (!graph || !within_limits(im, scope, 0, parts))
        return false;
    graph->name = proto->name;
    if (!add_initializers(im, scope, proto) || !add_inputs(im, scope, proto) ||
        !import_nodes(im, scope, proto->node, proto->n_node) || !add_outputs(im, scope, proto))
        return false;
    scope_declare(scope, proto->value_info, proto->n_value_info);
    return sort(im, graph);
}
