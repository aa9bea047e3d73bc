/* A tensor that is part of a model: an initializer, or the value of an attribute. */
#pragma once

#include "base/error.h"
#include "ir/types.h"

typedef struct {
    WeftType type;
    Shape shape;
    const void *data; /* in memory, as <weft/tensor.h> describes; NULL while it is left in a file */
    int file;         /* otherwise the same bytes lie here; -1 if the file is missing */
    uint64_t offset;
    const char *path; /* for messages */
    int64_t modified; /* the file's time when it was opened, in nanoseconds; 0 if it does not matter */
} Stored;

static inline size_t stored_bytes(const Stored *stored) {
    return (size_t)shape_elements(&stored->shape) * weft_type_size(stored->type);
}

/* Copies `bytes` bytes of the tensor, from byte `first` on. Safe in any thread. */
WeftStatus stored_read(const Stored *stored, size_t first, size_t bytes, void *to, WeftError *error);

/* Fails if the file has been written to since it was opened. */
WeftStatus stored_check(const Stored *stored, WeftError *error);
