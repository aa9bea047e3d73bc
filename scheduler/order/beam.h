/* Looks for an order that stays under a ceiling. Prefixes advance together by their number of tasks, each set
 * is visited once, and of each length only the `width` with the fewest live bytes go on. */
#pragma once

#include "order/budget.h"
#include "order/problem.h"

typedef enum {
    BEAM_FOUND,
    BEAM_IMPOSSIBLE, /* no prefix was dropped, so this is a proof */
    BEAM_UNDECIDED,
    BEAM_NO_MEMORY,
} BeamOutcome;

/* Fills `order` if one is found, or `*bound` with a peak that no order is below if none is possible. */
BeamOutcome beam_search(const Problem *problem, size_t ceiling, uint32_t width, Budget *budget,
                        uint32_t *order, size_t *bound);
