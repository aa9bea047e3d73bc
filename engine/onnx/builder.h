/* What a WeftBuilder holds. It writes ONNX messages, which are then imported like any file's. */
#pragma once

#include "onnx/document.h"
#include <weft/builder.h>

enum { PLACES = WEFT_PLACE_IO_TILES + 1 };

typedef struct BuilderScope {
    struct BuilderScope *outer;
    Onnx__Graph *graph;
    const char *prefix;
    Onnx__Node *owner; /* of a body */
    int bodies;        /* how many lie around it */
    bool is_placed[PLACES];
    double places[PLACES];
} BuilderScope;

struct WeftBuilder {
    WeftModel *model;
    Document *document;
    Arena scratch;
    WeftError error; /* the first failure */
    BuilderScope *scope;
    Onnx__Node *last;
    Map repeats; /* for each name that is taken, how often it was asked for */
};

static inline bool builder_failed(const WeftBuilder *b) {
    return b->error.status != WEFT_OK;
}

/* As weft_builder_new(), but going on from a copy of `model`. */
WeftStatus builder_from(const WeftModel *model, WeftBuilder **out, WeftError *error);

void builder_fail(WeftBuilder *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* Records that memory ran out unless `allocated`. True if the builder is still sound. */
bool builder_has(WeftBuilder *b, bool allocated);

/* `wanted` behind the open scopes, made unique. "" on failure. */
char *builder_name(WeftBuilder *b, const char *wanted);

/* A message with a copy of the tensor's data; NULL on failure. */
Onnx__Tensor *builder_tensor(WeftBuilder *b, const WeftTensor *tensor);

/* Imports the opset of `domain` unless the model has it. */
void builder_import(WeftBuilder *b, const char *domain, int version);

/* A new attribute of the last node, in place of any with that name; NULL on failure. */
Onnx__Attribute *builder_attribute(WeftBuilder *b, const char *name, Onnx__AttributeType type);
