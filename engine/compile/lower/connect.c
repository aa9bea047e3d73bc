/* Describes a list of tasks to the scheduler: a buffer for each region, and an edge for each hazard. */
#include "compile/lower/tasks.h"
#include "ir/lowering/cutting.h"
#include "ops/collective/crossing.h"

typedef ARRAY(WeftBufferId) BufferIds;

typedef struct {
    WeftTaskId first, end;
} TaskSpan;

/* Rough figures for one core. They only rank tasks, and decide which are too small to hand over. */
static uint64_t estimate_ns(const Task *task) {
    enum { CALL_NS = 30 };
    double bytes = 0;
    for (int i = 0; i < task->in.count; i++)
        bytes += task->in.items[i] ? (double)task->in.items[i]->bytes : 0;
    for (int i = 0; i < task->out.count; i++)
        bytes += task->out.items[i] ? (double)task->out.items[i]->bytes : 0;
    /* A lookup touches little of its table, and no tile streams more than this. */
    bytes = MIN(bytes, (double)task->tiles * (4 << 20));
    return CALL_NS + (uint64_t)MIN(MAX(task->flops / FLOPS_PER_NS, bytes / BYTES_PER_NS), 1e15);
}

/* An integer that sorts as the float does. */
static int priority_rank(float priority) {
    int32_t bits;
    memcpy(&bits, &priority, sizeof bits);
    return bits < 0 ? -(bits & INT32_MAX) : bits;
}

/* In a stage of a pipeline, each exchange is a phase, and so is each section. */
static uint32_t phase_of(const TaskList *list, const LoweredTask *task) {
    const LoweredTask *first = list->tasks.items;
    if (!exchange_of(first->node))
        return task->node ? (uint32_t)task->node->placement.scheduled_phase : 0;
    if (task == first)
        return 1;
    return weft_task_graph_task(list->task_graph, (WeftTaskId)(task - first - 1))->phase +
           (exchange_of(task->node) || exchange_of(task[-1].node));
}

static WeftStatus add_task(TaskList *list, const LoweredTask *lowered, Arena *scratch, BufferIds *reads,
                           BufferIds *writes, WeftError *error) {
    const Task *task = &lowered->task;
    reads->count = writes->count = 0;
    for (int i = 0; i < task->in.count + task->out.count; i++) {
        bool is_input = i < task->in.count;
        const Slot *slot = is_input ? task->in.items[i] : task->out.items[i - task->in.count];
        int region = slot ? slot_region(slot)->id : -1;
        list->operands[lowered->first_operand + (size_t)i] = (Operand){region, slot ? slot->offset : 0};
        if (slot && is_input)
            slot_region(slot)->is_read = true;
        BufferIds *ids = slot && !is_input && !slot->contents->earlier ? writes : reads;
        if (slot && !ARRAY_PUSH(scratch, ids, (WeftBufferId)region))
            return arena_error(scratch, error);
    }
    const Placement *placement = lowered->node ? &lowered->node->placement : &(Placement){0};
    WeftTask described = {
        .name = lowered->node ? node_label(lowered->node) : "(result)",
        .reads = reads->items,
        .n_reads = reads->count,
        .writes = writes->items,
        .n_writes = writes->count,
        .tiles = (uint32_t)task->tiles,
        .cost = estimate_ns(task),
        .priority = priority_rank(placement->priority),
        .phase = phase_of(list, lowered),
        .group = (uint32_t)placement->virtual_graph,
        .lane =
            placement->on_io_tiles && task->lane == WEFT_LANE_COMPUTE ? WEFT_LANE_COMMUNICATION : task->lane,
    };
    weft_task_graph_add_task(list->task_graph, &described);
    return WEFT_OK;
}

static void add_after(const TaskList *list, int task, int earlier) {
    if (earlier >= 0 && earlier != task)
        weft_task_graph_add_after(list->task_graph, (WeftTaskId)task, (WeftTaskId)earlier);
}

/* For two tasks that use the same region. One that does not say what its tiles touch may have effects beyond
 * its operands, so it is a full join. */
static void add_hazard(const TaskList *list, int task, int earlier) {
    if (earlier >= 0 && earlier != task && task_flows(list, task) && task_flows(list, earlier))
        weft_task_graph_add_after_bytes(list->task_graph, (WeftTaskId)task, (WeftTaskId)earlier);
    else
        add_after(list, task, earlier);
}

