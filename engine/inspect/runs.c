/* The recorder as a watcher of runs: which of them are recorded, and for whom. */
#include "base/clock.h"
#include "base/pages.h"
#include "inspect/describe.h"
#include "inspect/recorder.h"
#include "inspect/stages.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft/replicas.h>

enum { TICK_NS = TICK_MS * 1000000, DOUBLINGS = 32 };

/* The file takes every run at first, and half as many after each 32nd of the room that the graphs leave.
 * Those of a large model would otherwise thin out even a short job's runs. */
Audience choose_audience(const WeftRecorder *r) {
    if (debugger_is_active(&r->debugger) && with_room(r, TO_CLIENTS))
        return TO_CLIENTS | with_room(r, TO_FILE);
    uint64_t doublings = (MAX(r->sinks[FILE_SINK].bytes, r->opening_bytes) - r->opening_bytes) /
                         ((r->limit_bytes - r->opening_bytes) / DOUBLINGS + 1);
    Audience audience = r->runs % (UINT64_C(1) << MIN(doublings, DOUBLINGS)) ? 0 : TO_FILE;
    for (int i = FIRST_CLIENT; i < SINKS; i++)
        if (r->sinks[i].is_open &&
            (!r->sinks[i].plans || recorder_time(r) - r->sinks[i].last_run_ns >= TICK_NS))
            audience |= 1u << i;
    return with_room(r, audience);
}

static KnownPlan key_of(const Plan *plan) {
    return (KnownPlan){plan->program->inspect->number, plan->serial};
}

static bool is_in_slot(const WeftRecorder *r, unsigned slot, const Plan *plan) {
    return r->plans[slot].program == key_of(plan).program && r->plans[slot].serial == key_of(plan).serial;
}

void take_plan_slot(WeftRecorder *r, KnownPlan plan) {
    r->run.plan = r->next_plan++ % PLAN_SLOTS;
    weft_graph_free(r->plans[r->run.plan].graph);
    r->plans[r->run.plan] = plan;
    for (int i = 0; i < SINKS; i++)
        r->sinks[i].plans &= ~(1u << r->run.plan);
}

static bool remember_plan(WeftRecorder *r, const Plan *plan) {
    for (r->run.plan = 0; r->run.plan < PLAN_SLOTS; r->run.plan++)
        if (is_in_slot(r, r->run.plan, plan))
            return true;
    KnownPlan wanted = key_of(plan);
    if (snapshot_plan(plan, &wanted.graph, NULL) != WEFT_OK)
        return false;
    take_plan_slot(r, wanted);
    return true;
}

static bool provide_rings(WeftRecorder *r, unsigned count) {
    if (count <= r->n_rings)
        return true;
    pages_free(r->rings, r->n_rings * sizeof(Ring));
    r->rings = pages_alloc(count * sizeof(Ring));
    r->n_rings = r->rings ? count : 0;
    for (Ring *ring = r->rings; ring && ring < r->rings + count; ring++)
        ring->written = ring->read = ring->dropped = 0;
    return r->rings;
}

static void push_span(WeftRecorder *r, const WeftSpan *span) {
    Ring *ring = &r->rings[span->worker];
    size_t written = atomic_load_explicit(&ring->written, memory_order_relaxed);
    if (written - atomic_load_explicit(&ring->read, memory_order_acquire) == RING_SPANS) {
        ring->dropped++;
        return;
    }
    ring->spans[written % RING_SPANS] = *span;
    atomic_store_explicit(&ring->written, written + 1, memory_order_release);
}

/* A micro batch that makes no update still passes through the update's tasks, which do nothing. */
static bool is_skipped(const Execution *execution, WeftTaskId task) {
    const Node *node = execution->plan->tasks.tasks.items[task].node;
    return node && node->placement.once_per_update && request_position(execution->request)->skips_update;
}

