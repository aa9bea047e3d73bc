/* Turning a model's predictions into figures. */
#pragma once

#include "job/words.h"
#include <weft/job.h>

/* One output of a regression. */
typedef struct {
    double mean, spread; /* of the targets; the spread is the sum of their squared distances from the mean */
    double misses, squared_misses;
} Column;

/* Counts are doubles, since that is what ranks can add up. */
typedef struct {
    double labelled, predicted, correct;
} ClassCounts;

typedef struct {
    /* Set these, and leave the rest zeroed. */
    size_t most_scores; /* AUC ranks a score for each row and class, and is left out if there are more */
    bool wants_confusion;
    bool is_of_tokens; /* a vocabulary has no figures for each class, but it has a perplexity */

    size_t real,
        padded; /* while a batch is filled up with repeats, only the first `real` of `padded` count */

    Arena arena;
    WeftPredictionKind kind;
    size_t width, n_classes;
    double rows, decisions, right_decisions;
    ClassCounts *classes;
    double *confusion;
    Column *columns;
    bool has_ragged_columns;

    /* For each row and ranked class: how sure the model is of it, and whether it is true. */
    ARRAY(float) scores;
    ARRAY(bool) truths;
    bool lacks_scores;

    WeftFigures figures;
} Tally;

/* A WeftPredictionObserver. */
void tally_add(void *context, const WeftPredictions *predictions);

/* Adds the tallies of all ranks, and fills in `tally->figures`, but for the samples and the loss. */
WeftStatus tally_finish(Tally *tally, WeftTransport *transport, WeftError *error);

/* NaN for a class that is always or never true. `out` has room for the ranked classes. */
WeftStatus rank_scores(const Tally *tally, WeftTransport *transport, double *out, WeftError *error);

/* Of two classes, one score says all. */
static inline size_t ranked_classes(const Tally *tally) {
    return tally->kind == WEFT_PREDICTS_CLASS && tally->width == 2 ? 1 : tally->width;
}