/* The task that last wrote these bytes. An update of nothing has no task of its own. */
static int last_writer(const Contents *contents) {
    while (contents->writer < 0 && contents->earlier)
        contents = contents->earlier;
    return contents->writer;
}

/* The scheduler knows only a region's first writer; the later ones are ordered here. */
static void order_overwrites(const TaskList *list, int index) {
    const Task *task = &list->tasks.items[index].task;
    for (int i = 0; i < task->in.count; i++)
        if (task->in.items[i] && (task->in.items[i]->contents->earlier || list->has_bands))
            add_hazard(list, index, last_writer(task->in.items[i]->contents));
    for (int i = 0; i < task->out.count; i++) {
        const Contents *earlier = task->out.items[i] ? task->out.items[i]->contents->earlier : NULL;
        for (; earlier; earlier = earlier->writer < 0 ? earlier->earlier : NULL) {
            add_hazard(list, index, earlier->writer);
            EACH (reader, earlier->readers)
                add_hazard(list, index, *reader);
        }
    }
}

static WeftStatus order_nodes(const TaskList *list, const Graph *graph, Arena *scratch, WeftError *error) {
    TaskSpan *spans = ARENA_NEW(scratch, TaskSpan, (size_t)graph->n_nodes);
    if (!spans)
        return arena_error(scratch, error);
    for (WeftTaskId index = 0; index < list->tasks.count; index++) {
        const Node *node = list->tasks.items[index].node;
        if (node)
            spans[node->id] = (TaskSpan){spans[node->id].end ? spans[node->id].first : index, index + 1};
    }
    EACH_NODE (node, graph)
        EACH (earlier, node->after)
            for (WeftTaskId task = spans[node->id].first; task < spans[node->id].end; task++)
                for (WeftTaskId other = spans[(*earlier)->id].first; other < spans[(*earlier)->id].end;
                     other++)
                    add_after(list, (int)task, (int)other);
    return WEFT_OK;
}

static const char *region_name(const Region *region) {
    const Value *value = region->value;
    if (!value)
        return "(temporary)";
    return value->name ? value->name : value->producer ? node_label(value->producer) : "(constant)";
}

/* Each replica has its own part of the arena, or it would wait for the bytes of another. */
static WeftStatus add_buffers(const TaskList *list, Arena *scratch, WeftError *error) {
    uint32_t *parts = ARENA_NEW(scratch, uint32_t, list->regions.count);
    if (!parts)
        return arena_error(scratch, error);
    EACH (lowered, list->tasks)
        for (int i = 0; lowered->replica && i < lowered->task.out.count; i++) {
            const Slot *slot = lowered->task.out.items[i];
            if (slot && !slot->contents->earlier)
                parts[slot_region(slot)->id] = (uint32_t)lowered->replica;
        }
    EACH (item, list->regions) {
        const Region *region = *item;
        bool takes_room = region->kind == REGION_ARENA && !region->merged_into;
        WeftBuffer buffer = {region_name(region), takes_room ? region->bytes : 0, .part = parts[region->id]};
        weft_task_graph_add_buffer(list->task_graph, &buffer);
    }
    return WEFT_OK;
}

WeftStatus tasks_connect(TaskList *list, const Graph *graph, unsigned workers, Arena *arena,
                         WeftError *error) {
    SCOPED_ARENA(scratch);
    list->operands = ARENA_NEW(arena, Operand, list->n_operands);
    if (!list->operands)
        return arena_error(arena, error);
    TRY(weft_task_graph_new(CACHE_LINE, &list->task_graph, error));
    TRY(add_buffers(list, &scratch, error));
    BufferIds reads = {0}, writes = {0};
    list->has_bands = bands_pay(list, workers);
    for (size_t index = 0; index < list->tasks.count; index++) {
        TRY(add_task(list, &list->tasks.items[index], &scratch, &reads, &writes, error));
        if (list->has_bands)
            TRY(task_add_bands(list, (int)index, workers, &scratch, error));
    }
    for (size_t index = 0; index < list->tasks.count; index++)
        order_overwrites(list, (int)index);
    return order_nodes(list, graph, &scratch, error);
}
