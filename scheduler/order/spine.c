#include "order/spine.h"

/* Numbers the links from 1 in `link`, and returns how many there are. */
static uint32_t mark_longest_chain(const Problem *problem, const uint32_t *order, uint32_t *depth,
                                   uint32_t *link) {
    uint32_t length = 0, tip = 0;
    for (uint32_t step = 0; step < problem->n_tasks; step++) {
        uint32_t task = order[step], deepest = 0;
        EACH (pred, problem->preds[task])
            deepest = MAX(deepest, depth[*pred]);
        depth[task] = deepest + 1;
        if (depth[task] > length) {
            length = depth[task];
            tip = task;
        }
    }
    for (uint32_t at = length; at > 0; at--) {
        link[tip] = at;
        Ids preds = problem->preds[tip];
        EACH (pred, preds)
            if (depth[*pred] == at - 1)
                tip = *pred;
    }
    return length;
}

bool spine_find(Arena *arena, const Problem *problem, const uint32_t *order, Spine *spine) {
    uint32_t n = problem->n_tasks;
    uint32_t *reaches = ARENA_NEW(arena, uint32_t, n), *follows = ARENA_NEW(arena, uint32_t, n);
    if (arena->refused)
        return false;
    *spine = (Spine){mark_longest_chain(problem, order, reaches, follows), reaches, follows};
    for (uint32_t step = n; step-- > 0;) {
        uint32_t task = order[step];
        reaches[task] = follows[task] ? follows[task] - 1 : spine->length;
        EACH (succ, problem->succs[task])
            reaches[task] = MIN(reaches[task], reaches[*succ]);
    }
    for (uint32_t step = 0; step < n; step++)
        EACH (pred, problem->preds[order[step]])
            follows[order[step]] = MAX(follows[order[step]], follows[*pred]);
    return true;
}

static size_t largest_task(const Problem *problem) {
    size_t largest = 0;
    for (uint32_t t = 0; t < problem->n_tasks; t++) {
        size_t bytes = 0;
        EACH (b, problem->uses[t])
            bytes += problem->demands[*b].bytes;
        largest = MAX(largest, bytes);
    }
    return problem->resident + largest;
}

bool spine_bound(const Spine *spine, const Problem *problem, size_t *bound) {
    SCOPED_ARENA(scratch);
    size_t *change = ARENA_NEW(&scratch, size_t, spine->length + 1); /* in what must be live, by link */
    if (!change)
        return false;
    size_t final = problem->resident;
    for (uint32_t b = 0; b < problem->n_buffers; b++) {
        Demand demand = problem->demands[b];
        if (problem->users[b].count == 0)
            continue;
        uint32_t first = demand.from_start ? 0 : spine->length, end = demand.to_end ? spine->length : 0;
        EACH (user, problem->users[b]) {
            first = MIN(first, spine->reaches[*user]);
            end = MAX(end, spine->follows[*user]);
        }
        if (first < end) {
            change[first] += demand.bytes;
            change[end] -= demand.bytes;
        }
        final += demand.to_end ? demand.bytes : 0;
    }
    size_t initial = problem_initial_bytes(problem), largest = largest_task(problem),
           live = problem->resident;
    *bound = MAX(MAX(initial, final), largest);
    for (uint32_t link = 0; link < spine->length; link++) {
        live += change[link];
        *bound = MAX(*bound, live);
    }
    return true;
}
