/* Putting packets in outboxes. */
#include "base/clock.h"
#include "inspect/recorder.h"

uint64_t recorder_time(const WeftRecorder *r) {
    return clock_ns() - r->epoch_ns;
}

static bool is_among(const WeftRecorder *r, int sink, Audience audience) {
    return audience >> sink & 1 && r->sinks[sink].is_open;
}

void post_packet(WeftRecorder *r, Audience audience, const Packet *packet) {
    for (int i = 0; i < SINKS; i++) {
        if (!is_among(r, i, audience))
            continue;
        Sink *sink = &r->sinks[i];
        size_t before = queue_size(&sink->outbox);
        queue_add_packet(&sink->outbox, packet);
        sink->bytes += queue_size(&sink->outbox) - before;
    }
    if (r->runs <= 1)
        r->opening_bytes = MIN(r->sinks[FILE_SINK].bytes, r->limit_bytes / 2);
}

void post(WeftRecorder *r, Audience audience, PacketKind kind, const ProtobufCMessage *message) {
    post_packet(r, audience, &(Packet){kind, .time_ns = recorder_time(r), .message = message});
}

/* The stages of a large model alone fill an outbox, and must not crowd out the run that a client came for. */
bool sink_has_room(const WeftRecorder *r, int sink) {
    const Sink *s = &r->sinks[sink];
    return s->is_open && queue_size(&s->outbox) < (s->has_had_run ? FULL_OUTBOX : 16 * FULL_OUTBOX) &&
           (sink != FILE_SINK || s->bytes < r->limit_bytes);
}

Audience with_room(const WeftRecorder *r, Audience audience) {
    for (int i = 0; i < SINKS; i++)
        audience &= ~((Audience)!sink_has_room(r, i) << i);
    return audience;
}

void post_run_begin(WeftRecorder *r, Audience audience) {
    const CurrentRun *run = &r->run;
    const Snapshot *plan = snapshot_of(r->plans[run->plan].graph);
    for (int i = 0; i < SINKS; i++) {
        Sink *sink = &r->sinks[i];
        if (!is_among(r, i, audience))
            continue;
        if (!(sink->plans >> run->plan & 1))
            post_packet(r, 1u << i,
                        &(Packet){
                            .kind = PACKET_PLAN,
                            .plan = run->plan,
                            .time_ns = run->start_ns,
                            .payload = plan->packed,
                            .size = plan->size,
                        });
        sink->plans |= 1u << run->plan;
        sink->last_run_ns = run->start_ns;
        sink->dropped_in_run = 0;
    }
    post_packet(r, audience, &(Packet){PACKET_RUN_BEGIN, run->plan, run->start_ns, &run->begin.base});
}

void count_dropped(WeftRecorder *r, Audience audience, size_t spans) {
    for (int i = 0; i < SINKS; i++)
        if (is_among(r, i, audience))
            r->sinks[i].dropped_in_run += spans, r->sinks[i].dropped += spans;
}

enum { BATCH = 512 };

static void post_batch(WeftRecorder *r, unsigned worker, size_t first, size_t count) {
    uint32_t task[BATCH], first_tile[BATCH], n_tiles[BATCH];
    protobuf_c_boolean stolen[BATCH];
    int64_t gap_ns[BATCH];
    uint64_t length_ns[BATCH], reached = r->epoch_ns + r->run.start_ns;
    for (size_t i = 0; i < count; i++) {
        const WeftSpan *span = &r->rings[worker].spans[(first + i) % RING_SPANS];
        task[i] = span->task, first_tile[i] = span->first_tile, n_tiles[i] = span->n_tiles;
        stolen[i] = span->stolen;
        gap_ns[i] = (int64_t)(span->start_ns - reached), length_ns[i] = span->end_ns - span->start_ns;
        reached = span->end_ns;
    }
    Stream__Spans m = STREAM__SPANS__INIT;
    m.worker = worker, m.task = task, m.first_tile = first_tile, m.n_tiles = n_tiles;
    m.stolen = stolen, m.gap_ns = gap_ns, m.length_ns = length_ns;
    m.n_task = m.n_first_tile = m.n_n_tiles = m.n_stolen = m.n_gap_ns = m.n_length_ns = count;
    Audience served = with_room(r, r->run.audience);
    post(r, served, PACKET_SPANS, &m.base);
    count_dropped(r, r->run.audience & ~served, count);
}

void post_spans(WeftRecorder *r) {
    for (unsigned worker = 0; r->run.has_part && worker < r->n_rings; worker++) {
        Ring *ring = &r->rings[worker];
        size_t written = atomic_load_explicit(&ring->written, memory_order_acquire);
        for (size_t first = ring->read; first < written; first += BATCH)
            post_batch(r, worker, first, MIN(BATCH, written - first));
        atomic_store_explicit(&ring->read, written, memory_order_release);
        count_dropped(r, r->run.audience, atomic_exchange(&ring->dropped, 0));
    }
}
