/* The message for tasks that wait for each other. */
#include "order/problem.h"

#include <stdio.h>

enum { ROOM_FOR_NAMES = 1500 };

/* Every task that was left out waits for another such task, so walking backwards must meet itself. */
WeftStatus report_task_cycle(const WeftTaskGraph *graph, const Problem *problem, const uint32_t *order,
                             uint32_t n_ordered, WeftError *error) {
    SCOPED_ARENA(scratch);
    bool *ordered = ARENA_NEW(&scratch, bool, problem->n_tasks);
    uint32_t *awaited_by = ARENA_NEW(&scratch, uint32_t, problem->n_tasks); /* 1 + the task before */
    if (scratch.refused)
        return arena_error(&scratch, error);
    for (uint32_t step = 0; step < n_ordered; step++)
        ordered[order[step]] = true;
    uint32_t start = 0;
    while (ordered[start])
        start++;
    for (bool met = false; !met;) {
        const uint32_t *pred = problem->preds[start].items;
        while (ordered[*pred])
            pred++;
        met = awaited_by[*pred];
        awaited_by[*pred] = start + 1;
        start = *pred;
    }
    while (start >= graph->tasks.count)
        start = awaited_by[start] - 1;

    char names[ROOM_FOR_NAMES + 2 * sizeof(TaskLabel)];
    size_t length = 0, unnamed = 0;
    uint32_t task = start;
    do {
        if (length < ROOM_FOR_NAMES)
            length +=
                snprintf(names + length, sizeof names - length, "%s -> ",
                         task < graph->tasks.count ? label_of_task(graph, task).text : "(a later phase)");
        else
            unnamed++;
        task = awaited_by[task] - 1;
    } while (task != start);
    if (unnamed)
        snprintf(names + length, sizeof names - length, "%zu more -> ", unnamed);
    return error_set(error, WEFT_INVALID, "tasks form a cycle, each needed by the next: %s%s", names,
                     label_of_task(graph, start).text);
}
