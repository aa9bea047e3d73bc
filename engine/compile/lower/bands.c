/* Gathers a task's tiles into bands, and tells the scheduler which bytes each of them touches. */
#include "compile/lower/tasks.h"
#include "ir/lowering/cutting.h"

/* More bands would only cost their bookkeeping. */
enum { BANDS_PER_WORKER = 2 };

typedef struct {
    const TaskList *list;
    const Task *task;
    int n_operands;
    Range *of_tile, *of_band; /* by operand: the inputs, then the outputs */
    WeftTouch *touches;
} Gathering;

bool bands_pay(const TaskList *list, unsigned workers) {
    EACH (lowered, list->tasks)
        if (workers > FEW_WORKERS && lowered->task.touches && lowered->task.tiles > 1)
            return true;
    return false;
}

static const Slot *operand(const Task *task, int i) {
    return i < task->in.count ? task->in.items[i] : task->out.items[i - task->in.count];
}

static void ask_tile(const Gathering *g, size_t index) {
    for (int i = 0; i < g->n_operands; i++)
        g->of_tile[i] = (Range){0, operand(g->task, i) ? operand(g->task, i)->bytes : 0};
    g->task->touches(g->task->args, index, g->of_tile, g->of_tile + g->task->in.count);
}

/* A task that says nothing may use all of its operands' regions. */
static void add_band(const Gathering *g, size_t tiles, bool is_whole) {
    size_t count = 0;
    for (int i = 0; i < g->n_operands; i++) {
        const Slot *slot = operand(g->task, i);
        if (!slot)
            continue;
        const Region *region = slot_region(slot);
        size_t end = MIN(g->of_band[i].end, slot->bytes), first = MIN(g->of_band[i].first, end);
        Range bytes = is_whole      ? (Range){0, region->bytes}
                      : first < end ? (Range){slot->offset + first, slot->offset + end}
                                    : (Range){0};
        g->touches[count++] =
            (WeftTouch){(WeftBufferId)region->id, i >= g->task->in.count, bytes.first, bytes.end};
    }
    weft_task_graph_add_band(g->list->task_graph, (uint32_t)tiles, g->touches, count);
}

/* Tiles that write different columns of the same rows cannot be told apart, so they belong together. */
static bool mostly_overlap(Range a, Range b) {
    size_t first = MAX(a.first, b.first), end = MIN(a.end, b.end);
    return first < end && 2 * (end - first) > MIN(a.end - a.first, b.end - b.first);
}

static void gather_tiles(const Gathering *g, size_t least_tiles) {
    const Task *task = g->task;
    size_t count = 0;
    Range last_written = {0};
    for (size_t index = 0; index < task->tiles; index++, count++) {
        ask_tile(g, index);
        Range written = task->out.count ? g->of_tile[task->in.count] : (Range){0};
        if (count >= least_tiles && !mostly_overlap(written, last_written)) {
            add_band(g, count, false);
            count = 0;
        }
        for (int i = 0; i < g->n_operands; i++)
            g->of_band[i] = count ? range_hull(g->of_band[i], g->of_tile[i]) : g->of_tile[i];
        last_written = written;
    }
    add_band(g, count, false);
}

WeftStatus task_add_bands(const TaskList *list, int index, unsigned workers, Arena *scratch,
                          WeftError *error) {
    const Task *task = &list->tasks.items[index].task;
    size_t n = (size_t)task->in.count + (size_t)task->out.count;
    Gathering g = {list,
                   task,
                   (int)n,
                   ARENA_NEW(scratch, Range, n),
                   ARENA_NEW(scratch, Range, n),
                   ARENA_NEW(scratch, WeftTouch, n)};
    if (!g.of_tile || !g.of_band || !g.touches)
        return arena_error(scratch, error);
    if (task->touches && task->tiles)
        gather_tiles(&g, MAX(task->tiles / ((size_t)BANDS_PER_WORKER * workers), 1));
    else
        add_band(&g, task->tiles, true);
    return WEFT_OK;
}
