/* Pausing and stepping a run. */
#include "inspect/describe.h"
#include "inspect/recorder.h"
#include "inspect/summary.h"

#include <stdlib.h>

bool debugger_is_active(const Debugger *d) {
    return d->wants_pause || d->wants_step || d->wants_stop || d->breaks_on_nan || d->breakpoints.count ||
           d->watches.count;
}

static bool is_named(const Node *node, const char *name) {
    bool found = same_text(node_label(node), name);
    for (int i = 0; i < node->origins.count; i++)
        found |= same_text(node_label(node->origins.items[i]), name);
    return found;
}

/* A view has no task, so it is reached together with what it is a view of. */
static bool reaches(const Node *node, const char *name) {
    if (is_named(node, name))
        return true;
    for (int i = 0; i < node->n_out; i++)
        for (const Use *use = node->out[i] ? node->out[i]->uses : NULL; use; use = use->next)
            if (use->index == 0 && use->node->op->is_view && reaches(use->node, name))
                return true;
    return false;
}

static bool is_breakpoint(const Debugger *d, const Node *node) {
    EACH (name, d->breakpoints)
        if (reaches(node, *name))
            return true;
    return false;
}

static bool gave_nan(const Execution *execution, const LoweredTask *task) {
    for (int i = 0; i < task->node->n_out; i++) {
        Stored output;
        NonFinite found;
        if (task->node->out[i] && locate_value(execution, task->node->out[i], task->replica, &output) &&
            count_non_finite(&output, &found, NULL) == WEFT_OK && found.nans)
            return true;
    }
    return false;
}

static int index_in_plan(const Node *node) {
    int index = -1;
    for (; node; node = node->previous)
        index++;
    return index;
}

static void pause_run(WeftRecorder *r, const Node *node, WeftPauseReason reason) {
    Debugger *d = &r->debugger;
    if (d->is_stopping)
        return;
    d->pause.reason = reason, d->pause.node = index_in_plan(node);
    d->wants_pause = d->wants_step = false;
    d->is_paused = true, d->paused_ns = recorder_time(r);
    post_spans(r);
    post(r, r->run.audience, PACKET_PAUSED, &d->pause.base);
    ring_doorbell(r);
    while (d->is_paused && !d->is_stopping && !request_is_cancelled(r->run.execution->request)) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += (until.tv_nsec += TICK_MS * 1000000) / 1000000000;
        until.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&r->resumed, &r->lock, &until);
    }
    d->is_paused = false;
    post(r, r->run.audience, PACKET_RESUMED, &((Stream__Resumed)STREAM__RESUMED__INIT).base);
}

/* Whether it is only a part of a model's node, whose result a later part gives. */
static bool is_inner_part(const Node *node) {
    const Value *output = node_output(node, 0);
    const Node *reader = output && output->uses && !output->name ? output->uses->node : NULL;
    return reader && !reader->op->is_view && main_origin(node) && main_origin(node) == main_origin(reader) &&
           node->placement.role == reader->placement.role;
}

static void pause_if_wanted(WeftRecorder *r, const LoweredTask *task) {
    Debugger *d = &r->debugger;
    if (d->breaks_on_nan && !d->has_seen_nan && gave_nan(r->run.execution, task)) {
        d->has_seen_nan = true;
        pause_run(r, task->node, WEFT_PAUSE_NAN);
    } else if (is_inner_part(task->node)) {
        return;
    } else if (is_breakpoint(d, task->node)) {
        pause_run(r, task->node, WEFT_PAUSE_BREAKPOINT);
    } else if (d->wants_pause || d->wants_step) {
        pause_run(r, task->node, d->wants_step ? WEFT_PAUSE_STEP : WEFT_PAUSE_ASKED);
    }
}

