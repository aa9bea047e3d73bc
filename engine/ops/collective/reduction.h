/* The arithmetic of collectives: several runs of elements combine into one, in the order given. */
#pragma once

#include "ir/types.h"

/* Numbered as in model files. */
typedef enum {
    OPERATOR_ADD,
    OPERATOR_MEAN,
    OPERATOR_MUL,
    OPERATOR_MIN,
    OPERATOR_MAX,
    OPERATOR_AND,
    OPERATOR_OR,
    OPERATOR_SQUARE_ADD,
    OPERATOR_LOCAL, /* no arithmetic: there is one run, and it is copied */
} Operator;

/* Across ranks a reduction has two stages: the first squares, and the last divides. */
typedef struct {
    WeftType type;
    Operator op;
    bool is_first, is_last;
    unsigned members; /* of the whole group */
} Reduction;

/* Reads `count` elements of each source, from element `first` on. `to` may be where one of those lies. */
void reduce_elements(const Reduction *reduction, const void *const sources[], size_t n_sources, size_t first,
                     size_t count, void *to);
