/* From the description of a training job to a planned step. */
#include "job/presets.h"
#include "job/scoring.h"
#include "job/training.h"

#include <math.h>
#include <stdlib.h>
#include <weft/file.h>
#include <weft/memory.h>

static WeftStatus check_spec(const WeftTraining *job, WeftError *error) {
    const WeftTrainingSpec *spec = &job->spec;
    bool has_other_set = has_data(&spec->held_out_data, spec->held_out_dataset);
    bool has_file = spec->save || spec->checkpoint;
    const struct {
        bool is_broken;
        const char *message;
    } rules[] = {
        {!(spec->holdout >= 0 && spec->holdout < 1), "the share that is held out is a fraction below 1"},
        {spec->holdout > 0 && has_other_set, "hold out a share of the samples or other data, not both"},
        {(spec->evaluate_every || watches_figure(job)) && spec->holdout == 0 && !has_other_set,
         "evaluating, keeping the best model and stopping early need a held-out set"},
        {!weft_figure_name(spec->watched), "the watched figure is not a WeftFigure"},
        {spec->keeps_best && !(spec->save && has_room_beside(spec->save)),
         "keeping the best model needs a plain file to save it in"},
        {spec->keeps_best && spec->save && spec->job.model &&
             weft_model_reads_file(spec->job.model, spec->save),
         "the best model is saved while the job runs, so it cannot replace the one that is trained"},
        {(spec->resumes || spec->checkpoint_every) && !has_file, "resuming and checkpoints need a file"},
        {spec->accepts_new_data && !spec->resumes, "only a job that resumes can accept new data"},
        {spec->schedule.curve == WEFT_RATE_STEP && !spec->schedule.period, "a rate in steps needs a period"},
    };
    for (size_t i = 0; i < COUNT(rules); i++)
        if (rules[i].is_broken)
            return error_set(error, WEFT_INVALID, "%s", rules[i].message);
    return spec->checkpoint && is_first_rank(job) ? weft_file_check(spec->checkpoint, error) : WEFT_OK;
}

static WeftStatus set_optimizer(WeftTraining *job, WeftError *error) {
    return weft_options_set_preset(job->subject.spec.options, &job->spec.optimizer,
                                   rate_changes(&job->spec.schedule), error);
}

/* ---- Data ---- */

static WeftStatus open_data(WeftTraining *job, WeftError *error) {
    const WeftTrainingSpec *spec = &job->spec;
    TRY(subject_samples(&job->subject, &spec->job.data, spec->job.dataset, &job->training, error));
    WeftDataset *dataset = job->training.dataset;
    if (dataset->describe)
        TRY(dataset->describe(dataset, &job->subject.model, error));
    if (has_data(&spec->held_out_data, spec->held_out_dataset))
        return error_context(error,
                             subject_samples(&job->subject, &spec->held_out_data, spec->held_out_dataset,
                                             &job->held_out, error),
                             "the held-out set");
    if (spec->holdout == 0)
        return WEFT_OK;
    size_t held = count_held_out(dataset->count, spec->holdout), kept = dataset->count - held;
    if (!held || !kept)
        return error_set(error, WEFT_INVALID, "holding out %g of %zu samples leaves one side empty",
                         spec->holdout, dataset->count);
    job->training = (Samples){dataset, 0, kept, .is_scattered = true};
    job->held_out = (Samples){dataset, kept, held, .is_scattered = true};
    return WEFT_OK;
}

/* ---- The batch ---- */

/* Normalising each part alone is another objective, so only the user can ask for it. */
static WeftStatus require_leave_to_cut(const WeftTraining *job, size_t declared, WeftError *error) {
    const char *normalizing = job->subject.report.normalizing;
    bool is_asked_for = job->spec.optimizer.accumulation > 1 || job->spec.transport ||
                        weft_program_replicas(weft_trainer_program(job->subject.trainer)) > 1;
    if (!*normalizing || is_asked_for)
        return WEFT_OK;
    return error_set(
        error, WEFT_INVALID,
        "the model takes only batches of %zu, and %s, so it cannot see a batch of %zu. Export it with a free "
        "batch axis; or accept batch normalisation over %zu by asking for that batch, or for %zu micro batches",
        declared, normalizing, job->batch, declared, job->batch / declared);
}

