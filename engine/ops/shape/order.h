/* One order for the numbers of every type. */
#pragma once

#include "ir/numbers.h"
#include <math.h>

/* Keys compare as their numbers do. Both zeros are one key, and so are all NaNs, which come last. */
static inline uint64_t order_key(WeftType type, const void *data, size_t index) {
    const uint64_t sign = (uint64_t)1 << 63;
    if (type != WEFT_FLOAT32 && !type_is_float(type))
        return (uint64_t)load_int(type, data, index) ^ (type == WEFT_UINT64 ? 0 : sign);
    double number = type == WEFT_FLOAT32 ? ((const float *)data)[index] : load_double(type, data, index);
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return isnan(number) ? UINT64_MAX : number < 0 ? ~bits : bits | sign;
}
