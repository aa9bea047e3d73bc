/* The recorder's parts. Workers fill rings; the job's thread and the courier turn them into packets in each
 * sink's outbox; the courier alone touches files and sockets. One lock guards all but the rings. */
#pragma once

#include "inspect/snapshot.h"
#include "runtime/request.h"
#include <weft/events.h>

enum {
    FILE_SINK,
    FIRST_CLIENT,
    SINKS = FIRST_CLIENT + 4,
    TICK_MS = 20,          /* how often the courier empties the rings, and a client gets a run at most */
    FULL_OUTBOX = 4 << 20, /* from here on a sink gets only what must not be lost */
    RING_SPANS = 1 << 13,
};

/* A set of sinks. */
typedef unsigned Audience;
enum { TO_FILE = 1 << FILE_SINK, TO_ALL = (1 << SINKS) - 1, TO_CLIENTS = TO_ALL & ~TO_FILE };

typedef struct {
    int file; /* -1: the place is free */
    Queue outbox, inbox;
    bool is_open;       /* it has been greeted, and takes packets */
    bool is_controller; /* it has sent a command */
    bool has_had_run;   /* one has ended since it came */
    uint32_t plans;     /* a bit for each slot that it has been sent */
    uint64_t bytes;     /* ever put in its outbox */
    uint64_t last_run_ns;
    uint64_t dropped_in_run, dropped;
} Sink;

/* One worker writes, and whoever holds the lock reads. */
typedef struct {
    _Alignas(CACHE_LINE) atomic_size_t written;
    atomic_size_t dropped;
    _Alignas(CACHE_LINE) atomic_size_t read;
    WeftSpan spans[RING_SPANS];
} Ring;

typedef struct {
    uint64_t program, serial; /* both UINT64_MAX for another rank's */
    const WeftGraph *graph;
} KnownPlan;

/* A run is recorded in parts, one for each plan. A part stays open until another plan runs, so that it takes
 * in the nodes on the host after it, and all the trips of a loop. */
typedef struct {
    _Atomic(const WeftRequest *) request; /* NULL unless a run is being recorded */
    _Atomic(const Execution *) execution; /* NULL unless its tasks are running */
    Audience audience;
    bool has_part;
    bool is_relayed; /* the part is another rank's */
    unsigned plan;
    uint64_t start_ns, reached_ns; /* of the part */
    uint64_t task_start_ns;        /* on the clock; 0 unless it is stepped */
    Stream__RunBegin begin;
    uint64_t peak_resident_bytes; /* of the part's process */
} CurrentRun;

/* What rank 0 knows of another. */
typedef struct {
    const WeftGraph *plans[PLAN_SLOTS];
    int64_t clock_lead_ns; /* of its clock over ours */
} Peer;

/* Ranks that record together. Those above 0 keep the packets of a step in the outbox of their FILE_SINK. */
typedef struct {
    struct WeftTransport *transport; /* NULL if they do not */
    Peer *peers;                     /* by rank, on rank 0 */
    unsigned n_peers;
    Audience audience; /* of this step, or between two of the next */
    bool is_wanted;    /* rank 0 has asked the others to record that step */
    bool is_in_step;
    unsigned pipeline_stage, pipeline_stages;
} Ranks;

/* Losses on their way to becoming one event. */
typedef struct {
    Stream__Loss message; /* its mean is still a sum */
    double figures[WEFT_N_FIGURES];
    double gradient_norm; /* a sum too */
    uint64_t n_norms;
    uint64_t events; /* sent so far */
} LossBatch;

typedef struct {
    const char *name;
    bool is_controllers; /* it goes when the controller does */
    Stored copy;         /* from its latest computation */
} Watch;

typedef struct {
    Arena arena;
    ARRAY(char *) breakpoints;
    ARRAY(Watch) watches;
    bool wants_pause, wants_step, wants_stop, breaks_on_nan, has_seen_nan, is_paused;
    bool defers_stops;
    atomic_bool is_stopping; /* by a deferred stop */
    Stream__Paused pause;    /* where the run stands */
    uint64_t paused_ns;      /* since when */
} Debugger;

