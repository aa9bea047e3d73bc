/* What each function means. The float32 kernels are faster ways to the same results. */
#include "kernels/math/step.h"
#include "kernels/gelu.h"
#include <math.h>

void load_numbers(WeftType type, const void *data, size_t first, size_t count, Number *to) {
    if (type_is_float(type))
        load_doubles(type, data, first, count, &to->real);
    else
        load_ints(type, data, first, count, &to->integer);
}

void store_numbers(WeftType type, void *data, size_t first, size_t count, const Number *from) {
    if (type_is_float(type))
        store_doubles(type, data, first, count, &from->real);
    else
        store_ints(type, data, first, count, &from->integer);
}

/* ---- Real numbers ---- */

static double larger(double a, double b) {
    return a > b || isnan(a) ? a : b;
}

static double smaller(double a, double b) {
    return a < b || isnan(a) ? a : b;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double log_add_exp(double a, double b) {
    return a == b ? a + M_LN2 : larger(a, b) + log1p(exp(-fabs(a - b)));
}

static double normal_share_below(double x) {
    return erfc(-x * M_SQRT1_2) / 2;
}

static double gelu_tanh_gate(double x) {
    return sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x * x));
}

static double gelu_tanh_slope(double x) {
    double gate = gelu_tanh_gate(x);
    return gate + gate * (1 - gate) * x * (GELU_LINEAR + 3 * GELU_CUBIC * x * x);
}

