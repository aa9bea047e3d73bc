/* An optimizer's small operators have no kernels of their own. Each is a recipe for a few steps, and a
 * WeightUpdate node runs the steps of one or more of them in a single pass over its tensors. */
#pragma once

#include "ir/op.h"
#include "kernels/training.h"

enum {
    MOST_MEMBERS = 12,
    MOST_MEMBER_INPUTS = 8,
    GATE_INPUT =
        MOST_MEMBER_INPUTS - 1, /* of one that overwrites: if it is there and false, nothing changes */
    MOST_MEMBER_STEPS = 3,
    MOST_REGISTERS = 24,
    MOST_OVERWRITTEN = 6, /* a WeightUpdate's first inputs and outputs; the rest of its outputs are fresh */
    MOST_FRESH = 4,
    MOST_OPERANDS = 32,
    ABSENT = -1,
};

/* Accumulate(a, x, f) overwrites a. */
typedef enum {
    ACCUMULATE_ADD,             /* a + x */
    ACCUMULATE_DAMPENED,        /* a + f x */
    ACCUMULATE_DAMPENED_SQUARE, /* a + f x^2 */
    ACCUMULATE_DECAY,           /* f a + x */
    ACCUMULATE_DECAY_SQUARE,    /* f a + x^2 */
    ACCUMULATE_MOVING,          /* f a + (1 - f) x */
    ACCUMULATE_MOVING_SQUARE,   /* f a + (1 - f) x^2 */
    ACCUMULATE_INFINITY,        /* max(f a, |x| + s), with s as a fourth input */
    ACCUMULATE_MEAN,            /* a + (x - a) / (f + 1) */
} AccumulateKind;

/* One small operator, when its scalars are known. */
typedef struct {
    int in[MOST_MEMBER_INPUTS];        /* the register of a tensor; ABSENT for any input that is left out */
    double number[MOST_MEMBER_INPUTS]; /* the value of a scalar */
    int out;
    double attribute[2];
    Step *next; /* where its steps go */
} Cooking;

typedef struct {
    const char *type;
    void (*cook)(Cooking *op);
    uint32_t tensors; /* INPUT_BIT of each input that is as long as the output; the others are scalars */
    const char *attributes[2]; /* an integer that is absent is 0, and a float 1 */
} Recipe;

/* Ends with {0}. */
extern const Recipe recipes[];

/* The attribute "pass" of a WeightUpdate. */
BEGIN_UNPADDED
typedef struct {
    struct Member {
        double attribute[2];
        int32_t recipe, out;
        int16_t in[MOST_MEMBER_INPUTS]; /* of a tensor its register, and of a scalar its input of the node */
    } members[MOST_MEMBERS];
    struct Place {
        int16_t input, output; /* of the node; both ABSENT for a temporary */
    } registers[MOST_REGISTERS];
    int16_t n_members, n_registers;

    /* A gradient that is zero but for some rows comes as those rows, with their indices in another input. */
    int16_t sparse_register, sparse_indices;
    int64_t width;                 /* of a row */
    int64_t first_row, table_rows; /* where the node's "shape" lies in the table that the indices count in */
    WeftType fresh_types[MOST_FRESH];
} UpdatePass;
END_UNPADDED