static void add_span(Watcher *watcher, const Execution *execution, const WeftSpan *span) {
    WeftRecorder *r = (WeftRecorder *)watcher;
    if (r->run.execution == execution && !r->run.task_start_ns && !is_skipped(execution, span->task))
        push_span(r, span);
}

/* A stepped task is timed here, since the pool's span would include the pause, and come only after it. */
static WeftStatus after_task(Watcher *watcher, const Execution *execution, WeftTaskId task,
                             WeftError *error) {
    WeftRecorder *r = (WeftRecorder *)watcher;
    if (r->run.execution != execution)
        return WEFT_OK;
    const LoweredTask *done = &execution->plan->tasks.tasks.items[task];
    push_span(r, &(WeftSpan){.task = task,
                             .n_tiles = done->task.tiles,
                             .start_ns = r->run.task_start_ns,
                             .end_ns = clock_ns()});
    pthread_mutex_lock(&r->lock);
    WeftStatus status = debugger_reach(r, done, error);
    pthread_mutex_unlock(&r->lock);
    r->run.task_start_ns = clock_ns();
    return status;
}

static uint64_t read_peak_resident_bytes(void) {
    char text[4096] = "";
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    const char *line = read(file, text, sizeof text - 1) > 0 ? strstr(text, "VmHWM:") : NULL;
    close(file);
    return line ? strtoull(line + strlen("VmHWM:"), NULL, 10) * 1024 : 0;
}

void close_part(WeftRecorder *r, bool continues) {
    if (!r->run.has_part)
        return;
    post_spans(r);
    uint64_t now = r->run.reached_ns;
    if (!r->run.is_relayed && (!continues || r->ranks.transport) &&
        (!r->peak_resident_bytes || now - r->resident_read_ns > 5 * TICK_NS))
        r->peak_resident_bytes = read_peak_resident_bytes(), r->resident_read_ns = now;
    if (!r->run.is_relayed)
        r->run.peak_resident_bytes = r->peak_resident_bytes;
    for (int i = 0; i < SINKS; i++) {
        Stream__RunEnd message = {PROTOBUF_C_MESSAGE_INIT(&stream__run_end__descriptor),
                                  r->sinks[i].dropped_in_run, r->run.peak_resident_bytes, continues};
        Audience sink = r->run.audience & 1u << i;
        post_packet(r, sink, &(Packet){PACKET_RUN_END, .time_ns = now, .message = &message.base});
        r->sinks[i].has_had_run |= sink && !continues;
    }
    r->run.has_part = r->run.is_relayed = false;
}

/* Makes the open part that of `plan`: from `since_ns` on the clock, or with 0 from now.
 * A sink that fills up loses the rest of the run, whose last part then says that it continues. A run that
 * cannot be recorded for lack of memory goes on without. */
static bool turn_to(WeftRecorder *r, const Plan *plan, uint64_t since_ns) {
    if (r->run.has_part && is_in_slot(r, r->run.plan, plan))
        return true;
    if (r->run.has_part) {
        close_part(r, true);
        Audience kept = with_room(r, r->run.audience) |
                        (debugger_is_active(&r->debugger) ? r->run.audience & TO_CLIENTS : 0);
        count_dropped(r, r->run.audience & ~kept, 1);
        r->run.audience = kept;
    }
    if ((!r->run.audience && !debugger_is_active(&r->debugger)) || !remember_plan(r, plan) ||
        !provide_rings(r, r->run.begin.threads + 2)) {
        r->run.request = NULL;
        return false;
    }
    r->run.reached_ns = r->run.start_ns = since_ns ? since_ns - r->epoch_ns : recorder_time(r);
    r->run.has_part = true;
    post_run_begin(r, r->run.audience);
    return true;
}

