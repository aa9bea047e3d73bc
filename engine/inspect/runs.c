/* The recorder as a watcher of runs: which of them are recorded, and for whom. */
#include "base/clock.h"
#include "base/pages.h"
#include "inspect/recorder.h"
#include "inspect/stages.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { TICK_NS = TICK_MS * 1000000, DOUBLINGS = 32 };

/* The file takes every run at first, and half as many after each 32nd of its limit. */
static Audience choose_audience(const WeftRecorder *r) {
    if (debugger_is_active(&r->debugger) && with_room(r, TO_CLIENTS))
        return TO_CLIENTS | with_room(r, TO_FILE);
    uint64_t doublings = r->sinks[FILE_SINK].bytes / CEIL_DIV(r->limit_bytes, DOUBLINGS);
    Audience audience = (r->runs - 1) % (UINT64_C(1) << MIN(doublings, DOUBLINGS)) ? 0 : TO_FILE;
    for (int i = FIRST_CLIENT; i < SINKS; i++)
        if (r->sinks[i].is_open &&
            (!r->sinks[i].plans || recorder_time(r) - r->sinks[i].last_run_ns >= TICK_NS))
            audience |= 1u << i;
    return with_room(r, audience);
}

static bool remember_plan(WeftRecorder *r, const Execution *execution) {
    KnownPlan wanted = {request_program(execution->request)->inspect->number, execution->plan->serial};
    for (r->run.plan = 0; r->run.plan < PLAN_SLOTS; r->run.plan++)
        if (r->plans[r->run.plan].program == wanted.program && r->plans[r->run.plan].serial == wanted.serial)
            return true;
    if (snapshot_plan(execution->plan, &wanted.graph, NULL) != WEFT_OK)
        return false;
    r->run.plan = r->next_plan++ % PLAN_SLOTS;
    weft_graph_free(r->plans[r->run.plan].graph);
    r->plans[r->run.plan] = wanted;
    for (int i = 0; i < SINKS; i++)
        r->sinks[i].plans &= ~(1u << r->run.plan);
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

static void add_span(Watcher *watcher, const Execution *execution, const WeftSpan *span) {
    WeftRecorder *r = (WeftRecorder *)watcher;
    if (r->run.execution == execution && !r->run.task_start_ns)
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

/* A run that cannot be recorded for lack of memory goes on without. */
static WeftStatus begin_recording(WeftRecorder *r, const Execution *execution, WeftError *error) {
    const WeftProgram *program = request_program(execution->request);
    unsigned threads = weft_pool_threads(program->pool);
    if (execution->is_first) {
        r->run.request = execution->request;
        r->run.begin = (Stream__RunBegin){PROTOBUF_C_MESSAGE_INIT(&stream__run_begin__descriptor),
                                          r->runs - 1, request_position(execution->request)->step, threads,
                                          program->options.inspect.keeps_inputs};
        r->run.audience = choose_audience(r);
    }
    bool is_wanted = r->run.audience || debugger_is_active(&r->debugger);
    if (r->run.request != execution->request || !is_wanted || !remember_plan(r, execution) ||
        !provide_rings(r, threads + 2))
        return WEFT_OK;
    r->run.start_ns = recorder_time(r);
    r->run.execution = execution;
    post_run_begin(r, r->run.audience);
    return debugger_reach(r, NULL, error);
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

static WeftStatus end(Watcher *watcher, const Execution *execution, WeftError *error) {
    WeftRecorder *r = (WeftRecorder *)watcher;
    if (r->run.execution != execution)
        return WEFT_OK;
    uint64_t now = recorder_time(r);
    pthread_mutex_lock(&r->lock);
    post_spans(r);
    if (!r->peak_resident_bytes || now - r->resident_read_ns > 5 * TICK_NS)
        r->peak_resident_bytes = read_peak_resident_bytes(), r->resident_read_ns = now;
    for (int i = 0; i < SINKS; i++) {
        Stream__RunEnd message = {PROTOBUF_C_MESSAGE_INIT(&stream__run_end__descriptor),
                                  r->sinks[i].dropped_in_run, r->peak_resident_bytes};
        post_packet(r, r->run.audience & 1u << i,
                    &(Packet){PACKET_RUN_END, .time_ns = now, .message = &message.base});
    }
    r->run.execution = NULL;
    pthread_mutex_unlock(&r->lock);
    return WEFT_OK;
}

static WeftStatus begin(Watcher *watcher, const Execution *execution, WeftError *error) {
    WeftRecorder *r = (WeftRecorder *)watcher;
    WeftStatus status = WEFT_OK;
    pthread_mutex_lock(&r->lock);
    r->runs += execution->is_first;
    if (!r->run.execution) {
        status = begin_recording(r, execution, error);
        bool steps = debugger_is_active(&r->debugger) || r->run.begin.is_debug;
        if (steps != (watcher->after_task != NULL))
            watcher->after_task = steps ? after_task : NULL;
        r->run.task_start_ns = steps ? clock_ns() : 0;
    }
    pthread_mutex_unlock(&r->lock);
    if (status != WEFT_OK)
        end(watcher, execution, NULL);
    return status;
}

const Watcher run_watcher = {.begin = begin, .end = end, .span = add_span};
