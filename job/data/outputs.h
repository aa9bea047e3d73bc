/* Writing a request's outputs and anchors: to an .npy or .npz file, or to a folder of output_0.pb, ... */
#pragma once

#include "job/words.h"

typedef struct {
    const WeftModel *model;
    const WeftProgram *program;
    const WeftRequest *request;
    const WeftTensor *gathered; /* in place of the request's: one for each output */
} Results;

const WeftTensor *result_at(const Results *results, size_t index);

/* For refusing `path` before any work. */
WeftStatus outputs_check(const char *path, WeftError *error);
WeftStatus outputs_check_count(const WeftProgram *program, const char *path, WeftError *error);

WeftStatus outputs_write(const Results *results, const char *path, WeftError *error);
