/* One recording of several ranks, and the gradient's norm in it. */
#include "base/error.h"
#include "cli/shell.h"
#include "replicas/cluster.h"

#include <weft/events.h>
#include <weft/train.h>

enum { SAMPLES = 12, MICRO_BATCHES = 2 };

/* The gradient of w is half the mean of x, whatever w is: (1.5, 2), whose norm is 2.5. */
static const char model_text[] =
    "input x f32[n,2]; weight w f32[2]; h = Mul(x, w); loss = ReduceMean(h) keepdims=0; output loss";

typedef struct {
    unsigned ranks, steps;
    uint64_t limit_bytes;
    bool shards, clips, has_lone_recorder;
} Setting;

typedef struct {
    Setting setting;
    Cluster *cluster;
    WeftRecorder *recorders[MOST_RANKS];
    WeftTrainer *trainers[MOST_RANKS];
} Ranks;

static WeftStatus train(unsigned rank, void *context, WeftError *error) {
    const Ranks *all = context;
    float x[SAMPLES][2];
    size_t first, count;
    for (int i = 0; i < SAMPLES; i++)
        x[i][0] = i < SAMPLES / 2 ? 1 : 5, x[i][1] = i % 2 ? -2 : 10;
    weft_trainer_share(all->trainers[rank], SAMPLES, &first, &count);
    WeftFeed feed = {"x", {WEFT_FLOAT32, {2, {(int64_t)count, 2}}, x[first]}};
    TRY(weft_recorder_join_ranks(all->recorders[rank], cluster_transport(all->cluster, rank), error));
    weft_recorder_set_pipeline_stage(all->recorders[rank], rank, all->setting.ranks);
    for (unsigned step = 0; step < all->setting.steps; step++) {
        TRY(weft_trainer_step(all->trainers[rank], &(WeftBatch){&feed, 1, SAMPLES}, &(double){0}, error));
        TRY(weft_recorder_end_step(all->recorders[rank], error));
    }
    return WEFT_OK;
}

static void start_rank(Ranks *all, const WeftModel *model, unsigned rank) {
    const Setting *setting = &all->setting;
    WeftOptions *options = new_options();
    WeftRecorderOptions recording = {rank ? NULL : "run.weft", .limit_bytes = setting->limit_bytes};
    weft_options_set_loss(options, "loss", NULL);
    weft_options_set_optimizer(
        options, &(WeftOptimizer){WEFT_ADAM, .clips_gradients = true, .accumulation = MICRO_BATCHES});
    weft_options_set_hyper(options, NULL, WEFT_LOSS_SCALE, 8, false);
    weft_options_set_transport(options, cluster_transport(all->cluster, rank));
    weft_options_set_sharding(options,
                              &(WeftSharding){setting->shards, setting->shards, .least_elements = 1});
    weft_options_add_anchor(options, WEFT_GRADIENT_NORM);
    if (setting->clips)
        weft_options_add_clipping(options, NULL, 0, 1);
    if (!rank || !setting->has_lone_recorder) {
        MUST(weft_recorder_new(&recording, &all->recorders[rank], &test_error));
        weft_options_set_recorder(options, all->recorders[rank]);
    }
    MUST(weft_trainer_new(model, options, &all->trainers[rank], &test_error));
    weft_options_free(options);
}

static WeftReader *record(Setting setting) {
    Ranks all = {setting, cluster_new(setting.ranks)};
    WeftModel *model = text_model("%s", model_text);
    WeftReader *reader;
    enter_test_folder();
    for (unsigned rank = 0; rank < setting.ranks; rank++)
        start_rank(&all, model, rank);
    MUST(on_all_ranks(all.cluster, train, &all));
    for (unsigned rank = 0; rank < setting.ranks; rank++) {
        weft_trainer_free(all.trainers[rank]);
        MUST(weft_recorder_finish(all.recorders[rank], NULL, &test_error));
    }
    free(all.cluster);
    weft_model_free(model);
    MUST(weft_reader_open("run.weft", &reader, &test_error));
    return reader;
}

