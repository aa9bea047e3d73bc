/* Trading digits for speed. */
#ifndef WEFT_PRECISION_H
#define WEFT_PRECISION_H

#include <weft/program.h>

/* "f32", the default, or "bf16": the factors of float32 matrix products are then rounded to bfloat16, which
 * has 8 significant bits. Sums, all other operators and trained weights stay float32. */
WEFT_API void weft_options_set_precision(WeftOptions *options, const char *name);

#endif
