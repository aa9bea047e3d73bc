/* The event stream: what a job compiled and ran, written to a file or served on a Unix socket, and read back.
 * Over the socket, a reader can also pause the job, step it and look at its tensors. */
#ifndef WEFT_EVENTS_H
#define WEFT_EVENTS_H

#include <weft/figures.h>
#include <weft/graph.h>

struct WeftTransport;

/* ---- Writing ---- */

/* Never makes a job wait or fail, unless a controller pauses or stops it. Threads may share it. */
typedef struct WeftRecorder WeftRecorder;

typedef struct {
    const char *file;     /* NULL: none */
    const char *socket;   /* NULL: none. Only its owner can connect; it is removed at the end */
    uint64_t limit_bytes; /* of the file, which keeps ever fewer of the runs as it grows. 0: 64 MiB */
    bool waits;           /* the first run waits for a controller, and is then paused before its first node */
    const char *model, *command; /* to tell readers; may be NULL */
} WeftRecorderOptions;

/* A recording that `file` holds already is kept: as NAME.1.weft, NAME.2.weft and so on if it is of training,
 * and else as NAME.weft~, until the next. */
WEFT_API WEFT_NODISCARD WeftStatus weft_recorder_new(const WeftRecorderOptions *options, WeftRecorder **out,
                                                     WeftError *error);

/* Where that earlier recording now is, or NULL. */
WEFT_API const char *weft_recorder_earlier_file(const WeftRecorder *recorder);

/* Records the programs that are compiled with these options; of runs that overlap, the first. */
WEFT_API void weft_options_set_recorder(WeftOptions *options, WeftRecorder *recorder);

/* Adds to the loss curve. Training calls it after each update. `recorder` may be NULL. */
WEFT_API void weft_recorder_add_loss(WeftRecorder *recorder, uint64_t step, double loss, bool is_held_out);

/* Goes with the losses from now on: how many updates are planned in all, and the rate of the next. */
WEFT_API void weft_recorder_set_course(WeftRecorder *recorder, uint64_t total_steps, double learning_rate);

/* With an optimizer, this can be anchored: the norm of all trained weights' gradients, before any clipping. A
 * recorder then adds it to each training loss. */
#define WEFT_GRADIENT_NORM "GradientNorm___"

/* Adds a held-out loss with the other figures of its evaluation, of which those that do not apply are NaN. */
WEFT_API void weft_recorder_add_figures(WeftRecorder *recorder, uint64_t step,
                                        const double figures[WEFT_N_FIGURES]);

/* A step that is cancelled leaves half an update. From this call on, a stop therefore cancels nothing: it
 * ends all pausing, and the caller asks for it between runs. */
WEFT_API void weft_recorder_defer_stops(WeftRecorder *recorder);

/* Makes such a stop, which is safe in a signal handler, and asks for one. `recorder` may be NULL. */
WEFT_API void weft_recorder_stop(WeftRecorder *recorder);
WEFT_API bool weft_recorder_is_stopping(const WeftRecorder *recorder);

/* Sends a summary of the tensor with each recorded run, and keeps it readable after its bytes are reused. */
WEFT_API WEFT_NODISCARD WeftStatus weft_recorder_watch(WeftRecorder *recorder, const char *tensor,
                                                       WeftError *error);

/* Ends the stream with the job's `outcome` (NULL: success) and frees the recorder, once nothing runs any
 * more. Fails if the file could not be written. */
WEFT_API WEFT_NODISCARD WeftStatus weft_recorder_finish(WeftRecorder *recorder, const WeftError *outcome,
                                                        WeftError *error);

/* Writes a recording without runs: the model as imported, and the request's last plan. */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_save_plan(const WeftRequest *request, const char *path,
                                                          WeftError *error);

/* ---- One recording of several ranks. Every rank makes these calls, between runs; a training job does so
 * itself. Either pointer may be NULL. ---- */

/* If rank 0 has a recorder, and each other rank has one without a file or a socket, they record together from
 * now on: all that they run in one step is one run of rank 0's stream, on its clock. */
WEFT_API WEFT_NODISCARD WeftStatus weft_recorder_join_ranks(WeftRecorder *recorder,
                                                            struct WeftTransport *transport,
                                                            WeftError *error);
WEFT_API WEFT_NODISCARD WeftStatus weft_recorder_end_step(WeftRecorder *recorder, WeftError *error);

/* Which of a pipeline's stages this rank computes. */
WEFT_API void weft_recorder_set_pipeline_stage(WeftRecorder *recorder, unsigned stage, unsigned stages);

/* ---- Reading ---- */

typedef enum {
    WEFT_EVENT_NONE,      /* nothing came in time */
    WEFT_EVENT_JOB,       /* always the first */
    WEFT_EVENT_GRAPH,     /* "imported", "bound", and each later stage that changed something */
    WEFT_EVENT_RUN_BEGIN, /* these three come in order, for one run at a time */
    WEFT_EVENT_SPANS,
    WEFT_EVENT_RUN_END,
    WEFT_EVENT_LOSS,
    WEFT_EVENT_TENSOR,
    WEFT_EVENT_PAUSED,
    WEFT_EVENT_RESUMED,
    WEFT_EVENT_END, /* always the last; reading on repeats it */
} WeftEventKind;

typedef struct {
    const char *model, *command;
    uint64_t started; /* seconds since 1970 */
} WeftJobEvent;