static const WeftEvent *next(WeftReader *reader) {
    const WeftEvent *event;
    MUST(weft_reader_next(reader, -1, &event, &test_error));
    return event;
}

/* What one step has shown so far. */
typedef struct {
    unsigned tiles[MOST_RANKS], planned[MOST_RANKS];
    uint64_t last_start_ns, first_end_ns; /* of the ranks' parts */
} Step;

/* The others run once for each update. */
static bool is_in_every_micro_batch(const WeftGraph *plan, size_t task) {
    return plan->tasks[task].node >= 0 && plan->nodes[plan->tasks[task].node].role <= WEFT_ROLE_BACKWARD;
}

static void end_part(Step *step, const WeftEvent *event) {
    for (int task = 0; task < event->graph->n_tasks; task++)
        if (is_in_every_micro_batch(event->graph, (size_t)task))
            step->planned[event->run.rank] += MICRO_BATCHES * event->graph->tasks[task].tiles;
    step->last_start_ns = MAX(step->last_start_ns, event->run.start_ns);
    step->first_end_ns = step->first_end_ns ? MIN(step->first_end_ns, event->run.end_ns) : event->run.end_ns;
    ck_assert(event->run.pipeline_stage == event->run.rank && event->run.step == event->run.index);
}

static const Setting together[] = {{2, 3}, {3, 3, .shards = true}, {3, 100, 64 << 10}};

/* Ranks trade gradients within a step, so on one clock none ends before another has begun. */
TEST_EACH(a_recorded_step_has_every_tile_of_every_rank, together) {
    WeftReader *reader = record(together[row]);
    const WeftEvent *event;
    Step step = {0};
    unsigned steps = 0;
    while ((event = next(reader))->kind != WEFT_EVENT_END) {
        for (size_t i = 0; event->kind == WEFT_EVENT_SPANS && i < event->n_spans; i++)
            if (is_in_every_micro_batch(event->graph, event->spans[i].task))
                step.tiles[event->run.rank] += event->spans[i].n_tiles;
        if (event->kind == WEFT_EVENT_RUN_END)
            end_part(&step, event);
        if (event->kind != WEFT_EVENT_RUN_END || event->run.continues)
            continue;
        for (unsigned rank = 0; rank < together[row].ranks; rank++)
            ck_assert(step.tiles[rank] > 0 && step.tiles[rank] == step.planned[rank]);
        ck_assert(event->run.ranks == together[row].ranks && step.last_start_ns < step.first_end_ns);
        step = (Step){0}, steps++;
    }
    ck_assert(event->end.runs == together[row].steps && !event->end.dropped_spans);
    ck_assert(together[row].limit_bytes ? steps > 0 && steps < together[row].steps / 2
                                        : steps == together[row].steps);
    weft_reader_free(reader);
}

TEST(rank_0_records_alone_if_the_others_do_not) {
    WeftReader *reader = record((Setting){2, 2, .has_lone_recorder = true});
    const WeftEvent *event;
    while ((event = next(reader))->kind != WEFT_EVENT_END)
        ck_assert(event->kind != WEFT_EVENT_RUN_END || (event->run.ranks == 1 && !event->run.continues));
    ck_assert_uint_eq(event->end.runs, 2 * (uint64_t)MICRO_BATCHES);
    weft_reader_free(reader);
}

static const Setting norms[] = {
    {1, 2}, {1, 2, .clips = true}, {2, 2, .shards = true}, {3, 2, .shards = true, .clips = true}};

TEST_EACH(the_norm_is_that_of_the_whole_unscaled_gradient, norms) {
    WeftReader *reader = record(norms[row]);
    unsigned losses = 0;
    for (const WeftEvent *event; (event = next(reader))->kind != WEFT_EVENT_END;)
        if (event->kind == WEFT_EVENT_LOSS && ++losses)
            ck_assert_double_eq_tol(event->loss.gradient_norm, 2.5, 1e-5);
    ck_assert_uint_eq(losses, 2);
    weft_reader_free(reader);
}