struct WeftRecorder {
    Watcher watcher;
    pthread_mutex_t lock;
    pthread_cond_t resumed;
    uint64_t epoch_ns;

    pthread_t courier;
    int doorbell, listener;
    char *socket_path, *file_path, *earlier_path;
    bool is_ending;
    WeftError file_error;
    Sink sinks[SINKS];
    Queue history; /* what a late client is told first: the job, the stages and the losses */

    uint64_t limit_bytes, runs;
    uint64_t opening_bytes; /* of the file, up to its second run: mostly the stages and the first plans */
    int next_stage;
    KnownPlan plans[PLAN_SLOTS];
    unsigned next_plan;
    Ring *rings;
    unsigned n_rings;
    CurrentRun run;
    Ranks ranks;
    uint64_t peak_resident_bytes, resident_read_ns;
    LossBatch kept_losses[2], live_losses[2]; /* of training, and held out */
    uint64_t total_steps;
    double learning_rate, gradient_norm;
    Debugger debugger;
};

extern const Watcher run_watcher;

/* In earlier.c: copies the recording at `path`, if there is one, to `*kept`, which the caller frees. */
WeftStatus keep_earlier_recording(const char *path, char **kept, WeftError *error);

/* In losses.c: after a run, for the next loss. */
void note_gradient_norm(WeftRecorder *r, const Execution *execution);

/* In ranks.c. */
void ranks_free(Ranks *ranks);

/* All that follow are called with the lock held. */

/* ---- runs.c ---- */

/* Of the run that follows `r->runs` others. */
Audience choose_audience(const WeftRecorder *r);

/* Takes over `plan.graph`, and makes it that of the next part. */
void take_plan_slot(WeftRecorder *r, KnownPlan plan);
void close_part(WeftRecorder *r, bool continues);

/* ---- sinks.c ---- */

uint64_t recorder_time(const WeftRecorder *r);
void post_packet(WeftRecorder *r, Audience audience, const Packet *packet);
void post(WeftRecorder *r, Audience audience, PacketKind kind, const ProtobufCMessage *message);
bool sink_has_room(const WeftRecorder *r, int sink);

/* Those of `audience` that have room. */
Audience with_room(const WeftRecorder *r, Audience audience);

/* Tells `audience` of the current run, and first of its plan if they lack it. */
void post_run_begin(WeftRecorder *r, Audience audience);
void post_spans(WeftRecorder *r);
void count_dropped(WeftRecorder *r, Audience audience, size_t spans);

/* ---- losses.c ---- */

void post_live_losses(WeftRecorder *r);
void post_last_losses(WeftRecorder *r);

/* ---- courier.c; these two without the lock ---- */

WeftStatus courier_start(WeftRecorder *r, WeftError *error);

/* Returns once the outboxes are empty, or their readers have stopped taking anything. */
void courier_stop(WeftRecorder *r);

void ring_doorbell(WeftRecorder *r);

/* ---- debugger.c ---- */

/* Whether the next run must be recorded, and go one task at a time. */
bool debugger_is_active(const Debugger *d);

/* With a NULL `task`, before the first one. It may wait for a controller. */
WeftStatus debugger_reach(WeftRecorder *r, const LoweredTask *task, WeftError *error);

void debugger_obey(WeftRecorder *r, int sink, const Stream__Command *command);

/* Lets the job run freely again. */
void debugger_release(WeftRecorder *r);
void debugger_free(Debugger *d);

/* ---- tensors.c ---- */

bool add_watch(Debugger *d, const char *name, bool is_controllers);
void remove_watches(Debugger *d, bool only_controllers);

/* Copies and reports the watched tensors that `node` has just given; for NULL, those that no node gives. */
void post_watched(WeftRecorder *r, const Node *node);
void post_tensor(WeftRecorder *r, int sink, const Stream__Command *command);
