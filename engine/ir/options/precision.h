/* The options of matrix products. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool bfloat16; /* factors are rounded to bfloat16; sums stay float32 */
} LinearOptions;