static void begin_run(WeftRecorder *r, WeftRequest *request) {
    const WeftProgram *program = request_program(request);
    Ranks *ranks = &r->ranks;
    r->run.request = request;
    if (ranks->is_in_step)
        return;
    r->run.begin = (Stream__RunBegin){PROTOBUF_C_MESSAGE_INIT(&stream__run_begin__descriptor), r->runs,
                                      request_position(request)->step, weft_pool_threads(program->pool),
                                      program->options.inspect.keeps_inputs};
    bool is_alone = !ranks->transport;
    r->run.audience = is_alone || debugger_is_active(&r->debugger) ? choose_audience(r) : ranks->audience;
    if (is_alone)
        return;
    r->run.begin.rank = ranks->transport->rank, r->run.begin.ranks = ranks->transport->ranks;
    r->run.begin.pipeline_stage = ranks->pipeline_stage,
    r->run.begin.pipeline_stages = ranks->pipeline_stages;
    ranks->is_in_step = true;
}

/* The trips of a small body fill a ring sooner than the courier comes. */
static void make_room_in_rings(WeftRecorder *r) {
    bool is_filling = false;
    for (const Ring *ring = r->rings; ring < r->rings + r->n_rings; ring++)
        is_filling |= ring->written - ring->read > RING_SPANS / 2;
    if (is_filling)
        post_spans(r);
}

static void end_tasks(WeftRecorder *r) {
    r->run.execution = NULL;
    r->run.reached_ns = recorder_time(r);
}

static WeftStatus begin(Watcher *watcher, const Execution *execution, WeftError *error) {
    WeftRecorder *r = (WeftRecorder *)watcher;
    WeftStatus status = WEFT_OK;
    pthread_mutex_lock(&r->lock);
    bool counts = execution->is_first && !r->ranks.is_in_step;
    if (execution->is_first && !r->run.request)
        begin_run(r, execution->request);
    r->runs += counts;
    if (r->run.request == execution->request && turn_to(r, execution->plan, 0)) {
        make_room_in_rings(r);
        r->run.execution = execution;
        status = debugger_reach(r, NULL, error);
    }
    if (!r->run.request || r->run.request == execution->request) {
        bool steps = debugger_is_active(&r->debugger) || r->run.begin.is_debug;
        if (steps != (watcher->after_task != NULL))
            watcher->after_task = steps ? after_task : NULL;
        r->run.task_start_ns = steps ? clock_ns() : 0;
    }
    if (status != WEFT_OK)
        end_tasks(r);
    pthread_mutex_unlock(&r->lock);
    return status;
}

static WeftStatus end(Watcher *watcher, const Execution *execution, WeftError *error) {
    WeftRecorder *r = (WeftRecorder *)watcher;
    if (r->run.execution == execution)
        end_tasks(r);
    note_gradient_norm(r, execution);
    return WEFT_OK;
}

static void after_host(Watcher *watcher, WeftRequest *request, const Plan *plan, size_t index,
                       uint64_t start_ns) {
    WeftRecorder *r = (WeftRecorder *)watcher;
    if (r->run.request != request || has_bodies(plan->segment.host_nodes.items[index]))
        return;
    WeftSpan span = {.task = (WeftTaskId)(plan->tasks.tasks.count + index),
                     .n_tiles = 1,
                     .start_ns = start_ns,
                     .end_ns = clock_ns()};
    pthread_mutex_lock(&r->lock);
    if (turn_to(r, plan, start_ns)) {
        push_span(r, &span);
        r->run.reached_ns = recorder_time(r);
    }
    pthread_mutex_unlock(&r->lock);
}

static void finish(Watcher *watcher, WeftRequest *request) {
    WeftRecorder *r = (WeftRecorder *)watcher;
    if (r->run.request != request)
        return;
    pthread_mutex_lock(&r->lock);
    if (!r->ranks.transport) /* or else the step goes on */
        close_part(r, false);
    r->run.request = NULL;
    pthread_mutex_unlock(&r->lock);
}

const Watcher run_watcher = {
    .begin = begin, .end = end, .span = add_span, .after_host = after_host, .finish = finish};
