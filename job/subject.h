/* What training and evaluation have in common: a model that is prepared for its data, and a trainer for it.
 */
#pragma once

#include "job/data/samples.h"
#include <weft/job.h>

/* The spec's, or else the usual one for its data. */
const char *job_loss(const WeftJobSpec *spec);

static inline bool predicts_tokens(const WeftJobSpec *spec) {
    return same_text(job_loss(spec), WEFT_NEXT_TOKEN);
}

static inline size_t usual_samples(const WeftJobSpec *spec) {
    return predicts_tokens(spec) ? 8 : 32;
}

typedef struct {
    WeftJobSpec spec; /* with its defaults filled in */
    WeftModel *model;
    WeftOptions *own_options;
    WeftTrainer *trainer;
    WeftDataset *opened[2];
    WeftSampleReport report; /* once subject_follow() has been called */
} Subject;

/* Whatever happens, subject_close() must follow. */
WeftStatus subject_prepare(Subject *subject, const WeftJobSpec *spec, WeftPurpose purpose, WeftError *error);
void subject_close(Subject *subject);

/* Makes the trainer, in place of any earlier one. */
WeftStatus subject_compile(Subject *subject, WeftError *error);

static inline bool has_data(const WeftData *data, const WeftDataset *own) {
    return own || data->n_inputs || data->n_arrays || data->target;
}

/* All samples of `own`, or else of `data`, which the subject then keeps open. It has room for two. */
WeftStatus subject_samples(Subject *subject, const WeftData *data, WeftDataset *own, Samples *out,
                           WeftError *error);

/* Makes the trainer take the samples where `dataset` has them, and follows them through its graph. */
WeftStatus subject_follow(Subject *subject, const WeftDataset *dataset, WeftError *error);

/* Says so, if cross-entropy has looked behind a softmax. */
void note_logits(const WeftProgram *program, WeftNotes notes);
