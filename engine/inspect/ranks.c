/* One recording of several ranks. After each step that it wants, rank 0 fetches the packets of each other
 * rank, and posts them as further parts of its own run. That happens on the job's thread, since the transport
 * takes one call at a time. */
#include "base/clock.h"
#include "inspect/recorder.h"

#include <stdlib.h>
#include <weft/replicas.h>

enum { PIECE_BYTES = 1 << 15, FIRST_SOUNDINGS = 16 };

/* To rank 0's word on whether it wants the next step. So many bytes of packets follow. */
typedef struct {
    uint64_t clock_ns, epoch_ns, bytes;
} Reply;

static WeftStatus pass(WeftTransport *transport, unsigned peer, bool is_sent, const void *data, size_t bytes,
                       WeftError *error) {
    WeftMessage message = {peer, is_sent, (void *)data, bytes, .is_urgent = true};
    return transport->exchange(transport, &message, 1, NULL, error);
}

/* ---- Ranks above 0 ---- */

static WeftStatus send_packets(const WeftRecorder *r, const Queue *packets, WeftError *error) {
    WeftTransport *transport = r->ranks.transport;
    Reply reply = {clock_ns(), r->epoch_ns, packets->has_failed ? 0 : queue_size(packets)};
    TRY(pass(transport, 0, true, &reply, sizeof reply, error));
    for (size_t done = 0; done < reply.bytes; done += PIECE_BYTES)
        TRY(pass(transport, 0, true, queue_front(packets) + done, MIN(reply.bytes - done, PIECE_BYTES),
                 error));
    return WEFT_OK;
}

static WeftStatus hand_in(WeftRecorder *r, WeftError *error) {
    Sink *sink = &r->sinks[FILE_SINK];
    Queue packets = {0};
    pthread_mutex_lock(&r->lock);
    bool is_wanted = r->ranks.audience;
    close_part(r, false);
    SWAP(packets, sink->outbox);
    sink->plans = packets.has_failed ? 0 : sink->plans;
    pthread_mutex_unlock(&r->lock);

    bool wants_next = false;
    WeftStatus status = pass(r->ranks.transport, 0, false, &wants_next, sizeof wants_next, error);
    if (status == WEFT_OK && is_wanted)
        status = send_packets(r, &packets, error);
    queue_free(&packets);
    pthread_mutex_lock(&r->lock);
    r->ranks.audience = wants_next ? TO_FILE : 0, r->ranks.is_in_step = false;
    pthread_mutex_unlock(&r->lock);
    return status;
}

/* ---- Rank 0 ---- */

/* Replicas have equal plans, which then take one slot, and are written once. */
static void turn_to_plan(WeftRecorder *r, const WeftGraph **plan) {
    const Snapshot *wanted = snapshot_of(*plan);
    for (r->run.plan = 0; r->run.plan < PLAN_SLOTS; r->run.plan++) {
        const Snapshot *known = snapshot_of(r->plans[r->run.plan].graph);
        if (known == wanted)
            return;
        if (known && known->size == wanted->size && memcmp(known->packed, wanted->packed, known->size) == 0) {
            weft_graph_free(*plan);
            *plan = weft_graph_retain(&known->graph);
            return;
        }
    }
    take_plan_slot(r, (KnownPlan){UINT64_MAX, UINT64_MAX, weft_graph_retain(*plan)});
}

/* False if the part cannot be posted, for lack of memory. */
static bool begin_part(WeftRecorder *r, const WeftGraph **plan, const Packet *packet, uint64_t ns) {
    SCOPED_ARENA(scratch);
    Stream__RunBegin *begin;
    if (!*plan ||
        message_unpack(&stream__run_begin__descriptor, packet->payload, packet->size, &scratch, &begin, NULL))
        return false;
    close_part(r, true);
    turn_to_plan(r, plan);
    begin->index = r->run.begin.index;
    r->run.begin = *begin;
    r->run.start_ns = r->run.reached_ns = ns;
    r->run.has_part = r->run.is_relayed = true;
    post_run_begin(r, r->run.audience);
    return true;
}

/* The part stays open, since only the last of all ranks ends the run. */
static void reach_end(WeftRecorder *r, const Packet *packet, uint64_t ns) {
    SCOPED_ARENA(scratch);
    Stream__RunEnd *end;
    r->run.reached_ns = ns;
    if (message_unpack(&stream__run_end__descriptor, packet->payload, packet->size, &scratch, &end, NULL))
        return;
    r->run.peak_resident_bytes = end->peak_resident_bytes;
    count_dropped(r, r->run.audience, end->dropped_spans);
}

/* Spans count from the start of their part, so they are passed on as they are. */
static void relay(WeftRecorder *r, Peer *peer, Queue *packets, uint64_t epoch_ns) {
    int64_t shift_ns = (int64_t)(epoch_ns - r->epoch_ns) - peer->clock_lead_ns;
    bool is_in_part = false;
    for (Packet packet; queue_take_packet(packets, &packet);) {
        uint64_t ns = (uint64_t)MAX((int64_t)packet.time_ns + shift_ns, 0);
        const WeftGraph **plan = &peer->plans[packet.plan % PLAN_SLOTS];
        if (packet.kind == PACKET_PLAN) {
            weft_graph_free(*plan);
            snapshot_unpack(packet.payload, packet.size, plan, NULL);
        } else if (packet.kind == PACKET_RUN_BEGIN) {
            is_in_part = begin_part(r, plan, &packet, ns);
            count_dropped(r, r->run.audience, !is_in_part);
        } else if (packet.kind == PACKET_SPANS && is_in_part) {
            Audience served = with_room(r, r->run.audience);
            packet.time_ns = ns;
            post_packet(r, served, &packet);
            count_dropped(r, r->run.audience & ~served, 1);
        } else if (packet.kind == PACKET_RUN_END && is_in_part) {
            reach_end(r, &packet, ns);
        }
    }
}

