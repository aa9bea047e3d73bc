/* Memory for tensors. Large blocks come straight from the kernel, on huge pages where it has them,
 * and go straight back, so that resident memory follows what is in use. */
#pragma once

#include "base/common.h"

/* Aligned to a cache line; the contents are undefined. NULL if memory ran out. */
void *pages_alloc(size_t bytes);

/* The same, zeroed. A large block becomes resident only where it is written. */
void *pages_alloc_zeroed(size_t bytes);

/* `bytes` is the size that was asked for. NULL is allowed. */
void pages_free(void *block, size_t bytes);
