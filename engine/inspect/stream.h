/* The event stream's bytes: a greeting, then packets of one message each. Over a socket, both sides greet. */
#pragma once

#include "base/arena.h"
#include "inspect/stream.pb-c.h"
#include <sys/types.h>

enum {
    STREAM_VERSION = 1,
    GREETING_BYTES = 12,      /* "WEFTEVTS" and the version */
    PACKET_HEADER_BYTES = 16, /* size (32 bits), kind (16), plan (16), time (64), all little-endian */
    PLAN_SLOTS = 32,          /* how many plans both sides remember */
};

/* A reader skips kinds that it does not know. */
typedef enum {
    PACKET_NONE, /* the zeros that a crash can leave at the end of a file */
    PACKET_JOB,
    PACKET_STAGE,
    PACKET_PLAN,
    PACKET_RUN_BEGIN,
    PACKET_SPANS,
    PACKET_RUN_END,
    PACKET_LOSS,
    PACKET_TENSOR,
    PACKET_PAUSED,
    PACKET_RESUMED,
    PACKET_END,
    PACKET_COMMAND,
} PacketKind;

typedef struct {
    PacketKind kind;
    unsigned plan; /* the slot that PACKET_PLAN fills and PACKET_RUN_BEGIN runs */
    uint64_t time_ns;
    const ProtobufCMessage *message; /* to write; if NULL, the payload is already packed */
    const uint8_t *payload;
    size_t size;
} Packet;

/* Bytes that are added at the back and taken from the front. A zeroed one is empty. */
typedef struct {
    uint8_t *memory;
    size_t front, back, capacity;
    bool has_failed; /* memory ran out, so something is missing */
} Queue;

static inline size_t queue_size(const Queue *queue) {
    return queue->back - queue->front;
}

static inline const uint8_t *queue_front(const Queue *queue) {
    return queue->memory ? queue->memory + queue->front : NULL;
}

void queue_add(Queue *queue, const void *bytes, size_t size);
void queue_add_greeting(Queue *queue);
void queue_add_packet(Queue *queue, const Packet *packet);
void queue_free(Queue *queue);

/* One read() or send(), with their results. */
ssize_t queue_read(Queue *queue, int file);
ssize_t queue_send(Queue *queue, int socket);

bool starts_like_greeting(const uint8_t bytes[GREETING_BYTES]);

/* The queue holds at least GREETING_BYTES. */
WeftStatus queue_take_greeting(Queue *queue, WeftError *error);

/* False until a whole packet is there. Its payload lasts until the queue is added to. */
bool queue_take_packet(Queue *queue, Packet *packet);

/* Unpacks into `arena`. */
WeftStatus message_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size,
                          Arena *arena, void *address_of_pointer, WeftError *error);

/* Replaces each byte that is not UTF-8 with '?', in place. */
const char *mend_utf8(char *text);

WeftStatus stream_damaged(WeftError *error, const char *what);
