/* Writing a document, with its blobs streamed into the file or beside it. */
#include "onnx/document.h"

#include <inttypes.h>
#include <weft/file.h>

enum { CHUNK = 1 << 20, EXTERNAL_ALIGNMENT = 4096 };
enum { FRAMING = 32 }; /* bounds what a blob adds in tags and lengths, beyond its own bytes */

typedef struct {
    ProtobufCBuffer base;
    Document *document;
    FILE *stream;
    char *chunk;
    WeftStatus status;
    WeftError *error;
} Writer;

static void write_blob(Writer *writer, const Stored *blob) {
    size_t size = stored_bytes(blob);
    for (size_t at = 0; at < size && writer->status == WEFT_OK; at += CHUNK) {
        size_t count = MIN(size - at, CHUNK);
        writer->status = stored_read(blob, at, count, writer->chunk, writer->error);
        if (writer->status == WEFT_OK && fwrite(writer->chunk, 1, count, writer->stream) < count)
            writer->status = error_errno(writer->error, "writing a tensor");
    }
}

/* protobuf-c hands over each bytes field as it is, so one that points at a blob can stand
 * for its contents. */
static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data) {
    Writer *writer = (Writer *)buffer;
    uintptr_t offset = (uintptr_t)data - (uintptr_t)writer->document->blobs.items;
    if (offset < writer->document->blobs.count * sizeof(Stored))
        write_blob(writer, (const Stored *)data);
    else if (size)
        fwrite(data, 1, size, writer->stream);
}

static WeftStatus prepare(Arena *scratch, Writer *writer, ProtobufCMessage *message, TensorList *tensors) {
    writer->base.append = append;
    writer->chunk = arena_alloc(scratch, writer->document->blobs.count ? CHUNK : 0, 1);
    return writer->chunk && list_tensors(scratch, message, tensors) ? WEFT_OK
                                                                    : arena_error(scratch, writer->error);
}

static uint64_t inline_size(const Document *document, const ProtobufCMessage *message, TensorList tensors) {
    uint64_t size = protobuf_c_message_get_packed_size(message);
    EACH (tensor, tensors)
        if ((*tensor)->has_blob)
            size += stored_bytes(&document->blobs.items[(*tensor)->blob]) + FRAMING;
    return size;
}

WeftStatus document_write(Document *document, ProtobufCMessage *message, FILE *stream, WeftError *error) {
    SCOPED_ARENA(scratch);
    Writer writer = {.document = document, .stream = stream, .error = error};
    TensorList tensors = {0};
    TRY(prepare(&scratch, &writer, message, &tensors));
    uint64_t size = inline_size(document, message, tensors);
    if (size > INT32_MAX)
        return error_set(error, WEFT_UNSUPPORTED, "%" PRIu64 " bytes are more than protobuf's 2 GB", size);
    EACH (item, tensors) {
        Onnx__Tensor *tensor = *item;
        if (!tensor->has_blob)
            continue;
        Stored *blob = &document->blobs.items[tensor->blob];
        tensor->raw_data = (ProtobufCBinaryData){stored_bytes(blob), (uint8_t *)blob};
        tensor->has_raw_data = true;
        tensor->has_blob = false;
    }
    protobuf_c_message_pack_to_buffer(message, &writer.base);
    return writer.status;
}

static bool point_outside(Document *document, Onnx__Tensor *tensor, const char *location, uint64_t offset,
                          uint64_t length) {
    char offset_text[24], length_text[24];
    snprintf(offset_text, sizeof offset_text, "%" PRIu64, offset);
    snprintf(length_text, sizeof length_text, "%" PRIu64, length);
    tensor->has_blob = false;
    tensor->has_data_location = true;
    tensor->data_location = LOCATION_EXTERNAL;
    Onnx__Entry ***entries = &tensor->external_data;
    return document_set_entry(document, entries, &tensor->n_external_data, "location", location) &&
           document_set_entry(document, entries, &tensor->n_external_data, "offset", offset_text) &&
           document_set_entry(document, entries, &tensor->n_external_data, "length", length_text);
}

static WeftStatus write_external(Writer *writer, TensorList tensors, const char *location) {
    static const char padding[EXTERNAL_ALIGNMENT];
    Document *document = writer->document;
    uint64_t offset = 0;
    EACH (tensor, tensors) {
        const Stored *blob = (*tensor)->has_blob ? &document->blobs.items[(*tensor)->blob] : NULL;
        if (!blob || stored_bytes(blob) <= LARGEST_INLINE)
            continue;
        offset += fwrite(padding, 1, -offset % EXTERNAL_ALIGNMENT, writer->stream);
        write_blob(writer, blob);
        if (!point_outside(document, *tensor, location, offset, stored_bytes(blob)))
            return arena_error(document->arena, writer->error);
        offset += stored_bytes(blob);
    }
    return writer->status;
}

/* Both files are written in full before either takes its place. */
static WeftStatus save_into(Document *document, ProtobufCMessage *message, const char *path,
                            uint64_t inline_limit, FILE *stream, WeftError *error) {
    SCOPED_ARENA(scratch);
    Writer writer = {.document = document, .error = error};
    TensorList tensors = {0};
    TRY(prepare(&scratch, &writer, message, &tensors));
    if (inline_size(document, message, tensors) <= inline_limit)
        return document_write(document, message, stream, error);

    const char *data_path = arena_printf(&scratch, "%s.data", path);
    if (!data_path)
        return arena_error(&scratch, error);
    WeftFile *data;
    TRY(weft_file_create(data_path, &data, error));
    writer.stream = weft_file_stream(data);
    WeftStatus status = write_external(&writer, tensors, basename(data_path));
    if (status == WEFT_OK)
        status = document_write(document, message, stream, error);
    if (status == WEFT_OK && (fflush(stream) != 0 || ferror(stream)))
        status = error_errno(error, "writing the graph");
    return weft_file_close(data, status, error);
}

WeftStatus document_save(Document *document, ProtobufCMessage *message, const char *path,
                         uint64_t inline_limit, WeftError *error) {
    WeftFile *file;
    TRY(weft_file_create(path, &file, error));
    WeftStatus status = save_into(document, message, path, inline_limit ? inline_limit : INT32_MAX,
                                  weft_file_stream(file), error);
    return weft_file_close(file, error_context(error, status, "cannot save %s", path), error);
}
