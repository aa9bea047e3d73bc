/* The numbers in a model's tensors, found by running it with them as anchors. */
#pragma once

#include "frame/session.h"
#include <weft/dot.h>

/* --against, --samples */
extern const FlagGroup number_flags;

/* What does not apply, or was not asked for, is NaN. */
typedef struct {
    const char *name, *node; /* `node` is empty for an input or a weight */
    WeftType type;
    WeftShape shape;
    double least, most, mean, deviation; /* of the finite elements */
    uint64_t nans, infinities;
    double zeros, dead_units; /* shares: of the elements, and of the channels that are zero throughout */
    double gradient;          /* of a weight, with --loss: its norm */
    double error, rise; /* with --against: relative to its norm; and by how much that exceeds its inputs' */
} TensorRow;

typedef struct {
    Arena arena;
    ARRAY(TensorRow) rows; /* in the model's order */
} Numbers;

/* Opens the session, with made-up inputs where there are no others. */
WeftStatus open_for_numbers(Session *session, const char *path, WeftError *error);

/* Of the tensors in `names`, or if there are none of all that a run computes. The caller frees `out->arena`.
 */
WeftStatus measure_numbers(Session *session, const Texts *names, Numbers *out, WeftError *error);

/* A program of its own that has run on a session's inputs. */
typedef struct {
    WeftProgram *program;
    WeftRequest *request;
} Anchored;

/* Whatever happens, anchored_free() must follow. */
WeftStatus run_anchored(Session *session, const char *const names[], size_t count, Anchored *out,
                        WeftError *error);
void anchored_free(Anchored *run);

/* Fills what follows from the tensor alone. */
void describe_tensor(const WeftTensor *tensor, TensorRow *row);

/* What that colouring shows of it. */
double number_for(const TensorRow *row, WeftColouring colouring);
