#include "ir/numbers.h"
#include "base/error.h"
#include "ir/minifloat.h"
#include <math.h>

enum { CHUNK = 256 }; /* elements that pass through the stack at a time */

/* to[i] = from[i] for each i below `count`, as C converts between the two types. */
#define COPY_EACH(to, from)                                                                                  \
    for (size_t i = 0; i < count; i++)                                                                       \
    (to)[i] = (from)[i]

bool type_is_numeric(WeftType type) {
    const TypeSet others = TYPE_BIT(WEFT_STRING) | TYPE_BIT(WEFT_COMPLEX64) | TYPE_BIT(WEFT_COMPLEX128);
    return (unsigned)type <= WEFT_NOTHING && type_in(type, TYPES_TENSOR & ~others);
}

bool type_is_float(WeftType type) {
    return type == WEFT_FLOAT32 || type == WEFT_FLOAT64 || minifloat_of(type);
}

int type_bits(WeftType type) {
    if (type == WEFT_INT2 || type == WEFT_UINT2)
        return 2;
    if (type == WEFT_INT4 || type == WEFT_UINT4 || type == WEFT_FLOAT4_E2M1)
        return 4;
    return type == WEFT_FLOAT6_E2M3 || type == WEFT_FLOAT6_E3M2 ? 6 : 8 * (int)weft_type_size(type);
}

IntegerRange integer_range(WeftType type) {
    bool is_signed = type_in(type, TYPES_SIGNED) || type == WEFT_INT4 || type == WEFT_INT2;
    double values = ldexp(1, type_bits(type)), low = is_signed ? -values / 2 : 0;
    return (IntegerRange){low, low + values - 1};
}

/* Towards zero. ONNX leaves open what a number out of range gives. Here NaN is 0, and so is what overflows
 * fewer than 8 bits, as in NumPy; what lies outside 64 bits saturates. */
static int64_t truncated(WeftType type, double number) {
    if (type == WEFT_BOOL)
        return number != 0;
    if (type_in(type, TYPES_NARROW_INTEGER) &&
        !(number > integer_range(type).low - 1 && number < integer_range(type).high + 1))
        return 0;
    if (fabs(number) < 0x1p63)
        return (int64_t)number;
    if (type == WEFT_UINT64 && number > 0)
        return number < 0x1p64 ? (int64_t)(uint64_t)number : -1;
    return isnan(number) ? 0 : number > 0 ? INT64_MAX : INT64_MIN;
}

static void load_through_doubles(WeftType type, const void *data, size_t first, size_t count, int64_t *to) {
    double numbers[CHUNK];
    for (size_t done = 0; done < count; done += CHUNK) {
        size_t part = MIN(count - done, CHUNK);
        load_doubles(type, data, first + done, part, numbers);
        for (size_t i = 0; i < part; i++)
            to[done + i] = truncated(WEFT_INT64, numbers[i]);
    }
}

void load_ints(WeftType type, const void *data, size_t first, size_t count, int64_t *to) {
    switch (type) {
    case WEFT_INT64:
    case WEFT_UINT64:
        COPY_EACH(to, (const int64_t *)data + first);
        break;
    case WEFT_INT32:
        COPY_EACH(to, (const int32_t *)data + first);
        break;
    case WEFT_UINT32:
        COPY_EACH(to, (const uint32_t *)data + first);
        break;
    case WEFT_INT16:
        COPY_EACH(to, (const int16_t *)data + first);
        break;
    case WEFT_UINT16:
        COPY_EACH(to, (const uint16_t *)data + first);
        break;
    case WEFT_INT8:
    case WEFT_INT4:
    case WEFT_INT2:
        COPY_EACH(to, (const int8_t *)data + first); /* NOLINT(bugprone-signed-char-misuse): not text */
        break;
    case WEFT_UINT8:
    case WEFT_UINT4:
    case WEFT_UINT2:
        COPY_EACH(to, (const uint8_t *)data + first);
        break;
    case WEFT_BOOL:
        for (size_t i = 0; i < count; i++)
            to[i] = ((const uint8_t *)data)[first + i] != 0;
        break;
    default:
        assert(type_is_float(type));
        load_through_doubles(type, data, first, count, to);
    }
}

static void store_low_bits(int bits, bool is_signed, int8_t *to, size_t count, const int64_t *from) {
    int mask = (1 << bits) - 1, sign = is_signed << (bits - 1);
    for (size_t i = 0; i < count; i++)
        to[i] = (int8_t)(((from[i] & mask) ^ sign) - sign);
}

