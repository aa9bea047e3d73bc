/* One walk over the wire format, before protobuf-c sees it. The library copies every field, has no limit on
 * depth and gives no reason when it fails. The walk checks the bytes against the schema, and copies all but
 * large raw_data into a skeleton, which is what gets unpacked. */
#include "onnx/document.h"

#include <inttypes.h>
#include <stdlib.h>

enum { VARINT, FIXED64, DELIMITED, FIXED32 = 5 };
enum { RAW_DATA_FIELD = 9, BLOB_FIELD = 2047 };
enum { MAX_DEPTH = 200, MAX_VARINT = 10, LENGTH_BYTES = 5, WINDOW = 8 << 10 };

typedef struct {
    Document *document;
    WeftError *error;
    Stored source;
    uint64_t size, at;
    uint64_t window_start, window_end;
    uint8_t window[WINDOW];
    uint8_t *skeleton;
    size_t used, capacity;
} Walk;

static WeftStatus damaged(const Walk *w, const ProtobufCMessageDescriptor *type, const char *what) {
    return error_set(w->error, WEFT_INVALID, "damaged, or not an ONNX file: %s at byte %" PRIu64 " (in a %s)",
                     what, w->at, type->short_name);
}

/* Checks that `count` more bytes lie before `end`. */
static WeftStatus require(const Walk *w, const ProtobufCMessageDescriptor *type, uint64_t count,
                          uint64_t end) {
    if (count <= end - w->at)
        return WEFT_OK;
    if (end < w->size)
        return damaged(w, type, "a field that overruns its message");
    return error_set(w->error, WEFT_INVALID,
                     "truncated, or not an ONNX file: a field at byte %" PRIu64 " needs %" PRIu64
                     " bytes, but the file ends after %" PRIu64,
                     w->at, count, end - w->at);
}

static WeftStatus take(Walk *w, size_t count, void *to) {
    uint64_t first = w->at;
    w->at += count;
    if (count > WINDOW)
        return stored_read(&w->source, first, count, to, w->error);
    if (w->at > w->window_end) {
        w->window_start = first;
        w->window_end = MIN(first + WINDOW, w->size);
        TRY(stored_read(&w->source, first, w->window_end - first, w->window, w->error));
    }
    copy_bytes(to, w->window + (first - w->window_start), count);
    return WEFT_OK;
}

static WeftStatus take_varint(Walk *w, const ProtobufCMessageDescriptor *type, uint64_t end,
                              uint64_t *number) {
    *number = 0;
    for (int i = 0; i < MAX_VARINT; i++) {
        uint8_t byte;
        TRY(require(w, type, 1, end));
        TRY(take(w, 1, &byte));
        *number |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80)
            return WEFT_OK;
    }
    return damaged(w, type, "an endless number");
}

/* ---- The skeleton ---- */

static WeftStatus reserve(Walk *w, uint64_t count) {
    if (count <= w->capacity - w->used)
        return WEFT_OK;
    if (count > INT32_MAX - w->used)
        return error_set(w->error, WEFT_UNSUPPORTED, "more than 2 GB that is not raw or external data");
    size_t capacity = MIN(2 * w->used + count + WINDOW, INT32_MAX);
    uint8_t *grown = realloc(w->skeleton, capacity);
    if (!grown)
        return error_no_memory(w->error, capacity);
    w->skeleton = grown;
    w->capacity = capacity;
    return WEFT_OK;
}

static WeftStatus put_varint(Walk *w, uint64_t number) {
    TRY(reserve(w, MAX_VARINT));
    for (; number >= 0x80; number >>= 7)
        w->skeleton[w->used++] = (uint8_t)(number | 0x80);
    w->skeleton[w->used++] = (uint8_t)number;
    return WEFT_OK;
}

static WeftStatus copy(Walk *w, uint64_t count) {
    TRY(reserve(w, count));
    w->used += count;
    return take(w, count, w->skeleton + w->used - count);
}

/* ---- Fields ---- */

