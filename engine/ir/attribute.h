/* The attributes of a node. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "ir/stored.h"

typedef enum {
    ATTR_INT,
    ATTR_FLOAT,
    ATTR_TEXT,
    ATTR_INTS,
    ATTR_FLOATS,
    ATTR_TEXTS,
    ATTR_TENSOR,
    ATTR_GRAPH,
    ATTR_BYTES, /* for weft's own operators: a struct without pointers, defined under BEGIN_UNPADDED */
} AttrKind;

typedef struct {
    const char *name;
    AttrKind kind;
    int count; /* of a list, or of bytes */
    union {
        int64_t i;
        double f;
        const char *text;
        const int64_t *ints;
        const float *floats;
        const char *const *texts;
        const Stored *tensor;
        const struct Graph *graph;
        const void *bytes;
    };
} Attr;

typedef struct {
    const Attr *items;
    int count;
} Attrs;

#define ATTRS(...) ((Attrs){(const Attr[]){__VA_ARGS__}, (int)COUNT(((const Attr[]){__VA_ARGS__}))})
#define NO_ATTRS ((Attrs){0})

static inline Attr int_attr(const char *name, int64_t value) {
    return (Attr){name, ATTR_INT, .i = value};
}

static inline Attr float_attr(const char *name, double value) {
    return (Attr){name, ATTR_FLOAT, .f = value};
}

static inline Attr text_attr(const char *name, const char *value) {
    return (Attr){name, ATTR_TEXT, .text = value};
}

static inline Attr ints_attr(const char *name, Ints value) {
    return (Attr){name, ATTR_INTS, value.count, .ints = value.items};
}

static inline Attr floats_attr(const char *name, const float *values, int count) {
    return (Attr){name, ATTR_FLOATS, count, .floats = values};
}

static inline Attr bytes_attr(const char *name, const void *value, size_t size) {
    return (Attr){name, ATTR_BYTES, (int)size, .bytes = value};
}

/* NULL if there is none of that name and kind. */
const Attr *attrs_find(Attrs attrs, const char *name, AttrKind kind);

/* Copies the list, and its lists of numbers and bytes. Names, texts, tensors and graphs stay borrowed. */
bool attrs_copy(Arena *arena, Attrs from, Attrs *to);

Hash attrs_hash(Hash seed, Attrs attrs);
