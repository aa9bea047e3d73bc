#include "job/predict/batches.h"

#include "job/data/compare.h"
#include "job/fixed_batch.h"
#include <weft/file.h>

enum { USUAL_BATCH = 32 };

/* ---- The batch ---- */

static size_t declared_batch(const Prediction *p) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_input(p->spec->model, i)); i++)
        if (same_text(port->name, p->dataset->columns[0].name) && port->shape.rank > 0)
            return (size_t)MAX(port->shape.dims[0], 0);
    return 0;
}

WeftStatus choose_batch(Prediction *p, bool *recompiles, WeftError *error) {
    const WeftPredictionSpec *spec = p->spec;
    size_t declared = declared_batch(p);
    Samples samples = all_samples(p->dataset);
    p->batch = spec->batch ? spec->batch : USUAL_BATCH;
    *recompiles = declared && batch_can_be_freed(spec->model, &samples, declared);
    if (*recompiles)
        weft_options_free_batch(spec->options, true);
    p->is_fixed = declared && !*recompiles;
    if (!p->is_fixed)
        return WEFT_OK;
    p->batch = declared;
    if (spec->batch && spec->batch != declared && samples.count >= 2 * declared)
        return error_set(error, WEFT_INVALID, "the model takes only batches of %zu", declared);
    return WEFT_OK;
}

/* ---- Running ---- */

WeftStatus require_rows(const char *name, const WeftTensor *output, size_t fed, WeftError *error) {
    if (output->type < WEFT_SEQUENCE && output->shape.rank > 0 && (size_t)output->shape.dims[0] == fed)
        return WEFT_OK;
    return error_set(error, WEFT_INVALID, "output '%s' is %s for %zu samples, so it has no row for each",
                     name_label(name).text, tensor_label(output->type, &output->shape).text, fed);
}

static WeftStatus run_feeds(Prediction *p, const BatchBuffer *buffer, WeftError *error) {
    for (const WeftFeed *feed = buffer->feeds; feed < buffer->feeds + buffer->n_feeds; feed++)
        TRY(weft_request_set_input(p->request, feed->name, &feed->tensor, error));
    return p->run ? p->run(p->spec->context, error) : weft_request_run(p->request, error);
}

/* Fills the rows from `count` on with the first, or with zeros. */
static void fill_up(BatchBuffer *buffer, size_t count, size_t batch, bool with_zeros) {
    for (WeftFeed *feed = buffer->feeds; feed < buffer->feeds + buffer->n_feeds; feed++) {
        feed->tensor.shape.dims[0] = (int64_t)batch;
        char *rows = feed->tensor.data;
        size_t size = weft_tensor_bytes(&feed->tensor) / batch;
        for (size_t i = count; i < batch; i++)
            if (with_zeros && feed->tensor.type != WEFT_STRING)
                memset(rows + i * size, 0, size);
            else
                memcpy(rows + i * size, rows, size);
    }
}

static WeftTensor first_rows(const WeftTensor *tensor, size_t count) {
    WeftTensor rows = *tensor;
    rows.shape.dims[0] = (int64_t)count;
    return rows;
}

/* Filling is harmless only if samples do not affect each other, so two fillings must give the same answers.
 */
static WeftStatus run_filled(Prediction *p, BatchBuffer *buffer, size_t count, WeftError *error) {
    SCOPED_ARENA(scratch);
    ARRAY(WeftTensor) others = {0};
    fill_up(buffer, count, p->batch, true);
    TRY(run_feeds(p, buffer, error));
    const char *name;
    for (size_t i = 0; (name = weft_program_output_name(p->program, i)); i++) {
        TRY(require_rows(name, weft_request_output(p->request, name), p->batch, error));
        WeftTensor rows = first_rows(weft_request_output(p->request, name), count);
        if (!(rows.data = arena_copy(&scratch, rows.data, weft_tensor_bytes(&rows))) ||
            !ARRAY_PUSH(&scratch, &others, rows))
            return arena_error(&scratch, error);
    }
    fill_up(buffer, count, p->batch, false);
    TRY(run_feeds(p, buffer, error));
    for (size_t i = 0; i < others.count; i++) {
        name = weft_program_output_name(p->program, i);
        TRY(require_rows(name, weft_request_output(p->request, name), p->batch, error));
        WeftTensor rows = first_rows(weft_request_output(p->request, name), count);
        Tolerance rounding = {.of_peak = 1e-5, .allows_rounding = true};
        if (rows.type != WEFT_STRING &&
            compare_values(&rows, &others.items[i], rounding, &(WeftError){0}) != WEFT_OK)
            return error_set(
                error, WEFT_INVALID,
                "the model takes %zu samples at a time and mixes them, so the last %zu cannot be run alone",
                p->batch, count);
    }
    return WEFT_OK;
}

/* ---- Whole arrays ---- */

