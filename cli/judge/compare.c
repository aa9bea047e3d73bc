/* weft compare: the outputs of two models on the same inputs. */
#include "commands.h"
#include "images/images.h"
#include "job/data/samples.h"
#include "job/difference.h"
#include "judge/checks.h"
#include "predict.h"
#include "tables/flags.h"

#include <math.h>
#include <stdlib.h>

enum { OLD, NEW, SIDES };

static Tolerance tolerance = {.rtol = 1e-3};
static double min_agreement, min_cosine;
static int64_t batch;

/* One output of the old model against its partner, summed over batches. */
typedef struct {
    const char *names[SIDES]; /* the new one is NULL if there is none */
    int sample_axis;
    Difference difference;
} Pair;

typedef struct {
    Session sessions[SIDES];
    int n_sessions;
    WeftDataset *datasets[SIDES];
    WeftSampleReport reports[SIDES];
    BatchBuffer buffers[SIDES];
    Pair *pairs;
    size_t n_pairs;
} Comparison;

/* ---- Measuring ---- */

static bool has_output(const WeftProgram *program, const char *name) {
    const char *own;
    for (size_t i = 0; (own = weft_program_output_name(program, i)); i++)
        if (same_text(own, name))
            return true;
    return false;
}

/* By name, or else by position if both have been renamed. The names are the programs'. */
static void pair_outputs(Comparison *c) {
    const WeftProgram *old = c->sessions[OLD].program, *new = c->sessions[NEW].program;
    for (size_t i = 0; i < c->n_pairs; i++) {
        const char *name = weft_program_output_name(old, i), *beside = weft_program_output_name(new, i);
        c->pairs[i].names[OLD] = name;
        c->pairs[i].names[NEW] = has_output(new, name)                ? name
                                 : beside && !has_output(old, beside) ? beside
                                                                      : NULL;
    }
}

/* Of a batch of `padded` samples from `first` on, `real` count. All are 0 for data that is fed whole. */
static WeftStatus run_both(Comparison *c, size_t first, size_t real, size_t padded, WeftError *error) {
    for (Session *session = c->sessions; session < c->sessions + SIDES; session++)
        TRY(error_context(error, session_run(session, error), "%s", session->path));
    for (Pair *pair = c->pairs; pair < c->pairs + c->n_pairs; pair++) {
        if (!pair->names[NEW])
            continue;
        WeftError *mismatch = &pair->difference.mismatch;
        bool had_agreed = mismatch->status == WEFT_OK;
        TRY(difference_add(&pair->difference,
                           *weft_request_output(c->sessions[OLD].request, pair->names[OLD]),
                           *weft_request_output(c->sessions[NEW].request, pair->names[NEW]), tolerance,
                           (Filling){real, padded, pair->sample_axis}, error));
        if (had_agreed && padded)
            error_context(mismatch, mismatch->status, "the batch from sample %zu", first);
    }
    return WEFT_OK;
}

/* ---- Feeding ---- */

static WeftStatus feed_whole(Comparison *c, WeftError *error) {
    bool has_data = c->sessions[OLD].inputs.count;
    if (!has_data)
        say("no --input is given, so both get the same made-up values");
    for (Session *session = c->sessions; session < c->sessions + SIDES; session++)
        TRY(error_context(error, session_feed(session, has_data ? FEED_FILES : FEED_MADE_UP, error), "%s",
                          session->path));
    return WEFT_OK;
}

static WeftStatus feed_batch(Comparison *c, int side, size_t first, size_t count, size_t padded,
                             WeftError *error) {
    Samples samples = all_samples(c->datasets[side]);
    BatchBuffer *buffer = &c->buffers[side];
    TRY(read_padded(&samples, first, count, padded, buffer, error));
    expect_batch(&samples, first + count, count, 0);
    for (const WeftFeed *feed = buffer->feeds; feed < buffer->feeds + buffer->n_feeds; feed++)
        TRY(weft_request_set_input(c->sessions[side].request, feed->name, &feed->tensor, error));
    return WEFT_OK;
}

static WeftStatus follow_samples(Comparison *c, int side, WeftError *error) {
    const WeftProgram *program = c->sessions[side].program;
    const WeftDataset *dataset = c->datasets[side];
    AUTO_FREE int *axes = side == OLD ? allocate(c->n_pairs, sizeof *axes) : NULL;
    TRY(weft_program_follow_samples(program, dataset->columns, dataset->n_columns, dataset->sample_axes, axes,
                                    &c->reports[side], error));
    for (size_t i = 0; axes && i < c->n_pairs; i++)
        c->pairs[i].sample_axis = MAX(axes[i], 0); /* where none was seen, the first may still fit */
    return WEFT_OK;
}

