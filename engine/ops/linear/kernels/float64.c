/* The kernels that are written over Real, compiled for double. */
#include "ops/linear/kernels/cells.c" // NOLINT(bugprone-suspicious-include)
#include "ops/linear/kernels/rows.c"  // NOLINT(bugprone-suspicious-include)
