/* Jobs through <weft/job.h> alone. */
#include "cli/files.h"
#include "replicas/cluster.h"
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft/job.h>

#define LINE "input x f32[n,2]; weight w f32[2,2] = 0; y = MatMul(x, w); output y"

enum { POINTS = 101 };

/* Points on a circle. Their target is the class "left or right", which is wrong for a few, or else 3 x + 100.
 */
typedef struct {
    WeftDataset dataset;
    WeftFeed columns[2];
    size_t damaged; /* this sample cannot be read, unless it is 0 */
} Points;

static WeftStatus read_points(WeftDataset *self, size_t column, const size_t *samples, size_t count,
                              uint64_t variation, WeftTensor *to, WeftError *error) {
    for (size_t i = 0; i < count; i++) {
        if (samples[i] && samples[i] == ((Points *)self)->damaged)
            return (*error = (WeftError){WEFT_INVALID, "a damaged sample"}).status;
        float point[] = {cosf((float)samples[i]), sinf((float)samples[i])};
        if (to->type == WEFT_INT64)
            ((int64_t *)to->data)[i] = (point[0] > 0) != (samples[i] % 7 == 0);
        for (size_t k = 0; k < 2 && to->type != WEFT_INT64; k++)
            ((float *)to->data)[2 * i + k] = column ? 3 * point[k] + 100 : point[k];
    }
    return WEFT_OK;
}

static WeftStatus identify_points(WeftDataset *self, uint64_t *out, WeftError *error) {
    *out = 1;
    return WEFT_OK;
}

typedef struct {
    Points points;
    WeftTrainingSpec spec;
    WeftTraining *training;
    uint64_t stop_at;
    pthread_barrier_t *barrier;
    WeftError error;
} Run;

static WeftStatus on_step(void *context, const WeftProgress *progress, WeftError *error) {
    Run *run = context;
    if (run->barrier)
        pthread_barrier_wait(run->barrier);
    if (progress->step == run->stop_at)
        weft_training_stop(run->training);
    return WEFT_OK;
}

static void describe(Run *run, const char *loss, const char *optimizer, const char *save) {
    static const WeftHyperValue rate = {WEFT_LEARNING_RATE, 0.1};
    const WeftTensor pair = {WEFT_FLOAT32, {2, {1, 2}}}, label = {WEFT_INT64, {1, {1}}};
    enter_test_folder();
    *run = (Run){
        .points = {{POINTS, run->points.columns, 2, .read = read_points, .identify = identify_points},
                   {{"x", pair}, {"target", loss ? pair : label}}},
        .spec = {.job = {text_model(LINE), new_options(), loss, .dataset = &run->points.dataset, .batch = 8},
                 .optimizer = {optimizer, &rate, 1},
                 .schedule = {WEFT_RATE_COSINE},
                 .steps = 30,
                 .holdout = 0.3,
                 .save = save,
                 .on_step = on_step,
                 .context = run},
    };
}

static void *carry_out(void *context) {
    Run *run = context;
    if (weft_training_open(&run->spec, &run->training, &run->error) == WEFT_OK)
        run->error.status = weft_training_run(run->training, &run->error);
    return NULL;
}

static void finish(Run *run, WeftStatus wanted) {
    ck_assert_msg(run->error.status == wanted, "%s", run->error.message);
    weft_training_free(run->training);
    weft_options_free(run->spec.job.options);
    weft_model_free((WeftModel *)run->spec.job.model);
}

static void train_alone(const char *loss, const char *optimizer, const char *save) {
    Run run;
    describe(&run, loss, optimizer, save);
    carry_out(&run);
    finish(&run, WEFT_OK);
}

/* They take their steps in turn, so any state that they shared would show. */
TEST(two_jobs_in_one_process_do_as_each_does_alone) {
    train_alone(NULL, "adamw", "a-alone.onnx");
    train_alone("mse", "sgd", "b-alone.onnx");
    Run runs[2];
    pthread_t threads[2];
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    describe(&runs[0], NULL, "adamw", "a.onnx");
    describe(&runs[1], "mse", "sgd", "b.onnx");
    for (int i = 0; i < 2; i++) {
        runs[i].barrier = &barrier;
        pthread_create(&threads[i], NULL, carry_out, &runs[i]);
    }
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        finish(&runs[i], WEFT_OK);
    }
    succeeds("cmp a.onnx a-alone.onnx && cmp b.onnx b-alone.onnx && ! cmp a.onnx b.onnx");
}