/* One size serves both. It is a declared one if it can be, so that the models run as they are. */
static WeftStatus choose_size(const Comparison *c, size_t *size, WeftError *error) {
    size_t required = 0;
    *size = 1;
    for (const WeftSampleReport *report = c->reports; report < c->reports + SIDES; report++) {
        *size = MAX(*size, report->declared_batch);
        if (report->takes_any_batch)
            continue;
        if (required && required != report->declared_batch)
            return error_set(error, WEFT_INVALID,
                             "the old model takes only batches of %zu, and the new one only of %zu", required,
                             report->declared_batch);
        required = report->declared_batch;
    }
    if (batch && required && (size_t)batch != required)
        return error_set(error, WEFT_INVALID, "one of the models takes only batches of %zu", required);
    *size = batch ? (size_t)batch : required ? required : *size;
    return WEFT_OK;
}

static WeftStatus free_batch(Comparison *c, int side, WeftError *error) {
    Session *session = &c->sessions[side];
    set_sample_axes(session->options, c->datasets[side]);
    weft_options_free_batch(session->options, true);
    TRY(session_compile(session, error));
    pair_outputs(c);
    return WEFT_OK;
}

static WeftStatus run_in_batches(Comparison *c, WeftError *error) {
    size_t total = c->datasets[OLD]->count, size;
    if (c->datasets[NEW]->count != total)
        return error_set(error, WEFT_INVALID, "the old model gets %zu samples, but the new one %zu", total,
                         c->datasets[NEW]->count);
    for (int side = 0; side < SIDES; side++)
        TRY(follow_samples(c, side, error));
    TRY(choose_size(c, &size, error));
    bool is_fixed = false;
    for (int side = 0; side < SIDES; side++) {
        size_t declared = c->reports[side].declared_batch;
        is_fixed |= declared == size;
        if (declared && declared != size)
            TRY(free_batch(c, side, error));
    }
    for (size_t first = 0; first < total; first += size) {
        size_t count = MIN(size, total - first), padded = is_fixed ? size : count;
        for (int side = 0; side < SIDES; side++)
            TRY(error_context(error, feed_batch(c, side, first, count, padded, error), "%s",
                              c->sessions[side].path));
        TRY(run_both(c, first, count, padded, error));
    }
    return WEFT_OK;
}

/* Arrays are fed whole, unless a model takes another number of samples at a time. */
static WeftStatus run_on_data(Comparison *c, WeftError *error) {
    const Session *old = &c->sessions[OLD];
    if (batch || has_image_input(old) || has_table_input(old)) {
        for (int side = 0; side < SIDES; side++)
            TRY(session_dataset(&c->sessions[side], &c->sessions[side].inputs, &c->datasets[side], error));
        return run_in_batches(c, error);
    }
    WeftStatus status = feed_whole(c, error);
    if (status == WEFT_OK)
        return run_both(c, 0, 0, 0, error);
    for (int side = 0; side < SIDES; side++)
        if (status != WEFT_INVALID || !(c->datasets[side] = arrays_as_samples(&c->sessions[side])))
            return status;
    return run_in_batches(c, error);
}

/* ---- Judging ---- */

static void judge(json_t *result, const Pair *pair, double cosine, double agreement) {
    const char *name = pair->names[OLD];
    const Difference *d = &pair->difference;
    bool by_cosine = flag_was_given("min-cosine"), by_agreement = flag_was_given("min-agreement");
    bool by_values = flag_was_given("rtol") || flag_was_given("atol") || (!by_cosine && !by_agreement);
    if (!pair->names[NEW]) {
        add_check(result, name, false, "the new model has no such output");
        return;
    }
    if (d->old_nans || d->new_nans) {
        add_check(result, name, false,
                  "the old model gives %zu NaNs and the new one %zu, which cannot be judged", d->old_nans,
                  d->new_nans);
        return;
    }
    if (by_values || d->has_other_shape)
        add_check(result, name, d->mismatch.status == WEFT_OK, "%s",
                  d->mismatch.status == WEFT_OK ? "within the tolerance" : d->mismatch.message);
    if (d->counts_repeats && (by_cosine || (by_agreement && d->rows))) {
        add_check(result, name, false, "no axis of it counts samples, so the data must fill whole batches");
        return;
    }
    AUTO_FREE char *of_cosine = format_text("cosine of %s", name),
                   *of_agreement = format_text("agreement of %s", name);
    if (by_cosine && !d->has_other_shape)
        add_check(result, of_cosine, cosine >= min_cosine, "%.6f, and the least allowed is %g", cosine,
                  min_cosine);
    if (by_agreement && d->rows)
        add_check(result, of_agreement, agreement >= min_agreement,
                  "%zu of %zu, and the least allowed is %g%%", d->agreeing, d->rows, 100 * min_agreement);
}

