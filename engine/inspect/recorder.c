/* A recorder from its start to its end. */
#include "inspect/recorder.h"

#include "base/clock.h"
#include "base/pages.h"
#include "inspect/socket.h"
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft/file.h>

enum { DEFAULT_LIMIT = 64 << 20 };

static void post_for_all_time(WeftRecorder *r, const Packet *packet) {
    post_packet(r, TO_ALL, packet);
    if (r->listener >= 0)
        queue_add_packet(&r->history, packet);
}

static void recorder_free(WeftRecorder *r) {
    if (r->listener >= 0) {
        close(r->listener);
        unlink(r->socket_path);
    }
    if (r->doorbell >= 0)
        close(r->doorbell);
    if (r->sinks[FILE_SINK].file >= 0)
        close(r->sinks[FILE_SINK].file);
    for (int i = 0; i < PLAN_SLOTS; i++)
        weft_graph_free(r->plans[i].graph);
    pages_free(r->rings, r->n_rings * sizeof(Ring));
    debugger_free(&r->debugger);
    ranks_free(&r->ranks);
    queue_free(&r->sinks[FILE_SINK].outbox);
    queue_free(&r->history);
    free(r->socket_path);
    free(r->file_path);
    free(r->earlier_path);
    free(r);
}

static WeftStatus open_sinks(WeftRecorder *r, const WeftRecorderOptions *options, WeftError *error) {
    r->socket_path = strdup(options->socket ? options->socket : "");
    r->file_path = strdup(options->file ? options->file : "");
    if (!r->socket_path || !r->file_path)
        return error_no_memory(error, 0);
    if (options->waits && !options->socket)
        return error_set(error, WEFT_INVALID, "waiting for a controller needs a socket");
    if (options->socket)
        TRY(socket_listen(options->socket, &r->listener, error));
    Sink *sink = &r->sinks[FILE_SINK];
    if (options->file) {
        FILE *stream;
        TRY(keep_earlier_recording(options->file, &r->earlier_path, error));
        TRY(weft_file_open_growing(options->file, false, &stream, error));
        sink->file = fcntl(fileno(stream), F_DUPFD_CLOEXEC, 0);
        fclose(stream);
        if (sink->file < 0)
            return error_errno(error, "cannot write %s", options->file);
        sink->is_open = true;
        queue_add_greeting(&sink->outbox);
    }
    Stream__Job job = {PROTOBUF_C_MESSAGE_INIT(&stream__job__descriptor), (char *)options->model,
                       (char *)options->command, (uint64_t)time(NULL)};
    post_for_all_time(r, &(Packet){PACKET_JOB, .message = &job.base});
    return courier_start(r, error);
}

WeftStatus weft_recorder_new(const WeftRecorderOptions *options, WeftRecorder **out, WeftError *error) {
    WeftRecorder *r = *out = malloc(sizeof *r);
    if (!r)
        return error_no_memory(error, sizeof *r);
    *r = (WeftRecorder){run_watcher,
                        PTHREAD_MUTEX_INITIALIZER,
                        PTHREAD_COND_INITIALIZER,
                        clock_ns(),
                        .doorbell = -1,
                        .listener = -1,
                        .gradient_norm = NAN,
                        .debugger.wants_pause = options->waits,
                        .limit_bytes = options->limit_bytes ? options->limit_bytes : DEFAULT_LIMIT};
    for (int i = 0; i < SINKS; i++)
        r->sinks[i].file = -1;
    WeftStatus status = open_sinks(r, options, error);
    if (status != WEFT_OK) {
        recorder_free(r);
        *out = NULL;
    }
    return status;
}

const char *weft_recorder_earlier_file(const WeftRecorder *r) {
    return r->earlier_path;
}

/* Of the first program only: a later one, such as that for held-out data, just adds its plans. */
static WeftStatus post_stage(void *recorder, const WeftGraph *graph, WeftError *error) {
    WeftRecorder *r = recorder;
    int stage = weft_stage_index(graph->stage);
    pthread_mutex_lock(&r->lock);
    if (stage == r->next_stage && (stage <= weft_stage_index("bound") || graph->n_passes))
        post_for_all_time(r,
                          &(Packet){PACKET_STAGE, .time_ns = recorder_time(r),
                                    .payload = snapshot_of(graph)->packed, .size = snapshot_of(graph)->size});
    r->next_stage += stage == r->next_stage;
    pthread_mutex_unlock(&r->lock);
    return WEFT_OK;
}

void weft_options_set_recorder(WeftOptions *options, WeftRecorder *recorder) {
    if (options->inspect.recorder == recorder) /* whose watcher may by now be wrapped in a check */
        return;
    options->inspect.recorder = recorder;
    options->inspect.watcher = &recorder->watcher;
    weft_options_add_stage_observer(options, post_stage, recorder);
}

WeftStatus weft_recorder_watch(WeftRecorder *r, const char *tensor, WeftError *error) {
    pthread_mutex_lock(&r->lock);
    bool fits = add_watch(&r->debugger, tensor, false);
    pthread_mutex_unlock(&r->lock);
    return fits ? WEFT_OK : error_no_memory(error, 0);
}

WeftStatus weft_recorder_finish(WeftRecorder *r, const WeftError *outcome, WeftError *error) {
    if (!r)
        return WEFT_OK;
    pthread_mutex_lock(&r->lock);
    close_part(r, true); /* of a step that has failed */
    post_last_losses(r);
    for (int i = 0; i < SINKS; i++) {
        Stream__End end = {PROTOBUF_C_MESSAGE_INIT(&stream__end__descriptor),
                           outcome ? outcome->status : WEFT_OK, outcome ? (char *)outcome->message : "",
                           r->runs, r->sinks[i].dropped};
        post(r, 1u << i, PACKET_END, &end.base);
    }
    pthread_mutex_unlock(&r->lock);
    courier_stop(r);
    WeftStatus status = r->file_error.status == WEFT_OK ? WEFT_OK : error_copy(error, &r->file_error);
    recorder_free(r);
    return status;
}