TEST_ROWS(a_job_that_is_stopped_or_meets_a_damaged_sample_resumes, 2) {
    train_alone(NULL, "adamw", "straight.onnx");
    Run run;
    describe(&run, NULL, "adamw", "out.onnx");
    run.stop_at = row ? 0 : 4;
    run.spec.on_step = row ? NULL : on_step;
    run.points.damaged = row ? 50 : 0;
    carry_out(&run);
    const WeftProgress *progress = weft_training_progress(run.training);
    ck_assert_str_eq(progress->checkpoint, "out.onnx.checkpoint");
    ck_assert(progress->step > 0 && progress->checkpoint_step == progress->step && !progress->is_saved);
    finish(&run, row ? WEFT_INVALID : WEFT_CANCELLED);

    describe(&run, NULL, "adamw", "out.onnx");
    run.spec.resumes = true;
    carry_out(&run);
    finish(&run, WEFT_OK);
    succeeds("cmp out.onnx straight.onnx && test ! -e out.onnx.checkpoint");
}

static WeftStatus note_checkpoint(void *context, const WeftProgress *progress, WeftError *error) {
    ((Run *)context)->stop_at =
        progress->checkpoint && access(progress->checkpoint, F_OK) == 0 ? progress->checkpoint_step : 0;
    return WEFT_OK;
}

TEST(a_job_checkpoints_by_the_clock_and_clears_up) {
    Run run;
    describe(&run, NULL, "sgd", "out.onnx");
    run.spec.checkpoint_seconds = 1e-9;
    run.spec.on_step = note_checkpoint;
    carry_out(&run);
    ck_assert_uint_eq(run.stop_at, 29);
    finish(&run, WEFT_OK);
    ck_assert_str_eq(succeeds("ls"), "out.onnx\n");
}

/* ---- Ranks ---- */

static WeftStatus carry_out_rank(unsigned rank, void *runs, WeftError *error) {
    Run *run = (Run *)runs + rank;
    carry_out(run);
    return (*error = run->error).status;
}

static Cluster *describe_ranks(Run runs[3], const char *loss) {
    Cluster *cluster = cluster_new(3);
    for (unsigned rank = 0; rank < 3; rank++) {
        describe(&runs[rank], loss, "adamw", "out.onnx");
        runs[rank].spec.transport = cluster_transport(cluster, rank);
        weft_options_set_sharding(runs[rank].spec.job.options,
                                  &(WeftSharding){true, true, .least_elements = 1});
    }
    return cluster;
}

TEST_ROWS(ranks_find_the_figures_that_one_process_does, 2) {
    Run alone, runs[3];
    describe(&alone, row ? "mse" : NULL, "adamw", NULL);
    carry_out(&alone);
    Cluster *cluster = describe_ranks(runs, row ? "mse" : NULL);
    MUST(on_all_ranks(cluster, carry_out_rank, runs));
    const double *wanted = weft_training_progress(alone.training)->held_out->values;
    ck_assert(!isnan(wanted[row ? WEFT_FIGURE_R2 : WEFT_FIGURE_AUC]));
    for (int rank = 0; rank < 3; rank++) {
        const double *got = weft_training_progress(runs[rank].training)->held_out->values;
        for (int i = 0; i < WEFT_N_FIGURES; i++)
            ck_assert(isnan(wanted[i]) ? isnan(got[i]) : fabs(got[i] - wanted[i]) <= 1e-4 * fabs(wanted[i]));
        finish(&runs[rank], WEFT_OK);
    }
    free(cluster);
    finish(&alone, WEFT_OK);
}

static WeftStatus fail_at_step_3(void *context, const WeftProgress *progress, WeftError *error) {
    return progress->step == 3 ? (*error = (WeftError){WEFT_IO, "the log is full"}).status : WEFT_OK;
}

TEST(a_failure_on_one_rank_has_all_write_the_checkpoint) {
    Run runs[3];
    Cluster *cluster = describe_ranks(runs, NULL);
    runs[2].spec.on_step = fail_at_step_3;
    MUST_FAIL(on_all_ranks(cluster, carry_out_rank, runs), WEFT_IO, "another rank has failed");
    for (int rank = 0; rank < 3; rank++)
        finish(&runs[rank], WEFT_IO);
    free(cluster);
    WeftCheckpointSummary found;
    MUST(weft_checkpoint_summarize("out.onnx.checkpoint", &found, &test_error));
    ck_assert_uint_eq(found.steps, 3);
}
