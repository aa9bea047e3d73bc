/* From a tensor message, in any of its forms, to a Stored. */
#include "onnx/tensors.h"

#include <inttypes.h>

enum { MOST_RESIDENT_ELEMENTS = 1024 }; /* shapes, axes and the like are read while binding */

int wire_bits(WeftType type) {
    if (type == WEFT_UINT2 || type == WEFT_INT2)
        return 2;
    if (type == WEFT_UINT4 || type == WEFT_INT4 || type == WEFT_FLOAT4_E2M1)
        return 4;
    if (type == WEFT_FLOAT6_E2M3 || type == WEFT_FLOAT6_E3M2)
        return 6;
    return 8 * (int)weft_type_size(type);
}

const char *const *texts_of(Arena *arena, const ProtobufCBinaryData *list, size_t count) {
    const char **texts = ARENA_NEW(arena, const char *, count);
    for (size_t i = 0; texts && i < count; i++)
        if (!(texts[i] = text_of(arena, list[i])))
            return NULL;
    return texts;
}

static WeftStatus shape_from(const int64_t *dims, size_t rank, Shape *out, WeftError *error) {
    if (rank > MAX_RANK)
        return error_set(error, WEFT_UNSUPPORTED, "rank %zu is above the limit of %d", rank, MAX_RANK);
    Shape shape = {(int)rank};
    copy_bytes(shape.dims, dims, rank * sizeof *dims);
    if (!shape_is_valid(&shape))
        return error_set(error, WEFT_INVALID, "the shape %s is negative or overflows",
                         shape_text(&shape).text);
    *out = shape;
    return WEFT_OK;
}

WeftStatus tensor_describe(const Onnx__Tensor *tensor, Stored *out, WeftError *error) {
    *out = (Stored){.file = -1, .path = "a damaged tensor"};
    if (!is_tensor_type(tensor->data_type))
        return error_set(error, WEFT_UNSUPPORTED, "unknown element type %d", tensor->data_type);
    out->type = (WeftType)tensor->data_type;
    return shape_from(tensor->dims, tensor->n_dims, &out->shape, error);
}

static WeftStatus wrong_amount(const Stored *stored, size_t has, size_t needs, const char *unit,
                               WeftError *error) {
    return error_set(error, WEFT_INVALID, "%s%s needs %zu %s, but has %zu", weft_type_name(stored->type),
                     shape_text(&stored->shape).text, needs, unit, has);
}

static WeftStatus settle(Arena *arena, Stored *stored, const void *data, WeftError *error) {
    stored->data = data;
    return data ? WEFT_OK : arena_error(arena, error);
}

WeftStatus make_resident(Arena *arena, Stored *stored, WeftError *error) {
    if (stored->data)
        return WEFT_OK;
    void *data = arena_alloc(arena, stored_bytes(stored), 1);
    if (data)
        TRY(stored_read(stored, 0, stored_bytes(stored), data, error));
    return settle(arena, stored, data, error);
}

/* A byte for each element, from a stream of `stride` bits each with the lowest bit first. */
static uint8_t *spread_bits(Arena *arena, WeftType type, const uint8_t *stream, size_t count, size_t stride) {
    uint8_t *bytes = arena_alloc(arena, count, 1);
    int bits = wire_bits(type), sign = type == WEFT_INT2 || type == WEFT_INT4 ? 1 << (bits - 1) : 0;
    for (size_t i = 0; bytes && i < count; i++) {
        size_t at = i * stride / 8, shift = i * stride % 8;
        int pair = stream[at] | (shift + (size_t)bits > 8 ? stream[at + 1] << 8 : 0);
        int element = pair >> shift & ((1 << bits) - 1);
        bytes[i] = (uint8_t)(type == WEFT_BOOL ? element != 0 : (element ^ sign) - sign);
    }
    return bytes;
}

static WeftStatus settle_bytes(Arena *arena, Stored *out, const void *bytes, size_t stride,
                               WeftError *error) {
    if (bytes && (wire_bits(out->type) < 8 || out->type == WEFT_BOOL))
        bytes = spread_bits(arena, out->type, bytes, (size_t)shape_elements(&out->shape), stride);
    return settle(arena, out, bytes, error);
}

static WeftStatus decode_raw(Arena *arena, Stored raw, Stored *out, WeftError *error) {
    size_t count = (size_t)shape_elements(&out->shape), size = wire_bytes(out->type, count);
    out->path = raw.path;
    if (!raw.data && raw.file < 0)
        return WEFT_OK; /* its file is missing, which is reported once for all its tensors */
    if (stored_bytes(&raw) != size)
        return wrong_amount(out, stored_bytes(&raw), size, "bytes", error);
    if (!raw.data && size > LARGEST_INLINE && count > MOST_RESIDENT_ELEMENTS && wire_bits(out->type) >= 8) {
        out->file = raw.file;
        out->offset = raw.offset;
        out->modified = raw.modified;
        return WEFT_OK;
    }
    TRY(make_resident(arena, &raw, error));
    return settle_bytes(arena, out, raw.data, (size_t)wire_bits(out->type), error);
}

typedef struct {
    const void *entries;
    size_t count, size;
} TypedField;

static TypedField typed_field(const Onnx__Tensor *tensor) {
    switch (tensor->data_type) {
    case WEFT_FLOAT32:
    case WEFT_COMPLEX64:
        return (TypedField){tensor->float_data, tensor->n_float_data, 4};
    case WEFT_FLOAT64:
    case WEFT_COMPLEX128:
        return (TypedField){tensor->double_data, tensor->n_double_data, 8};
    case WEFT_INT64:
        return (TypedField){tensor->int64_data, tensor->n_int64_data, 8};
    case WEFT_UINT32:
    case WEFT_UINT64:
        return (TypedField){tensor->uint64_data, tensor->n_uint64_data, 8};
    default:
        return (TypedField){tensor->int32_data, tensor->n_int32_data, 4};
    }
}

