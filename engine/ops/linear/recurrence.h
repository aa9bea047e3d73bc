/* The part of RNN, GRU and LSTM that must go step by step. With T steps, B sequences, D directions, G gates
 * and H hidden units: */
#pragma once

#include "kernels/linear/cells.h"
#include "ops/linear/product.h"

/* The inputs of RNN, GRU and LSTM themselves. */
enum { IN_X, IN_W, IN_R, IN_BIAS, IN_LENGTHS, IN_H, IN_C, IN_PEEPHOLES };

enum {
    RECURRENCE_INPUT,   /* [T,B,D,G H]: x W plus the biases, for all steps at once */
    RECURRENCE_R,       /* [D,G H,H], or that packed */
    RECURRENCE_H,       /* [D,B,H] */
    RECURRENCE_EXTRA,   /* an LSTM's initial c [D,B,H]; the recurrent bias of a GRU's third gate [D,H] */
    RECURRENCE_LENGTHS, /* [B] int32, optional */
    RECURRENCE_INPUTS,
};

enum {
    RECURRENCE_Y,      /* [T,B,D,H] */
    RECURRENCE_LAST_H, /* [D,B,H] */
    RECURRENCE_LAST_C, /* the same; empty but for an LSTM */
    RECURRENCE_SAVED,  /* [T,B,D,cell_saved() H]; written only if it is read */
    RECURRENCE_OUTPUTS,
};

BEGIN_UNPADDED
/* The attribute "recurrence". */
typedef struct {
    int64_t kind, steps, batch, directions, hidden;
    int64_t starts_reversed; /* a second direction always is */
} Recurrence;
END_UNPADDED

static inline bool runs_backwards(const Recurrence *r, int64_t direction) {
    return direction || r->starts_reversed;
}

/* The cell with the usual activations, as one primitive. */
void build_recurrence(Builder *b, const Recurrence *r, Value *const in[RECURRENCE_INPUTS],
                      Value *out[RECURRENCE_OUTPUTS]);

/* Any cell that `node` describes, as small operators for each step. Fills the first three outputs. */
void unroll_recurrence(Builder *b, const Node *node, const Recurrence *r, Value *const in[RECURRENCE_INPUTS],
                       Value *out[RECURRENCE_OUTPUTS]);

bool has_usual_activations(const Node *node, const Recurrence *r);

/* R as a transposed matrix for each direction and gate. */
Factor recurrence_factor(const Recurrence *r);
