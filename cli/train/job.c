/* The training loop. Where it stands follows from the count of updates alone,
 * so that is all it resumes from. */
#include "train/job.h"
#include "commands.h"
#include "train/progress.h"
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const Job *job;
    WeftTrainer *trainer;
    BatchBuffer buffer;
    Progress progress;
    FILE *log;
    char *identity; /* what a checkpoint must agree on; made when it is first needed */
    double last_update_ms;
} Loop;

/* ---- Checkpoints ---- */

static WeftStatus identify(Loop *loop, WeftError *error) {
    const Job *job = loop->job;
    uint32_t fingerprint;
    if (loop->identity)
        return WEFT_OK;
    TRY(samples_fingerprint(&job->training, &fingerprint, error));
    loop->identity = format_text("data of %zu samples with checksum %08" PRIx32
                                 "\nloss %s\nbatch %zu\nseed %" PRIu64 "\n%s",
                                 job->training.count, fingerprint, chosen_loss(), job->batch,
                                 job->session->seed, job->shuffles ? "shuffled" : "not shuffled");
    return WEFT_OK;
}

static WeftStatus save_checkpoint(Loop *loop, const char *path, WeftError *error) {
    TRY(identify(loop, error));
    return weft_trainer_save_checkpoint(loop->trainer, path, loop->identity, error);
}

static WeftStatus resume(Loop *loop, WeftError *error) {
    const Job *job = loop->job;
    bool exists = job->checkpoint && !is_follower() && access(job->checkpoint, F_OK) == 0;
    TRY(on_any_rank(&exists, error));
    if (job->resumes != exists)
        say(exists ? "%s will be replaced; --resume would go on from it"
                   : "there is no %s yet, so this is the start",
            job->checkpoint);
    if (!job->resumes || !exists)
        return WEFT_OK;
    TRY(identify(loop, error));
    TRY(weft_trainer_load_checkpoint(loop->trainer, job->checkpoint, loop->identity, error));
    say("resumed after step %" PRIu64 " of %" PRIu64, weft_trainer_steps(loop->trainer), job->total_steps);
    return WEFT_OK;
}

/* A job that was to be saved keeps its work even if it asked for no checkpoint. */
static WeftStatus stop_on_interrupt(Loop *loop, WeftError *error) {
    const Job *job = loop->job;
    uint64_t steps = weft_trainer_steps(loop->trainer);
    if (!job->checkpoint && !job->save)
        return error_set(error, WEFT_CANCELLED, "interrupted after step %" PRIu64, steps);
    AUTO_FREE char *path =
        job->checkpoint ? format_text("%s", job->checkpoint) : format_text("%s.checkpoint", job->save);
    TRY(save_checkpoint(loop, path, error));
    TRY(wait_for_ranks(error)); /* once one of them exits, mpirun kills the one that is writing */
    return error_set(error, WEFT_CANCELLED,
                     "interrupted after step %" PRIu64 "; --checkpoint %s --resume goes on", steps, path);
}

/* ---- One step ---- */

/* This process's part of a step's samples. */
typedef struct {
    size_t first, count, in_all;
    uint64_t shuffle;
} Share;

static Share share_of_step(const Job *job, uint64_t step) {
    size_t start = step % steps_per_epoch(job) * job->batch;
    Share share = {.in_all = MIN(job->batch, job->usable - start)};
    weft_trainer_share(job->session->trainer, share.in_all, &share.first, &share.count);
    share.first += start;
    if (job->shuffles)
        share.shuffle = mix_bits(mix_bits(job->session->seed) + step / steps_per_epoch(job)) | 1;
    return share;
}

static WeftStatus read_step(const Job *job, BatchBuffer *buffer, WeftBatch *batch, WeftError *error) {
    uint64_t step = weft_trainer_steps(job->session->trainer);
    Share now = share_of_step(job, step), next = share_of_step(job, step + 1);
    TRY(read_batch(&job->training, now.first, now.count, now.shuffle, buffer, error));
    expect_batch(&job->training, next.first, next.count, next.shuffle);
    *batch = (WeftBatch){buffer->feeds, buffer->n_feeds, now.in_all};
    return WEFT_OK;
}

WeftStatus job_plan(const Job *job, WeftError *error) {
    __attribute__((cleanup(batch_buffer_free))) BatchBuffer buffer = {0};
    WeftBatch batch;
    TRY(read_step(job, &buffer, &batch, error));
    Session *session = job->session;
    unsigned asked = weft_trainer_micro_batches(session->trainer);
    WeftStatus status = weft_trainer_plan(session->trainer, &batch, error);
    session->program = weft_trainer_program(session->trainer);
    session->request = weft_trainer_request(session->trainer);
    if (status == WEFT_OK && weft_trainer_micro_batches(session->trainer) != asked)
        say("to fit the memory limit, each batch is cut into %u micro batches",
            weft_trainer_micro_batches(session->trainer));
    return status;
}