/* One run of one plan. Where shapes depend on values, or there are bodies, a whole run takes several plans in
 * a row, which share an `index`: see weft_graph_join(). The trips of a loop may share one begin and end.
 * Where ranks record together, the plans of each rank follow those of the rank before, and overlap them in
 * time. Not every run is in the stream: quick ones, late ones in a long recording and those that a slow
 * reader has no room for are left out. */
typedef struct {
    uint64_t index; /* counts whole runs */
    uint64_t step;
    unsigned threads; /* WeftSpan.worker is below threads + 2 */
    bool is_debug;    /* the model's nodes, unfused */
    uint64_t start_ns;
    /* With WEFT_EVENT_RUN_END. */
    uint64_t end_ns;
    uint64_t dropped_spans;
    uint64_t peak_resident_bytes;
    bool continues; /* with another plan */
    /* From WEFT_EVENT_RUN_BEGIN on. A job without ranks or a pipeline has 1 of each. */
    unsigned rank, ranks;
    unsigned pipeline_stage, pipeline_stages;
} WeftRunEvent;

/* Stands for `n_steps` updates, up to `step`. */
typedef struct {
    uint64_t step, n_steps;
    double mean, least, most;
    bool is_held_out;
    double figures[WEFT_N_FIGURES]; /* of the evaluation at `step`; NaN where there is none */
    uint64_t total_steps;           /* as planned; 0 if unknown */
    double learning_rate;           /* of the update at `step`; NaN if unknown */
    double gradient_norm;           /* of all trained weights, as the mean of those updates; NaN if unknown */
} WeftLossEvent;

typedef struct {
    const char *name;
    int value;           /* in the run's plan, or -1 */
    const char *problem; /* why it cannot be read; empty if `summary` holds */
    WeftSummary summary;
} WeftTensorEvent;

typedef enum { WEFT_PAUSE_ASKED, WEFT_PAUSE_STEP, WEFT_PAUSE_BREAKPOINT, WEFT_PAUSE_NAN } WeftPauseReason;

typedef struct {
    WeftPauseReason reason;
    int node; /* of the run's plan: it has just run, so its inputs and outputs are there. -1 at the start */
    int steps_done; /* of the schedule */
} WeftPauseEvent;

typedef struct {
    WeftStatus status;   /* of the job */
    const char *message; /* why it failed */
    bool is_cut_short;   /* the stream stops without an end: the job died, or is still writing */
    uint64_t runs, dropped_spans;
} WeftEndEvent;

/* Times are nanoseconds since the job began. Every index has been checked against `graph`. */
typedef struct {
    WeftEventKind kind;
    uint64_t time_ns;
    /* The stage, or the plan of the latest run; retain it to keep it. Runs of one plan share the pointer. */
    const WeftGraph *graph;
    WeftRunEvent run; /* the latest */
    union {
        WeftJobEvent job;
        struct {
            const WeftSpan *spans; /* `task` is an index into graph->tasks */
            size_t n_spans;
        };
        WeftLossEvent loss;
        WeftTensorEvent tensor;
        WeftPauseEvent pause;
        WeftEndEvent end;
    };
} WeftEvent;

/* One thread at a time reads; any thread may send meanwhile. Its memory is bounded. */
typedef struct WeftReader WeftReader;

/* `path` is a recording or a socket. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_reader_open(const char *path, WeftReader **out, WeftError *error);

/* A job that this reader has paused goes on. */
WEFT_API void weft_reader_free(WeftReader *reader);

/* Whether the file is a socket, or begins like a recording of any version. */
WEFT_API bool weft_is_event_stream(const char *path);

/* Waits at most `timeout_ms` (-1: for ever). `*event` lasts until the next call. */
WEFT_API WEFT_NODISCARD WeftStatus weft_reader_next(WeftReader *reader, int timeout_ms,
                                                    const WeftEvent **event, WeftError *error);

/* ---- Controlling ---- */

/* These work on any job, from its next run on. Only a debug plan has all of the model's nodes and tensors. */
typedef enum {
    WEFT_COMMAND_PAUSE,
    WEFT_COMMAND_STEP, /* runs one more node */
    WEFT_COMMAND_CONTINUE,
    WEFT_COMMAND_BREAK_AT, /* pauses after each node that is, or stands for, the node `name` */
    WEFT_COMMAND_CLEAR_BREAK,
    WEFT_COMMAND_BREAK_ON_NAN, /* pauses after the first node of a run that gives a NaN */
    WEFT_COMMAND_CLEAR_NAN,
    WEFT_COMMAND_READ_TENSOR, /* answered by WEFT_EVENT_TENSOR; the job must be paused */
    WEFT_COMMAND_WATCH,       /* as weft_recorder_watch() */
    WEFT_COMMAND_STOP,        /* the run returns WEFT_CANCELLED; a training job first finishes its step */
} WeftCommandKind;

typedef struct {
    WeftCommandKind kind;
    const char *name; /* of a node or a tensor */
    int value;        /* to read a tensor without a `name`: its index in the run's plan */
    uint64_t first;   /* as in WeftSummary */
} WeftCommand;

WEFT_API WEFT_NODISCARD WeftStatus weft_reader_send(WeftReader *reader, const WeftCommand *command,
                                                    WeftError *error);

#endif
