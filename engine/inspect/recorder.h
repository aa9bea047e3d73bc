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
    uint64_t program, serial;
    const WeftGraph *graph;
} KnownPlan;

/* A run is recorded in parts, one for each plan. A part stays open until another plan runs, so that it takes
 * in the nodes on the host after it, and all the trips of a loop. */
typedef struct {
    _Atomic(const WeftRequest *) request; /* NULL unless a run is being recorded */
    _Atomic(const Execution *) execution; /* NULL unless its tasks are running */
    Audience audience;
    bool has_part;
    unsigned plan;
    uint64_t start_ns, reached_ns; /* of the part */
    uint64_t task_start_ns;        /* on the clock; 0 unless it is stepped */
    Stream__RunBegin begin;
} CurrentRun;

/* Losses on their way to becoming one event. */
typedef struct {
    Stream__Loss message; /* its mean is still a sum */
    double figures[WEFT_N_FIGURES];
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
} Debugger;

struct WeftRecorder {
    Watcher watcher;
    pthread_mutex_t lock;
    pthread_cond_t resumed;
    uint64_t epoch_ns;

    pthread_t courier;
    int doorbell, listener;
    char *socket_path, *file_path;
    bool is_ending;
    WeftError file_error;
    Sink sinks[SINKS];
    Queue history; /* what a late client is told first: the job, the stages and the losses */

    uint64_t limit_bytes, runs;
    int next_stage;
    KnownPlan plans[PLAN_SLOTS];
    unsigned next_plan;
    Ring *rings;
    unsigned n_rings;
    CurrentRun run;
    uint64_t peak_resident_bytes, resident_read_ns;
    LossBatch kept_losses[2], live_losses[2]; /* of training, and held out */
    uint64_t total_steps;
    double learning_rate;
    Debugger debugger;
};

extern const Watcher run_watcher;

/* All that follow are called with the lock held. */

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
