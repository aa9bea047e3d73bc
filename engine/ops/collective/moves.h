/* The one task that collectives are made of within a process: runs of elements move from some operands to
 * others, and are reduced on the way. */
#pragma once

#include "ir/lowering/lower.h"
#include "ops/collective/reduction.h"

/* Where a run lies: in an operand that has `limit` elements, from element `first` on. */
typedef struct {
    int operand;
    size_t first, limit;
} Run;

typedef struct {
    Lowering *l;
    Reduction reduction;
    bool may_overwrite; /* the first output may take over the first input */
    ARRAY(Slot *) in, out;
    ARRAY(struct Move) tiles;
    bool has_failed;
} Moves;

/* Both give the operand's index. */
int moves_input(Moves *moves, Slot *slot);
int moves_output(Moves *moves, Slot *slot);

/* Reduces `count` elements of `n_sources` inputs, of which `from` is the first. What lies past the limit of
 * `from` arrives as zeros, and what would lie past the limit of `to` is dropped. */
void moves_add(Moves *moves, Run from, unsigned n_sources, Run to, size_t count);

WeftStatus moves_emit(const Moves *moves);
