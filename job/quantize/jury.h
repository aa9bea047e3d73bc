/* Batches with the original's answers to them, by which other models are judged. */
#pragma once

#include "job/data/samples.h"
#include "job/difference.h"
#include <weft/quantize.h>

typedef struct {
    BatchBuffer buffer;
    size_t real, fed; /* the rest repeat a sample, for a model that takes one size of batch */
    WeftTensor *answers;
} Exhibit;

typedef struct {
    const char *name;
    int sample_axis;
} Judged;

typedef struct {
    const WeftQuantizationSpec *spec; /* its options are set */
    Arena arena;
    WeftProgram *program; /* of the original */
    WeftRequest *request;
    WeftDataset *dataset, *own_dataset;
    size_t batch;
    bool is_fixed;
    int *output_axes;
    ARRAY(Judged) outputs; /* those that have floats */
    ARRAY(Exhibit) exhibits;
    size_t samples;
} Jury;

/* Opens the data, and settles the batch in the spec's options. jury_close() must follow, even a failure. */
WeftStatus jury_open(Jury *jury, const WeftQuantizationSpec *spec, const WeftModel *model, WeftError *error);
void jury_close(Jury *jury);

/* The batch from `first` on. */
WeftStatus read_exhibit(const Jury *jury, const Samples *samples, size_t first, Exhibit *out,
                        WeftError *error);

/* Keeps the samples and the original's answers, as far as they fit in a fixed amount of memory. */
WeftStatus jury_hear(Jury *jury, const Samples *samples, WeftError *error);

/* On about `samples` of them. `differences` gets one for each output, and `seconds`, if given, the time that
 * the original and `model` take for a batch. */
WeftStatus jury_judge(Jury *jury, const WeftModel *model, size_t samples, Difference differences[],
                      double seconds[2], WeftError *error);

static inline WeftStatus after_run(const WeftQuantizationSpec *spec, WeftError *error) {
    return spec->on_run ? spec->on_run(spec->context, error) : WEFT_OK;
}
