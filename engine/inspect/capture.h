/* A snapshot in the making. After memory has run out, texts are NULL and lists empty; `arena->refused` tells
 * at the end. */
#pragma once

#include "inspect/snapshot.h"

typedef struct {
    const Subject *subject;
    Arena *arena;
    Map *first_ids; /* by graph of the model: where the ids of its nodes start, plus 1. Empty until needed */
    Map *written;   /* by the name of its first output: a node as the file has it. The same */
    const Map *labels; /* by name */
    Numbering numbering;
    int *node_index; /* by id */
    Stream__Graph message;
    Map declared; /* by name: what the file says of a tensor within. Empty until needed */
} Capturing;

/* A list of messages, as protobuf-c wants it: pointers to initialised structs. */
void *new_messages(Arena *arena, const ProtobufCMessageDescriptor *type, size_t wanted, size_t *count);

/* -1 for NULL. */
int index_of_value(const Capturing *c, const Value *value);

/* All but its inputs and outputs. */
void capture_node(Capturing *c, const Node *node, Stream__Node *to);
void capture_value(Capturing *c, const Value *value, Stream__Value *to);

/* Adds tasks, buffers and the nodes that run on the host. */
void capture_plan(Capturing *c, const Plan *plan);

/* Of the axes of a tensor within the model, where the file names them after those of its inputs; or NULL. */
const char *const *declared_dim_names(Capturing *c, const Value *value, int rank);

/* Adds what an exporter says of a node of the model. */
void capture_provenance(Capturing *c, const Node *node, Stream__Node *to);
