/* From a Stored to a tensor message. */
#include "onnx/tensors.h"

ProtobufCBinaryData *bytes_of(Arena *arena, const char *const *texts, size_t count) {
    ProtobufCBinaryData *list = ARENA_NEW(arena, ProtobufCBinaryData, count);
    for (size_t i = 0; list && i < count; i++) {
        const char *text = texts[i] ? texts[i] : "";
        list[i] = (ProtobufCBinaryData){strlen(text), (uint8_t *)arena_text(arena, text)};
        if (!list[i].data)
            return NULL;
    }
    return list;
}

static uint8_t *pack_bits(Arena *arena, WeftType type, const uint8_t *elements, size_t count) {
    size_t bits = (size_t)wire_bits(type);
    uint8_t *stream = arena_alloc(arena, wire_bytes(type, count) + 1, 1);
    for (size_t i = 0; stream && i < count; i++) {
        unsigned pair = (elements[i] & ((1u << bits) - 1)) << i * bits % 8;
        stream[i * bits / 8] |= (uint8_t)pair;
        stream[i * bits / 8 + 1] |= (uint8_t)(pair >> 8);
    }
    return stream;
}

static bool encode_contents(Document *document, Stored from, Onnx__Tensor *tensor) {
    size_t count = (size_t)shape_elements(&from.shape), size = wire_bytes(from.type, count);
    if (from.type == WEFT_STRING) {
        tensor->n_string_data = count;
        return (tensor->string_data = bytes_of(document->arena, from.data, count));
    }
    if (wire_bits(from.type) < 8 && !(from.data = pack_bits(document->arena, from.type, from.data, count)))
        return false;
    if (size > LARGEST_INLINE)
        return document_add_blob(document, tensor, from, size);
    tensor->has_raw_data = true;
    tensor->raw_data = (ProtobufCBinaryData){size, (uint8_t *)from.data};
    return true;
}

WeftStatus tensor_encode(Document *document, const Stored *from, Onnx__Tensor *tensor, WeftError *error) {
    Stored source = *from;
    if (!is_tensor_type(source.type))
        return error_set(error, WEFT_INVALID, "%s is not the type of a tensor", weft_type_name(source.type));
    if (source.shape.rank < 0 || source.shape.rank > MAX_RANK || !shape_is_valid(&source.shape))
        return error_set(error, WEFT_INVALID, "a tensor has no valid shape");
    if (stored_bytes(&source) == 0)
        source.data = "";
    if (stored_bytes(&source) <= LARGEST_INLINE || wire_bits(source.type) < 8)
        TRY(make_resident(document->arena, &source, error));

    Onnx__Tensor fresh = ONNX__TENSOR__INIT;
    fresh.base = tensor->base; /* with the fields that weft does not know */
    fresh.name = tensor->name;
    fresh.has_data_type = true;
    fresh.data_type = source.type;
    fresh.n_dims = (size_t)source.shape.rank;
    fresh.dims = arena_copy(document->arena, source.shape.dims, fresh.n_dims * sizeof *fresh.dims);
    if (!fresh.dims || !encode_contents(document, source, &fresh))
        return arena_error(document->arena, error);
    *tensor = fresh;
    return WEFT_OK;
}
