/* Orders found in one pass, by always running the ready task that a simple rule likes best. */
#pragma once

#include "order/problem.h"

/* An order, and what is known of its quality. */
typedef struct {
    uint32_t *tasks;
    size_t peak;
    size_t bound; /* no order has a lower peak */
} Ordering;

/* Priorities come before any rule. */
typedef enum {
    RULE_AS_GUIDED,   /* the earliest in the guide */
    RULE_THRIFTY,     /* one that frees as much as it takes, or else as guided */
    RULE_DEPTH_FIRST, /* one that frees as much as it takes, or else the one that became ready last */
} GreedyRule;

/* `guide` lists every task, in any order. Fills the tasks and the peak of `out`, and returns how many tasks
 * were ordered: all, unless there is a cycle. NO_ID if memory ran out. */
uint32_t order_greedily(const Problem *problem, const uint32_t *guide, GreedyRule rule, Ordering *out);

/* Tries the rules in both directions of time, and keeps what lowers the peak. False if memory ran out. */
bool order_improve_quickly(const Problem *problem, Ordering *best);

void order_reverse(uint32_t *tasks, uint32_t count);