static WeftStatus walk_message(Walk *w, const ProtobufCMessageDescriptor *type, uint64_t end, int depth);

/* Its length in the skeleton is known only afterwards, so it is padded to a fixed width. */
static WeftStatus walk_child(Walk *w, const ProtobufCMessageDescriptor *type, uint64_t length, int depth) {
    if (depth == MAX_DEPTH)
        return error_set(w->error, WEFT_UNSUPPORTED, "messages are nested more than %d deep", MAX_DEPTH);
    TRY(reserve(w, LENGTH_BYTES));
    size_t start = w->used += LENGTH_BYTES;
    TRY(walk_message(w, type, w->at + length, depth + 1));
    size_t kept = w->used - start;
    for (int i = 0; i < LENGTH_BYTES; i++)
        w->skeleton[start - LENGTH_BYTES + i] = (kept >> 7 * i & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0);
    return WEFT_OK;
}

static WeftStatus leave_as_blob(Walk *w, uint64_t length) {
    Arena *arena = w->document->arena;
    Stored place = w->source;
    if (place.data && !(place.data = arena_copy(arena, (const char *)place.data + w->at, length)))
        return arena_error(arena, w->error);
    place.offset = place.data ? 0 : w->at;
    w->at += length;
    Onnx__Tensor tensor;
    if (!document_add_blob(w->document, &tensor, place, length))
        return arena_error(arena, w->error);
    TRY(put_varint(w, BLOB_FIELD << 3 | VARINT));
    return put_varint(w, tensor.blob);
}

static int wire_type_of(const ProtobufCFieldDescriptor *field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_FLOAT:
        return FIXED32;
    case PROTOBUF_C_TYPE_DOUBLE:
        return FIXED64;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return DELIMITED;
    default:
        return VARINT;
    }
}

/* Whether `length` bytes, just copied, are a whole number of packed elements. */
static bool ends_whole(const Walk *w, const ProtobufCFieldDescriptor *field, uint64_t length) {
    switch (field && length ? wire_type_of(field) : DELIMITED) {
    case FIXED32:
        return length % 4 == 0;
    case FIXED64:
        return length % 8 == 0;
    case VARINT:
        return w->skeleton[w->used - 1] < 0x80;
    default:
        return true;
    }
}

/* `field` is NULL if the schema does not know it. */
static WeftStatus walk_field(Walk *w, const ProtobufCMessageDescriptor *type,
                             const ProtobufCFieldDescriptor *field, uint64_t tag, uint64_t end, int depth) {
    int wire_type = tag & 7;
    uint64_t number = wire_type == FIXED32 ? 4 : 8;
    if (wire_type == VARINT || wire_type == DELIMITED)
        TRY(take_varint(w, type, end, &number));
    if (wire_type != VARINT)
        TRY(require(w, type, number, end));
    if (type == &onnx__tensor__descriptor && tag >> 3 == RAW_DATA_FIELD && number > LARGEST_INLINE)
        return leave_as_blob(w, number);

    TRY(put_varint(w, tag));
    if (wire_type == VARINT)
        return put_varint(w, number);
    if (field && field->type == PROTOBUF_C_TYPE_MESSAGE)
        return walk_child(w, field->descriptor, number, depth);
    if (wire_type == DELIMITED)
        TRY(put_varint(w, number));
    TRY(copy(w, number));
    return ends_whole(w, field, number) ? WEFT_OK : damaged(w, type, "a list that ends within a number");
}

static bool is_well_formed(uint64_t tag, const ProtobufCFieldDescriptor *field) {
    int wire_type = tag & 7;
    if (!field)
        return tag >> 3 > 0 && tag <= UINT32_MAX && (wire_type <= DELIMITED || wire_type == FIXED32);
    bool is_packed = wire_type == DELIMITED && field->label == PROTOBUF_C_LABEL_REPEATED;
    return tag <= UINT32_MAX && field->id != BLOB_FIELD && (is_packed || wire_type == wire_type_of(field));
}

