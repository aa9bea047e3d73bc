#include "job/predict/batches.h"

#include "job/data/samples.h"
#include <weft/file.h>

enum { USUAL_BATCH = 32 };

/* ---- The batch ---- */

static size_t count_outputs(const WeftProgram *program) {
    size_t count = 0;
    while (weft_program_output_name(program, count))
        count++;
    return count;
}

static WeftStatus take_declared_batch(Prediction *p, const WeftSampleReport *report, WeftError *error) {
    size_t declared = report->declared_batch, count = p->dataset->count;
    p->batch = declared;
    p->is_fixed = true;
    if (p->spec->batch && p->spec->batch != declared && count >= 2 * declared)
        return error_set(error, WEFT_INVALID, "the model takes only batches of %zu", declared);
    if (*report->mixing && count % declared)
        return error_set(error, WEFT_INVALID,
                         "the model takes only batches of %zu, and %s, so the last %zu cannot be run alone",
                         declared, report->mixing, count % declared);
    return WEFT_OK;
}

WeftStatus choose_batch(Prediction *p, const WeftProgram *program, bool *recompiles, WeftError *error) {
    const WeftPredictionSpec *spec = p->spec;
    const WeftDataset *dataset = p->dataset;
    WeftSampleReport report;
    if (!(p->output_axes = ARENA_NEW(&p->arena, int, count_outputs(program))))
        return arena_error(&p->arena, error);
    TRY(weft_program_follow_samples(program, dataset->columns, dataset->n_columns, dataset->sample_axes,
                                    p->output_axes, &report, error));
    *recompiles = set_sample_axes(spec->options, dataset);
    if (!report.takes_any_batch)
        return take_declared_batch(p, &report, error);
    p->batch = spec->batch ? spec->batch : USUAL_BATCH;
    if (report.is_seen_to_mix && !spec->batch && dataset->count > p->batch)
        return error_set(error, WEFT_INVALID,
                         "%s, so the results depend on the batch: name one, such as all %zu samples",
                         report.mixing, dataset->count);
    if (dataset->count > p->batch)
        note_mixing(&report, "results", p->batch, spec->notes);
    if (report.declared_batch) {
        weft_options_free_batch(spec->options, true);
        *recompiles = true;
    }
    return WEFT_OK;
}

/* ---- Running ---- */

/* Sees the tensor as [before, length, after], with `middle` the first axis of the middle part and `end` that
 * of the last, and makes it [length, before, after]. */
static bool swap_leading_axes(WeftTensor *tensor, int middle, int end, Arena *arena) {
    WeftShape old = tensor->shape;
    size_t sizes[] = {1, 1, weft_type_size(tensor->type)};
    for (int axis = 0; axis < old.rank; axis++) {
        sizes[(axis >= middle) + (axis >= end)] *= (size_t)old.dims[axis];
        if (axis < end)
            tensor->shape.dims[(axis + end - middle) % end] = old.dims[axis];
    }
    const char *from = tensor->data;
    char *to = tensor->data = arena_alloc(arena, sizes[0] * sizes[1], sizes[2]);
    for (size_t i = 0; to && i < sizes[0] * sizes[1]; i++)
        copy_bytes(to + (i % sizes[1] * sizes[0] + i / sizes[1]) * sizes[2], from + i * sizes[2], sizes[2]);
    return to;
}

WeftStatus output_by_rows(const Prediction *p, size_t index, size_t fed, Arena *scratch, WeftTensor *out,
                          WeftError *error) {
    const char *name = weft_program_output_name(p->program, index);
    int axis = MAX(p->output_axes[index], 0); /* where none was seen, the first may still fit */
    *out = *weft_request_output(p->request, name);
    if (out->type >= WEFT_SEQUENCE || out->shape.rank <= axis || (size_t)out->shape.dims[axis] != fed)
        return error_set(error, WEFT_INVALID, "output '%s' is %s for %zu samples, so it has no row for each",
                         name_label(name).text, tensor_label(out->type, &out->shape).text, fed);
    return !axis || swap_leading_axes(out, axis, axis + 1, scratch) ? WEFT_OK : arena_error(scratch, error);
}

static WeftStatus run_feeds(Prediction *p, const BatchBuffer *buffer, WeftError *error) {
    for (const WeftFeed *feed = buffer->feeds; feed < buffer->feeds + buffer->n_feeds; feed++)
        TRY(weft_request_set_input(p->request, feed->name, &feed->tensor, error));
    return p->run ? p->run(p->spec->context, error) : weft_request_run(p->request, error);
}

static WeftTensor first_rows(const WeftTensor *tensor, size_t count) {
    WeftTensor rows = *tensor;
    rows.shape.dims[0] = (int64_t)count;
    return rows;
}

/* ---- Whole arrays ---- */

static WeftStatus gather_output(Prediction *p, size_t index, size_t first, size_t count, size_t fed,
                                WeftError *error) {
    const char *name = weft_program_output_name(p->program, index);
    SCOPED_ARENA(scratch);
    WeftTensor output, *whole = &p->gathered[index];
    if (fed == p->dataset->count && count == fed) {
        *whole = *weft_request_output(p->request, name);
        return WEFT_OK;
    }
    TRY(error_context(error, output_by_rows(p, index, fed, &scratch, &output, error),
                      "%zu samples do not fit one --batch", p->dataset->count));
    WeftTensor all = first_rows(&output, p->dataset->count);
    size_t size = weft_tensor_bytes(&output) / fed;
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
    const char **rows = memcpy((char *)whole->data + first * size, output.data, count * size);
    for (size_t i = 0; whole->type == WEFT_STRING && i < count * size / sizeof *rows; i++)
        if (!(rows[i] = arena_text(&p->arena, rows[i])))
            return arena_error(&p->arena, error);
    int axis = p->output_axes[index];
    if (axis > 0 && first + count == p->dataset->count && !swap_leading_axes(whole, 1, axis + 1, &p->arena))
        return arena_error(&p->arena, error);
    return WEFT_OK;
}

static WeftStatus gather(Prediction *p, size_t first, size_t count, size_t fed, WeftError *error) {
    size_t n_outputs = count_outputs(p->program);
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
    /* Whoever owns a stream reports its failure. */
    for (size_t first = 0, count; first < samples.count && !(stream && ferror(stream)); first += count) {
        count = MIN(p->batch, samples.count - first);
        size_t fed = p->is_fixed ? p->batch : count;
        TRY(read_padded(&samples, first, count, fed, &buffer, error));
        expect_batch(&samples, first + count, p->batch, 0);
        TRY(run_feeds(p, &buffer, error));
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
    TRY(outputs_check_count(p->program, path, error));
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
    TRY(choose_batch(p, *program, &recompiles, error));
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
