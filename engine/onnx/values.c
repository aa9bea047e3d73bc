/* Tensors, sequences and optionals in .pb files. */
#include "onnx/tensors.h"

#include <stdlib.h>

typedef struct {
    Tensor tensor;
    Arena arena;
} Loaded;

static WeftStatus read_tensor(Document *document, const Onnx__Tensor *proto, Tensor *out, WeftError *error) {
    Stored stored;
    TRY(tensor_decode(document, proto, false, &stored, error));
    TRY(make_resident(document->arena, &stored, error));
    *out = (Tensor){stored.type, stored.shape, (void *)stored.data};
    return WEFT_OK;
}

static WeftStatus read_container(Document *document, const Onnx__Container *proto, bool is_optional,
                                 Tensor *out, WeftError *error) {
    size_t count = proto->n_tensors + proto->n_sequences + proto->n_optionals;
    if (proto->base.n_unknown_fields || (is_optional && count > 1))
        return error_set(error, WEFT_INVALID, "it does not hold %s of tensors",
                         is_optional ? "an optional" : "a sequence");
    Tensor *items = ARENA_NEW(document->arena, Tensor, count), *next = items;
    if (!items)
        return arena_error(document->arena, error);
    for (size_t i = 0; i < proto->n_tensors; i++)
        TRY(read_tensor(document, proto->tensors[i], next++, error));
    for (size_t i = 0; i < proto->n_sequences; i++)
        TRY(read_container(document, proto->sequences[i], false, next++, error));
    for (size_t i = 0; i < proto->n_optionals; i++)
        TRY(read_container(document, proto->optionals[i], true, next++, error));
    *out = !is_optional ? (Tensor){WEFT_SEQUENCE, SHAPE((int64_t)count), items}
           : count      ? *items
                        : (Tensor){WEFT_NOTHING, .data = items};
    return WEFT_OK;
}

static WeftStatus read_value(Document *document, const char *path, const WeftPort *port, Tensor *out,
                             WeftError *error) {
    if (port && (port->is_sequence || port->is_optional)) {
        Onnx__Container *container;
        TRY(document_read_file(document, path, &onnx__container__descriptor, &container, error));
        return error_context(error, read_container(document, container, port->is_optional, out, error), "%s",
                             path);
    }
    Onnx__Tensor *tensor;
    TRY(document_read_file(document, path, &onnx__tensor__descriptor, &tensor, error));
    if (!tensor->has_data_type)
        return error_set(error, WEFT_INVALID, "%s: it is empty, truncated, or not an ONNX tensor", path);
    return error_context(error, read_tensor(document, tensor, out, error), "%s", path);
}

WeftStatus weft_tensor_load(const char *path, const WeftPort *port, WeftTensor **out, WeftError *error) {
    Loaded *loaded = calloc(1, sizeof *loaded);
    *out = NULL;
    if (!loaded)
        return error_no_memory(error, sizeof *loaded);
    Document document = {&loaded->arena};
    WeftStatus status = read_value(&document, path, port, &loaded->tensor, error);
    document_close(&document);
    if (status == WEFT_OK)
        *out = &loaded->tensor;
    else
        weft_tensor_free(&loaded->tensor);
    return status;
}

void weft_tensor_free(WeftTensor *loaded) {
    if (loaded)
        arena_free(&((Loaded *)loaded)->arena);
    free(loaded);
}

static WeftStatus encode_tensor(Document *document, const Tensor *tensor, Onnx__Tensor *proto,
                                WeftError *error) {
    Stored stored = {tensor->type, tensor->shape, tensor->data, .file = -1, .path = "a tensor without data"};
    return tensor_encode(document, &stored, proto, error);
}

static WeftStatus add_item(Document *document, Onnx__Container *container, const Tensor *item,
                           WeftError *error);

static WeftStatus add_sequence(Document *document, Onnx__Container *container, const Tensor *sequence,
                               WeftError *error) {
    container->has_elem_type = true;
    container->elem_type = ONNX__ELEMENT_KIND__OF_TENSOR;
    for (int64_t i = 0; i < sequence->shape.dims[0]; i++)
        TRY(add_item(document, container, (const Tensor *)sequence->data + i, error));
    return WEFT_OK;
}

static WeftStatus add_item(Document *document, Onnx__Container *container, const Tensor *item,
                           WeftError *error) {
    container->has_elem_type = true;
    if (item->type == WEFT_SEQUENCE) {
        Onnx__Container *inner = document_message(document, &onnx__container__descriptor);
        container->elem_type = ONNX__ELEMENT_KIND__OF_SEQUENCE;
        return document_append(document, &container->sequences, &container->n_sequences, inner)
                   ? add_sequence(document, inner, item, error)
                   : arena_error(document->arena, error);
    }
    Onnx__Tensor *tensor = document_message(document, &onnx__tensor__descriptor);
    container->elem_type = ONNX__ELEMENT_KIND__OF_TENSOR;
    return document_append(document, &container->tensors, &container->n_tensors, tensor)
               ? encode_tensor(document, item, tensor, error)
               : arena_error(document->arena, error);
}

WeftStatus weft_tensor_save(const WeftTensor *tensor, const WeftPort *port, const char *path,
                            WeftError *error) {
    SCOPED_ARENA(scratch);
    Document document = {&scratch};
    Onnx__Tensor plain = ONNX__TENSOR__INIT;
    Onnx__Container container = ONNX__CONTAINER__INIT;
    if (port && port->name)
        plain.name = container.name = (char *)port->name;
    if (tensor->type == WEFT_NOTHING)
        container.has_elem_type = true;
    else if (port && port->is_optional)
        TRY(add_item(&document, &container, tensor, error));
    else if (tensor->type == WEFT_SEQUENCE)
        TRY(add_sequence(&document, &container, tensor, error));
    else
        TRY(encode_tensor(&document, tensor, &plain, error));
    return document_save(&document, container.has_elem_type ? &container.base : &plain.base, path, UINT64_MAX,
                         error);
}