static WeftStatus walk_message(Walk *w, const ProtobufCMessageDescriptor *type, uint64_t end, int depth) {
    uint64_t seen = 0; /* a bit for each of the schema's fields */
    while (w->at < end) {
        uint64_t tag;
        TRY(take_varint(w, type, end, &tag));
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(type, tag >> 3);
        if (!is_well_formed(tag, field))
            return damaged(w, type, "an impossible field");
        if (field && field->label != PROTOBUF_C_LABEL_REPEATED && wire_type_of(field) == DELIMITED) {
            uint64_t bit = (uint64_t)1 << (field - type->fields);
            if (seen & bit)
                return damaged(w, type, "a field that comes twice");
            seen |= bit;
        }
        TRY(walk_field(w, type, field, tag, end, depth));
    }
    return WEFT_OK;
}

/* ---- Whole files ---- */

#define MISTAKE(start, ...)                                                                                  \
    { start, sizeof start - 1, __VA_ARGS__ }

/* What people often have in place of an ONNX file. */
static const struct {
    const char *start;
    size_t length;
    const char *what;
    size_t offset;
} mistakes[] = {
    MISTAKE("version https://git-lfs",
            "a Git LFS pointer, not the file itself: fetch that with `git lfs pull`"),
    MISTAKE("PK\3\4", "a zip archive, such as a PyTorch checkpoint, not an ONNX file"),
    MISTAKE("\x1f\x8b", "compressed with gzip: unpack it first"),
    MISTAKE("\x93NUMPY", "a NumPy array, not an ONNX file"),
    MISTAKE("\0\0\0{\"", "a safetensors file, which holds weights but no graph: export the model to ONNX", 5),
    MISTAKE("GGUF", "a GGUF file, not an ONNX file"),
    MISTAKE("TFL3", "a TensorFlow Lite model, not an ONNX file", 4),
    MISTAKE("ORTM", "in ONNX Runtime's own format: use the .onnx file that it was made from", 4),
    MISTAKE("\x89HDF", "an HDF5 file, such as a Keras model, not an ONNX file"),
    MISTAKE("{", "JSON, not an ONNX file"),
    MISTAKE("<!", "a web page, not an ONNX file"),
    MISTAKE("<html", "a web page, not an ONNX file"),
};

static void name_mistake(const Walk *w) {
    char start[32] = {0};
    if (stored_read(&w->source, 0, MIN(sizeof start, w->size), start, NULL) != WEFT_OK)
        return;
    for (size_t i = 0; i < COUNT(mistakes); i++) {
        if (memcmp(start + mistakes[i].offset, mistakes[i].start, mistakes[i].length) == 0) {
            error_set(w->error, WEFT_INVALID, "it is %s", mistakes[i].what);
            return;
        }
    }
}

static WeftStatus read_source(Document *document, Stored source, uint64_t size,
                              const ProtobufCMessageDescriptor *type, void *out, WeftError *error) {
    source.type = WEFT_UINT8;
    source.shape = SHAPE((int64_t)size);
    Walk w = {document, error, source, size};
    WeftStatus status = walk_message(&w, type, size, 0);
    if (status == WEFT_INVALID)
        name_mistake(&w);
    if (status == WEFT_OK)
        status = document_unpack(document, type, w.skeleton, w.used, out, error);
    free(w.skeleton);
    return status;
}

WeftStatus document_read_file(Document *document, const char *path, const ProtobufCMessageDescriptor *type,
                              void *out, WeftError *error) {
    Stored source = {.path = document->path = arena_text(document->arena, path)};
    if (!source.path)
        return arena_error(document->arena, error);
    uint64_t size;
    TRY(document_open(document, path, &source, &size, error));
    return error_context(error, read_source(document, source, size, type, out, error), "%s", path);
}

WeftStatus document_read_memory(Document *document, const void *bytes, size_t size,
                                const ProtobufCMessageDescriptor *type, void *out, WeftError *error) {
    return read_source(document, (Stored){.data = bytes, .file = -1, .path = "memory"}, size, type, out,
                       error);
}
