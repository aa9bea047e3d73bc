#include "job/quantize/jury.h"

#include "base/clock.h"
#include "job/data/kinds.h"
#include <math.h>

enum {
    USUAL_BATCH = 8,        /* calibration holds every activation of a batch at once */
    MOST_BYTES = 512 << 20, /* of exhibits: a language model's logits are large */
    TIMING_NS = 500 * 1000 * 1000,
    LEAST_TIMED_RUNS = 3,
};

/* ---- The data ---- */

static WeftStatus choose_batch_size(Jury *jury, const WeftSampleReport *report, WeftError *error) {
    size_t declared = report->declared_batch, wanted = jury->spec->batch;
    jury->batch = wanted                               ? wanted
                  : declared                           ? declared
                  : is_for_language(&jury->spec->data) ? 1
                                                       : USUAL_BATCH;
    jury->is_fixed = jury->batch == declared;
    if (declared && !jury->is_fixed && !report->takes_any_batch)
        return error_set(error, WEFT_INVALID, "the model takes only batches of %zu", declared);
    if (declared && !jury->is_fixed)
        weft_options_free_batch(jury->spec->options, true);
    return WEFT_OK;
}

WeftStatus jury_open(Jury *jury, const WeftQuantizationSpec *spec, const WeftModel *model, WeftError *error) {
    *jury = (Jury){spec};
    TRY(weft_compile(model, spec->options, &jury->program, error));
    if (!spec->dataset)
        TRY(weft_dataset_open(&spec->data, model, jury->program, spec->notes, &jury->own_dataset, error));
    const WeftDataset *dataset = jury->dataset = spec->dataset ? spec->dataset : jury->own_dataset;
    if (!dataset->count)
        return error_set(error, WEFT_INVALID, "the data has no samples");
    size_t n_outputs = 0;
    while (weft_program_output_name(jury->program, n_outputs))
        n_outputs++;
    if (!(jury->output_axes = ARENA_NEW(&jury->arena, int, n_outputs)))
        return arena_error(&jury->arena, error);
    WeftSampleReport report;
    TRY(weft_program_follow_samples(jury->program, dataset->columns, dataset->n_columns, dataset->sample_axes,
                                    jury->output_axes, &report, error));
    set_sample_axes(spec->options, dataset);
    TRY(choose_batch_size(jury, &report, error));
    weft_program_free(jury->program);
    TRY(weft_compile(model, spec->options, &jury->program, error));
    return weft_request_new(jury->program, &jury->request, error);
}

void jury_close(Jury *jury) {
    EACH (exhibit, jury->exhibits)
        batch_buffer_free(&exhibit->buffer);
    weft_request_free(jury->request);
    weft_program_free(jury->program);
    weft_dataset_free(jury->own_dataset);
    arena_free(&jury->arena);
}

WeftStatus read_exhibit(const Jury *jury, const Samples *samples, size_t first, Exhibit *out,
                        WeftError *error) {
    out->real = MIN(jury->batch, samples->count - first);
    out->fed = jury->is_fixed ? jury->batch : out->real;
    TRY(read_padded(samples, first, out->real, out->fed, &out->buffer, error));
    expect_batch(samples, first + out->real, jury->batch, 0);
    return WEFT_OK;
}

static WeftStatus run_on(const Jury *jury, WeftRequest *request, const Exhibit *exhibit, WeftError *error) {
    for (size_t i = 0; i < exhibit->buffer.n_feeds; i++)
        TRY(weft_request_set_input(request, exhibit->buffer.feeds[i].name, &exhibit->buffer.feeds[i].tensor,
                                   error));
    TRY(weft_request_run(request, error));
    return after_run(jury->spec, error);
}

/* ---- The original's answers ---- */

static WeftStatus list_outputs(Jury *jury, WeftError *error) {
    const char *name;
    for (size_t i = 0; (name = weft_program_output_name(jury->program, i)); i++)
        if (strstr(weft_type_name(weft_request_output(jury->request, name)->type), "float") &&
            !ARRAY_PUSH(&jury->arena, &jury->outputs, (Judged){name, MAX(jury->output_axes[i], 0)}))
            return arena_error(&jury->arena, error);
    return WEFT_OK;
}

