/* The least memory that can be live during one task, over all orders. Choosing which other tasks have run by
 * then is a minimum cut, and its value is a lower bound on the peak. */
#pragma once

#include "order/budget.h"
#include "order/greedy.h"

/* Raises the bound of `best` with the cuts of the tasks that stand above it in that order.
 * False if memory ran out. */
bool raise_bound_by_cuts(const Problem *problem, Budget *budget, Ordering *best);
