/* Writing a document, with its blobs streamed into the file or beside it. */
#include "onnx/document.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>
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
    size_t size = stored_bytes(blob), index = (size_t)(blob - writer->document->blobs.items);
    const BlobChange *change = map_find(&writer->document->blob_changes, hash_word((Hash){0}, index));
    for (size_t at = 0; at < size && writer->status == WEFT_OK; at += CHUNK) {
        size_t count = MIN(size - at, CHUNK);
        writer->status = stored_read(blob, at, count, writer->chunk, writer->error);
        if (writer->status == WEFT_OK && change)
            change->apply(change, at, count, writer->chunk);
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

static WeftStatus write_model_file(Document *document, ProtobufCMessage *message, const char *path,
                                   WeftError *error) {
    WeftFile *file;
    TRY(weft_file_create(path, &file, error));
    WeftStatus status = document_write(document, message, weft_file_stream(file), error);
    return weft_file_close(file, error_context(error, status, "cannot save %s", path), error);
}

/* ---- A model and its data file ----
 *
 * Two files cannot be replaced in one step. So the data goes to a name that is free, and replacing the model
 * switches to it. Whenever this stops, the model at `path` has its own weights. */

enum { MOST_DATA_NAMES = 100 };

/* PATH.data, then PATH.1.data, ... */
static bool name_data(const char *path, int number, char name[PATH_MAX]) {
    return (number ? snprintf(name, PATH_MAX, "%s.%d.data", path, number)
                   : snprintf(name, PATH_MAX, "%s.data", path)) < PATH_MAX;
}

static bool is_free(const char *path) {
    return lstat(path, &(struct stat){0}) != 0;
}

/* Marks the data files that only the model at `path` needs. The source may read them under another name. */
static void find_outdated(const Document *source, const char *path, bool is_outdated[MOST_DATA_NAMES]) {
    WeftModel *old;
    if (weft_model_load(path, &old, &(WeftError){0}) != WEFT_OK)
        return;
    char name[PATH_MAX];
    for (int i = 0; i < MOST_DATA_NAMES && name_data(path, i, name); i++)
        is_outdated[i] = document_reads(old->document, name) &&
                         (document_reads(source, path) || !document_reads(source, name));
    weft_model_free(old);
}

static WeftStatus write_data_file(Writer *writer, TensorList tensors, const char *path) {
    WeftFile *file;
    TRY(weft_file_create(path, &file, writer->error));
    writer->stream = weft_file_stream(file);
    WeftStatus status = write_external(writer, tensors, basename(path));
    return weft_file_close(file, error_context(writer->error, status, "cannot save %s", path), writer->error);
}

/* Moves the data to the name that users expect, by the same steps. The model is whole if this fails. */
static void rename_data(Document *document, ProtobufCMessage *message, TensorList tensors, const char *path,
                        const char *from, const char *to) {
    EACH (tensor, tensors)
        if ((*tensor)->data_location == LOCATION_EXTERNAL &&
            !document_set_entry(document, &(*tensor)->external_data, &(*tensor)->n_external_data, "location",
                                basename(to)))
            return;
    if (link(from, to) == 0)
        unlink(write_model_file(document, message, path, &(WeftError){0}) == WEFT_OK ? from : to);
}

static WeftStatus save_with_data(Writer *writer, ProtobufCMessage *message, TensorList tensors,
                                 const char *path) {
    TRY(weft_file_check(path, writer->error));
    char fresh[PATH_MAX], name[PATH_MAX];
    int number = 0;
    while (number < MOST_DATA_NAMES && name_data(path, number, fresh) && !is_free(fresh))
        number++;
    if (number == MOST_DATA_NAMES || !name_data(path, number, fresh))
        return error_set(writer->error, WEFT_IO, "cannot save %s: no name is free for its data", path);
    bool is_outdated[MOST_DATA_NAMES] = {0};
    find_outdated(writer->document, path, is_outdated);

    TRY(write_data_file(writer, tensors, fresh));
    WeftStatus status = write_model_file(writer->document, message, path, writer->error);
    if (status != WEFT_OK) {
        unlink(fresh);
        return status;
    }
    for (int i = 0; i < MOST_DATA_NAMES; i++)
        if (is_outdated[i] && name_data(path, i, name))
            unlink(name);
    if (is_outdated[0] && name_data(path, 0, name))
        rename_data(writer->document, message, tensors, path, fresh, name);
    return WEFT_OK;
}

WeftStatus document_save(Document *document, ProtobufCMessage *message, const char *path,
                         uint64_t inline_limit, WeftError *error) {
    SCOPED_ARENA(scratch);
    Writer writer = {.document = document, .error = error};
    TensorList tensors = {0};
    TRY(prepare(&scratch, &writer, message, &tensors));
    return inline_size(document, message, tensors) <= (inline_limit ? inline_limit : INT32_MAX)
               ? write_model_file(document, message, path, error)
               : save_with_data(&writer, message, tensors, path);
}
