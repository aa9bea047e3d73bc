/* The whole job: calibrating, choosing the layers that stay in float32, and the verdict. */
#include "job/quantize/jury.h"

#include "job/data/kinds.h"
#include <math.h>
#include <stdlib.h>
#include <weft/adapters.h>

enum { USUAL_SAMPLES = 256, USUAL_SEQUENCES = 16, SAMPLES_FOR_EACH_LAYER = 32 };

/* Where the caller sets no limit. Rounding seldom costs a tenth of this, so a model below it is broken. */
#define SANE_COSINE 0.9

typedef struct {
    WeftQuantization result; /* first, since it is what the caller holds */
    Arena arena;
} Outcome;

typedef struct {
    WeftQuantizationSpec spec;
    Outcome *outcome;
    WeftModel *model;
    WeftQuantizer *quantizer;
    Jury jury;
    WeftJudgedLayer *layers;
    WeftJudgedLayer **ranking; /* those that can be quantized, the most harmful first */
    size_t n_ranked;
    bool *stays_float;
    Difference *differences;
} Job;

static bool has_data(const WeftQuantizationSpec *spec) {
    return spec->dataset || spec->data.n_inputs || spec->data.n_arrays;
}

static bool has_limits(const WeftQuantizationSpec *spec) {
    return spec->min_agreement > 0 || spec->min_cosine > 0;
}

static WeftStatus check_spec(const WeftQuantizationSpec *spec, WeftError *error) {
    bool are_fractions = spec->min_agreement >= 0 && spec->min_agreement <= 1 && spec->min_cosine >= 0 &&
                         spec->min_cosine <= 1;
    const char *fault = !spec->model ? "the job has no model"
                        : weft_model_adapter(spec->model, 0)
                            ? "the model has adapters: save it, which merges them, and load that file"
                        : !are_fractions ? "the least agreement and cosine lie between 0 and 1"
                        : has_data(spec) ? NULL
                        : spec->settings.form == WEFT_STATIC_INT8
                            ? "the static form needs data to calibrate on; dynamic, int4 and float16 do not"
                        : has_limits(spec) || spec->float_layers
                            ? "finding the layers that hurt most needs data"
                        : spec->samples || spec->batch ? "samples and batches need data"
                                                       : NULL;
    return fault ? error_set(error, WEFT_INVALID, "%s", fault) : WEFT_OK;
}

/* ---- Before any is made ---- */

static WeftStatus list_layers(Job *job, WeftError *error) {
    Arena *arena = &job->outcome->arena;
    size_t count = 0;
    while (weft_quantizer_layer(job->quantizer, count))
        count++;
    job->layers = ARENA_NEW(arena, WeftJudgedLayer, count);
    job->ranking = ARENA_NEW(arena, WeftJudgedLayer *, count);
    job->stays_float = ARENA_NEW(arena, bool, count);
    if (!job->layers || !job->ranking || !job->stays_float)
        return arena_error(arena, error);
    for (size_t i = 0; i < count; i++) {
        WeftLayer layer = *weft_quantizer_layer(job->quantizer, i);
        if (!(layer.name = arena_text(arena, layer.name)) || !(layer.type = arena_text(arena, layer.type)))
            return arena_error(arena, error);
        job->layers[i] = (WeftJudgedLayer){layer, NAN};
        if (!layer.why_float)
            job->ranking[job->n_ranked++] = &job->layers[i];
    }
    job->outcome->result.layers = job->layers;
    job->outcome->result.n_layers = count;
    if (job->spec.float_layers >= job->n_ranked)
        return error_set(error, WEFT_INVALID,
                         "only %zu layers can be quantized, so %zu cannot stay in float32", job->n_ranked,
                         job->spec.float_layers);
    return WEFT_OK;
}

static WeftStatus calibrate(Job *job, const Samples *samples, WeftError *error) {
    Exhibit batch = {0};
    WeftStatus status = WEFT_OK;
    for (size_t first = 0; first < samples->count && status == WEFT_OK; first += batch.real)
        if ((status = read_exhibit(&job->jury, samples, first, &batch, error)) == WEFT_OK &&
            (status = weft_quantizer_observe(job->quantizer, batch.buffer.feeds, batch.buffer.n_feeds,
                                             error)) == WEFT_OK)
            status = after_run(&job->spec, error);
    batch_buffer_free(&batch.buffer);
    return status;
}

/* Calibration comes first, so small data gives it all that it asks for. The judging samples are the last, and
 * overlap with it only if that leaves them too few. */
