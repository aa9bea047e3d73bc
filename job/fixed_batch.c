/* An export often declares the batch that it was traced with, though its graph would take any. Whether it
 * does is found by trying: a double batch must give the outputs of its two halves. */
#include "job/fixed_batch.h"

#include "job/data/compare.h"
#include <math.h>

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

/* The halves follow each other in the whole, or else it is a loss, and their mean. */
static bool output_agrees(const Trial *trial, const char *name) {
    const WeftTensor *half = weft_request_output(trial->requests[0], name);
    const WeftTensor *other = weft_request_output(trial->requests[1], name);
    const WeftTensor *both = weft_request_output(trial->requests[2], name);
    SCOPED_ARENA(scratch);
    size_t n, n_other, total;
    const double *first = numbers_in(&scratch, half, &n), *second = numbers_in(&scratch, other, &n_other);
    const double *whole = numbers_in(&scratch, both, &total);
    if (n == 0 || n_other != n)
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

bool batch_can_be_freed(const WeftModel *model, const Samples *samples, size_t unit) {
    WeftOptions *options;
    WeftProgram *program = NULL;
    if (samples->count < 2 * unit || weft_options_new(&options, NULL) != WEFT_OK)
        return false;
    weft_options_set_threads(options, 1);
    weft_options_free_batch(options, true);
    bool agrees = weft_compile(model, options, &program, NULL) == WEFT_OK;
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