static WeftStatus gather_output(Prediction *p, size_t index, size_t first, size_t count, size_t fed,
                                WeftError *error) {
    const char *name = weft_program_output_name(p->program, index);
    const WeftTensor *output = weft_request_output(p->request, name);
    WeftTensor *whole = &p->gathered[index];
    if (fed == p->dataset->count && count == fed) {
        *whole = *output;
        return WEFT_OK;
    }
    TRY(error_context(error, require_rows(name, output, fed, error), "%zu samples do not fit one --batch",
                      p->dataset->count));
    WeftTensor all = first_rows(output, p->dataset->count);
    size_t size = weft_tensor_bytes(output) / fed;
    if (first == 0) {
        *whole = all;
        if (!(whole->data = arena_alloc(&p->arena, p->dataset->count, size)))
            return arena_error(&p->arena, error);
    }
    if (all.shape.rank != whole->shape.rank ||
        memcmp(all.shape.dims, whole->shape.dims, (size_t)all.shape.rank * sizeof(int64_t)) != 0)
        return error_set(
            error, WEFT_INVALID,
            "output '%s' has another shape in each batch, so it makes no array: write a .jsonl file",
            name_label(name).text);
    const char **rows = memcpy((char *)whole->data + first * size, output->data, count * size);
    for (size_t i = 0; whole->type == WEFT_STRING && i < count * size / sizeof *rows; i++)
        if (!(rows[i] = arena_text(&p->arena, rows[i])))
            return arena_error(&p->arena, error);
    return WEFT_OK;
}

static WeftStatus gather(Prediction *p, size_t first, size_t count, size_t fed, WeftError *error) {
    size_t n_outputs = 0;
    while (weft_program_output_name(p->program, n_outputs))
        n_outputs++;
    if (first == 0 && !(p->gathered = ARENA_NEW(&p->arena, WeftTensor, n_outputs)))
        return arena_error(&p->arena, error);
    for (size_t i = 0; i < n_outputs; i++)
        TRY(gather_output(p, i, first, count, fed, error));
    return WEFT_OK;
}

/* ---- All batches ---- */

static WeftStatus take_batches(Prediction *p, FILE *stream, WeftError *error) {
    SCOPED_BUFFER(buffer);
    RowWriter *writer = NULL;
    Samples samples = all_samples(p->dataset);
    if (stream)
        TRY(row_writer_new(p, stream, &writer, error));
    TRY(batch_buffer_reserve(&buffer, p->dataset, p->is_fixed ? p->batch : MIN(p->batch, samples.count),
                             error));
    /* Whoever owns a stream reports its failure. */
    for (size_t first = 0, count; first < samples.count && !(stream && ferror(stream)); first += count) {
        count = MIN(p->batch, samples.count - first);
        size_t fed = p->is_fixed ? p->batch : count;
        TRY(read_batch(&samples, first, count, 0, &buffer, error));
        expect_batch(&samples, first + count, p->batch, 0);
        TRY(fed > count ? run_filled(p, &buffer, count, error) : run_feeds(p, &buffer, error));
        TRY(writer ? write_rows(writer, first, count, fed, error) : gather(p, first, count, fed, error));
        if (p->spec->on_batch)
            TRY(p->spec->on_batch(p->spec->context, first + count, samples.count, error));
    }
    return WEFT_OK;
}

WeftStatus predict_batches(Prediction *p, WeftError *error) {
    const char *path = p->spec->output;
    if (!path)
        return take_batches(p, p->stream, error);
    if (is_rows_name(path)) {
        WeftFile *file;
        TRY(weft_file_create(path, &file, error));
        return weft_file_close(file, take_batches(p, weft_file_stream(file), error), error);
    }
    TRY(take_batches(p, NULL, error));
    return outputs_write(&(Results){.model = p->spec->model, .program = p->program, .gathered = p->gathered},
                         path, error);
}

void prediction_free(Prediction *p) {
    weft_dataset_free(p->dataset);
    arena_free(&p->arena);
}

/* ---- The whole job ---- */

static WeftStatus compile_and_predict(Prediction *p, WeftProgram **program, WeftError *error) {
    const WeftPredictionSpec *spec = p->spec;
    bool recompiles;
    TRY(weft_compile(spec->model, spec->options, program, error));
    TRY(weft_dataset_open(&spec->data, spec->model, *program, spec->notes, &p->dataset, error));
    TRY(choose_batch(p, &recompiles, error));
    if (recompiles) {
        weft_program_free(*program);
        TRY(weft_compile(spec->model, spec->options, program, error));
    }
    p->program = *program;
    TRY(weft_request_new(*program, &p->request, error));
    return predict_batches(p, error);
}

WeftStatus weft_predict(const WeftPredictionSpec *spec, WeftError *error) {
    if (!spec->model || !spec->output)
        return error_set(error, WEFT_INVALID, "predictions need a model and an output");
    TRY(is_rows_name(spec->output) ? WEFT_OK : outputs_check(spec->output, error));
    WeftModel *model = weft_model_retain(spec->model);
    WeftPredictionSpec own = *spec;
    Prediction prediction = {.spec = &own};
    WeftProgram *program = NULL;
    WeftStatus status = weft_data_prepare(&spec->data, WEFT_FOR_RUNNING, &model, spec->notes, error);
    own.model = model;
    if (status == WEFT_OK && !own.options)
        status = weft_options_new(&own.options, error);
    if (status == WEFT_OK)
        status = compile_and_predict(&prediction, &program, error);
    prediction_free(&prediction);
    weft_request_free(prediction.request);
    weft_program_free(program);
    if (!spec->options)
        weft_options_free(own.options);
    weft_model_free(model);
    return status;
}
