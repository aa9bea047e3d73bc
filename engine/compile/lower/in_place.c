/* Lets a task write over an input that nothing needs afterwards. It adds no ordering,
 * so it costs no freedom. */
#include "compile/lower/tasks.h"

/* Whether `earlier` is among the near ancestors of `task`; the search gives up when `budget` is spent. */
static bool descends_from(const TaskList *list, int task, int earlier, int *budget) {
    Slots in = list->tasks.items[task].task.in;
    for (int i = 0; i < in.count && --*budget > 0; i++) {
        int writer = in.items[i] ? in.items[i]->contents->writer : -1;
        if (writer == earlier || (writer > earlier && descends_from(list, writer, earlier, budget)))
            return true;
    }
    return false;
}

static bool is_last_reader(const TaskList *list, int task, const Contents *contents) {
    int budget = 64;
    EACH (reader, contents->readers)
        if (*reader > task || (*reader < task && !descends_from(list, task, *reader, &budget)))
            return false;
    return true;
}

static bool fills_arena_region(const Slot *slot) {
    const Region *region = slot_region(slot);
    return region->kind == REGION_ARENA && slot->offset == 0 && slot->bytes == region->bytes;
}

static bool may_reuse(const Task *task, int input) {
    return input < 32 && task->may_reuse & INPUT_BIT(input);
}

/* The same bytes may come in twice, but only where the kernel allows for it both times. */
static bool every_reading_allows(const Task *task, const Contents *contents) {
    for (int i = 0; i < task->in.count; i++) {
        const Slot *slot = task->in.items[i];
        if (slot && slot->contents == contents && !(may_reuse(task, i) && fills_arena_region(slot)))
            return false;
    }
    return true;
}

static bool can_take_over(const TaskList *list, int index, int input) {
    const Task *task = &list->tasks.items[index].task;
    const Slot *in = task->in.items[input];
    if (!in || !may_reuse(task, input) || in->bytes != task->out.items[0]->bytes)
        return false;
    if (in->contents->later || in->contents->writer < 0)
        return false;
    return every_reading_allows(task, in->contents) && is_last_reader(list, index, in->contents);
}

/* Whether the bytes were an Init's at first. */
static bool is_accumulator(const Slot *slot) {
    return producer_if(slot_region(slot)->value, "Init");
}

/* A running sum stays in its accumulator, whichever operand that is, and so is placed once for all of its
 * phases. -1 if there is no input to take over. */
static int choose_input(const TaskList *list, int index, bool sums_in_accumulators) {
    const Task *task = &list->tasks.items[index].task;
    int chosen = -1;
    for (int i = 0; i < task->in.count; i++) {
        if (!can_take_over(list, index, i))
            continue;
        if (!is_accumulator(task->in.items[i]))
            chosen = chosen < 0 ? i : chosen;
        else if (sums_in_accumulators)
            return i;
    }
    return chosen;
}

void tasks_work_in_place(TaskList *list, bool sums_in_accumulators) {
    for (int index = 0; (size_t)index < list->tasks.count; index++) {
        const Task *task = &list->tasks.items[index].task;
        Slot *out = task->may_reuse && task->out.count ? task->out.items[0] : NULL;
        if (!out || out->contents->earlier || !fills_arena_region(out))
            continue;
        int input = choose_input(list, index, sums_in_accumulators);
        if (input < 0)
            continue;
        const Slot *in = task->in.items[input];
        out->contents->region->merged_into = slot_region(in);
        out->contents->earlier = in->contents;
        in->contents->later = out->contents;
    }
}
