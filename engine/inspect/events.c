#include "inspect/reader.h"

#include <math.h>

enum { MOST_THREADS = 1 << 16, MOST_RANKS = 1 << 16 };

/* Far beyond any job, and small enough that sums of times cannot overflow. */
#define LATEST_NS (UINT64_C(1) << 60)

typedef WeftStatus MessageReader(WeftReader *r, const Packet *packet, void *message, WeftError *error);

static WeftStatus read_job(WeftReader *r, const Packet *packet, void *message, WeftError *error) {
    Stream__Job *m = message;
    r->event.job = (WeftJobEvent){mend_utf8(m->model), mend_utf8(m->command), m->started};
    return WEFT_OK;
}

static WeftStatus read_stage(WeftReader *r, const Packet *packet, void *message, WeftError *error) {
    weft_graph_free(r->stage);
    TRY(snapshot_unpack(packet->payload, packet->size, &r->stage, error));
    r->event.graph = r->stage;
    return WEFT_OK;
}

static WeftStatus read_plan(WeftReader *r, const Packet *packet, void *message, WeftError *error) {
    weft_graph_free(r->plans[packet->plan]);
    return snapshot_unpack(packet->payload, packet->size, &r->plans[packet->plan], error);
}

static WeftStatus read_run_begin(WeftReader *r, const Packet *packet, void *message, WeftError *error) {
    const Stream__RunBegin *m = message;
    if (!r->plans[packet->plan] || r->is_in_run || !m->threads || m->threads > MOST_THREADS ||
        m->ranks > MOST_RANKS || m->rank >= MAX(m->ranks, 1) ||
        m->pipeline_stage >= MAX(m->pipeline_stages, 1))
        return stream_damaged(error, "a run cannot begin here");
    weft_graph_free(r->running);
    r->event.graph = r->running = weft_graph_retain(r->plans[packet->plan]);
    r->event.run = (WeftRunEvent){m->index, m->step, m->threads, m->is_debug, packet->time_ns};
    r->event.run.rank = m->rank, r->event.run.ranks = MAX(m->ranks, 1);
    r->event.run.pipeline_stage = m->pipeline_stage,
    r->event.run.pipeline_stages = MAX(m->pipeline_stages, 1);
    r->is_in_run = true;
    return WEFT_OK;
}

static WeftStatus read_spans(WeftReader *r, const Packet *packet, void *message, WeftError *error) {
    const Stream__Spans *m = message;
    size_t count = m->n_task;
    if (m->n_first_tile != count || m->n_n_tiles != count || m->n_stolen != count || m->n_gap_ns != count ||
        m->n_length_ns != count || m->worker >= r->event.run.threads + 2)
        return stream_damaged(error, "spans are malformed");
    WeftSpan *spans = ARENA_NEW(&r->scratch, WeftSpan, count);
    if (!spans)
        return arena_error(&r->scratch, error);
    uint64_t reached = r->event.run.start_ns;
    for (size_t i = 0; i < count; i++) {
        uint64_t start = reached + (uint64_t)m->gap_ns[i];
        reached = start + m->length_ns[i];
        if (m->task[i] >= (uint32_t)r->running->n_tasks || start < r->event.run.start_ns || reached < start ||
            reached > LATEST_NS)
            return stream_damaged(error, "a span lies outside its run");
        spans[i] =
            (WeftSpan){m->task[i], m->first_tile[i], m->n_tiles[i], m->worker, m->stolen[i], start, reached};
    }
    r->event.spans = spans, r->event.n_spans = count;
    return WEFT_OK;
}

static WeftStatus read_run_end(WeftReader *r, const Packet *packet, void *message, WeftError *error) {
    const Stream__RunEnd *m = message;
    r->event.run.end_ns = MAX(packet->time_ns, r->event.run.start_ns);
    r->event.run.dropped_spans = m->dropped_spans;
    r->event.run.peak_resident_bytes = m->peak_resident_bytes;
    r->event.run.continues = m->continues;
    r->dropped_spans += m->dropped_spans;
    r->is_in_run = false;
    return WEFT_OK;
}

static WeftStatus read_loss(WeftReader *r, const Packet *packet, void *message, WeftError *error) {
    const Stream__Loss *m = message;
    r->event.loss = (WeftLossEvent){m->step, m->n_steps, m->mean, m->least, m->most, m->is_held_out};
    r->event.loss.total_steps = m->total_steps;
    r->event.loss.learning_rate = m->total_steps ? m->learning_rate : NAN;
    r->event.loss.gradient_norm = m->n_gradient_norm ? m->gradient_norm[0] : NAN;
    for (size_t i = 0; i < WEFT_N_FIGURES; i++)
        r->event.loss.figures[i] = i < m->n_figures ? m->figures[i] : NAN;
    return WEFT_OK;
}

