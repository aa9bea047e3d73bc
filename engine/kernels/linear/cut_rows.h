#pragma once

/* A product has the same bits in any GemmBlock of so many rows or more. Fewer are summed in another order. */
enum { LEAST_CUT_ROWS = 4 };