WeftStatus debugger_reach(WeftRecorder *r, const LoweredTask *task, WeftError *error) {
    Debugger *d = &r->debugger;
    const Execution *execution = r->run.execution;
    if (!task) {
        d->pause = (Stream__Paused)STREAM__PAUSED__INIT;
        d->has_seen_nan &= !execution->is_first;
        post_watched(r, NULL);
        if (d->wants_pause)
            pause_run(r, NULL, WEFT_PAUSE_ASKED);
    } else {
        const WeftGraph *plan = r->plans[r->run.plan].graph;
        d->pause.steps_done = plan->tasks[task - execution->plan->tasks.tasks.items].step + 1;
        if (task_ends_node(execution->plan, task)) {
            if (task->replica == 0)
                post_watched(r, task->node);
            pause_if_wanted(r, task);
        }
    }
    if (!d->wants_stop)
        return WEFT_OK;
    d->wants_stop = false;
    return error_set(error, WEFT_CANCELLED, "stopped by the controller");
}

static void resume(WeftRecorder *r) {
    r->debugger.is_paused = r->debugger.wants_pause = false;
    pthread_cond_broadcast(&r->resumed);
}

void weft_recorder_defer_stops(WeftRecorder *r) {
    pthread_mutex_lock(&r->lock);
    r->debugger.defers_stops = true;
    if (r->debugger.wants_stop)
        r->debugger.is_stopping = true;
    r->debugger.wants_stop = false;
    pthread_mutex_unlock(&r->lock);
}

void weft_recorder_stop(WeftRecorder *r) {
    if (r)
        r->debugger.is_stopping = true;
}

bool weft_recorder_is_stopping(const WeftRecorder *r) {
    return r && r->debugger.is_stopping;
}

static void clear_breakpoint(Debugger *d, const char *name) {
    for (size_t i = d->breakpoints.count; i-- > 0;)
        if (!name || same_text(d->breakpoints.items[i], name)) {
            free(d->breakpoints.items[i]);
            d->breakpoints.items[i] = d->breakpoints.items[--d->breakpoints.count];
        }
}

static void add_breakpoint(Debugger *d, const char *name) {
    clear_breakpoint(d, name);
    char *copy = strdup(name);
    if (copy && !ARRAY_PUSH(&d->arena, &d->breakpoints, copy))
        free(copy);
}

void debugger_obey(WeftRecorder *r, int sink, const Stream__Command *command) {
    Debugger *d = &r->debugger;
    switch (command->kind) {
    case WEFT_COMMAND_PAUSE:
        d->wants_pause = !d->is_paused;
        break;
    case WEFT_COMMAND_STEP:
    case WEFT_COMMAND_CONTINUE:
    case WEFT_COMMAND_STOP:
        d->wants_step = command->kind == WEFT_COMMAND_STEP;
        if (command->kind == WEFT_COMMAND_STOP && d->defers_stops)
            d->is_stopping = true;
        else
            d->wants_stop |= command->kind == WEFT_COMMAND_STOP;
        resume(r);
        break;
    case WEFT_COMMAND_BREAK_AT:
        add_breakpoint(d, command->name);
        break;
    case WEFT_COMMAND_CLEAR_BREAK:
        clear_breakpoint(d, command->name);
        break;
    case WEFT_COMMAND_BREAK_ON_NAN:
    case WEFT_COMMAND_CLEAR_NAN:
        d->breaks_on_nan = command->kind == WEFT_COMMAND_BREAK_ON_NAN;
        break;
    case WEFT_COMMAND_READ_TENSOR:
        post_tensor(r, sink, command);
        break;
    case WEFT_COMMAND_WATCH:
        add_watch(d, command->name, true);
        break;
    default: /* from a newer controller */
        break;
    }
}

void debugger_release(WeftRecorder *r) {
    Debugger *d = &r->debugger;
    clear_breakpoint(d, NULL);
    remove_watches(d, true);
    d->wants_step = d->breaks_on_nan = false;
    resume(r);
}

void debugger_free(Debugger *d) {
    clear_breakpoint(d, NULL);
    remove_watches(d, false);
    arena_free(&d->arena);
}
