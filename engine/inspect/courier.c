/* The thread that carries outboxes to the file and the clients, and brings commands back. */
#include "inspect/recorder.h"

#include "base/thread.h"
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LONGEST_COMMAND = 1 << 20,
    /* At the end, for clients to take what is left. A controller wants the outcome, and may be busy drawing.
     */
    PATIENCE_MS = 500,
    CONTROLLER_PATIENCE_MS = 15000,
};

void ring_doorbell(WeftRecorder *r) {
    eventfd_write(r->doorbell, 1);
}

static void close_sink(WeftRecorder *r, int index) {
    Sink *sink = &r->sinks[index];
    close(sink->file);
    queue_free(&sink->outbox);
    queue_free(&sink->inbox);
    *sink = (Sink){.file = -1};
    r->run.audience &= ~(1u << index), r->ranks.audience &= ~(1u << index);
}

static void drop_client(WeftRecorder *r, int index) {
    bool was_open = r->sinks[index].is_open, was_controller = r->sinks[index].is_controller, is_last = true;
    close_sink(r, index);
    for (int i = FIRST_CLIENT; i < SINKS; i++)
        is_last &= !r->sinks[i].is_open;
    if (was_controller || (was_open && is_last))
        debugger_release(r);
}

static void accept_client(WeftRecorder *r) {
    int file = accept4(r->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (file < 0)
        return;
    for (int i = FIRST_CLIENT; i < SINKS; i++)
        if (r->sinks[i].file < 0) {
            r->sinks[i].file = file;
            queue_add_greeting(&r->sinks[i].outbox);
            return;
        }
    close(file);
}

static void bring_up_to_date(WeftRecorder *r, int index) {
    Sink *sink = &r->sinks[index];
    sink->is_open = true;
    queue_add(&sink->outbox, queue_front(&r->history), queue_size(&r->history));
    if (!r->run.has_part)
        return;
    r->run.audience |= 1u << index;
    post_run_begin(r, 1u << index);
    if (r->debugger.is_paused)
        post_packet(
            r, 1u << index,
            &(Packet){PACKET_PAUSED, .time_ns = r->debugger.paused_ns, .message = &r->debugger.pause.base});
}

/* False if the client makes no sense. */
static bool take_commands(WeftRecorder *r, int index) {
    Sink *sink = &r->sinks[index];
    if (!sink->is_open) {
        if (queue_size(&sink->inbox) < GREETING_BYTES)
            return true;
        if (queue_take_greeting(&sink->inbox, NULL) != WEFT_OK)
            return false;
        bring_up_to_date(r, index);
    }
    for (Packet packet; queue_take_packet(&sink->inbox, &packet);) {
        SCOPED_ARENA(scratch);
        Stream__Command *command;
        if (packet.kind != PACKET_COMMAND || message_unpack(&stream__command__descriptor, packet.payload,
                                                            packet.size, &scratch, &command, NULL))
            return false;
        sink->is_controller = true;
        debugger_obey(r, index, command);
    }
    return queue_size(&sink->inbox) < LONGEST_COMMAND;
}

static void serve_client(WeftRecorder *r, int index, short events) {
    Sink *sink = &r->sinks[index];
    bool is_alive = true;
    if (events & (POLLIN | POLLHUP | POLLERR)) {
        ssize_t got = queue_read(&sink->inbox, sink->file);
        is_alive = got > 0 ? take_commands(r, index) : got < 0 && errno == EAGAIN;
    }
    /* A client that has gone is dropped once its last commands have been read. */
    if (queue_size(&sink->outbox))
        queue_send(&sink->outbox, sink->file);
    if (!is_alive || sink->outbox.has_failed)
        drop_client(r, index);
}

/* Gives up the lock meanwhile, since a disk may take long. */
static void write_file(WeftRecorder *r, Queue *spare) {
    Sink *sink = &r->sinks[FILE_SINK];
    if (sink->file < 0)
        return;
    SWAP(*spare, sink->outbox);
    pthread_mutex_unlock(&r->lock);
    ssize_t written = 0;
    while (queue_size(spare) && (written = write(sink->file, queue_front(spare), queue_size(spare))) > 0)
        spare->front += (size_t)written;
    int cause = spare->has_failed ? ENOMEM : written < 0 ? errno : 0;
    pthread_mutex_lock(&r->lock);
    if (cause) {
        errno = cause;
        error_errno(&r->file_error, "cannot write %s", r->file_path);
        close_sink(r, FILE_SINK);
    }
}

static void wait_for_work(WeftRecorder *r, struct pollfd waits[SINKS + 1]) {
    waits[FILE_SINK] = (struct pollfd){r->doorbell, POLLIN};
    waits[SINKS] = (struct pollfd){r->is_ending ? -1 : r->listener, POLLIN};
    for (int i = FIRST_CLIENT; i < SINKS; i++) {
        /* Replies are never dropped, so a client that does not read them is not heard either. */
        size_t owed = queue_size(&r->sinks[i].outbox);
        waits[i] =
            (struct pollfd){r->sinks[i].file, (owed ? POLLOUT : 0) | (owed < 2 * FULL_OUTBOX ? POLLIN : 0)};
    }
    pthread_mutex_unlock(&r->lock);
    poll(waits, SINKS + 1, TICK_MS);
    eventfd_read(r->doorbell, &(eventfd_t){0});
    pthread_mutex_lock(&r->lock);
}

static bool has_work_left(const WeftRecorder *r, uint64_t ended_ns) {
    if (!ended_ns || (r->sinks[FILE_SINK].file >= 0 && queue_size(&r->sinks[FILE_SINK].outbox)))
        return true;
    uint64_t waited_ms = (recorder_time(r) - ended_ns) / 1000000;
    for (const Sink *sink = r->sinks + FIRST_CLIENT; sink < r->sinks + SINKS; sink++)
        if (queue_size(&sink->outbox) &&
            waited_ms < (sink->is_controller ? CONTROLLER_PATIENCE_MS : PATIENCE_MS))
            return true;
    return false;
}

static void *carry(void *recorder) {
    WeftRecorder *r = recorder;
    Queue spare = {0};
    pthread_mutex_lock(&r->lock);
    for (uint64_t ended_ns = 0; has_work_left(r, ended_ns);) {
        struct pollfd waits[SINKS + 1];
        wait_for_work(r, waits);
        if (r->is_ending && !ended_ns)
            ended_ns = recorder_time(r);
        post_spans(r);
        post_live_losses(r);
        for (int i = FIRST_CLIENT; i < SINKS; i++)
            if (r->sinks[i].file >= 0)
                serve_client(r, i, waits[i].revents);
        if (waits[SINKS].revents)
            accept_client(r);
        write_file(r, &spare);
    }
    for (int i = 0; i < SINKS; i++)
        if (r->sinks[i].file >= 0)
            close_sink(r, i);
    pthread_mutex_unlock(&r->lock);
    queue_free(&spare);
    return NULL;
}

WeftStatus courier_start(WeftRecorder *r, WeftError *error) {
    if ((r->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 || !thread_start(&r->courier, carry, r))
        return error_errno(error, "cannot start recording");
    return WEFT_OK;
}

void courier_stop(WeftRecorder *r) {
    pthread_mutex_lock(&r->lock);
    r->is_ending = true;
    pthread_mutex_unlock(&r->lock);
    ring_doorbell(r);
    pthread_join(r->courier, NULL);
}