/* An entry holds half of a complex number, one element in its low bytes, or a byte of 2- or 4-bit ones. */
static WeftStatus decode_typed(Arena *arena, TypedField field, bool is_packed, Stored *out,
                               WeftError *error) {
    size_t count = (size_t)shape_elements(&out->shape), size = weft_type_size(out->type);
    size_t stride = wire_bits(out->type) < 6 ? (size_t)wire_bits(out->type) : 8;
    size_t used = MIN(size, field.size), needs = CEIL_DIV(count * (size / used), 8 / stride);
    if (is_packed && field.count * field.size >= count * size)
        return settle_bytes(arena, out, field.entries, 8, error);
    if (field.count != needs)
        return wrong_amount(out, field.count, needs, "numbers", error);
    if (used == field.size)
        return settle(arena, out, field.entries, error);
    char *bytes = arena_alloc(arena, needs, used);
    for (size_t i = 0; bytes && i < needs; i++)
        memcpy(bytes + i * used, (const char *)field.entries + i * field.size, used);
    return settle_bytes(arena, out, bytes, stride, error);
}

WeftStatus tensor_decode(Document *document, const Onnx__Tensor *tensor, bool is_packed, Stored *out,
                         WeftError *error) {
    Arena *arena = document->arena;
    TRY(tensor_describe(tensor, out, error));
    size_t count = (size_t)shape_elements(&out->shape);
    if (tensor->has_segment || tensor->data_location == LOCATION_EXTERNAL)
        return error_set(error, WEFT_UNSUPPORTED, "part of its data lies in another file");
    if (out->type == WEFT_STRING && tensor->n_string_data != count)
        return wrong_amount(out, tensor->n_string_data, count, "strings", error);
    if (out->type == WEFT_STRING)
        return settle(arena, out, texts_of(arena, tensor->string_data, count), error);
    if (tensor->has_blob)
        return decode_raw(arena, document->blobs.items[tensor->blob], out, error);
    if (tensor->raw_data.len)
        return decode_raw(arena,
                          (Stored){WEFT_UINT8, SHAPE((int64_t)tensor->raw_data.len), tensor->raw_data.data},
                          out, error);
    if (count == 0 && typed_field(tensor).count == 0)
        return settle(arena, out, arena_alloc(arena, 0, 1), error);
    return decode_typed(arena, typed_field(tensor), is_packed, out, error);
}

/* ---- Sparse tensors ---- */

/* The flat position of `index`, which is itself flat or has one entry for each axis; -1 if it is outside. */
static int64_t flat_position(const Shape *shape, const int64_t *index, int64_t width) {
    int64_t position = 0;
    for (int axis = 0; axis < width; axis++) {
        int64_t dim = width == 1 ? shape_elements(shape) : shape->dims[axis];
        if (index[axis] < 0 || index[axis] >= dim)
            return -1;
        position = position * dim + index[axis];
    }
    return position;
}

static WeftStatus scatter(Arena *arena, const Stored *values, const Stored *indices, Stored *out,
                          WeftError *error) {
    int64_t count = shape_elements(&values->shape), width = indices->shape.rank == 2 ? out->shape.rank : 1;
    if (indices->type != WEFT_INT64 || shape_elements(&indices->shape) != count * width ||
        count > shape_elements(&out->shape))
        return error_set(error, WEFT_INVALID, "its indices do not fit its %" PRId64 " values", count);
    size_t size = weft_type_size(out->type);
    char *dense = arena_alloc(arena, stored_bytes(out), 1);
    if (!dense)
        return arena_error(arena, error);
    for (int64_t i = 0; out->type == WEFT_STRING && i < shape_elements(&out->shape); i++)
        ((const char **)dense)[i] = "";
    for (int64_t i = 0; i < count; i++) {
        int64_t position = flat_position(&out->shape, (const int64_t *)indices->data + i * width, width);
        if (position < 0)
            return error_set(error, WEFT_INVALID, "index %" PRId64 " lies outside %s", i,
                             shape_text(&out->shape).text);
        memcpy(dense + (size_t)position * size, (const char *)values->data + (size_t)i * size, size);
    }
    out->data = dense;
    return WEFT_OK;
}

WeftStatus sparse_decode(Document *document, const Onnx__SparseTensor *sparse, Stored *out,
                         WeftError *error) {
    *out = (Stored){.file = -1, .path = "a damaged tensor"};
    if (!sparse->values)
        return error_set(error, WEFT_INVALID, "a sparse tensor without values");
    Stored values, indices = {WEFT_INT64, SHAPE(0), ""};
    TRY(tensor_decode(document, sparse->values, false, &values, error));
    if (sparse->indices)
        TRY(tensor_decode(document, sparse->indices, false, &indices, error));
    out->type = values.type;
    TRY(shape_from(sparse->dims, sparse->n_dims, &out->shape, error));
    if (stored_bytes(out) > INT32_MAX)
        return error_set(error, WEFT_UNSUPPORTED, "a sparse tensor of more than 2 GB when it is made dense");
    TRY(make_resident(document->arena, &values, error));
    TRY(make_resident(document->arena, &indices, error));
    return scatter(document->arena, &values, &indices, out, error);
}
