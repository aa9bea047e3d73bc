#include "inspect/stream.h"

#include "base/utf8.h"
#include <endian.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static const char magic[8] = {'W', 'E', 'F', 'T', 'E', 'V', 'T', 'S'};

typedef struct {
    uint32_t size;
    uint16_t kind, plan;
    uint64_t time_ns;
} Header;
static_assert(sizeof(Header) == PACKET_HEADER_BYTES, "no padding");

static uint8_t *queue_room(Queue *queue, size_t size) {
    size_t held = queue_size(queue);
    if (queue->has_failed)
        return NULL;
    if (queue->front && queue->front >= held) {
        memmove(queue->memory, queue_front(queue), held);
        queue->front = 0, queue->back = held;
    }
    if (queue->back + size > queue->capacity || !queue->memory) {
        size_t capacity = MAX(queue->back + size, 2 * queue->capacity) + 1;
        uint8_t *memory = realloc(queue->memory, capacity);
        queue->has_failed = !memory;
        if (!memory)
            return NULL;
        queue->memory = memory, queue->capacity = capacity;
    }
    return queue->memory + queue->back;
}

void queue_add(Queue *queue, const void *bytes, size_t size) {
    uint8_t *room = queue_room(queue, size);
    if (room) {
        copy_bytes(room, bytes, size);
        queue->back += size;
    }
}

void queue_add_greeting(Queue *queue) {
    queue_add(queue, magic, sizeof magic);
    queue_add(queue, &(uint32_t){htole32(STREAM_VERSION)}, sizeof(uint32_t));
}

void queue_add_packet(Queue *queue, const Packet *packet) {
    size_t size = packet->message ? protobuf_c_message_get_packed_size(packet->message) : packet->size;
    Header header = {htole32(size), htole16(packet->kind), htole16(packet->plan), htole64(packet->time_ns)};
    uint8_t *room = queue_room(queue, sizeof header + size);
    if (!room)
        return;
    memcpy(room, &header, sizeof header);
    if (packet->message)
        protobuf_c_message_pack(packet->message, room + sizeof header);
    else
        copy_bytes(room + sizeof header, packet->payload, size);
    queue->back += sizeof header + size;
}

void queue_free(Queue *queue) {
    free(queue->memory);
    *queue = (Queue){0};
}

ssize_t queue_read(Queue *queue, int file) {
    enum { PIECE = 1 << 16 };
    uint8_t *room = queue_room(queue, PIECE);
    ssize_t got = room ? read(file, room, PIECE) : -1;
    queue->back += (size_t)MAX(got, 0);
    return got;
}

ssize_t queue_send(Queue *queue, int socket) {
    ssize_t sent = send(socket, queue_front(queue), queue_size(queue), MSG_NOSIGNAL);
    queue->front += (size_t)MAX(sent, 0);
    return sent;
}

bool starts_like_greeting(const uint8_t bytes[GREETING_BYTES]) {
    return memcmp(bytes, magic, sizeof magic) == 0;
}

WeftStatus queue_take_greeting(Queue *queue, WeftError *error) {
    if (!starts_like_greeting(queue_front(queue)))
        return error_set(error, WEFT_INVALID, "this is not a weft recording");
    uint32_t version;
    memcpy(&version, queue_front(queue) + sizeof magic, sizeof version);
    if (le32toh(version) != STREAM_VERSION)
        return error_set(error, WEFT_UNSUPPORTED, "its format is version %u, and this weft reads version %d",
                         le32toh(version), STREAM_VERSION);
    queue->front += GREETING_BYTES;
    return WEFT_OK;
}

bool queue_take_packet(Queue *queue, Packet *packet) {
    Header header;
    if (queue_size(queue) < sizeof header)
        return false;
    memcpy(&header, queue_front(queue), sizeof header);
    size_t size = le32toh(header.size);
    if (queue_size(queue) - sizeof header < size)
        return false;
    *packet = (Packet){le16toh(header.kind), le16toh(header.plan), le64toh(header.time_ns),
                       .payload = queue_front(queue) + sizeof header, .size = size};
    queue->front += sizeof header + size;
    return true;
}

static void *allocate_in(void *arena, size_t size) {
    return arena_alloc(arena, size, 1);
}

static void leave_to_arena(void *arena, void *block) {}

WeftStatus message_unpack(const ProtobufCMessageDescriptor *type, const uint8_t *bytes, size_t size,
                          Arena *arena, void *address_of_pointer, WeftError *error) {
    ProtobufCAllocator allocator = {allocate_in, leave_to_arena, arena};
    ProtobufCMessage *message = protobuf_c_message_unpack(type, &allocator, size, bytes);
    memcpy(address_of_pointer, &message, sizeof message);
    if (message)
        return WEFT_OK;
    return arena->refused ? arena_error(arena, error) : stream_damaged(error, "a message cannot be unpacked");
}

const char *mend_utf8(char *text) {
    for (char *at = text; *at;) {
        size_t length = utf8_decode(at, NULL);
        if (!length)
            *at = '?';
        at += MAX(length, 1);
    }
    return text;
}

WeftStatus stream_damaged(WeftError *error, const char *what) {
    error_set(error, WEFT_INVALID, "the recording is damaged: %s", what);
    return WEFT_INVALID;
}