static void report_pair(json_t *result, const Pair *pair) {
    const Difference *d = &pair->difference;
    bool is_measured = pair->names[NEW] && !d->has_other_shape;
    double furthest = is_measured ? d->furthest : NAN, cosine = is_measured ? difference_cosine(d) : NAN;
    double agreement = (double)d->agreeing / (double)d->rows;
    json_array_append_new(json_object_get(result, "outputs"),
                          json_pack("{so so so so so}", "output", json_text(pair->names[OLD]),
                                    "max_difference", json_number(furthest), "max_magnitude",
                                    json_number(d->peak), "cosine", json_number(cosine), "agreement",
                                    json_number(agreement)));
    judge(result, pair, cosine, agreement);
    if (wants_json || !is_measured)
        return;
    printf("%s: differs by at most %.3g in values up to %.3g; cosine %.6f", name_label(pair->names[OLD]).text,
           furthest, d->peak, cosine);
    printf(d->rows ? "; the same top class in %zu of %zu\n" : "\n", d->agreeing, d->rows);
}

static WeftStatus report(Comparison *c, WeftError *error) {
    json_t *result = c->sessions[OLD].json;
    size_t rows = 0, values = 0;
    for (const Pair *pair = c->pairs; pair < c->pairs + c->n_pairs; pair++) {
        bool is_unlike = pair->difference.has_other_shape || !pair->names[NEW];
        rows += pair->difference.rows + is_unlike;
        values += pair->difference.values + is_unlike;
    }
    if (flag_was_given("min-agreement") && !rows)
        return error_set(error, WEFT_INVALID,
                         "--min-agreement needs an output with classes on its last axis");
    json_object_update_new(result, json_pack("{so so s[]}", "old", json_text(c->sessions[OLD].path), "new",
                                             json_text(c->sessions[NEW].path), "outputs"));
    for (const Pair *pair = c->pairs; pair < c->pairs + c->n_pairs; pair++)
        report_pair(result, pair);
    if (!values)
        add_check(result, "the outputs", false, "all are empty or infinite, so nothing can be judged");
    return conclude_checks(result, error);
}

static WeftStatus compare_models(Comparison *c, const Texts *paths, WeftError *error) {
    while (c->n_sessions < SIDES) {
        Session *session = &c->sessions[c->n_sessions++];
        TRY(session_load(session, paths->items[c->n_sessions - 1], error));
        TRY(error_context(error, session_prepare_data(session, WEFT_FOR_RUNNING, error), "%s",
                          session->path));
        TRY(session_compile(session, error));
    }
    while (weft_program_output_name(c->sessions[OLD].program, c->n_pairs))
        c->n_pairs++;
    if (!c->n_pairs)
        return error_set(error, WEFT_INVALID, "%s has no outputs", paths->items[OLD]);
    c->pairs = allocate(c->n_pairs, sizeof *c->pairs);
    pair_outputs(c);
    TRY(run_on_data(c, error));
    return report(c, error);
}

static WeftStatus compare(const Texts *operands, WeftError *error) {
    TRY(check_fraction("min-agreement", min_agreement, error));
    TRY(check_fraction("min-cosine", min_cosine, error));
    tolerance.of_peak = flag_was_given("atol") ? 0 : 1e-4;
    tolerance.allows_rounding = !flag_was_given("rtol");
    Comparison c = {0};
    WeftStatus status = compare_models(&c, operands, error);
    for (int side = 0; side < c.n_sessions; side++) {
        weft_dataset_free(c.datasets[side]);
        batch_buffer_free(&c.buffers[side]);
        status = session_close(&c.sessions[side], status, error);
    }
    free(c.pairs);
    return status;
}

const Command compare_command = {
    .name = "compare",
    .operands = "OLD NEW",
    .summary = "Run two models on the same inputs, and exit with 1 if their outputs differ",
    .examples =
        "  weft compare model.onnx exported-again.onnx --input batch.npz\n"
        "  weft compare float.onnx int8.onnx --input photos --min-agreement 0.98 --junit compare.xml\n",
    .flags =
        (const Flag[]){
            {"rtol", FLAG_NUMBER, &tolerance.rtol, "X", "allowed share of each old value (default: 1e-3)"},
            {"atol", FLAG_NUMBER, &tolerance.atol, "X",
             "allowed on top of that (default: 1e-4 of the largest)"},
            {"min-agreement", FLAG_NUMBER, &min_agreement, "FRACTION",
             "judge by how often the top class is the same"},
            {"min-cosine", FLAG_NUMBER, &min_cosine, "FRACTION", "judge by the cosine between the outputs"},
            {"batch", FLAG_COUNT, &batch, "N",
             "take the data as samples, N at a time (default: as a model declares, or else arrays whole)"},
            {0},
        },
    .groups = {&input_flags, &image_flags, &table_flags, &compile_flags, &junit_flags, &json_flags},
    .run = compare,
};