void store_ints(WeftType type, void *data, size_t first, size_t count, const int64_t *from) {
    switch (type) {
    case WEFT_INT64:
    case WEFT_UINT64:
        COPY_EACH((int64_t *)data + first, from);
        break;
    case WEFT_INT32:
    case WEFT_UINT32:
        COPY_EACH((uint32_t *)data + first, from);
        break;
    case WEFT_INT16:
    case WEFT_UINT16:
        COPY_EACH((uint16_t *)data + first, from);
        break;
    case WEFT_INT8:
    case WEFT_UINT8:
        COPY_EACH((uint8_t *)data + first, from);
        break;
    case WEFT_INT4:
    case WEFT_UINT4:
        store_low_bits(4, type == WEFT_INT4, (int8_t *)data + first, count, from);
        break;
    case WEFT_INT2:
    case WEFT_UINT2:
        store_low_bits(2, type == WEFT_INT2, (int8_t *)data + first, count, from);
        break;
    case WEFT_BOOL:
        COPY_EACH((bool *)data + first, from);
        break;
    case WEFT_FLOAT32:
        COPY_EACH((float *)data + first, from);
        break;
    default:
        assert(type_is_float(type));
        for (size_t i = 0; i < count; i++)
            store_double(type, data, first + i, (double)from[i]);
    }
}

static void load_through_ints(WeftType type, const void *data, size_t first, size_t count, double *to) {
    int64_t numbers[CHUNK];
    for (size_t done = 0; done < count; done += CHUNK) {
        size_t part = MIN(count - done, CHUNK);
        load_ints(type, data, first + done, part, numbers);
        for (size_t i = 0; i < part; i++)
            to[done + i] = (double)numbers[i];
    }
}

void load_doubles(WeftType type, const void *data, size_t first, size_t count, double *to) {
    const Minifloat *format = minifloat_of(type);
    if (type == WEFT_FLOAT32)
        COPY_EACH(to, (const float *)data + first);
    else if (type == WEFT_FLOAT64)
        COPY_EACH(to, (const double *)data + first);
    else if (type == WEFT_UINT64)
        COPY_EACH(to, (const uint64_t *)data + first);
    else if (type_in(type, TYPES_HALF))
        for (size_t i = 0; i < count; i++)
            to[i] = minifloat_decode(format, ((const uint16_t *)data)[first + i]);
    else if (format)
        for (size_t i = 0; i < count; i++)
            to[i] = minifloat_decode(format, ((const uint8_t *)data)[first + i]);
    else
        load_through_ints(type, data, first, count, to);
}

static void store_through_ints(WeftType type, void *data, size_t first, size_t count, const double *from) {
    int64_t numbers[CHUNK];
    for (size_t done = 0; done < count; done += CHUNK) {
        size_t part = MIN(count - done, CHUNK);
        for (size_t i = 0; i < part; i++)
            numbers[i] = truncated(type, from[done + i]);
        store_ints(type, data, first + done, part, numbers);
    }
}

void store_doubles_as(CastMode mode, WeftType type, void *data, size_t first, size_t count,
                      const double *from) {
    const Minifloat *format = minifloat_of(type);
    if (type == WEFT_FLOAT32)
        COPY_EACH((float *)data + first, from);
    else if (type == WEFT_FLOAT64)
        COPY_EACH((double *)data + first, from);
    else if (type_in(type, TYPES_HALF))
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)data)[first + i] = (uint16_t)minifloat_encode(format, mode, from[i]);
    else if (format)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)data)[first + i] = (uint8_t)minifloat_encode(format, mode, from[i]);
    else
        store_through_ints(type, data, first, count, from);
}

void store_doubles(WeftType type, void *data, size_t first, size_t count, const double *from) {
    store_doubles_as((CastMode){0}, type, data, first, count, from);
}

void convert_numbers(CastMode mode, WeftType from_type, const void *from, WeftType to_type, void *to,
                     size_t count) {
    bool are_integers = !type_is_float(from_type) && !type_is_float(to_type);
    for (size_t done = 0; done < count; done += CHUNK) {
        size_t part = MIN(count - done, CHUNK);
        if (are_integers) {
            int64_t numbers[CHUNK];
            load_ints(from_type, from, done, part, numbers);
            store_ints(to_type, to, done, part, numbers);
        } else {
            double numbers[CHUNK];
            load_doubles(from_type, from, done, part, numbers);
            store_doubles_as(mode, to_type, to, done, part, numbers);
        }
    }
}

WeftStatus weft_tensor_convert(const WeftTensor *from, const WeftTensor *to, WeftError *error) {
    if (!type_is_numeric(from->type) || !type_is_numeric(to->type))
        return error_set(error, WEFT_INVALID, "cannot convert %s to %s", weft_type_name(from->type),
                         weft_type_name(to->type));
    size_t count = weft_tensor_elements(from);
    if (count != weft_tensor_elements(to))
        return error_set(error, WEFT_INVALID, "cannot convert %zu elements to %zu", count,
                         weft_tensor_elements(to));
    convert_numbers((CastMode){0}, from->type, from->data, to->type, to->data, count);
    return WEFT_OK;
}
