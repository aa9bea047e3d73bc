/* Reading a classifier's scores as probabilities. What they are follows from the node that makes them. */
#pragma once

#include "job/words.h"

typedef enum {
    SCORES_LOGITS,
    SCORES_PROBABILITIES,
    SCORES_UNKNOWN, /* probabilities if they look like it, and else logits */
} ScoreKind;

typedef struct {
    const char *output;
    ScoreKind kind;
    bool is_independent; /* each score is the answer to a question of its own, as behind a Sigmoid */
    bool is_certain;     /* the model names classes or gives probabilities, so it is no regression */
    Names names;         /* may be empty */
} Classifier;

/* `out->output` is NULL if the first output cannot be scores. It lasts as long as the model. */
WeftStatus classifier_of(const WeftModel *model, Arena *arena, Classifier *out, WeftError *error);

/* One score stands for two classes, and is the second's. */
static inline size_t count_classes(size_t scores) {
    return scores == 1 ? 2 : scores;
}

/* Fills count_classes(count) probabilities from one sample's scores. */
void to_probabilities(const Classifier *classifier, const double *scores, size_t count, double *out);

/* The first of the most probable; SIZE_MAX if any is NaN. */
size_t best_class(const double *probabilities, size_t count);
