/* The order with the least peak, and the proof that it is. */
#pragma once

#include "order/budget.h"
#include "order/greedy.h"

/* Lowers the peak of `best` and raises its bound, until they meet or the budget is spent.
 * False if memory ran out. */
bool order_exactly(const Problem *problem, Budget *budget, Ordering *best);
