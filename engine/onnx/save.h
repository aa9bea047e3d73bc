/* Saving a model with new weights. */
#pragma once

#include "ir/model.h"

/* New contents for a value of the main graph. If a node with one output made it (a Constant, or an Identity
 * of a shared weight), an initializer takes the node's place. */
typedef struct {
    const char *name;
    Stored data; /* in memory or in a file, from which it is streamed */
} NewWeight;

typedef struct {
    const NewWeight *weights;
    size_t n_weights;
    const Metadata *metadata; /* added, or replacing what has that key */
    size_t n_metadata;
    uint64_t inline_limit; /* a larger model keeps its weights in `path` + ".data"; 0: protobuf's 2 GB */
    bool is_for_inference; /* Dropout and BatchNormalization leave training mode */
} ModelChanges;

/* Writes the file that the model came from, but for `changes`. `path` is replaced whole or not at all, and
 * may be the model's own. */
WeftStatus model_save(const WeftModel *model, const ModelChanges *changes, const char *path,
                      WeftError *error);