static WeftStatus take_in_data(Job *job, WeftError *error) {
    WeftQuantization *result = &job->outcome->result;
    WeftDataset *dataset = job->jury.dataset;
    size_t wanted = MIN(job->spec.samples ? job->spec.samples : USUAL_SAMPLES, dataset->count);
    result->calibrated = job->spec.settings.form == WEFT_STATIC_INT8 ? wanted : 0;
    size_t rest = dataset->count - result->calibrated,
           judged = rest >= CEIL_DIV(wanted, 2) ? MIN(rest, wanted) : wanted;
    result->judged_calibration = judged > rest;
    TRY(calibrate(job, &(Samples){dataset, 0, result->calibrated, .is_scattered = true}, error));
    TRY(jury_hear(&job->jury, &(Samples){dataset, dataset->count - judged, judged, .is_scattered = true},
                  error));
    result->judged = job->jury.samples;
    result->batch = job->jury.exhibits.items->fed;
    if (!job->jury.outputs.count && (has_limits(&job->spec) || job->spec.float_layers))
        return error_set(error, WEFT_INVALID, "no output has floats, so no layer can be judged");
    const WeftShape *first = job->jury.outputs.count ? &job->jury.exhibits.items->answers->shape : NULL;
    if (first && job->spec.min_agreement > 0 && (first->rank < 2 || first->dims[first->rank - 1] < 2))
        return error_set(error, WEFT_INVALID,
                         "'%s' has no classes on its last axis to agree on: limit the cosine",
                         name_label(job->jury.outputs.items->name).text);
    job->differences = ARENA_NEW(&job->jury.arena, Difference, job->jury.outputs.count);
    return job->differences ? WEFT_OK : arena_error(&job->jury.arena, error);
}

/* ---- The layers that hurt most ---- */

static WeftStatus try_choice(Job *job, size_t samples, WeftError *error) {
    WeftModel *model;
    TRY(weft_quantizer_make(job->quantizer, job->stays_float, &model, error));
    WeftStatus status = jury_judge(&job->jury, model, samples, job->differences, NULL, error);
    weft_model_free(model);
    return status;
}

static double relative_error(const Difference *d) {
    double squares = fmax(d->old_squares + d->new_squares - 2 * d->dot, 0);
    if (d->has_other_shape || d->new_nans || !isfinite(d->furthest))
        return INFINITY;
    return d->furthest == 0 ? 0 : sqrt(squares / d->old_squares);
}

/* The first output counts as much as all others together, which may be a decoder's many caches. */
static double harm_in(const Job *job) {
    size_t count = job->jury.outputs.count;
    double others = 0;
    for (size_t i = 1; i < count; i++)
        others += relative_error(&job->differences[i]) / (double)(count - 1);
    return count > 1 ? (relative_error(job->differences) + others) / 2 : relative_error(job->differences);
}

static int most_harmful_first(const void *left, const void *right) {
    const WeftJudgedLayer *a = *(WeftJudgedLayer *const *)left, *b = *(WeftJudgedLayer *const *)right;
    return a->harm != b->harm ? (a->harm > b->harm ? -1 : 1) : (a > b) - (a < b);
}

static void leave_in_float(Job *job, size_t count) {
    for (size_t i = 0; i < job->n_ranked; i++)
        job->stays_float[job->ranking[i] - job->layers] = i < count;
}

static WeftStatus rank_layers(Job *job, WeftError *error) {
    notes_say(job->spec.notes, "%strying each of %zu layers by itself",
              job->spec.float_layers ? "" : "with all layers quantized, the answers are too far off: ",
              job->n_ranked);
    for (size_t i = 0; i < job->n_ranked; i++) {
        leave_in_float(job, job->n_ranked);
        job->stays_float[job->ranking[i] - job->layers] = false;
        TRY(try_choice(job, is_for_language(&job->spec.data) ? 1 : SAMPLES_FOR_EACH_LAYER, error));
        job->ranking[i]->harm = harm_in(job);
    }
    qsort(job->ranking, job->n_ranked, sizeof(WeftJudgedLayer *), most_harmful_first);
    return WEFT_OK;
}

/* Of the model that was judged last. */
static bool meets_limits(const Job *job) {
    const WeftQuantizationSpec *spec = &job->spec;
    const Difference *first = job->differences;
    if (!has_limits(spec))
        return spec->float_layers || !job->jury.outputs.count || first->has_other_shape || first->old_nans ||
               first->old_squares == 0 || difference_cosine(first) >= SANE_COSINE;
    bool is_met =
        spec->min_agreement == 0 || (double)first->agreeing / (double)first->rows >= spec->min_agreement;
    for (size_t i = 0; spec->min_cosine > 0 && i < job->jury.outputs.count; i++)
        is_met &= difference_cosine(&job->differences[i]) >= spec->min_cosine;
    return is_met;
}

static WeftStatus try_count(Job *job, size_t in_float, bool *is_enough, WeftError *error) {
    leave_in_float(job, in_float);
    TRY(try_choice(job, SIZE_MAX, error));
    *is_enough = meets_limits(job);
    return WEFT_OK;
}

