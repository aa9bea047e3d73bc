#include "onnx/document.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

void *document_message(Document *document, const ProtobufCMessageDescriptor *type) {
    void *message = arena_alloc(document->arena, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

bool document_append(Document *document, void *list, size_t *count, const void *item) {
    const void **items;
    memcpy(&items, list, sizeof items);
    size_t capacity = (size_t)map_find(&document->capacities, hash_pointer(items));
    size_t room = capacity;
    if (!item || !array_reserve(document->arena, &items, &room, *count, sizeof *items))
        return false;
    if (room != capacity &&
        !map_store(document->arena, &document->capacities, hash_pointer(items), (void *)room))
        return false;
    items[(*count)++] = item;
    memcpy(list, &items, sizeof items);
    return true;
}

bool document_set_entry(Document *document, Onnx__Entry ***entries, size_t *count, const char *key,
                        const char *value) {
    Onnx__Entry *entry = document_message(document, &onnx__entry__descriptor);
    if (!entry || !(entry->key = arena_text(document->arena, key)) ||
        !(entry->value = arena_text(document->arena, value)))
        return false;
    for (size_t i = *count; i-- > 0;)
        if (same_text((*entries)[i]->key, key)) {
            (*entries)[i] = entry;
            return true;
        }
    return document_append(document, entries, count, entry);
}

bool document_add_blob(Document *document, Onnx__Tensor *tensor, Stored place, size_t size) {
    place.type = WEFT_UINT8;
    place.shape = SHAPE((int64_t)size);
    tensor->has_blob = true;
    tensor->blob = document->blobs.count;
    return ARRAY_PUSH(document->arena, &document->blobs, place);
}

bool list_tensors(Arena *arena, ProtobufCMessage *message, TensorList *list) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (type == &onnx__tensor__descriptor)
        return ARRAY_PUSH(arena, list, (Onnx__Tensor *)message);
    for (const ProtobufCFieldDescriptor *field = type->fields; field < type->fields + type->n_fields;
         field++) {
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        ProtobufCMessage **children = (ProtobufCMessage **)((char *)message + field->offset);
        size_t count = *children != NULL;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(size_t *)((char *)message + field->quantifier_offset);
            children = *(ProtobufCMessage ***)children;
        }
        for (size_t i = 0; i < count; i++)
            if (!list_tensors(arena, children[i], list))
                return false;
    }
    return true;
}

static void *allocate(void *arena, size_t size) {
    return arena_alloc(arena, size, 1);
}

static void leave_to_arena(void *arena, void *block) {}

WeftStatus document_unpack(Document *document, const ProtobufCMessageDescriptor *type, const void *bytes,
                           size_t size, void *out, WeftError *error) {
    ProtobufCAllocator allocator = {allocate, leave_to_arena, document->arena};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    memcpy(out, &message, sizeof message);
    if (message)
        return WEFT_OK;
    return document->arena->refused ? arena_error(document->arena, error)
                                    : error_set(error, WEFT_INVALID, "protobuf-c cannot read it");
}

WeftStatus document_open(Document *document, const char *path, Stored *place, uint64_t *size,
                         WeftError *error) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* or a pipe would wait for a writer */
    if (file < 0)
        return error_errno(error, "cannot open %s", path);
    if (!ARRAY_PUSH(document->arena, &document->files, file)) {
        close(file);
        return arena_error(document->arena, error);
    }
    struct stat status;
    if (fstat(file, &status) != 0)
        return error_errno(error, "cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, WEFT_INVALID, "%s is %s", path,
                         S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
    place->file = file;
    place->modified = (int64_t)status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
    *size = (uint64_t)status.st_size;
    return WEFT_OK;
}

bool document_reads(const Document *document, const char *path) {
    struct stat named, opened;
    if (stat(path, &named) != 0)
        return false;
    EACH (file, document->files)
        if (fstat(*file, &opened) == 0 && opened.st_dev == named.st_dev && opened.st_ino == named.st_ino)
            return true;
    return document->original && document_reads(document->original->document, path);
}

void document_close(Document *document) {
    EACH (file, document->files)
        close(*file);
    weft_model_free(document->original);
}

bool list_graphs(Arena *arena, Onnx__Graph *graph, GraphList *list) {
    bool has_room = ARRAY_PUSH(arena, list, graph);
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t k = 0; has_room && k < graph->node[i]->n_attribute; k++)
            if (graph->node[i]->attribute[k]->g)
                has_room = list_graphs(arena, graph->node[i]->attribute[k]->g, list);
    return has_room;
}
