/* Runs some neighbouring nodes a slice of rows at a time (ir/slicing.h), so that the large tensors between
 * them never exist whole. Where they meet the rest of the graph, they read windows and join their outputs. */
#pragma once

#include "base/array.h"
#include "ir/slicing.h"

enum { UPDATE_SLICE_BYTES = 2 << 20 };

typedef struct {
    Node *node;
    Cutting cutting;
} Member;

typedef struct {
    Builder *b;
    int64_t rows;
    size_t least_bytes; /* of a tensor through which it spreads */

    Arena arena;
    ARRAY(Member) members;
    Map asked;            /* the tensors that it has tried to spread through */
    size_t largest_bytes; /* of those that are cut */
    bool has_update, has_sum;
} Sliced;

#define SCOPED_SLICED(name, ...) __attribute__((cleanup(sliced_free))) Sliced name = {__VA_ARGS__}

void sliced_free(Sliced *s);

/* Takes in the node that makes `value` and all that read it, or else gives false if one of them cannot be
 * sliced so. From there it spreads as far as it can. */
bool cut_value(Sliced *s, Value *value);

/* The same from one node, with that input cut, or FIRST_OUTPUT. */
bool cut_node(Sliced *s, Node *node, int input);

/* Replaces the members. Nodes that are left dead stay, and the list needs sorting. */
void build_slices(Sliced *s, int64_t rows_per_slice);

/* Rows for equal slices, in which no tensor has more than `bytes`, unless one row has. */
int64_t rows_within(const Sliced *s, size_t bytes);

/* What a value is under another shape. */
Value *unviewed(Value *value);
