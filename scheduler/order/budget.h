/* How much a search may still do. Work is counted, so that the same input always gives the same result;
 * the clock matters only if the user set a time limit. */
#pragma once

#include "base/clock.h"
#include "base/common.h"

enum { WORK_BETWEEN_CLOCK_READS = 1 << 16 };

typedef struct Budget {
    uint64_t work;        /* what is left */
    uint64_t deadline;    /* on clock_ns(); 0: none */
    struct Budget *whole; /* of which this one is a part */
} Budget;

/* False once nothing is left. */
static inline bool budget_spend(Budget *budget, uint64_t work) {
    if (budget->whole)
        budget_spend(budget->whole, work);
    uint64_t before = budget->work;
    budget->work -= MIN(work, before);
    if (budget->deadline && (before ^ budget->work) >= WORK_BETWEEN_CLOCK_READS &&
        clock_ns() >= budget->deadline)
        budget->work = 0;
    return budget->work > 0;
}

/* One `parts`-th of what is left. Spending from it spends from the whole. */
static inline Budget budget_part(Budget *whole, unsigned parts) {
    uint64_t now = whole->deadline ? clock_ns() : 0;
    uint64_t deadline = now < whole->deadline ? now + (whole->deadline - now) / parts : whole->deadline;
    return (Budget){whole->work / parts, deadline, whole};
}