/* A model that cannot be cut gets the batch that it declares. */
static size_t usual_batch(const WeftJobSpec *spec, const WeftSampleReport *report) {
    bool stays_whole = !report->takes_any_batch && (*report->mixing || *report->normalizing);
    if (stays_whole && report->declared_batch > 1)
        return report->declared_batch;
    return ROUND_UP(usual_samples(spec), MAX(report->declared_batch, 1));
}

/* A model that declares a batch either turns out to take any, or gets that many samples at a time. */
static WeftStatus fit_declared_batch(WeftTraining *job, size_t declared, WeftError *error) {
    WeftNotes notes = job->spec.job.notes;
    size_t spare = job->training.count % declared;
    if (job->batch == declared && !spare && job->held_out.count % declared == 0)
        return WEFT_OK;
    if (job->subject.report.takes_any_batch) {
        notes_say(notes, "the model declares batches of %zu, but takes any", declared);
        weft_options_free_batch(job->subject.spec.options, true);
        return WEFT_OK;
    }
    if (job->batch % declared)
        return error_set(error, WEFT_INVALID,
                         "the model takes only batches of %zu, so the batch must be a multiple of that",
                         declared);
    if (job->training.count < declared)
        return error_set(error, WEFT_INVALID, "the model takes only batches of %zu, and the data has fewer",
                         declared);
    if (spare)
        notes_say(notes, "the model takes only batches of %zu: each epoch leaves out %zu", declared, spare);
    if (job->batch == declared)
        return WEFT_OK;
    TRY(require_leave_to_cut(job, declared, error));
    notes_say(notes, "the model takes only batches of %zu, so their gradients are accumulated", declared);
    job->spec.optimizer.accumulation = (unsigned)(job->batch / declared);
    return set_optimizer(job, error);
}

/* The numbers that fresh adapters start from, and their nodes in the job's copy of the model. */
static size_t adapter_bytes(const WeftTraining *job) {
    enum { NODES_BYTES = 16 << 10 };
    size_t bytes = 0;
    const WeftAdapter *a;
    for (size_t i = 0; job->spec.lora.rank && (a = weft_model_adapter(job->subject.model, i)); i++)
        bytes += NODES_BYTES + (size_t)(a->rank * (a->inputs + a->outputs)) * sizeof(float);
    return bytes;
}

/* Batches, and whatever the data sets hold to make them, count against the limit. */
static WeftStatus reserve_memory(WeftTraining *job, WeftError *error) {
    size_t bytes = job->spec.reserved_bytes + adapter_bytes(job) + held_out_bytes(job);
    WeftDataset *datasets[] = {job->training.dataset, job->held_out.dataset};
    for (size_t i = 0; i < COUNT(datasets) && datasets[i]; i++) {
        size_t held = 0;
        if (datasets[i]->measure && (i == 0 || datasets[i] != datasets[0]))
            TRY(datasets[i]->measure(datasets[i], job->batch, &held, error));
        bytes += held + job->batch * sample_bytes(datasets[i]);
    }
    job->reading_overflows = bytes > job->spec.memory_limit;
    weft_options_set_memory_limit(job->subject.spec.options, job->spec.memory_limit, bytes);
    return WEFT_OK;
}

static WeftStatus size_batches(WeftTraining *job, WeftError *error) {
    const WeftTrainingSpec *spec = &job->spec;
    size_t declared = job->subject.report.declared_batch;
    job->batch = spec->job.batch ? spec->job.batch : usual_batch(&spec->job, &job->subject.report);
    job->judged_at_once = job->batch;
    if (spec->memory_limit)
        TRY(reserve_memory(job, error));
    if (declared)
        TRY(fit_declared_batch(job, declared, error));
    TRY(subject_compile(&job->subject, error));
    size_t unit = MAX(weft_trainer_fixed_batch(job->subject.trainer), 1);
    job->usable = job->training.count - job->training.count % unit;
    job->progress.steps_per_epoch = CEIL_DIV(job->usable, job->batch);
    job->progress.total_steps = spec->epochs ? spec->epochs * job->progress.steps_per_epoch : spec->steps;
    return WEFT_OK;
}

static WeftStatus check_held_out(const WeftTraining *job, WeftError *error) {
    const WeftDataset *own = job->held_out.dataset, *training = job->training.dataset;
    for (size_t i = 0; own && i < own->n_columns; i++)
        for (size_t k = 0; k < training->n_columns; k++)
            if (same_text(own->columns[i].name, training->columns[k].name) &&
                column_axis(own, i) != column_axis(training, k))
                return error_set(error, WEFT_INVALID,
                                 "the held-out set has the samples of '%s' along another axis",
                                 name_label(own->columns[i].name).text);
    Scoring scoring = {
        .trainer = job->subject.trainer, .samples = &job->held_out, .mixing = job->subject.report.mixing};
    return error_context(error, check_scoring(&scoring, error), "the held-out set");
}

