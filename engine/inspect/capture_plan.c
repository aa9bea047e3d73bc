/* What a snapshot holds of a plan beyond its graph. */
#include "inspect/capture.h"

#include "inspect/describe.h"
#include "inspect/stages.h"
#include "runtime/memory_report.h"

/* Lists the scheduler's buffers that take room, and gives the index of each plus 1. */
static int *list_buffers(Capturing *c, const Plan *plan) {
    const WeftScheduleSummary *summary = weft_schedule_summary(plan->schedule);
    Stream__Graph *to = &c->message;
    size_t room;
    int *place = ARENA_NEW(c->arena, int, summary->n_buffers);
    to->buffers = new_messages(c->arena, &stream__buffer__descriptor, summary->n_buffers, &room);
    for (size_t id = 0; place && id < room; id++) {
        const WeftBuffer *buffer = weft_task_graph_buffer(plan->tasks.task_graph, id);
        if (!buffer->bytes)
            continue;
        Stream__Buffer *listed = to->buffers[to->n_buffers++];
        place[id] = (int)to->n_buffers;
        listed->value =
            id < plan->tasks.regions.count ? index_of_value(c, plan->tasks.regions.items[id]->value) : -1;
        listed->offset = summary->offsets[id];
        listed->bytes = buffer->bytes;
        listed->last_step = buffer->keep ? (int)summary->n_tasks - 1 : 0;
    }
    return place;
}

static void capture_schedule(Capturing *c, const Plan *plan) {
    const WeftScheduleSummary *summary = weft_schedule_summary(plan->schedule);
    Stream__Graph *to = &c->message;
    const int *place = list_buffers(c, plan);
    to->arena_bytes = summary->arena_bytes;
    to->lower_bound_bytes = summary->lower_bound_bytes;
    to->memory_limit = plan->program->options.memory_use.limit;
    to->tasks = new_messages(c->arena, &stream__task__descriptor, summary->n_tasks, &to->n_tasks);
    if (c->arena->refused)
        return;
    for (int step = 0; step < (int)to->n_tasks; step++) {
        WeftTaskId id = summary->order[step];
        const LoweredTask *lowered = &plan->tasks.tasks.items[id];
        const WeftTask *task = weft_task_graph_task(plan->tasks.task_graph, id);
        *to->tasks[id] =
            (Stream__Task){to->tasks[id]->base, lowered->node ? c->node_index[lowered->node->id] : -1,
                           lowered->replica,    step,
                           task->tiles,         lowered->task.flops,
                           task->lane};
        for (size_t i = 0; i < task->n_writes + task->n_reads; i++) {
            int at = place[i < task->n_writes ? task->writes[i] : task->reads[i - task->n_writes]];
            if (!at)
                continue;
            Stream__Buffer *buffer = to->buffers[at - 1];
            buffer->first_step = i < task->n_writes ? step : buffer->first_step;
            buffer->last_step = MAX(buffer->last_step, step);
        }
    }
    for (size_t i = 0; i < to->n_values; i++) {
        const Slot *slot = tasks_slot(&plan->tasks, c->numbering.values.items[i], 0);
        if (slot && slot_region(slot)->kind == REGION_ARENA)
            to->values[i]->buffer = place[slot_region(slot)->id] - 1;
    }
}

static void capture_costs(Capturing *c, const Plan *plan) {
    Stream__Graph *to = &c->message;
    WeftMemoryReport report = plan_memory_report(plan);
    to->needed_bytes = report.needed_bytes, to->moved_bytes = report.moved_bytes;
    to->extra_work = report.extra_time;
    to->workers = weft_pool_threads(plan->program->pool);
    if (weft_schedule_predict_speedup(plan->schedule, to->workers, &to->speedup, NULL) != WEFT_OK)
        to->speedup = 0;
}

static void capture_algorithms(Capturing *c, const Plan *plan) {
    bool *has_work = ARENA_NEW(c->arena, bool, plan->graph->n_nodes);
    if (!has_work)
        return;
    EACH (lowered, plan->tasks.tasks)
        if (lowered->node && lowered->task.tiles)
            has_work[lowered->node->id] = true;
    EACH_NODE (node, plan->graph)
        c->message.nodes[c->node_index[node->id]]->algorithm =
            (char *)describe_algorithm(c->arena, node, has_work[node->id]);
}

/* ---- Nodes that run on the host follow the others, with a task each ---- */

