/* Elements of any numeric type, read and written as double or int64: the one generic path. */
#pragma once

#include "ir/types.h"

/* True for every type that the functions below take: all but strings, complex numbers and containers. */
bool type_is_numeric(WeftType type);

/* True for every floating-point type, the 4-, 6- and 8-bit ones too. */
bool type_is_float(WeftType type);

#define TYPES_NARROW_INTEGER                                                                                 \
    (TYPE_BIT(WEFT_INT4) | TYPE_BIT(WEFT_UINT4) | TYPE_BIT(WEFT_INT2) | TYPE_BIT(WEFT_UINT2))

/* The width of an element in a file. In memory it takes at least a byte. */
int type_bits(WeftType type);

typedef struct {
    double low, high;
} IntegerRange;

IntegerRange integer_range(WeftType type);

/* `count` elements, starting at element `first`. Conversions are those of ONNX's Cast, with saturation. */
void load_doubles(WeftType type, const void *data, size_t first, size_t count, double *to);
void store_doubles(WeftType type, void *data, size_t first, size_t count, const double *from);
void load_ints(WeftType type, const void *data, size_t first, size_t count, int64_t *to);
void store_ints(WeftType type, void *data, size_t first, size_t count, const int64_t *from);

/* Cast's attributes, which concern the 8-bit floats alone. A zeroed one has Cast's defaults. */
typedef struct {
    bool overflows; /* to infinity or NaN, rather than saturating */
    enum { ROUND_POWER_UP, ROUND_POWER_DOWN, ROUND_POWER_NEAREST } rounding; /* for float8e8m0 */
} CastMode;

void store_doubles_as(CastMode mode, WeftType type, void *data, size_t first, size_t count,
                      const double *from);

/* Integers go to integers without passing through a double, so all 64 bits arrive. */
void convert_numbers(CastMode mode, WeftType from_type, const void *from, WeftType to_type, void *to,
                     size_t count);

static inline double load_double(WeftType type, const void *data, size_t index) {
    double number;
    load_doubles(type, data, index, 1, &number);
    return number;
}

static inline void store_double(WeftType type, void *data, size_t index, double number) {
    store_doubles(type, data, index, 1, &number);
}

static inline int64_t load_int(WeftType type, const void *data, size_t index) {
    int64_t number;
    load_ints(type, data, index, 1, &number);
    return number;
}

static inline void store_int(WeftType type, void *data, size_t index, int64_t number) {
    store_ints(type, data, index, 1, &number);
}
