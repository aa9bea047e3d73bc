/* The kernels that are written over Real, compiled for double. */
#include "kernels/linear/cells.c" // NOLINT(bugprone-suspicious-include)
#include "kernels/linear/rows.c"  // NOLINT(bugprone-suspicious-include)
