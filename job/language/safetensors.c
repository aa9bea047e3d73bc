#include "job/language/safetensors.h"

#include "job/data/bytes.h"
#include <endian.h>
#include <jansson.h>
#include <stdlib.h>
#include <weft/file.h>

enum { MOST_HEADER_BYTES = 100 << 20 }; /* as the format allows */

#define METADATA_KEY "__metadata__"

/* ---- Reading ---- */

static WeftType type_called(const char *name) {
    static const struct {
        const char *name;
        WeftType type;
    } types[] = {
        {"F32", WEFT_FLOAT32}, {"F16", WEFT_FLOAT16}, {"BF16", WEFT_BFLOAT16}, {"F64", WEFT_FLOAT64}};
    for (size_t i = 0; i < COUNT(types); i++)
        if (same_text(name, types[i].name))
            return types[i].type;
    return WEFT_UNDEFINED;
}

/* False unless its sizes multiply to `bytes`. */
static bool read_shape(const json_t *list, WeftTensor *tensor, uint64_t bytes) {
    uint64_t product = weft_type_size(tensor->type);
    if (!json_is_array(list) || json_array_size(list) > WEFT_MAX_RANK)
        return false;
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_int_t size = json_integer_value(json_array_get(list, i));
        if (size < 1 || __builtin_mul_overflow(product, (uint64_t)size, &product))
            return false;
        tensor->shape.dims[tensor->shape.rank++] = size;
    }
    return product == bytes;
}

static WeftStatus read_tensor(Bytes *file, uint64_t start, json_t *entry, Arena *arena, WeftTensor *out,
                              WeftError *error) {
    const char *type = NULL;
    json_t *shape = NULL;
    json_int_t first = 0, end = 0;
    if (json_unpack(entry, "{ss so s[II!]}", "dtype", &type, "shape", &shape, "data_offsets", &first, &end) ||
        first < 0 || end < first || (uint64_t)end > bytes_size(file) - start)
        return error_set(error, WEFT_INVALID, "its entry is damaged, or the file is cut short");
    WeftTensor stored = {type_called(type)};
    if (!stored.type)
        return error_set(error, WEFT_UNSUPPORTED, "it holds %s, and not floats", name_label(type).text);
    if (!read_shape(shape, &stored, (uint64_t)(end - first)))
        return error_set(error, WEFT_INVALID, "its shape does not fit its bytes");
    SCOPED_ARENA(scratch);
    *out = (WeftTensor){WEFT_FLOAT32, stored.shape, ARENA_NEW(arena, float, weft_tensor_elements(&stored))};
    if (!out->data || !(stored.data = arena_alloc(&scratch, weft_tensor_bytes(&stored), 1)))
        return arena_error(out->data ? &scratch : arena, error);
    TRY(bytes_read(file, start + (uint64_t)first, weft_tensor_bytes(&stored), stored.data, error));
    return weft_tensor_convert(&stored, out, error);
}

static WeftStatus read_tensors(Bytes *file, Arena *arena, NamedTensors *out, WeftError *error) {
    SCOPED_ARENA(scratch);
    uint64_t size = UINT64_MAX;
    if (bytes_size(file) >= sizeof size)
        TRY(bytes_read(file, 0, sizeof size, &size, error));
    size = le64toh(size);
    if (size > MOST_HEADER_BYTES || size > bytes_size(file) - sizeof size)
        return error_set(error, WEFT_INVALID, "it is no safetensors file, or is cut short");
    char *text = arena_alloc(&scratch, size, 1);
    if (!text)
        return arena_error(&scratch, error);
    TRY(bytes_read(file, sizeof size, size, text, error));
    json_auto_t *header = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    if (!json_is_object(header))
        return error_set(error, WEFT_INVALID, "its header is damaged");
    const char *name;
    json_t *entry;
    json_object_foreach(header, name, entry) {
        if (same_text(name, METADATA_KEY))
            continue;
        WeftFeed tensor = {arena_text(arena, name)};
        TRY(error_context(error, read_tensor(file, sizeof size + size, entry, arena, &tensor.tensor, error),
                          "tensor '%s'", name_label(name).text));
        if (!tensor.name || !ARRAY_PUSH(arena, out, tensor))
            return arena_error(arena, error);
    }
    return bytes_check(file, error);
}

WeftStatus safetensors_read(const char *path, Arena *arena, NamedTensors *out, WeftError *error) {
    Bytes *file;
    TRY(error_context(error, bytes_open(path, &file, error), "%s", path));
    WeftStatus status = read_tensors(file, arena, out, error);
    bytes_free(file);
    return error_context(error, status, "%s", path);
}

/* ---- Writing ---- */

/* For free(); NULL if memory ran out, or a name is not UTF-8. */
static char *header_for(NamedTensors tensors) {
    json_auto_t *header = json_pack("{s{ss}}", METADATA_KEY, "format", "pt");
    json_int_t first = 0;
    EACH (item, tensors) {
        json_t *shape = json_array();
        json_int_t end = first + (json_int_t)weft_tensor_bytes(&item->tensor);
        int faults = 0;
        for (int axis = 0; axis < item->tensor.shape.rank; axis++)
            faults |= json_array_append_new(shape, json_integer(item->tensor.shape.dims[axis]));
        json_t *entry =
            json_pack("{ss so s[II]}", "dtype", "F32", "shape", shape, "data_offsets", first, end);
        if (json_object_set_new(header, item->name, entry) || faults)
            return NULL;
        first = end;
    }
    return json_dumps(header, JSON_COMPACT);
}

WeftStatus safetensors_write(const char *path, NamedTensors tensors, WeftError *error) {
    char *header = header_for(tensors);
    WeftFile *file;
    if (!header)
        return error_set(error, WEFT_INVALID, "cannot write %s: a name is not UTF-8, or memory ran out",
                         path);
    WeftStatus status = weft_file_create(path, &file, error);
    if (status == WEFT_OK) {
        FILE *stream = weft_file_stream(file);
        size_t padded = ROUND_UP(strlen(header), sizeof(uint64_t));
        fwrite(&(uint64_t){htole64(padded)}, sizeof(uint64_t), 1, stream);
        fprintf(stream, "%-*s", (int)padded, header);
        EACH (item, tensors)
            fwrite(item->tensor.data, 1, weft_tensor_bytes(&item->tensor), stream);
        status = weft_file_close(file, WEFT_OK, error);
    }
    free(header);
    return status;
}
