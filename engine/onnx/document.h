/* A protobuf message tree whose large tensors lie elsewhere: what is read, built, edited and written. */
#pragma once

#include "ir/model.h"
#include "onnx/onnx.pb-c.h"
#include <stdio.h>

enum { LARGEST_INLINE = 4096 }; /* bytes of raw_data; any more are a blob */
enum { LOCATION_EXTERNAL = 1 };
enum { IR_WITH_FREE_INITIALIZERS = 4 }; /* before it, each had to be an input too */

/* What is done to each piece of a blob on its way into a file. Pieces hold whole numbers. */
typedef struct BlobChange {
    void (*apply)(const struct BlobChange *self, size_t first_byte, size_t bytes, void *piece);
} BlobChange;

typedef struct Document {
    Arena *arena;
    const char *path;                    /* NULL unless it was read from a file, or stands for one */
    Onnx__Model *model;                  /* NULL for a .pb value */
    ARRAY(Stored) blobs;                 /* lists of bytes, in memory or in a file */
    Map blob_changes;                    /* by the hash of a blob's index */
    const struct Adaptation *adaptation; /* if it was made by adding adapters */
    ARRAY(int) files;                    /* open until document_close() */
    Map capacities;                      /* of the lists that document_append() has made */
    WeftModel *original;                 /* retained by a copy, which borrows its blobs */
    bool is_for_training; /* a copy in which each of the original's parameters is one initializer */
    ARRAY(const struct CustomOperator *) operators; /* a copy borrows these too */
} Document;

/* ---- Reading (wire.c) ---- */

/* Gives a message of `type` in the document's arena. A file's blobs stay in it;
 * those in memory are copied. */
WeftStatus document_read_file(Document *document, const char *path, const ProtobufCMessageDescriptor *type,
                              void *out, WeftError *error);
WeftStatus document_read_memory(Document *document, const void *bytes, size_t size,
                                const ProtobufCMessageDescriptor *type, void *out, WeftError *error);

/* ---- Writing (write.c) ---- */

/* Blobs are streamed as raw_data. `message` is spent afterwards. */
WeftStatus document_write(Document *document, ProtobufCMessage *message, FILE *stream, WeftError *error);

/* The same, to a file. A message above `inline_limit` (0: all that protobuf allows) keeps its blobs beside
 * it. */
WeftStatus document_save(Document *document, ProtobufCMessage *message, const char *path,
                         uint64_t inline_limit, WeftError *error);

/* ---- Making and changing. NULL and false mean that memory ran out. ---- */

void *document_message(Document *document, const ProtobufCMessageDescriptor *type);

/* Adds to a repeated field of messages or strings: document_append(d, &graph->node, &graph->n_node, node).
 * A NULL `item` fails, so that it can come straight from an allocation. */
bool document_append(Document *document, void *list, size_t *count, const void *item);

/* Adds or replaces an entry. Both texts are copied. */
bool document_set_entry(Document *document, Onnx__Entry ***entries, size_t *count, const char *key,
                        const char *value);

/* Has `tensor` stand for `size` bytes, which lie where `place` says. */
bool document_add_blob(Document *document, Onnx__Tensor *tensor, Stored place, size_t size);

/* Lists every tensor at any depth. */
typedef ARRAY(Onnx__Tensor *) TensorList;
bool list_tensors(Arena *arena, ProtobufCMessage *message, TensorList *list);

/* Lists a graph, and after it the bodies within it, in the order of their nodes. */
typedef ARRAY(Onnx__Graph *) GraphList;
bool list_graphs(Arena *arena, Onnx__Graph *graph, GraphList *list);

/* ---- Plumbing ---- */

WeftStatus document_unpack(Document *document, const ProtobufCMessageDescriptor *type, const void *bytes,
                           size_t size, void *out, WeftError *error);

/* Opens a regular file for as long as the document lasts, and notes it and its time in `place`. */
WeftStatus document_open(Document *document, const char *path, Stored *place, uint64_t *size,
                         WeftError *error);
void document_close(Document *document);

/* Whether `path` is one of the files that it, or the document that it copies, has open. */
bool document_reads(const Document *document, const char *path);

/* ---- A model's document (model.c) ---- */

/* A model with an empty document, or with a copy of another's. Once `document->model` is as wanted,
 * import_model() completes it. Either way the caller releases it with weft_model_free(). */
WeftStatus model_new(WeftModel **out, WeftError *error);
WeftStatus model_copy(const WeftModel *original, WeftModel **out, WeftError *error);
WeftStatus import_model(WeftModel *model, WeftError *error);

/* The custom operator of that name, or NULL (operators.c). `domain` is "" for ONNX's. */
const struct OpDef *document_operator(const Document *document, const char *domain, const char *type);

/* Frees the model, and leaves NULL, unless `status` is WEFT_OK. Returns `status`. */
WeftStatus keep_model_if(WeftStatus status, WeftModel **model);
