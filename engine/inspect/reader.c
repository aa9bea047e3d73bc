#include "inspect/reader.h"

#include "base/clock.h"
#include "inspect/socket.h"
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_socket(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISSOCK(status.st_mode);
}

bool weft_is_event_stream(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return is_socket(path);
    uint8_t start[GREETING_BYTES];
    bool is_recording = pread(file, start, sizeof start, 0) == sizeof start && starts_like_greeting(start);
    close(file);
    return is_recording;
}

/* Frees `outbox`. */
static WeftStatus send_all(WeftReader *r, Queue *outbox, WeftError *error) {
    WeftStatus status = outbox->has_failed ? error_no_memory(error, 0) : WEFT_OK;
    pthread_mutex_lock(&r->sending);
    while (status == WEFT_OK && queue_size(outbox))
        if (queue_send(outbox, r->file) < 0 && errno != EINTR)
            status = error_errno(error, "the job at %s does not listen", r->path);
    pthread_mutex_unlock(&r->sending);
    queue_free(outbox);
    return status;
}

static WeftStatus open_source(WeftReader *r, const char *path, WeftError *error) {
    if (!r->path)
        return error_no_memory(error, strlen(path));
    if (!r->is_socket) {
        r->file = open(path, O_RDONLY | O_CLOEXEC);
        return r->file < 0 ? error_errno(error, "cannot open %s", path) : WEFT_OK;
    }
    TRY(socket_connect(path, &r->file, error));
    Queue outbox = {0};
    queue_add_greeting(&outbox);
    return send_all(r, &outbox, error);
}

WeftStatus weft_reader_open(const char *path, WeftReader **out, WeftError *error) {
    WeftReader *r = *out = malloc(sizeof *r);
    if (!r)
        return error_no_memory(error, sizeof *r);
    *r = (WeftReader){-1, is_socket(path), .sending = PTHREAD_MUTEX_INITIALIZER, .path = strdup(path)};
    WeftStatus status = open_source(r, path, error);
    if (status != WEFT_OK) {
        weft_reader_free(r);
        *out = NULL;
    }
    return status;
}

void weft_reader_free(WeftReader *r) {
    if (!r)
        return;
    if (r->file >= 0)
        close(r->file);
    for (int i = 0; i < PLAN_SLOTS; i++)
        weft_graph_free(r->plans[i]);
    weft_graph_free(r->stage);
    weft_graph_free(r->running);
    queue_free(&r->inbox);
    arena_free(&r->scratch);
    free(r->path);
    free(r);
}

static WeftStatus end_abruptly(WeftReader *r, WeftError *error) {
    if (!r->is_greeted)
        return error_set(error, WEFT_INVALID, "%s",
                         r->is_socket ? "the job takes no more readers" : "this is not a weft recording");
    r->event.kind = WEFT_EVENT_END;
    r->event.end =
        (WeftEndEvent){WEFT_OK, "", true, r->running ? r->event.run.index + 1 : 0, r->dropped_spans};
    return WEFT_OK;
}

/* Takes packets from the inbox until one is an event. */
static WeftStatus take_event(WeftReader *r, WeftError *error) {
    if (!r->is_greeted && queue_size(&r->inbox) >= GREETING_BYTES) {
        TRY(queue_take_greeting(&r->inbox, error));
        r->is_greeted = true;
    }
    for (Packet packet;
         r->is_greeted && r->event.kind == WEFT_EVENT_NONE && queue_take_packet(&r->inbox, &packet);)
        TRY(packet.kind == PACKET_NONE ? end_abruptly(r, error) : read_event(r, &packet, error));
    return WEFT_OK;
}

static WeftStatus await_event(WeftReader *r, int timeout_ms, WeftError *error) {
    int64_t deadline_ms = (int64_t)(clock_ns() / 1000000) + timeout_ms;
    for (;;) {
        TRY(take_event(r, error));
        if (r->event.kind != WEFT_EVENT_NONE)
            return WEFT_OK;
        int64_t left_ms = deadline_ms - (int64_t)(clock_ns() / 1000000);
        int ready = poll(&(struct pollfd){r->file, POLLIN}, 1, timeout_ms < 0 ? -1 : (int)MAX(left_ms, 0));
        if (ready == 0)
            return WEFT_OK;
        ssize_t got = ready > 0 ? queue_read(&r->inbox, r->file) : -1;
        if (got == 0 || (got < 0 && errno == ECONNRESET))
            return end_abruptly(r, error);
        if (got < 0 && errno != EINTR)
            return error_errno(error, "cannot read it");
    }
}

WeftStatus weft_reader_next(WeftReader *r, int timeout_ms, const WeftEvent **event, WeftError *error) {
    *event = &r->event;
    if (r->event.kind == WEFT_EVENT_END)
        return WEFT_OK;
    arena_free(&r->scratch);
    r->event.kind = WEFT_EVENT_NONE;
    r->event.graph = r->running;
    return error_context(error, await_event(r, timeout_ms, error), "%s", r->path);
}

WeftStatus weft_reader_send(WeftReader *r, const WeftCommand *command, WeftError *error) {
    if (!r->is_socket)
        return error_set(error, WEFT_INVALID, "%s is a recording, and takes no commands", r->path);
    Stream__Command message = {PROTOBUF_C_MESSAGE_INIT(&stream__command__descriptor), command->kind,
                               (char *)command->name, command->value, command->first};
    Queue outbox = {0};
    queue_add_packet(&outbox, &(Packet){PACKET_COMMAND, .message = &message.base});
    return send_all(r, &outbox, error);
}
