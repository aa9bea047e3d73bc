/* A model's answers for a whole data set, as a file. This is part of libweft-job. */
#ifndef WEFT_PREDICT_H
#define WEFT_PREDICT_H

#include <weft/data.h>

/* Zero is the default of every field but `model`, `data` and `output`. */
typedef struct {
    const WeftModel *model; /* it stays as it is */
    WeftOptions *options;   /* the job adds its own settings to them. May be NULL */
    WeftData data;
    size_t batch; /* samples at a time. 0: 32, or what the model insists on */

    /* A .csv, .tsv or .jsonl file gets a row for each sample, in memory that does not grow with them. An .npz
     * file, or else a folder of output_0.pb, ..., gets whole arrays. */
    const char *output;
    size_t top;         /* a classifier's rows have only so many of its best classes */
    bool keeps_outputs; /* or its outputs as they are, like those of any other model */

    WeftNotes notes;

    /* After each batch. A failure ends the job, and leaves `output` as it was. May be NULL. */
    WeftStatus (*on_batch)(void *context, size_t done, size_t total, WeftError *error);
    void *context;
} WeftPredictionSpec;

/* `spec` is borrowed for this call only. */
WEFT_API WEFT_NODISCARD WeftStatus weft_predict(const WeftPredictionSpec *spec, WeftError *error);

#endif
