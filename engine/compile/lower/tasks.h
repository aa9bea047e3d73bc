/* A lowered graph: tasks, and the memory that they read and write. */
#pragma once

#include "ir/lowering/target.h"

typedef enum {
    REGION_ARENA,
    REGION_INPUT,
    REGION_RESULT,
    REGION_CONSTANT,
    REGION_VARIABLE,
} RegionKind;

/* A stretch of memory. Views, and tasks that work in place, share one. */
typedef struct Region {
    RegionKind kind;
    int id;       /* its index in the list, and the scheduler's id for it */
    int port;     /* for an input or a result: which of the graph's */
    size_t start; /* for these and for a variable: where this replica's bytes begin */
    size_t bytes;
    const Value *value;         /* the first that lives in it; NULL for a node's own temporary */
    bool is_read;               /* by some task: a constant that is not is never loaded */
    char *address;              /* of a constant, once it is loaded */
    struct Region *merged_into; /* set when a task takes over the bytes of an input */
} Region;

/* What a region holds between one write and the next. */
typedef struct Contents {
    Region *region;
    int writer; /* a task's index, or -1 */
    ARRAY(int) readers;
    struct Contents *earlier, *later;
} Contents;

typedef struct {
    Task task;        /* with its own copies of arguments and operands */
    const Node *node; /* NULL for the copy of a result */
    int replica;
    size_t first_operand; /* in a run's table of addresses: its inputs, then its outputs */
} LoweredTask;

/* An operand as a run finds it. */
typedef struct {
    int region; /* -1 for one that is left out */
    size_t offset;
} Operand;

typedef struct TaskList {
    ARRAY(LoweredTask) tasks;
    ARRAY(Region *) regions;
    Slot **slots; /* by value id, then replica */
    int n_replicas;
    Operand *operands;
    size_t n_operands, scratch_bytes, spill_bytes;
    WeftTaskGraph *task_graph;
    bool has_bands; /* its tiles wait for tiles, rather than for whole tasks */
} TaskList;

/* Fills a zeroed `list`, whose `task_graph` the caller must free even after a failure. `settings` gives
 * the instruction set, options, number of replicas, arena and error. */
WeftStatus lower_graph(const Lowering *settings, const Graph *graph, TaskList *list);

/* The steps of lower_graph() that follow the nodes' own lowering. */
void tasks_work_in_place(TaskList *list, bool sums_in_accumulators);
WeftStatus tasks_connect(TaskList *list, const Graph *graph, unsigned workers, Arena *arena,
                         WeftError *error);

/* The parts of tasks_connect() that let tiles flow. The task is the last in the task graph. */
bool bands_pay(const TaskList *list, unsigned workers);
WeftStatus task_add_bands(const TaskList *list, int index, unsigned workers, Arena *scratch,
                          WeftError *error);

static inline bool task_flows(const TaskList *list, int index) {
    return list->has_bands && list->tasks.items[index].task.touches;
}

/* A result that no task delivers: the run hands it on, where it can without a copy. */
static inline bool is_passed_sequence(const Value *value) {
    return value->type == WEFT_SEQUENCE && value->kind == VALUE_INPUT;
}

/* Where a slot's bytes really are. */
static inline Region *slot_region(const Slot *slot) {
    Region *region = slot->contents->region;
    while (region->merged_into)
        region = region->merged_into;
    return region;
}

/* NULL if the value has no place in this plan, like a weight that was packed. */
static inline Slot *tasks_slot(const TaskList *list, const Value *value, int replica) {
    return list->slots[(size_t)value->id * (size_t)list->n_replicas + (size_t)replica];
}
