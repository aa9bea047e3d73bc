/* One function of one to three elements: what an element-wise node does, and a link of a fused chain. */
#pragma once

#include "ir/numbers.h"

typedef enum {
    /* Of a. */
    FN_CAST,
    FN_NEG,
    FN_ABS,
    FN_SIGN,
    FN_SQUARE,
    FN_SCALE, /* alpha a */
    FN_RECIPROCAL,
    FN_SQRT,
    FN_FLOOR,
    FN_CEIL,
    FN_ROUND,
    FN_EXP,
    FN_EXPM1,
    FN_LOG,
    FN_LOG1P,
    FN_ERF,
    FN_SIN,
    FN_COS,
    FN_TAN,
    FN_ASIN,
    FN_ACOS,
    FN_ATAN,
    FN_SINH,
    FN_COSH,
    FN_TANH,
    FN_ASINH,
    FN_ACOSH,
    FN_ATANH,
    FN_RELU,
    FN_LEAKY_RELU,
    FN_ELU,
    FN_SIGMOID,
    FN_HARD_SIGMOID,
    FN_SWISH,
    FN_HARD_SWISH,
    FN_SOFTPLUS,
    FN_GELU,
    FN_GELU_TANH,
    FN_IS_NAN,
    FN_IS_INF, /* alpha and beta say whether the positive and the negative one count */
    FN_NOT,
    FN_BIT_NOT,

    /* Of a and b. */
    FN_ADD,
    FN_SUB,
    FN_MUL,
    FN_DIV,
    FN_SCALED_ADD,    /* alpha a + beta b */
    FN_MOD_FLOORED,   /* with the sign of b */
    FN_MOD_TRUNCATED, /* with the sign of a */
    FN_POW,
    FN_ATAN2,
    FN_MAX,
    FN_MIN,
    FN_LOG_ADD_EXP,
    FN_PRELU,
    FN_RELU_BACKWARD, /* a times the function's slope at b */
    FN_GELU_BACKWARD,
    FN_GELU_TANH_BACKWARD,
    FN_EQUAL,
    FN_LESS,
    FN_LESS_OR_EQUAL,
    FN_GREATER,
    FN_GREATER_OR_EQUAL,
    FN_BIT_AND,
    FN_BIT_OR,
    FN_BIT_XOR,
    FN_SHIFT_LEFT,
    FN_SHIFT_RIGHT,

    /* Of a, b and c. */
    FN_CLIP,
    FN_WHERE,

    FN_COUNT,
} Function;

enum { MAX_ARITY = 3 };

static inline int function_arity(Function function) {
    return function < FN_ADD ? 1 : function < FN_CLIP ? 2 : 3;
}

BEGIN_UNPADDED
typedef struct {
    Function function;
    WeftType type; /* of the operands, but for Where's condition */
    WeftType result_type;
    int operands[MAX_ARITY]; /* in a Formula */
    double alpha, beta;      /* for a Cast, the two fields of its CastMode */
} Step;
END_UNPADDED

/* An element of any numeric type: real for the floating-point types, and an integer for the others. */
typedef union {
    double real;
    int64_t integer;
} Number;

enum { NUMBERS_AT_ONCE = 256 }; /* what generic code keeps on the stack */

void load_numbers(WeftType type, const void *data, size_t first, size_t count, Number *to);
void store_numbers(WeftType type, void *data, size_t first, size_t count, const Number *from);

/* y[i] = f(a[i], b[i], c[i]), in the precision of Number. `y` may be one of the others.
 * Not for Cast and Where, which are no arithmetic. */
void evaluate_step(const Step *step, size_t count, const Number *a, const Number *b, const Number *c,
                   Number *y);

/* y[i] = f(y[i], x[i]) */
static inline void combine_numbers(const Step *step, size_t count, Number *y, const Number *x) {
    evaluate_step(step, count, y, x, x, y);
}

/* What leaves the other operand as it is: for FN_ADD, FN_MUL, FN_MAX, FN_MIN and FN_LOG_ADD_EXP. */
Number neutral_number(Function function, WeftType type);
