#include "replicas/cluster.h"

#include "base/error.h"
#include "ir/types.h"
#include <pthread.h>
#include <stdlib.h>

enum { MOST_MESSAGES = 16 * MOST_RANKS };

typedef struct {
    WeftTransport transport;
    Cluster *cluster;
    const WeftMessage *open[MOST_MESSAGES]; /* NULL once it is done */
    size_t n_open;

    RankWork *work;
    void *context;
    WeftError error;
} Rank;

struct Cluster {
    unsigned n_ranks;
    Rank ranks[MOST_RANKS];
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

static void match(Rank *self, size_t index) {
    const WeftMessage *ours = self->open[index];
    Rank *peer = &self->cluster->ranks[ours->peer];
    for (size_t i = 0; i < MOST_MESSAGES; i++) {
        const WeftMessage *theirs = peer->open[i];
        if (!theirs || theirs->peer != self->transport.rank || theirs->is_sent == ours->is_sent)
            continue;
        ck_assert_uint_eq(ours->bytes, theirs->bytes);
        memcpy(ours->is_sent ? theirs->data : ours->data, ours->is_sent ? ours->data : theirs->data,
               ours->bytes);
        self->open[index] = peer->open[i] = NULL;
        self->n_open--;
        peer->n_open--;
        return;
    }
}

static WeftStatus exchange(WeftTransport *transport, const WeftMessage *messages, size_t count,
                           bool (*should_stop)(void), WeftError *error) {
    Rank *self = (Rank *)transport;
    Cluster *cluster = self->cluster;
    pthread_mutex_lock(&cluster->lock);
    self->n_open = count;
    for (size_t i = 0; i < count; i++) {
        self->open[i] = &messages[i];
        match(self, i);
    }
    pthread_cond_broadcast(&cluster->changed);
    while (self->n_open)
        pthread_cond_wait(&cluster->changed, &cluster->lock);
    pthread_mutex_unlock(&cluster->lock);
    return WEFT_OK;
}

Cluster *cluster_new(unsigned ranks) {
    Cluster *cluster = malloc(sizeof *cluster);
    *cluster = (Cluster){ranks, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    for (unsigned rank = 0; rank < ranks; rank++)
        cluster->ranks[rank] = (Rank){{rank, ranks, exchange}, cluster};
    return cluster;
}

WeftTransport *cluster_transport(Cluster *cluster, unsigned rank) {
    return cluster->n_ranks > 1 ? &cluster->ranks[rank].transport : NULL;
}

static void *work_as_rank(void *argument) {
    Rank *rank = argument;
    rank->error = (WeftError){0};
    rank->error.status = rank->work(rank->transport.rank, rank->context, &rank->error);
    return NULL;
}

WeftStatus on_all_ranks(Cluster *cluster, RankWork *work, void *context) {
    pthread_t threads[MOST_RANKS];
    unsigned count = cluster->n_ranks;
    for (unsigned i = 0; i < count; i++) {
        cluster->ranks[i].work = work;
        cluster->ranks[i].context = context;
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work_as_rank, &cluster->ranks[i]), 0);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    test_error = cluster->ranks[0].error;
    for (unsigned i = 1; i < count; i++)
        ck_assert_msg(cluster->ranks[i].error.status == test_error.status, "rank 0: %.900s; rank %u: %.900s",
                      test_error.message, i, cluster->ranks[i].error.message);
    return test_error.status;
}

WeftOptions *new_options(void) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 1);
    return options;
}

static WeftTensor rows_of(WeftTensor all, size_t first, size_t count) {
    all.data = (char *)all.data + first * (weft_tensor_bytes(&all) / (size_t)all.shape.dims[0]);
    all.shape.dims[0] = (int64_t)count;
    return all;
}

/* ---- Running ---- */

static WeftStatus run_rank(unsigned rank, void *context, WeftError *error) {
    WeftRequest *request = ((Runs *)context)->ranks[rank].request;
    TRY(weft_request_run(request, error));
    return weft_schedule_verify(weft_request_schedule(request, NULL), error);
}

static WeftStatus start_ranks(Runs *runs, const WeftModel *model, WeftOptions *options, WeftTensor x) {
    unsigned local = runs->split.local;
    weft_options_set_replicas(options, local);
    for (unsigned rank = 0; rank < runs->split.ranks; rank++) {
        TestRun *run = &runs->ranks[rank];
        WeftTensor share = rows_of(x, (size_t)rank * local, local);
        if (local == 1)
            memmove(share.shape.dims, share.shape.dims + 1, (size_t)--share.shape.rank * sizeof(int64_t));
        weft_options_set_transport(options, cluster_transport(runs->cluster, rank));
        TRY(weft_compile(model, options, &run->program, &test_error));
        TRY(weft_request_new(run->program, &run->request, &test_error));
        TRY(weft_request_set_input(run->request, weft_program_input(run->program, 0)->name, &share,
                                   &test_error));
    }
    return on_all_ranks(runs->cluster, run_rank, runs);
}