static WeftStatus read_tensor(WeftReader *r, const Packet *packet, void *message, WeftError *error) {
    Stream__Tensor *m = message;
    if (m->n_dims > MAX_RANK || m->n_histogram > WEFT_SUMMARY_BINS || m->n_values > WEFT_SUMMARY_VALUES ||
        m->type > WEFT_NOTHING)
        return stream_damaged(error, "a tensor's summary is malformed");
    bool is_in_plan = r->running && m->value >= 0 && m->value < r->running->n_values;
    r->event.tensor = (WeftTensorEvent){mend_utf8(m->name),
                                        is_in_plan ? m->value : -1,
                                        mend_utf8(m->problem),
                                        {m->type,
                                         {(int)m->n_dims},
                                         m->elements,
                                         m->nans,
                                         m->infinities,
                                         m->zeros,
                                         m->least,
                                         m->most,
                                         m->mean,
                                         m->deviation,
                                         .first = m->first,
                                         .n_values = (int)m->n_values}};
    WeftSummary *summary = &r->event.tensor.summary;
    if (m->nans + m->infinities == m->elements) /* the first release wrote zeros */
        summary->least = summary->most = summary->mean = summary->deviation = NAN;
    copy_bytes(summary->shape.dims, m->dims, m->n_dims * sizeof *m->dims);
    copy_bytes(summary->histogram, m->histogram, m->n_histogram * sizeof *m->histogram);
    copy_bytes(summary->values, m->values, m->n_values * sizeof *m->values);
    return WEFT_OK;
}

static WeftStatus read_paused(WeftReader *r, const Packet *packet, void *message, WeftError *error) {
    const Stream__Paused *m = message;
    if (m->reason > WEFT_PAUSE_NAN || m->node < -1 || m->node >= r->running->n_nodes || m->steps_done < 0 ||
        m->steps_done > r->running->n_tasks)
        return stream_damaged(error, "a pause lies outside its run");
    r->event.pause = (WeftPauseEvent){m->reason, m->node, m->steps_done};
    return WEFT_OK;
}

static WeftStatus read_end(WeftReader *r, const Packet *packet, void *message, WeftError *error) {
    Stream__End *m = message;
    WeftStatus status = m->status > WEFT_CHECK_FAILED ? WEFT_INVALID : m->status;
    r->event.end = (WeftEndEvent){status, mend_utf8(m->message), false, m->runs, m->dropped_spans};
    return WEFT_OK;
}

static const struct {
    WeftEventKind event;
    MessageReader *read;
    const ProtobufCMessageDescriptor *type;
    bool needs_run;
} packets[] = {
    [PACKET_JOB] = {WEFT_EVENT_JOB, read_job, &stream__job__descriptor},
    [PACKET_STAGE] = {WEFT_EVENT_GRAPH, read_stage},
    [PACKET_PLAN] = {WEFT_EVENT_NONE, read_plan},
    [PACKET_RUN_BEGIN] = {WEFT_EVENT_RUN_BEGIN, read_run_begin, &stream__run_begin__descriptor},
    [PACKET_SPANS] = {WEFT_EVENT_SPANS, read_spans, &stream__spans__descriptor, true},
    [PACKET_RUN_END] = {WEFT_EVENT_RUN_END, read_run_end, &stream__run_end__descriptor, true},
    [PACKET_LOSS] = {WEFT_EVENT_LOSS, read_loss, &stream__loss__descriptor},
    [PACKET_TENSOR] = {WEFT_EVENT_TENSOR, read_tensor, &stream__tensor__descriptor},
    [PACKET_PAUSED] = {WEFT_EVENT_PAUSED, read_paused, &stream__paused__descriptor, true},
    [PACKET_RESUMED] = {WEFT_EVENT_RESUMED, .needs_run = true},
    [PACKET_END] = {WEFT_EVENT_END, read_end, &stream__end__descriptor},
};

WeftStatus read_event(WeftReader *r, const Packet *packet, WeftError *error) {
    if (packet->kind >= COUNT(packets))
        return WEFT_OK;
    if (packet->plan >= PLAN_SLOTS || packet->time_ns > LATEST_NS ||
        (packets[packet->kind].needs_run && !r->is_in_run))
        return stream_damaged(error, "an event is out of place");
    void *message = NULL;
    if (packets[packet->kind].type)
        TRY(message_unpack(packets[packet->kind].type, packet->payload, packet->size, &r->scratch, &message,
                           error));
    if (packets[packet->kind].read)
        TRY(packets[packet->kind].read(r, packet, message, error));
    r->event.kind = packets[packet->kind].event;
    r->event.time_ns = packet->time_ns;
    return WEFT_OK;
}
