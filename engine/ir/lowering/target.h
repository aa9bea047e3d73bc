/* Where lowered tasks go: into a plan's list, or straight to work. */
#pragma once

#include "ir/lowering/lower.h"
#include <stdatomic.h>

struct Slot {
    struct Contents *contents;
    size_t offset, bytes;
    char *address;             /* in place of `contents`, while a node is evaluated at once */
    struct Variable *variable; /* if the bytes are one's, with the place of this replica's copy */
    size_t copy_start;
};

typedef struct LoweringTarget {
    WeftStatus (*emit)(Lowering *l, const Task *task); /* operands are explicit by now */
    Slot *(*slot)(Lowering *l, const Value *value, int replica);
    Slot *(*temporary)(Lowering *l, size_t bytes);
    Slot *(*overwriting)(Lowering *l, Slot *slot);
    void (*assign)(Lowering *l, const Value *value, int replica, Slot *slot);
} LoweringTarget;

/* The first failure among the tiles of a run. */
typedef struct TileFailure {
    atomic_bool happened;
    WeftError error;
} TileFailure;

/* Records that memory ran out, for the next emit() or the end of the node, and gives NULL. */
void *lowering_out_of_memory(Lowering *l, size_t bytes);

/* Calls the operator's `lower`, unless there is nothing to compute, and names the node in any failure. */
WeftStatus lower_node(Lowering *l, const Node *node);
