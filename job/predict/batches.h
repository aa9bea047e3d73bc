/* weft_predict() in its steps, for a front end that has its own request to watch. */
#pragma once

#include "job/data/outputs.h"
#include <stdio.h>
#include <weft/predict.h>

typedef struct {
    const WeftPredictionSpec *spec; /* its model is prepared, and its `output` may be NULL */
    WeftDataset *dataset;
    const WeftProgram *program;
    WeftRequest *request;
    FILE *stream; /* without an `output`, it gets the rows as CSV */

    /* In place of weft_request_run(), with the spec's context. May be NULL. */
    WeftStatus (*run)(void *context, WeftError *error);

    /* choose_batch() sets these. */
    size_t batch;
    bool is_fixed; /* the model takes no other, so the last is filled up */
    int *output_axes;

    /* Unless rows are written: one for each output of the program, with all samples. */
    WeftTensor *gathered;
    Arena arena;
} Prediction;

/* Sets `*recompiles` if it has changed the spec's options. */
WeftStatus choose_batch(Prediction *prediction, const WeftProgram *program, bool *recompiles,
                        WeftError *error);

WeftStatus predict_batches(Prediction *prediction, WeftError *error);

/* An output of the last run, with its `fed` samples along the first axis. It fails if it has no such rows. */
WeftStatus output_by_rows(const Prediction *prediction, size_t index, size_t fed, Arena *scratch,
                          WeftTensor *out, WeftError *error);

/* Frees the data set too. */
void prediction_free(Prediction *prediction);

/* ---- rows.c ---- */

bool is_rows_name(const char *path);

typedef struct RowWriter RowWriter;

/* It lives in the prediction's arena. */
WeftStatus row_writer_new(Prediction *prediction, FILE *stream, RowWriter **out, WeftError *error);

/* The first `count` of the `fed` samples in the request's outputs, which are those from `first` on. */
WeftStatus write_rows(RowWriter *writer, size_t first, size_t count, size_t fed, WeftError *error);
