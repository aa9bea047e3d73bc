/* Groups that fill less than a vector run as one, with zero weights between them. Zero times an infinity is
 * NaN, so a sum that comes out as NaN is made again, from the inputs of each lane's own group. */
#pragma once

#include "base/common.h"

BEGIN_UNPADDED
/* The channels of each of the joined groups. Zeros if none are joined. */
typedef struct {
    int64_t inputs, outputs;
} Joining;
END_UNPADDED

#ifdef VEC_BYTES
#include "kernels/vec_math.h"

/* `terms` in the lanes that really read that input, and zero in the others. */
INLINE Vec within_group(Joining joining, size_t input, Vec terms) {
    IntVec place = vec_lane_numbers() - (int32_t)(input / joining.inputs * joining.outputs);
    return vec_select((place >= 0) & (place < (int32_t)joining.outputs), terms, (Vec){0});
}
#endif
