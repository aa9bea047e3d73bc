#include "onnx/save.h"
#include "onnx/adapters.h"
#include "onnx/modes.h"

#include "onnx/tensors.h"

#include <stdlib.h>

/* Removes the nodes and sparse initializers that make any of `weights`, and files each under `removed`. */
static bool remove_makers(Arena *scratch, Onnx__Graph *graph, const Map *weights, Map *removed) {
    size_t kept = 0;
    for (size_t i = 0; i < graph->n_node; i++) {
        Onnx__Node *node = graph->node[i];
        if (node->n_output != 1 || !map_get(weights, node->output[0]))
            graph->node[kept++] = node;
        else if (!map_put(scratch, removed, node->output[0], node))
            return false;
    }
    graph->n_node = kept;
    kept = 0;
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        Onnx__SparseTensor *sparse = graph->sparse_initializer[i];
        if (!sparse->values || !map_get(weights, sparse->values->name))
            graph->sparse_initializer[kept++] = sparse;
        else if (!map_put(scratch, removed, sparse->values->name, sparse))
            return false;
    }
    graph->n_sparse_initializer = kept;
    return true;
}

static Onnx__Tensor *add_initializer(Document *document, const char *name) {
    Onnx__Model *model = document->model;
    Onnx__Tensor *tensor = document_message(document, &onnx__tensor__descriptor);
    if (!document_append(document, &model->graph->initializer, &model->graph->n_initializer, tensor))
        return NULL;
    tensor->name = (char *)name;
    model->ir_version = MAX(model->ir_version, IR_WITH_FREE_INITIALIZERS);
    return tensor;
}

static WeftStatus replace_weights(Document *document, const ModelChanges *changes, WeftError *error) {
    SCOPED_ARENA(scratch);
    Onnx__Graph *graph = document->model->graph;
    Map weights = {0}, initializers = {0}, removed = {0};
    bool has_room = true;
    for (size_t i = 0; i < changes->n_weights; i++)
        has_room = has_room && map_put(&scratch, &weights, changes->weights[i].name, &changes->weights[i]);
    for (size_t i = 0; i < graph->n_initializer; i++)
        has_room =
            has_room && map_put(&scratch, &initializers, graph->initializer[i]->name, graph->initializer[i]);
    if (!has_room || !remove_makers(&scratch, graph, &weights, &removed))
        return arena_error(&scratch, error);

    for (const NewWeight *weight = changes->weights; weight < changes->weights + changes->n_weights;
         weight++) {
        Onnx__Tensor *tensor = map_get(&initializers, weight->name);
        if (!tensor && !map_get(&removed, weight->name))
            return error_set(error, WEFT_UNSUPPORTED, "cannot save '%s': it is no weight of the main graph",
                             weight->name);
        if (!tensor && !(tensor = add_initializer(document, weight->name)))
            return arena_error(document->arena, error);
        TRY(tensor_encode(document, &weight->data, tensor, error));
    }
    return WEFT_OK;
}

static WeftStatus change_and_save(Document *document, const ModelChanges *changes, const char *path,
                                  WeftError *error) {
    Onnx__Model *model = document->model;
    if (changes->n_weights)
        TRY(replace_weights(document, changes, error));
    TRY(merge_adapters(document, error));
    if (changes->is_for_inference && !leave_training_mode(document))
        return arena_error(document->arena, error);
    for (size_t i = 0; i < changes->n_metadata; i++)
        if (!document_set_entry(document, &model->metadata_props, &model->n_metadata_props,
                                changes->metadata[i].key, changes->metadata[i].value))
            return arena_error(document->arena, error);
    return document_save(document, &model->base, path, changes->inline_limit, error);
}

WeftStatus model_save(const WeftModel *model, const ModelChanges *changes, const char *path,
                      WeftError *error) {
    WeftModel *copy;
    TRY(model_copy(model, &copy, error));
    WeftStatus status = change_and_save(copy->document, changes, path, error);
    weft_model_free(copy);
    return status;
}

WeftStatus weft_model_save(const WeftModel *model, const char *path, WeftError *error) {
    return model_save(model, &(ModelChanges){0}, path, error);
}

static WeftStatus write_to_memory(Document *document, char **bytes, size_t *size, WeftError *error) {
    FILE *stream = open_memstream(bytes, size);
    if (!stream)
        return error_no_memory(error, 0);
    WeftStatus status = document_write(document, &document->model->base, stream, error);
    bool ran_out = ferror(stream);
    if (fclose(stream) != 0 || ran_out || !*bytes)
        return error_no_memory(error, 0);
    if (status == WEFT_OK && *size != onnx__model__get_packed_size(document->model))
        return error_no_memory(error, onnx__model__get_packed_size(document->model));
    return status;
}

WeftStatus weft_model_serialize(const WeftModel *model, void **bytes, size_t *size, WeftError *error) {
    WeftModel *copy;
    char *written = NULL;
    *bytes = NULL;
    TRY(model_copy(model, &copy, error));
    WeftStatus status = write_to_memory(copy->document, &written, size, error);
    weft_model_free(copy);
    if (status == WEFT_OK)
        *bytes = written;
    else
        free(written);
    return status;
}
