#include "ir/minifloat.h"
#include <math.h>

typedef enum {
    NO_SPECIALS,
    LIKE_IEEE,      /* the top exponent holds the infinities and NaNs */
    NAN_AT_TOP,     /* all ones is NaN */
    NAN_FOR_MINUS0, /* there is one zero, and one NaN */
    POWERS_OF_TWO,  /* no sign, mantissa or zero; all ones is NaN */
} Specials;

struct Minifloat {
    int exponent_bits, mantissa_bits, bias;
    Specials specials;
    uint32_t largest; /* the code of the largest finite number */
};

static const Minifloat formats[] = {
    [WEFT_FLOAT16] = {5, 10, 15, LIKE_IEEE, 0x7bff},
    [WEFT_BFLOAT16] = {8, 7, 127, LIKE_IEEE, 0x7f7f},
    [WEFT_FLOAT8_E4M3FN] = {4, 3, 7, NAN_AT_TOP, 0x7e},
    [WEFT_FLOAT8_E4M3FNUZ] = {4, 3, 8, NAN_FOR_MINUS0, 0x7f},
    [WEFT_FLOAT8_E5M2] = {5, 2, 15, LIKE_IEEE, 0x7b},
    [WEFT_FLOAT8_E5M2FNUZ] = {5, 2, 16, NAN_FOR_MINUS0, 0x7f},
    [WEFT_FLOAT8_E8M0] = {8, 0, 127, POWERS_OF_TWO, 0xfe},
    [WEFT_FLOAT6_E2M3] = {2, 3, 1, NO_SPECIALS, 0x1f},
    [WEFT_FLOAT6_E3M2] = {3, 2, 3, NO_SPECIALS, 0x1f},
    [WEFT_FLOAT4_E2M1] = {2, 1, 1, NO_SPECIALS, 0x7},
};

enum { DOUBLE_MANTISSA_BITS = 52, DOUBLE_BIAS = 1023 };

const Minifloat *minifloat_of(WeftType type) {
    return (size_t)type < COUNT(formats) && formats[type].largest ? &formats[type] : NULL;
}

static uint32_t sign_bit(const Minifloat *format) {
    return 1u << (format->exponent_bits + format->mantissa_bits);
}

static double power_of_two(int exponent) {
    uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_MANTISSA_BITS;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

double minifloat_decode(const Minifloat *format, uint32_t code) {
    if (format->specials == POWERS_OF_TWO)
        return code > format->largest ? NAN : power_of_two((int)code - format->bias);
    uint32_t sign = sign_bit(format), magnitude = code & (sign - 1);
    if (format->specials == NAN_FOR_MINUS0 && code == sign)
        return NAN;
    int exponent = MAX((int)(magnitude >> format->mantissa_bits), 1);
    uint32_t significand = magnitude - ((uint32_t)(exponent - 1) << format->mantissa_bits);
    double number = significand * power_of_two(exponent - format->bias - format->mantissa_bits);
    if (magnitude > format->largest)
        number = format->specials == LIKE_IEEE && magnitude == format->largest + 1 ? INFINITY : NAN;
    return code & sign ? -number : number;
}

static uint32_t encode_power_of_two(const Minifloat *format, CastMode mode, double number) {
    uint32_t not_a_number = format->largest + 1;
    if (isnan(number))
        return not_a_number;
    if (number < power_of_two(-format->bias))
        return mode.overflows ? not_a_number : 0;
    if (number > power_of_two(format->bias))
        return mode.overflows ? not_a_number : format->largest;
    int exponent;
    double fraction = frexp(number, &exponent);
    bool goes_up = mode.rounding == ROUND_POWER_UP ? fraction > 0.5
                                                   : mode.rounding == ROUND_POWER_NEAREST && fraction >= 0.75;
    return (uint32_t)(exponent - 1 + goes_up + format->bias);
}

/* The code that the magnitude would have if the exponent had no upper end. */
static uint64_t rounded_magnitude(const Minifloat *format, double number) {
    const uint64_t one = (uint64_t)1 << DOUBLE_MANTISSA_BITS;
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    int exponent = (int)(bits >> DOUBLE_MANTISSA_BITS & 0x7ff) - DOUBLE_BIAS + format->bias;
    int dropped = MIN(DOUBLE_MANTISSA_BITS - format->mantissa_bits + MAX(1 - exponent, 0), 63);
    uint64_t significand = (bits & (one - 1)) | one;
    significand += ((uint64_t)1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    return (significand >> dropped) + ((uint64_t)MAX(exponent - 1, 0) << format->mantissa_bits);
}

static uint32_t encode_nan(const Minifloat *format, uint32_t sign) {
    if (format->specials == LIKE_IEEE)
        return sign | (format->largest + 1) | 1u << (format->mantissa_bits - 1);
    return format->specials == NAN_AT_TOP ? sign | (format->largest + 1) : sign_bit(format);
}

uint32_t minifloat_encode(const Minifloat *format, CastMode mode, double number) {
    if (format->specials == POWERS_OF_TWO)
        return encode_power_of_two(format, mode, fabs(number));
    uint32_t sign = signbit(number) ? sign_bit(format) : 0;
    if (isnan(number))
        return encode_nan(format, sign);
    uint64_t magnitude = rounded_magnitude(format, number);
    if (magnitude == 0 && format->specials == NAN_FOR_MINUS0)
        return 0;
    if (magnitude <= format->largest)
        return sign | (uint32_t)magnitude;
    bool overflows = format->largest > UINT8_MAX || (mode.overflows && format->specials != NO_SPECIALS);
    if (!overflows)
        return sign | format->largest;
    return format->specials == LIKE_IEEE ? sign | (format->largest + 1) : encode_nan(format, sign);
}