typedef struct {
    Capturing *c;
    Map by_name; /* a value's index, plus 1 */
    ARRAY(Stream__Value *) values;
    ARRAY(Stream__Node *) nodes;
    ARRAY(Stream__Task *) tasks;
} Host;

static int32_t host_value(Host *h, const Value *value, bool is_output) {
    Arena *arena = h->c->arena;
    intptr_t place = value && !is_output ? (intptr_t)map_get(&h->by_name, value->name) : 0;
    if (place || !value)
        return (int32_t)place - 1;
    Stream__Value *listed = arena_copy(arena, &(Stream__Value)STREAM__VALUE__INIT, sizeof *listed);
    if (!listed || !ARRAY_PUSH(arena, &h->values, listed))
        return -1;
    capture_value(h->c, value, listed);
    listed->kind = is_output ? WEFT_VALUE_TEMPORARY : value->stored ? WEFT_VALUE_CONSTANT : WEFT_VALUE_INPUT;
    map_put(arena, &h->by_name, value->name, (void *)(intptr_t)h->values.count);
    return (int32_t)h->values.count - 1;
}

static void add_host_node(Host *h, const Node *node) {
    Arena *arena = h->c->arena;
    Stream__Node *listed = arena_copy(arena, &(Stream__Node)STREAM__NODE__INIT, sizeof *listed);
    Stream__Task *task = arena_copy(arena, &(Stream__Task)STREAM__TASK__INIT, sizeof *task);
    int32_t *operands = ARENA_NEW(arena, int32_t, node->n_in + node->n_out);
    if (!listed || !task || !operands)
        return;
    capture_node(h->c, node, listed);
    listed->algorithm = "on the caller's thread, between two plans";
    for (int i = 0; i < node->n_in + node->n_out; i++)
        operands[i] =
            host_value(h, i < node->n_in ? node->in[i] : node->out[i - node->n_in], i >= node->n_in);
    listed->inputs = operands, listed->n_inputs = (size_t)node->n_in;
    listed->outputs = operands + node->n_in, listed->n_outputs = (size_t)node->n_out;
    task->node = (int32_t)h->nodes.count, task->step = (int32_t)h->tasks.count;
    task->tiles = !has_bodies(node); /* whose own plans have the time */
    (void)(ARRAY_PUSH(arena, &h->nodes, listed) && ARRAY_PUSH(arena, &h->tasks, task));
}

static void capture_host_nodes(Capturing *c, const Plan *plan) {
    Stream__Graph *to = &c->message;
    Host h = {
        .c = c,
        .values = {to->values, to->n_values, to->n_values},
        .nodes = {to->nodes, to->n_nodes, to->n_nodes},
        .tasks = {to->tasks, to->n_tasks, to->n_tasks},
    };
    for (size_t i = 0; i < to->n_values; i++)
        map_put(c->arena, &h.by_name, to->values[i]->name, (void *)(intptr_t)(i + 1));
    for (size_t i = 0; i < to->n_outputs; i++)
        map_put(c->arena, &h.by_name, to->outputs[i]->name, (void *)(intptr_t)(to->outputs[i]->value + 1));
    EACH (node, plan->segment.host_nodes)
        add_host_node(&h, *node);
    to->values = h.values.items, to->n_values = h.values.count;
    to->nodes = h.nodes.items, to->n_nodes = h.nodes.count;
    to->tasks = h.tasks.items, to->n_tasks = h.tasks.count;
}

static bool is_of_body(const Plan *plan) {
    return plan->segment.source != plan->program->model->graph;
}

void capture_plan(Capturing *c, const Plan *plan) {
    capture_schedule(c, plan);
    if (!c->arena->refused)
        capture_algorithms(c, plan);
    if (!c->subject->is_partial)
        capture_costs(c, plan);
    for (size_t i = 0; i < c->message.n_outputs; i++) {
        int cell = plan->graph->results.items[i].cell;
        c->message.outputs[i]->is_handed_on =
            is_of_body(plan) || (cell && cell <= plan->segment.source->n_values);
    }
    if (plan->segment.host_nodes.count && !c->arena->refused)
        capture_host_nodes(c, plan);
}

WeftStatus snapshot_plan(const Plan *plan, const WeftGraph **out, WeftError *error) {
    bool is_partial = plan->parent || !plan->segment.is_last || is_of_body(plan);
    Subject subject = {plan->program->model, plan->graph, "planned", is_partial, .plan = plan};
    subject.labels = plan->program->inspect ? &plan->program->inspect->labels : NULL;
    return snapshot_take(&subject, out, error);
}