static WeftStatus log_step(Loop *loop, double loss, WeftError *error) {
    double now = now_ms(), ms = now - loop->last_update_ms;
    loop->last_update_ms = now;
    if (!loop->log)
        return WEFT_OK;
    print_json(loop->log,
               json_pack("{sI so sf sI sI}", "step", (json_int_t)weft_trainer_steps(loop->trainer), "loss",
                         json_number(loss), "ms", ms, "peak_rss_bytes", (json_int_t)peak_rss_bytes(),
                         "optimizer_state_bytes", (json_int_t)weft_trainer_state_bytes(loop->trainer)));
    return fflush(loop->log) || ferror(loop->log) ? error_errno(error, "cannot write %s", loop->job->log)
                                                  : WEFT_OK;
}

static WeftStatus take_step(Loop *loop, WeftError *error) {
    Session *session = loop->job->session;
    uint64_t step = weft_trainer_steps(loop->trainer) + 1;
    WeftBatch batch;
    double loss = 0;
    TRY(read_step(loop->job, &loop->buffer, &batch, error));
    TRY(follow_schedule(loop->trainer, loop->job->total_steps, error));
    TRY(session_before_run(session, error));
    WeftStatus status = weft_trainer_step(loop->trainer, &batch, &loss, error);
    TRY(error_context(error, session_after_run(session, status, error), "step %" PRIu64, step));
    TRY(log_step(loop, loss, error));
    if (!isfinite(loss))
        return error_set(error, WEFT_CHECK_FAILED,
                         "the loss is %s at step %" PRIu64
                         ", so nothing more is saved; look at the data, or lower --lr",
                         isnan(loss) ? "NaN" : "infinite", step);
    progress_advance(&loop->progress, step, batch.samples, loss);
    json_object_set_new(session->json, "loss", json_number(loss));
    return WEFT_OK;
}

static WeftStatus score_held_out(Loop *loop, WeftError *error) {
    const Job *job = loop->job;
    WeftScore score = {0};
    if (!job->held_out.count)
        return WEFT_OK;
    TRY(error_context(error, score_samples(loop->trainer, &job->held_out, job->batch, &score, error),
                      "the held-out set"));

    double loss = score.loss / score.weight, accuracy = (double)score.correct / (double)score.labelled;
    record_loss(weft_trainer_steps(loop->trainer), loss, true);
    AUTO_FREE char *share = format_text(", accuracy %.2f%%", 100 * accuracy);
    progress_clear(&loop->progress);
    say("step %" PRIu64 ": held-out loss %.4g%s", weft_trainer_steps(loop->trainer), loss,
        score.labelled ? share : "");
    json_object_set_new(job->session->json, "held_out_loss", json_number(loss));
    json_object_set_new(job->session->json, "held_out_accuracy", json_number(accuracy));
    return WEFT_OK;
}

/* ---- All steps ---- */

static WeftStatus take_steps(Loop *loop, WeftError *error) {
    const Job *job = loop->job;
    uint64_t score_every = job->score_every ? job->score_every : steps_per_epoch(job);
    catch_interrupts(NULL);
    loop->last_update_ms = now_ms();
    for (uint64_t step = weft_trainer_steps(loop->trainer) + 1; step <= job->total_steps; step++) {
        bool stops = interrupted();
        TRY(on_any_rank(&stops, error));
        if (stops)
            return stop_on_interrupt(loop, error);
        TRY(take_step(loop, error));
        bool is_last = step == job->total_steps;
        if (job->checkpoint && (is_last || (job->checkpoint_every && step % job->checkpoint_every == 0)))
            TRY(save_checkpoint(loop, job->checkpoint, error));
        if (!is_last && step % score_every == 0)
            TRY(score_held_out(loop, error));
    }
    return WEFT_OK;
}

/* A held-out set that does not fit the model should not wait for an epoch to say so. */
static WeftStatus try_held_out(Loop *loop, WeftError *error) {
    Samples few = loop->job->held_out;
    few.count = MIN(few.count, loop->job->batch);
    return error_context(error, score_samples(loop->trainer, &few, loop->job->batch, &(WeftScore){0}, error),
                         "the held-out set");
}

static WeftStatus run_loop(Loop *loop, WeftError *error) {
    const Job *job = loop->job;
    if (count_ranks() > 1) {
        TRY(identify(loop, error));
        AUTO_FREE char *all = format_text("%s\n%zu samples held out", loop->identity, job->held_out.count);
        TRY(require_ranks_agree(job->session, all, error));
    }
    TRY(resume(loop, error));
    TRY(try_held_out(loop, error));
    if (job->log && !is_follower() && !(loop->log = fopen(job->log, "we")))
        return error_errno(error, "cannot write %s", job->log);
    loop->progress = progress_start(job->total_steps, steps_per_epoch(job));
    TRY(take_steps(loop, error));
    json_object_set_new(job->session->json, "steps",
                        json_integer((json_int_t)weft_trainer_steps(loop->trainer)));
    if (job->save)
        TRY(weft_trainer_save_model(loop->trainer, job->save, error));
    TRY(score_held_out(loop, error));
    if (job->save)
        say("saved %s", job->save);
    return WEFT_OK;
}

WeftStatus job_run(const Job *job, WeftError *error) {
    Loop loop = {job, job->session->trainer};
    WeftStatus status = run_loop(&loop, error);
    progress_clear(&loop.progress);
    if (loop.log)
        fclose(loop.log);
    batch_buffer_free(&loop.buffer);
    free(loop.identity);
    return status;
}
