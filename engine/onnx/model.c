/* The life of a model, and the questions that it answers. */
#include "onnx/document.h"

#include <stdlib.h>
#include <weft/file.h>

WeftStatus model_new(WeftModel **out, WeftError *error) {
    struct {
        WeftModel model;
        Document document;
    } *both = calloc(1, sizeof *both);
    *out = (WeftModel *)both;
    if (!both)
        return error_no_memory(error, sizeof *both);
    both->model.references = 1;
    both->model.document = &both->document;
    both->document.arena = &both->model.arena;
    return WEFT_OK;
}

WeftModel *weft_model_retain(const WeftModel *model) {
    return model_retain(model);
}

void weft_model_free(WeftModel *model) {
    if (!model || atomic_fetch_sub(&model->references, 1) > 1)
        return;
    document_close(model->document);
    arena_free(&model->arena);
    free(model);
}

WeftStatus keep_model_if(WeftStatus status, WeftModel **model) {
    if (status != WEFT_OK) {
        weft_model_free(*model);
        *model = NULL;
    }
    return status;
}

static WeftStatus copy_document(const WeftModel *original, Document *to, WeftError *error) {
    const Document *from = original->document;
    to->original = model_retain(original);
    to->blobs = from->blobs;
    to->blobs.capacity = to->blobs.count; /* so that the first addition moves them */
    to->operators = from->operators;
    to->operators.capacity = to->operators.count;
    SCOPED_ARENA(scratch);
    uint8_t *bytes = arena_alloc(&scratch, onnx__model__get_packed_size(from->model), 1);
    if (!bytes)
        return arena_error(&scratch, error);
    size_t size = onnx__model__pack(from->model, bytes);
    return document_unpack(to, &onnx__model__descriptor, bytes, size, &to->model, error);
}

WeftStatus model_copy(const WeftModel *original, WeftModel **out, WeftError *error) {
    TRY(model_new(out, error));
    return keep_model_if(copy_document(original, (*out)->document, error), out);
}

WeftStatus weft_model_load(const char *path, WeftModel **out, WeftError *error) {
    TRY(model_new(out, error));
    Document *document = (*out)->document;
    TRY(keep_model_if(document_read_file(document, path, &onnx__model__descriptor, &document->model, error),
                      out));
    return keep_model_if(error_context(error, import_model(*out, error), "%s", path), out);
}

WeftStatus weft_model_load_memory(const void *bytes, size_t size, WeftModel **out, WeftError *error) {
    TRY(model_new(out, error));
    Document *document = (*out)->document;
    TRY(keep_model_if(
        document_read_memory(document, bytes, size, &onnx__model__descriptor, &document->model, error), out));
    return keep_model_if(import_model(*out, error), out);
}

const WeftPort *weft_model_input(const WeftModel *model, size_t index) {
    return index < model->inputs.count ? &model->inputs.items[index] : NULL;
}

const WeftPort *weft_model_output(const WeftModel *model, size_t index) {
    return index < model->outputs.count ? &model->outputs.items[index] : NULL;
}

WeftStatus weft_model_check(const WeftModel *model, WeftError *error) {
    return error_copy(error, &model->obstacles);
}

const char *weft_model_path(const WeftModel *model) {
    const Document *document = model->document;
    return document->original && !document->path ? weft_model_path(document->original) : document->path;
}

WeftStatus weft_model_with_path(const WeftModel *model, const char *path, WeftModel **out, WeftError *error) {
    TRY(model_copy(model, out, error));
    TRY(keep_model_if(import_model(*out, error), out));
    Document *document = (*out)->document;
    document->path = arena_text(document->arena, path);
    return keep_model_if(document->path ? WEFT_OK : arena_error(document->arena, error), out);
}

bool weft_model_reads_file(const WeftModel *model, const char *path) {
    return document_reads(model->document, path);
}

const WeftModelSummary *weft_model_summary(const WeftModel *model) {
    return &model->summary;
}

const char *weft_model_metadata_key(const WeftModel *model, size_t index) {
    return index < model->metadata.count ? model->metadata.items[index].key : NULL;
}

const char *weft_model_metadata(const WeftModel *model, const char *key) {
    return map_get(&model->metadata_by_key, key);
}
