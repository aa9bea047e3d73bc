/* The tensors of a run, for those who watch it or have paused it. */
#include "inspect/recorder.h"
#include "inspect/summary.h"

#include <stdlib.h>

static Watch *find_watch(const Debugger *d, const char *name) {
    EACH (watch, d->watches)
        if (same_text(watch->name, name))
            return watch;
    return NULL;
}

bool add_watch(Debugger *d, const char *name, bool is_controllers) {
    if (find_watch(d, name))
        return true;
    const char *copy = arena_text(&d->arena, name);
    return copy && ARRAY_PUSH(&d->arena, &d->watches, (Watch){copy, is_controllers});
}

void remove_watches(Debugger *d, bool only_controllers) {
    for (size_t i = d->watches.count; i-- > 0;)
        if (!only_controllers || d->watches.items[i].is_controllers) {
            free((void *)d->watches.items[i].copy.data);
            d->watches.items[i] = d->watches.items[--d->watches.count];
        }
}

static void post_summary(WeftRecorder *r, Audience audience, const char *name, const Stored *tensor,
                         const char *problem, int index, uint64_t first) {
    WeftSummary s = {0};
    WeftError error;
    if (!problem && summarize(tensor, first, &s, &error) != WEFT_OK)
        problem = error.message;
    Stream__Tensor m = STREAM__TENSOR__INIT;
    m.name = (char *)name, m.value = index, m.problem = (char *)problem;
    m.type = s.type, m.dims = s.shape.dims, m.n_dims = (size_t)s.shape.rank;
    m.elements = s.elements, m.nans = s.nans, m.infinities = s.infinities, m.zeros = s.zeros;
    m.least = s.least, m.most = s.most, m.mean = s.mean, m.deviation = s.deviation;
    m.histogram = s.histogram, m.n_histogram = WEFT_SUMMARY_BINS;
    m.first = s.first, m.values = s.values, m.n_values = (size_t)s.n_values;
    post(r, audience, PACKET_TENSOR, &m.base);
}

/* The node whose task fills the value's bytes; NULL if they are there from the start. */
static const Node *filler_of(const Plan *plan, const Value *value) {
    const Slot *slot = tasks_slot(&plan->tasks, value, 0);
    return slot && slot->contents->writer >= 0 ? plan->tasks.tasks.items[slot->contents->writer].node : NULL;
}

static int index_in_snapshot(const WeftRecorder *r, const char *name) {
    return weft_graph_find_value(r->plans[r->run.plan].graph, name);
}

void post_watched(WeftRecorder *r, const Node *node) {
    const Execution *execution = r->run.execution;
    EACH (watch, r->debugger.watches) {
        const Value *value = graph_find(execution->plan->graph, watch->name);
        Stored tensor;
        if (!value || filler_of(execution->plan, value) != node ||
            !locate_value(execution, value, 0, &tensor))
            continue;
        post_summary(r, with_room(r, r->run.audience), watch->name, &tensor, NULL,
                     index_in_snapshot(r, watch->name), 0);
        void *copy = node ? realloc((void *)watch->copy.data, stored_bytes(&tensor) + 1) : NULL;
        if (copy) {
            copy_bytes(copy, tensor.data, stored_bytes(&tensor));
            watch->copy = (Stored){tensor.type, tensor.shape, copy};
        }
    }
}

static bool overlap(const Execution *execution, const Slot *a, const Slot *b) {
    uintptr_t x = (uintptr_t)execution->regions[slot_region(a)->id] + a->offset;
    uintptr_t y = (uintptr_t)execution->regions[slot_region(b)->id] + b->offset;
    return x < y + b->bytes && y < x + a->bytes;
}

/* Why the value's bytes do not hold it at this point of the run; NULL if they do. */
static const char *why_absent(const WeftRecorder *r, const Value *value) {
    const Execution *execution = r->run.execution;
    const WeftGraph *plan = r->plans[r->run.plan].graph;
    const Slot *slot = tasks_slot(&execution->plan->tasks, value, 0);
    if (!slot)
        return NULL;
    int written = slot->contents->writer < 0 ? -1 : plan->tasks[slot->contents->writer].step;
    if (written >= r->debugger.pause.steps_done)
        return "it has not been computed yet";
    for (int step = written + 1; step < r->debugger.pause.steps_done; step++) {
        Slots outputs = execution->plan->tasks.tasks.items[plan->schedule[step]].task.out;
        for (int i = 0; i < outputs.count; i++)
            if (outputs.items[i] && overlap(execution, slot, outputs.items[i]))
                return "its bytes have been reused; watch it to keep a copy";
    }
    return NULL;
}

static const Value *value_at(const Graph *graph, int index) {
    SCOPED_ARENA(scratch);
    Numbering numbering;
    bool exists = number_values(&scratch, graph, &numbering) && (size_t)index < numbering.values.count;
    return exists ? numbering.values.items[index] : NULL;
}

static const char *find_contents(const WeftRecorder *r, const char *name, int index, Stored *out) {
    const Execution *execution = r->run.execution;
    const Value *value =
        *name ? graph_find(execution->plan->graph, name) : value_at(execution->plan->graph, index);
    if (!value)
        return "this plan has no such tensor; a debug plan has all of the model's";
    const char *problem = why_absent(r, value);
    const Watch *watch = find_watch(&r->debugger, value->name);
    if (problem && watch && watch->copy.data) {
        *out = watch->copy;
        return NULL;
    }
    if (!problem && !locate_value(execution, value, 0, out))
        return "it is only kept in the form that its kernel reads";
    return problem;
}

void post_tensor(WeftRecorder *r, int sink, const Stream__Command *command) {
    Stored tensor = {0};
    const char *problem = "the job is not paused";
    int index = -1;
    if (r->debugger.is_paused) {
        problem = find_contents(r, command->name, command->value, &tensor);
        index = *command->name ? index_in_snapshot(r, command->name) : command->value;
    }
    post_summary(r, 1u << sink, command->name, &tensor, problem, index, command->first);
}
