/* A longest chain of tasks, and where every other task stands against it. Networks hang from such a chain,
 * so it answers most questions of "must this come before that?" in constant time. */
#pragma once

#include "order/problem.h"

typedef struct {
    uint32_t length;
    uint32_t *reaches; /* by task: the first link that is the task or must follow it; `length` if none */
    uint32_t *follows; /* by task: how many links are the task or must precede it */
} Spine;

/* `order` is any valid one. False if memory ran out. */
bool spine_find(Arena *arena, const Problem *problem, const uint32_t *order, Spine *spine);

/* True only if `later` is `earlier`, or follows it in every order. */
static inline bool spine_orders(const Spine *spine, uint32_t earlier, uint32_t later) {
    return spine->reaches[earlier] < spine->follows[later];
}

/* A lower bound on the peak: the most that must be live during one task. False if memory ran out. */
bool spine_bound(const Spine *spine, const Problem *problem, size_t *bound);