static double floored_remainder(double a, double b) {
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static double (*const from_libm[FN_ADD])(double) = {
    [FN_ABS] = fabs,    [FN_SQRT] = sqrt,   [FN_FLOOR] = floor, [FN_CEIL] = ceil,   [FN_ROUND] = roundeven,
    [FN_EXP] = exp,     [FN_EXPM1] = expm1, [FN_LOG] = log,     [FN_LOG1P] = log1p, [FN_ERF] = erf,
    [FN_SIN] = sin,     [FN_COS] = cos,     [FN_TAN] = tan,     [FN_ASIN] = asin,   [FN_ACOS] = acos,
    [FN_ATAN] = atan,   [FN_SINH] = sinh,   [FN_COSH] = cosh,   [FN_TANH] = tanh,   [FN_ASINH] = asinh,
    [FN_ACOSH] = acosh, [FN_ATANH] = atanh,
};

static double real_of_one(const Step *step, double x) {
    switch (step->function) {
    case FN_NEG:
        return -x;
    case FN_SIGN:
        return x > 0 ? 1 : x < 0 ? -1 : x;
    case FN_SQUARE:
        return x * x;
    case FN_SCALE:
        return step->alpha * x;
    case FN_RECIPROCAL:
        return 1 / x;
    case FN_RELU:
        return larger(x, 0);
    case FN_LEAKY_RELU:
        return x < 0 ? step->alpha * x : x;
    case FN_ELU:
        return x < 0 ? step->alpha * expm1(x) : x;
    case FN_SIGMOID:
        return sigmoid(x);
    case FN_HARD_SIGMOID:
        return smaller(larger(step->alpha * x + step->beta, 0), 1);
    case FN_SWISH:
        return x * sigmoid(step->alpha * x);
    case FN_HARD_SWISH:
        return x * smaller(larger(x / 6 + 0.5, 0), 1);
    case FN_SOFTPLUS:
        return log_add_exp(x, 0);
    case FN_GELU:
        return x * normal_share_below(x);
    case FN_GELU_TANH:
        return x * gelu_tanh_gate(x);
    case FN_IS_NAN:
        return isnan(x) != 0;
    case FN_IS_INF:
        return isinf(x) && (x > 0 ? step->alpha : step->beta) != 0;
    default:
        return from_libm[step->function](x);
    }
}

static double real_of_several(const Step *step, double a, double b, double c) {
    switch (step->function) {
    case FN_ADD:
        return a + b;
    case FN_SUB:
        return a - b;
    case FN_MUL:
        return a * b;
    case FN_DIV:
        return a / b;
    case FN_SCALED_ADD:
        return step->alpha * a + step->beta * b;
    case FN_MOD_FLOORED:
        return floored_remainder(a, b);
    case FN_MOD_TRUNCATED:
        return fmod(a, b);
    case FN_POW:
        return pow(a, b);
    case FN_ATAN2:
        return atan2(a, b);
    case FN_MAX:
        return larger(a, b);
    case FN_MIN:
        return smaller(a, b);
    case FN_LOG_ADD_EXP:
        return log_add_exp(a, b);
    case FN_PRELU:
        return a < 0 ? a * b : a;
    case FN_RELU_BACKWARD:
        return b > 0 ? a : 0;
    case FN_GELU_BACKWARD:
        return a * (normal_share_below(b) + b * exp(-b * b / 2) * NORMAL_PEAK);
    case FN_GELU_TANH_BACKWARD:
        return a * gelu_tanh_slope(b);
    case FN_EQUAL:
        return a == b;
    case FN_LESS:
        return a < b;
    case FN_LESS_OR_EQUAL:
        return a <= b;
    case FN_GREATER:
        return a > b;
    case FN_GREATER_OR_EQUAL:
        return a >= b;
    default:
        assert(step->function == FN_CLIP);
        a = a < b ? b : a;
        return a > c ? c : a;
    }
}

/* ---- Integers. They wrap around, and as in NumPy a division by zero gives zero. ---- */

typedef struct {
    const Step *step;
    bool is_signed;
    uint64_t bits;
} IntegerStep;

static bool is_negative(const IntegerStep *s, uint64_t x) {
    return s->is_signed && (int64_t)x < 0;
}

static bool is_less(const IntegerStep *s, uint64_t a, uint64_t b) {
    return s->is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t magnitude(const IntegerStep *s, uint64_t x) {
    return is_negative(s, x) ? -x : x;
}

static uint64_t quotient(const IntegerStep *s, uint64_t a, uint64_t b) {
    uint64_t size = b ? magnitude(s, a) / magnitude(s, b) : 0;
    return is_negative(s, a) != is_negative(s, b) ? -size : size;
}

static uint64_t integer_remainder(const IntegerStep *s, uint64_t a, uint64_t b) {
    uint64_t rest = b ? a - quotient(s, a, b) * b : 0;
    bool is_floored = s->step->function == FN_MOD_FLOORED;
    return is_floored && rest && is_negative(s, rest) != is_negative(s, b) ? rest + b : rest;
}

static uint64_t power(const IntegerStep *s, uint64_t base, uint64_t exponent) {
    if (is_negative(s, exponent) && magnitude(s, base) != 1)
        return 0;
    uint64_t product = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1)
            product *= base;
    return product;
}

static uint64_t shifted_right(const IntegerStep *s, uint64_t x, uint64_t by) {
    uint64_t sign = is_negative(s, x) ? UINT64_MAX : 0;
    return by < s->bits ? (x ^ sign) >> by ^ sign : sign;
}

static uint64_t integer_of(const IntegerStep *s, uint64_t a, uint64_t b, uint64_t c) {
    switch (s->step->function) {
    case FN_NEG:
        return -a;
    case FN_ABS:
        return magnitude(s, a);
    case FN_SIGN:
        return is_negative(s, a) ? UINT64_MAX : a != 0;
    case FN_SQUARE:
        return a * a;
    case FN_RELU:
        return is_negative(s, a) ? 0 : a;
    case FN_NOT:
        return !a;
    case FN_BIT_NOT:
        return ~a;
    case FN_ADD:
        return a + b;
    case FN_SUB:
        return a - b;
    case FN_MUL:
        return a * b;
    case FN_DIV:
        return quotient(s, a, b);
    case FN_MOD_FLOORED:
    case FN_MOD_TRUNCATED:
        return integer_remainder(s, a, b);
    case FN_POW:
        return power(s, a, b);
    case FN_MAX:
        return is_less(s, a, b) ? b : a;
    case FN_MIN:
        return is_less(s, a, b) ? a : b;
    case FN_PRELU:
        return is_negative(s, a) ? a * b : a;
    case FN_EQUAL:
        return a == b;
    case FN_LESS:
        return is_less(s, a, b);
    case FN_LESS_OR_EQUAL:
        return !is_less(s, b, a);
    case FN_GREATER:
        return is_less(s, b, a);
    case FN_GREATER_OR_EQUAL:
        return !is_less(s, a, b);
    case FN_BIT_AND:
        return a & b;
    case FN_BIT_OR:
        return a | b;
    case FN_BIT_XOR:
        return a ^ b;
    case FN_SHIFT_LEFT:
        return b < s->bits ? a << b : 0;
    case FN_SHIFT_RIGHT:
        return shifted_right(s, a, b);
    default:
        assert(s->step->function == FN_CLIP);
        a = is_less(s, a, b) ? b : a;
        return is_less(s, c, a) ? c : a;
    }
}

void evaluate_step(const Step *step, size_t count, const Number *a, const Number *b, const Number *c,
                   Number *y) {
    if (!type_is_float(step->type)) {
        IntegerStep s = {step, type_in(step->type, TYPES_SIGNED), 8 * weft_type_size(step->type)};
        for (size_t i = 0; i < count; i++)
            y[i].integer = (int64_t)integer_of(&s, a[i].integer, b[i].integer, c[i].integer);
    } else if (step->function == FN_MUL) { /* for these two, choosing would cost more than computing */
        for (size_t i = 0; i < count; i++)
            y[i].real = a[i].real * b[i].real;
    } else if (step->function == FN_SQUARE) {
        for (size_t i = 0; i < count; i++)
            y[i].real = a[i].real * a[i].real;
    } else if (function_arity(step->function) == 1) {
        for (size_t i = 0; i < count; i++)
            y[i].real = real_of_one(step, a[i].real);
    } else {
        for (size_t i = 0; i < count; i++)
            y[i].real = real_of_several(step, a[i].real, b[i].real, c[i].real);
    }
}

Number neutral_number(Function function, WeftType type) {
    if (type_is_float(type))
        return (Number){.real = function == FN_ADD   ? 0
                                : function == FN_MUL ? 1
                                : function == FN_MIN ? INFINITY
                                                     : -INFINITY};
    if (function == FN_ADD || function == FN_MUL)
        return (Number){.integer = function == FN_MUL};
    bool is_signed = type_in(type, TYPES_SIGNED);
    int64_t largest = (int64_t)(UINT64_MAX >> (64 - 8 * weft_type_size(type) + is_signed));
    return (Number){.integer = function == FN_MIN ? largest : is_signed ? -largest - 1 : 0};
}