/* The plan is for the longest samples that the data may have, since that is what a memory limit must hold. */
static WeftStatus plan_step(WeftTraining *job, WeftError *error) {
    WeftTrainer *trainer = job->subject.trainer;
    const WeftDataset *dataset = job->training.dataset;
    WeftBatch batch = {.n_feeds = dataset->n_columns, .samples = MIN(job->batch, job->usable)};
    if (!job->reading_overflows) /* or else the shapes alone get the refusal, with a limit that would do */
        TRY(read_step(job, &batch, error));
    WeftFeed *feeds =
        arena_copy(&job->arena, batch.feeds ? batch.feeds : dataset->columns, batch.n_feeds * sizeof *feeds);
    if (!feeds)
        return arena_error(&job->arena, error);
    size_t first, own;
    weft_trainer_share(trainer, batch.samples, &first, &own);
    for (size_t i = 0; i < batch.n_feeds; i++)
        feeds[i].tensor.shape = column_shape(dataset, i, own);
    batch.feeds = feeds;
    unsigned asked = weft_trainer_micro_batches(trainer);
    TRY(weft_trainer_plan(trainer, &batch, error));
    if (weft_trainer_micro_batches(trainer) != asked)
        notes_say(job->spec.job.notes, "to fit the memory limit, each batch is cut into %u micro batches",
                  weft_trainer_micro_batches(trainer));
    return WEFT_OK;
}

/* ---- The job ---- */

static WeftStatus start_adapters(WeftTraining *job, WeftError *error) {
    const WeftLora *lora = &job->spec.lora;
    WeftModel *adapted;
    if (!lora->rank && lora->alpha == 0 && !lora->n_layers)
        return WEFT_OK;
    TRY(weft_model_start_adapters(job->subject.model, lora, &adapted, error));
    weft_model_free(job->subject.model);
    job->subject.model = adapted;
    return WEFT_OK;
}

static WeftStatus set_up(WeftTraining *job, WeftError *error) {
    const WeftTrainingSpec *spec = &job->spec;
    TRY(saving_choose(job, error));
    TRY(check_spec(job, error));
    job->spec.job.data.table.holdout = spec->holdout;
    TRY(subject_prepare(&job->subject, &spec->job, WEFT_FOR_TRAINING, error));
    TRY(start_adapters(job, error));
    WeftOptions *options = job->subject.spec.options;
    weft_options_set_seed(options, spec->seed);
    if (spec->transport)
        weft_options_set_transport(options, spec->transport);
    if (spec->recorder) {
        weft_options_set_recorder(options, spec->recorder);
        weft_recorder_defer_stops(spec->recorder);
    }
    TRY(set_optimizer(job, error));
    TRY(subject_compile(&job->subject, error));
    TRY(saving_check(job, error));
    if (!has_data(&spec->job.data, spec->job.dataset))
        return WEFT_OK;
    TRY(open_data(job, error));
    TRY(subject_follow(&job->subject, job->training.dataset, error));
    TRY(size_batches(job, error));
    TRY(check_held_out(job, error));
    return plan_step(job, error);
}

WeftStatus weft_training_open(const WeftTrainingSpec *spec, WeftTraining **out, WeftError *error) {
    WeftTraining *job = *out = calloc(1, sizeof *job);
    if (!job)
        return error_no_memory(error, sizeof *job);
    job->spec = *spec;
    job->progress = (WeftProgress){.loss = NAN, .best_value = NAN};
    WeftStatus status = set_up(job, error);
    if (status != WEFT_OK) {
        weft_training_free(job);
        *out = NULL;
    }
    return status;
}

void weft_training_free(WeftTraining *job) {
    if (!job)
        return;
    subject_close(&job->subject);
    batch_buffer_free(&job->buffer);
    arena_free(&job->tally.arena);
    arena_free(&job->arena);
    free(job);
}

const WeftProgress *weft_training_progress(const WeftTraining *job) {
    return &job->progress;
}

WeftTrainer *weft_training_trainer(const WeftTraining *job) {
    return job->subject.trainer;
}
