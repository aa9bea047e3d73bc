/* The transport on MPI's point-to-point messages. */
#include "mpi_module.h"

#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    LONGEST_MESSAGE = 1 << 30, /* MPI counts in int */
    EAGER_POLLS = 50,          /* a peer that is ready answers within these */
    FIRST_NAP_NS = 10000,
    LONGEST_NAP_NS = 500000,
};

static const double URGENT_POLL_SECONDS = 0.05;

static MPI_Request *requests;
static size_t capacity;

static WeftStatus report(WeftError *error, WeftStatus status, const char *what, const char *why) {
    if (error) {
        error->status = status;
        snprintf(error->message, sizeof error->message, "%s: %s", what, why);
    }
    return status;
}

static WeftStatus checked(int code, const char *what, WeftError *error) {
    if (code == MPI_SUCCESS)
        return WEFT_OK;
    char why[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_string(code, why, &(int){0});
    return report(error, WEFT_IO, what, why);
}

static bool make_room(size_t count) {
    MPI_Request *larger = count > capacity ? realloc(requests, 2 * count * sizeof(MPI_Request)) : NULL;
    if (larger) {
        requests = larger;
        capacity = 2 * count;
    }
    return count <= capacity;
}

static WeftStatus start(const WeftMessage *message, size_t *started, WeftError *error) {
    WeftStatus status = WEFT_OK;
    for (size_t done = 0; done < message->bytes && status == WEFT_OK; done += LONGEST_MESSAGE) {
        if (!make_room(*started + 1))
            return report(error, WEFT_NO_MEMORY, "cannot start a message", "out of memory");
        char *data = (char *)message->data + done;
        int bytes = message->bytes - done < LONGEST_MESSAGE ? (int)(message->bytes - done) : LONGEST_MESSAGE;
        int peer = (int)message->peer;
        MPI_Request *request = &requests[(*started)++];
        status =
            checked(message->is_sent ? MPI_Isend(data, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, request)
                                     : MPI_Irecv(data, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, request),
                    "cannot start a message", error);
    }
    return status;
}

/* MPI's own waiting spins, which would take a core from the workers. But while they have nothing to do, a nap
 * only holds up the rank that came late, whose messages need our answer. */
static WeftStatus wait_for(size_t count, bool is_urgent, bool (*should_stop)(void), WeftError *error) {
    long nap = FIRST_NAP_NS;
    double naps_from = MPI_Wtime() + (is_urgent ? URGENT_POLL_SECONDS : 0);
    for (unsigned polls = 0;; polls += polls < EAGER_POLLS) {
        int are_done = 0;
        int code = MPI_Testall((int)count, requests, &are_done, MPI_STATUSES_IGNORE);
        if (code != MPI_SUCCESS || are_done)
            return checked(code, "a message to or from another rank has failed", error);
        if (polls < EAGER_POLLS)
            continue;
        if (should_stop && should_stop())
            return report(error, WEFT_CANCELLED, "waiting for other ranks", "the run has stopped");
        if (MPI_Wtime() < naps_from) {
            sched_yield();
            continue;
        }
        nanosleep(&(struct timespec){.tv_nsec = nap}, NULL);
        nap = nap < LONGEST_NAP_NS ? nap + nap / 2 : nap;
    }
}

/* Sends start first. A receive may answer the peer at once, whose data would then get onto the wire ahead of
 * its answer to our send, and the two directions would take turns. */
static WeftStatus exchange(WeftTransport *self, const WeftMessage *messages, size_t count,
                           bool (*should_stop)(void), WeftError *error) {
    size_t started = 0;
    WeftStatus status = WEFT_OK;
    for (int sends = 1; sends >= 0; sends--)
        for (size_t i = 0; i < count && status == WEFT_OK; i++)
            if (messages[i].is_sent == sends)
                status = start(&messages[i], &started, error);
    return status == WEFT_OK && started ? wait_for(started, messages->is_urgent, should_stop, error) : status;
}

static WeftStatus join(WeftTransport **out, WeftError *error) {
    static WeftTransport transport = {.exchange = exchange};
    int level, rank, ranks, code = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    if (code != MPI_SUCCESS)
        return checked(code, "cannot start MPI", error);
    if (level < MPI_THREAD_SERIALIZED)
        return report(error, WEFT_UNSUPPORTED, "cannot start MPI", "it takes calls from one thread only");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    transport.rank = (unsigned)rank;
    transport.ranks = (unsigned)ranks;
    *out = &transport;
    return WEFT_OK;
}

static void leave(void) {
    MPI_Finalize();
    free(requests);
}

const MpiModule weft_mpi_module = {MPI_MODULE_VERSION, join, leave};