/* Doubles the number of layers in float32 until it is enough, and then halves the gap. */
static WeftStatus count_float_layers(Job *job, size_t *count, WeftError *error) {
    size_t least = *count, last = job->n_ranked - 1;
    bool is_enough;
    for (;; least = *count + 1, *count = MIN(2 * *count + 1, last)) {
        TRY(try_count(job, *count, &is_enough, error));
        if (is_enough)
            break;
        if (*count == last)
            return error_set(error, WEFT_CHECK_FAILED,
                             "the answers are too far off even if only the least harmful layer is quantized");
    }
    while (least < *count) {
        size_t middle = (least + *count) / 2;
        TRY(try_count(job, middle, &is_enough, error));
        *(is_enough ? count : &least) = middle + !is_enough;
    }
    return WEFT_OK;
}

static WeftStatus choose_float_layers(Job *job, WeftError *error) {
    size_t count = MIN(MAX(job->spec.float_layers, 1), job->n_ranked - 1);
    TRY(rank_layers(job, error));
    if (has_limits(&job->spec) || !job->spec.float_layers)
        TRY(count_float_layers(job, &count, error));
    leave_in_float(job, count);
    for (size_t i = 0; i < count; i++)
        job->ranking[i]->layer.why_float = "among those that hurt most";
    return WEFT_OK;
}

/* ---- The verdict ---- */

static WeftStatus list_outputs(Job *job, WeftError *error) {
    WeftQuantization *result = &job->outcome->result;
    Arena *arena = &job->outcome->arena;
    WeftJudgedOutput *outputs = ARENA_NEW(arena, WeftJudgedOutput, job->jury.outputs.count);
    for (size_t i = 0; i < job->jury.outputs.count; i++) {
        const Difference *d = &job->differences[i];
        const char *name = arena_text(arena, job->jury.outputs.items[i].name);
        if (!outputs || !name)
            return arena_error(arena, error);
        if (d->new_nans > d->old_nans)
            return error_set(error, WEFT_CHECK_FAILED, "quantized, the model gives NaNs in '%s'",
                             name_label(name).text);
        outputs[i] =
            (WeftJudgedOutput){name, difference_cosine(d), d->furthest, d->peak, d->rows, d->agreeing};
    }
    result->outputs = outputs;
    result->n_outputs = job->jury.outputs.count;
    return WEFT_OK;
}

static WeftStatus make_result(Job *job, WeftError *error) {
    WeftQuantization *result = &job->outcome->result;
    weft_model_free(result->model);
    TRY(weft_quantizer_make(job->quantizer, job->stays_float, &result->model, error));
    return result->judged
               ? jury_judge(&job->jury, result->model, SIZE_MAX, job->differences, result->seconds, error)
               : WEFT_OK;
}

static WeftStatus carry_out(Job *job, WeftError *error) {
    const WeftQuantizationSpec *spec = &job->spec;
    WeftQuantization *result = &job->outcome->result;
    if (has_data(spec) && !spec->dataset)
        TRY(weft_data_prepare(&spec->data, WEFT_FOR_RUNNING, &job->model, spec->notes, error));
    if (has_data(spec))
        TRY(jury_open(&job->jury, spec, job->model, error));
    TRY(weft_quantizer_new(job->model, spec->options, &spec->settings, &job->quantizer, error));
    TRY(list_layers(job, error));
    if (has_data(spec))
        TRY(take_in_data(job, error));
    if (!spec->float_layers)
        TRY(make_result(job, error));
    if (spec->float_layers || !meets_limits(job)) {
        TRY(choose_float_layers(job, error));
        TRY(make_result(job, error));
    }
    result->bytes[0] = weft_model_file_bytes(spec->model);
    result->bytes[1] = weft_model_file_bytes(result->model);
    return has_data(spec) ? list_outputs(job, error) : WEFT_OK;
}

/* Each token of a sequence is judged by itself, and has scores for a whole vocabulary. */
static void suit_language(WeftQuantizationSpec *spec) {
    spec->data.loss = WEFT_NEXT_TOKEN;
    spec->samples = spec->samples ? spec->samples : USUAL_SEQUENCES;
}

WeftStatus weft_quantize(const WeftQuantizationSpec *spec, WeftQuantization **out, WeftError *error) {
    *out = NULL;
    TRY(check_spec(spec, error));
    Job job = {*spec, calloc(1, sizeof(Outcome))};
    if (!job.outcome)
        return error_no_memory(error, sizeof(Outcome));
    job.model = weft_model_retain(spec->model);
    if (spec->data.n_inputs && is_for_language(&spec->data))
        suit_language(&job.spec);
    WeftStatus status = spec->options ? WEFT_OK : weft_options_new(&job.spec.options, error);
    if (status == WEFT_OK)
        status = carry_out(&job, error);
    jury_close(&job.jury);
    weft_quantizer_free(job.quantizer);
    weft_model_free(job.model);
    if (!spec->options)
        weft_options_free(job.spec.options);
    if (status == WEFT_OK)
        *out = &job.outcome->result;
    else
        weft_quantization_free(&job.outcome->result);
    return status;
}

void weft_quantization_free(WeftQuantization *quantization) {
    if (!quantization)
        return;
    weft_model_free(quantization->model);
    arena_free(&((Outcome *)quantization)->arena);
    free(quantization);
}
