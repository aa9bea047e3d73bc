/* An export often declares the batch that it was traced with, though its graph would take any. Whether it
 * does is found by trying: a double batch must give the outputs of its two halves. */
#include "train/training.h"
#include <math.h>
#include <stdlib.h>

typedef struct {
    const WeftProgram *program;
    WeftRequest *requests[3]; /* the two halves, and the whole */
    BatchBuffer batches[3];
} Trial;

static bool run_part(Trial *trial, int part, const Samples *samples, size_t first, size_t count) {
    const WeftPort *port;
    BatchBuffer *batch = &trial->batches[part];
    if (weft_request_new((WeftProgram *)trial->program, &trial->requests[part], NULL) != WEFT_OK ||
        read_batch(samples, first, count, 0, batch, NULL) != WEFT_OK)
        return false;
    for (size_t i = 0; (port = weft_program_input(trial->program, i)); i++)
        for (const WeftFeed *feed = batch->feeds; feed < batch->feeds + batch->n_feeds; feed++)
            if (same_text(feed->name, port->name) &&
                weft_request_set_input(trial->requests[part], feed->name, &feed->tensor, NULL) != WEFT_OK)
                return false;
    return weft_request_run(trial->requests[part], NULL) == WEFT_OK;
}

/* NULL if it is not made of numbers. */
static double *as_doubles(const WeftTensor *tensor) {
    WeftTensor wide = {WEFT_FLOAT64, tensor->shape, allocate(weft_tensor_elements(tensor), sizeof(double))};
    if (weft_tensor_convert(tensor, &wide, NULL) == WEFT_OK)
        return wide.data;
    free(wide.data);
    return NULL;
}

/* The halves follow each other in the whole, or else it is a loss, and their mean. */
static bool output_agrees(const Trial *trial, const char *name) {
    const WeftTensor *half = weft_request_output(trial->requests[0], name);
    const WeftTensor *other = weft_request_output(trial->requests[1], name);
    const WeftTensor *both = weft_request_output(trial->requests[2], name);
    AUTO_FREE double *first = as_doubles(half), *second = as_doubles(other), *whole = as_doubles(both);
    size_t n = weft_tensor_elements(half), total = weft_tensor_elements(both);
    if (!first || !second || !whole || weft_tensor_elements(other) != n)
        return false;
    double tolerance = weft_type_size(both->type) == 2 ? 1e-2 : 1e-4, largest = 0, miss = 0;
    if (total == 1 && n == 1)
        return fabs(whole[0] - (first[0] + second[0]) / 2) <= tolerance * fabs(whole[0]);
    if (total != 2 * n || both->shape.rank == 0 || both->shape.dims[0] != 2 * half->shape.dims[0])
        return false;
    for (size_t i = 0; i < total; i++) {
        largest = fmax(largest, fabs(whole[i]));
        miss = fmax(miss, fabs(whole[i] - (i < n ? first[i] : second[i - n])));
    }
    return miss <= tolerance * largest;
}

bool batch_can_be_freed(const Session *session, const Samples *samples, size_t unit) {
    WeftOptions *options;
    WeftProgram *program = NULL;
    if (samples->count < 2 * unit || weft_options_new(&options, NULL) != WEFT_OK)
        return false;
    weft_options_set_threads(options, 1);
    weft_options_free_batch(options, true);
    bool agrees = weft_compile(session->model, options, &program, NULL) == WEFT_OK;
    Trial trial = {program};
    agrees = agrees && run_part(&trial, 2, samples, 0, 2 * unit) && run_part(&trial, 0, samples, 0, unit) &&
             run_part(&trial, 1, samples, unit, unit) && weft_program_output_name(program, 0);
    for (size_t i = 0; agrees && weft_program_output_name(program, i); i++)
        agrees = output_agrees(&trial, weft_program_output_name(program, i));
    for (size_t i = 0; i < COUNT(trial.requests); i++) {
        weft_request_free(trial.requests[i]);
        batch_buffer_free(&trial.batches[i]);
    }
    weft_program_free(program);
    weft_options_free(options);
    return agrees;
}
