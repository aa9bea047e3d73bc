/* Between tensor messages and weft's own tensors. */
#pragma once

#include "onnx/document.h"

/* Bits of an element in raw_data. */
int wire_bits(WeftType type);

static inline size_t wire_bytes(WeftType type, size_t elements) {
    size_t bits = (size_t)wire_bits(type);
    return bits < 8 ? CEIL_DIV(elements * bits, 8) : elements * (bits / 8);
}

static inline bool is_tensor_type(int64_t number) {
    return number > 0 && number < WEFT_SEQUENCE && type_in((WeftType)number, TYPES_TENSOR);
}

/* Checks and fills only the type and the shape. */
WeftStatus tensor_describe(const Onnx__Tensor *tensor, Stored *out, WeftError *error);

/* Large blobs stay where they are, and all else is in the document's arena. With `is_packed`, typed fields
 * hold raw bytes, as PopART writes them. */
WeftStatus tensor_decode(Document *document, const Onnx__Tensor *tensor, bool is_packed, Stored *out,
                         WeftError *error);
WeftStatus sparse_decode(Document *document, const Onnx__SparseTensor *sparse, Stored *out, WeftError *error);

/* Reads a tensor that was left in its file. */
WeftStatus make_resident(Arena *arena, Stored *stored, WeftError *error);

/* Replaces the contents of `tensor`, which keeps its name. The data of `from` stays borrowed. */
WeftStatus tensor_encode(Document *document, const Stored *from, Onnx__Tensor *tensor, WeftError *error);

static inline char *text_of(Arena *arena, ProtobufCBinaryData bytes) {
    char *text = arena_alloc(arena, bytes.len + 1, 1);
    if (text)
        copy_bytes(text, bytes.data, bytes.len);
    return text;
}

const char *const *texts_of(Arena *arena, const ProtobufCBinaryData *list, size_t count);

/* Copies the texts too. */
ProtobufCBinaryData *bytes_of(Arena *arena, const char *const *texts, size_t count);