static WeftStatus receive_packets(WeftTransport *transport, unsigned rank, size_t bytes, Queue *packets,
                                  WeftError *error) {
    uint8_t piece[PIECE_BYTES];
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        TRY(pass(transport, rank, false, piece, MIN(bytes - done, PIECE_BYTES), error));
        queue_add(packets, piece, MIN(bytes - done, PIECE_BYTES));
    }
    return WEFT_OK;
}

/* The peer read its clock between our word and its reply. The lead moves no further than that demands, so it
 * stays 0 on one machine, is within the quickest message's time on two, and follows their drift. */
static WeftStatus fetch(WeftRecorder *r, unsigned rank, uint64_t asked_ns, WeftError *error) {
    Peer *peer = &r->ranks.peers[rank];
    Reply reply;
    TRY(pass(r->ranks.transport, rank, false, &reply, sizeof reply, error));
    int64_t least = (int64_t)(reply.clock_ns - clock_ns()), most = (int64_t)(reply.clock_ns - asked_ns);
    peer->clock_lead_ns = MIN(MAX(peer->clock_lead_ns, least), most);

    Queue packets = {0};
    WeftStatus status = receive_packets(r->ranks.transport, rank, reply.bytes, &packets, error);
    pthread_mutex_lock(&r->lock);
    relay(r, peer, &packets, reply.epoch_ns);
    pthread_mutex_unlock(&r->lock);
    queue_free(&packets);
    return status;
}

static WeftStatus collect(WeftRecorder *r, bool is_wanted, bool wants_next, WeftError *error) {
    for (unsigned rank = 1; rank < r->ranks.n_peers; rank++) {
        uint64_t asked_ns = clock_ns();
        TRY(pass(r->ranks.transport, rank, true, &wants_next, sizeof wants_next, error));
        if (is_wanted)
            TRY(fetch(r, rank, asked_ns, error));
    }
    return WEFT_OK;
}

/* ---- All ranks ---- */

WeftStatus weft_recorder_end_step(WeftRecorder *r, WeftError *error) {
    if (!r || !r->ranks.transport)
        return WEFT_OK;
    if (r->ranks.transport->rank > 0)
        return hand_in(r, error);
    pthread_mutex_lock(&r->lock);
    bool is_wanted = r->ranks.is_wanted;
    r->ranks.audience = choose_audience(r);
    bool wants_next = r->ranks.is_wanted = r->ranks.audience || !r->runs;
    pthread_mutex_unlock(&r->lock);
    WeftStatus status = collect(r, is_wanted, wants_next, error);
    pthread_mutex_lock(&r->lock);
    close_part(r, status != WEFT_OK);
    r->ranks.is_in_step = false;
    pthread_mutex_unlock(&r->lock);
    return status;
}

WeftStatus weft_recorder_join_ranks(WeftRecorder *r, WeftTransport *transport, WeftError *error) {
    if (!transport || transport->ranks == 1)
        return WEFT_OK;
    bool is_first = transport->rank == 0, has_sink = r && (*r->file_path || *r->socket_path);
    Peer *peers = has_sink && is_first ? calloc(transport->ranks, sizeof *peers) : NULL;
    double unready = is_first ? !peers : !r || has_sink;
    WeftStatus status = weft_transport_sum(transport, &unready, 1, error);
    if (status != WEFT_OK || unready > 0 || !r) {
        free(peers);
        return status;
    }
    pthread_mutex_lock(&r->lock);
    ranks_free(&r->ranks);
    r->ranks.transport = transport, r->ranks.peers = peers, r->ranks.n_peers = peers ? transport->ranks : 0;
    r->ranks.is_wanted = true;
    if (!is_first)
        r->sinks[FILE_SINK].is_open = true, r->limit_bytes = UINT64_MAX, r->ranks.audience = TO_FILE;
    pthread_mutex_unlock(&r->lock);
    for (int i = 0; i < FIRST_SOUNDINGS; i++) /* empty steps, which set the clocks */
        TRY(weft_recorder_end_step(r, error));
    return WEFT_OK;
}

void weft_recorder_set_pipeline_stage(WeftRecorder *r, unsigned stage, unsigned stages) {
    if (!r || stage >= stages)
        return;
    pthread_mutex_lock(&r->lock);
    r->ranks.pipeline_stage = stage, r->ranks.pipeline_stages = stages;
    pthread_mutex_unlock(&r->lock);
}

void ranks_free(Ranks *ranks) {
    for (unsigned rank = 0; rank < ranks->n_peers; rank++)
        for (int slot = 0; slot < PLAN_SLOTS; slot++)
            weft_graph_free(ranks->peers[rank].plans[slot]);
    free(ranks->peers);
}