WeftStatus run_split(Runs *runs, Split split, const char *text, WeftOptions *options, WeftTensor x) {
    *runs = (Runs){split, cluster_new(split.ranks)};
    WeftModel *model = text_model("%s", text);
    options = options ? options : new_options();
    WeftStatus status = start_ranks(runs, model, options, x);
    weft_options_free(options);
    weft_model_free(model);
    return status;
}

void run_again(Runs *runs) {
    MUST(on_all_ranks(runs->cluster, run_rank, runs));
}

WeftTensor output_of(const Runs *runs, const char *name) {
    const WeftTensor *first = weft_request_output(runs->ranks[0].request, name);
    ck_assert_msg(first, "there is no output '%s'", name);
    int lead = runs->split.local > 1;
    WeftShape shape = {first->shape.rank - lead + 1, {(int64_t)runs->split.ranks * runs->split.local}};
    copy_bytes(shape.dims + 1, first->shape.dims + lead, (size_t)(shape.rank - 1) * sizeof(int64_t));
    WeftTensor all = random_tensor(first->type, shape, &(uint64_t){1});
    size_t bytes = weft_tensor_bytes(first);
    for (unsigned rank = 0; rank < runs->split.ranks; rank++)
        copy_bytes((char *)all.data + rank * bytes,
                   weft_request_output(runs->ranks[rank].request, name)->data, bytes);
    return all;
}

void assert_output(const Runs *runs, const char *name, const char *wanted) {
    WeftTensor got = output_of(runs, name), want = text_tensor(wanted);
    assert_close(name, &got, &want, 0);
}

void runs_free(Runs *runs) {
    for (unsigned rank = 0; rank < runs->split.ranks; rank++)
        test_run_free(&runs->ranks[rank]);
    free(runs->cluster);
}

/* ---- Training ---- */

Trainers trainers_new(Split split, const char *text, WeftOptions *options) {
    Trainers trainers = {split, cluster_new(split.ranks)};
    WeftModel *model = text_model("%s", text);
    weft_options_set_replicas(options, split.local);
    for (unsigned rank = 0; rank < split.ranks; rank++) {
        weft_options_set_transport(options, cluster_transport(trainers.cluster, rank));
        MUST(weft_trainer_new(model, options, &trainers.ranks[rank], &test_error));
    }
    weft_options_free(options);
    weft_model_free(model);
    return trainers;
}

typedef struct {
    Trainers *trainers;
    const char *name;
    WeftTensor tensors[MOST_RANKS];
    double losses[MOST_RANKS];
} Call;

static WeftStatus step_rank(unsigned rank, void *context, WeftError *error) {
    Call *call = context;
    WeftTrainer *trainer = call->trainers->ranks[rank];
    size_t samples = (size_t)call->tensors[0].shape.dims[0], first, count;
    weft_trainer_share(trainer, samples, &first, &count);
    WeftFeed feed = {"x", rows_of(call->tensors[0], first, count)};
    TRY(weft_trainer_step(trainer, &(WeftBatch){&feed, 1, samples}, &call->losses[rank], error));
    const WeftSchedule *schedule = weft_request_schedule(weft_trainer_request(trainer), NULL);
    return schedule ? weft_schedule_verify(schedule, error) : WEFT_OK;
}

double trainers_step(Trainers *trainers, WeftTensor x) {
    Call call = {trainers, .tensors = {x}};
    MUST(on_all_ranks(trainers->cluster, step_rank, &call));
    for (unsigned rank = 1; rank < trainers->split.ranks; rank++)
        ck_assert_double_eq(call.losses[rank], call.losses[0]);
    return call.losses[0];
}

static WeftStatus read_rank(unsigned rank, void *context, WeftError *error) {
    Call *call = context;
    WeftTensor *to = &call->tensors[rank];
    return weft_trainer_read(call->trainers->ranks[rank], call->name, to->data, weft_tensor_bytes(to), error);
}

WeftTensor trainers_read(Trainers *trainers, const char *name, WeftShape shape) {
    Call call = {trainers, name};
    for (unsigned rank = 0; rank < trainers->split.ranks; rank++)
        call.tensors[rank] = random_tensor(WEFT_FLOAT32, shape, &(uint64_t){1});
    MUST(on_all_ranks(trainers->cluster, read_rank, &call));
    for (unsigned rank = 1; rank < trainers->split.ranks; rank++)
        assert_close(name, &call.tensors[rank], &call.tensors[0], 0);
    return call.tensors[0];
}

void trainers_free(Trainers *trainers) {
    for (unsigned rank = 0; rank < trainers->split.ranks; rank++)
        weft_trainer_free(trainers->ranks[rank]);
    free(trainers->cluster);
}