static WeftStatus keep_answers(Jury *jury, Exhibit *exhibit, WeftError *error) {
    Arena *arena = &exhibit->buffer.arena;
    if (!(exhibit->answers = ARENA_NEW(arena, WeftTensor, jury->outputs.count)))
        return arena_error(arena, error);
    for (size_t i = 0; i < jury->outputs.count; i++) {
        WeftTensor *answer = &exhibit->answers[i];
        *answer = *weft_request_output(jury->request, jury->outputs.items[i].name);
        if (!(answer->data = arena_copy(arena, answer->data, weft_tensor_bytes(answer))))
            return arena_error(arena, error);
    }
    return WEFT_OK;
}

WeftStatus jury_hear(Jury *jury, const Samples *samples, WeftError *error) {
    for (size_t bytes = 0; jury->samples < samples->count && bytes < MOST_BYTES;) {
        if (!ARRAY_PUSH(&jury->arena, &jury->exhibits, (Exhibit){0}))
            return arena_error(&jury->arena, error);
        Exhibit *exhibit = &jury->exhibits.items[jury->exhibits.count - 1];
        TRY(read_exhibit(jury, samples, jury->samples, exhibit, error));
        TRY(run_on(jury, jury->request, exhibit, error));
        if (!jury->samples)
            TRY(list_outputs(jury, error));
        TRY(keep_answers(jury, exhibit, error));
        jury->samples += exhibit->real;
        bytes += exhibit->buffer.arena.reserved;
    }
    return WEFT_OK;
}

/* ---- Another model's ---- */

static WeftStatus compare(Jury *jury, WeftRequest *request, size_t samples, Difference differences[],
                          WeftError *error) {
    memset(differences, 0, jury->outputs.count * sizeof *differences);
    for (size_t at = 0, done = 0; at < jury->exhibits.count && done < samples;
         done += jury->exhibits.items[at++].real) {
        const Exhibit *exhibit = &jury->exhibits.items[at];
        TRY(run_on(jury, request, exhibit, error));
        for (size_t i = 0; i < jury->outputs.count; i++) {
            const Judged *output = &jury->outputs.items[i];
            TRY(difference_add(&differences[i], exhibit->answers[i],
                               *weft_request_output(request, output->name), (Tolerance){0},
                               (Filling){exhibit->real, exhibit->fed, output->sample_axis}, error));
        }
    }
    return WEFT_OK;
}

/* In turns, so that whatever else the machine does slows both. */
static WeftStatus time_both(Jury *jury, WeftRequest *request, double seconds[2], WeftError *error) {
    WeftRequest *requests[] = {jury->request, request};
    seconds[0] = seconds[1] = INFINITY;
    uint64_t end = clock_ns() + TIMING_NS;
    for (int turn = 0; turn < LEAST_TIMED_RUNS || (turn < 100 && clock_ns() < end); turn++)
        for (int side = 0; side < 2; side++) {
            uint64_t start = clock_ns();
            TRY(run_on(jury, requests[side], jury->exhibits.items, error));
            seconds[side] = fmin(seconds[side], (double)(clock_ns() - start) * 1e-9);
        }
    return WEFT_OK;
}

WeftStatus jury_judge(Jury *jury, const WeftModel *model, size_t samples, Difference differences[],
                      double seconds[2], WeftError *error) {
    WeftProgram *program;
    WeftRequest *request;
    TRY(weft_compile(model, jury->spec->options, &program, error));
    WeftStatus status = weft_request_new(program, &request, error);
    if (status == WEFT_OK)
        status = compare(jury, request, samples, differences, error);
    if (status == WEFT_OK && seconds)
        status = time_both(jury, request, seconds, error);
    weft_request_free(request);
    weft_program_free(program);
    return status;
}
