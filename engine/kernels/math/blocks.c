/* The SIMD kernels of element-wise steps: one loop, compiled for each function. */
#include "kernels/math/block.h"
#include "kernels/math/vec_functions.h"
#include "kernels/math/vec_types.h"

/* One row of an operand. A repeated element is read from a vector of copies, at an offset that stays 0. */
typedef struct {
    const char *data;
    size_t offset_mask;
} Row;

INLINE Row row_of(const Operand *operand, WeftType type, size_t row, Vec *copies) {
    const char *data = (const char *)operand->data + row * operand->row_stride * lane_size(type);
    if (!operand->repeats)
        return (Row){data, SIZE_MAX};
    if (type == WEFT_FLOAT32)
        *copies = vec_splat(*(const float *)data);
    else
        for (size_t i = 0; i < LANES; i++)
            memcpy((char *)copies + i * lane_size(type), data, lane_size(type));
    return (Row){(const char *)copies, 0};
}

INLINE Vec row_load(Row row, WeftType type, size_t column, size_t count) {
    const char *from = row.data + (column & row.offset_mask) * lane_size(type);
    return count == LANES ? typed_load(type, from) : typed_load_part(type, from, count);
}

/* The first operand has the type `from`, and any others are float32. */
typedef struct {
    Function function;
    WeftType from, to;
} Signature;

INLINE Vec compute(Signature s, float alpha, float beta, const Row in[], size_t column, size_t count) {
    int arity = function_arity(s.function);
    Vec a = row_load(in[0], s.from, column, count);
    Vec b = arity > 1 ? row_load(in[1], WEFT_FLOAT32, column, count) : a;
    Vec c = arity > 2 ? row_load(in[2], WEFT_FLOAT32, column, count) : a;
    if (s.function == FN_CAST && s.from == WEFT_BOOL)
        return vec_select((IntVec)a, vec_splat(1), (Vec){0});
    if (s.function == FN_CAST && s.to == WEFT_BOOL)
        return (Vec)(a != 0);
    return vec_function(s.function, alpha, beta, a, b, c);
}

INLINE void run_block(Signature s, const Step *step, const Block *block) {
    float alpha = (float)step->alpha, beta = (float)step->beta;
    size_t rows = block->rows, columns = block->columns, size = lane_size(s.to);
    char *out = block->out;
    for (size_t row = 0; row < rows; row++, out += columns * size) {
        Vec copies[MAX_ARITY];
        Row in[MAX_ARITY];
        UNROLL for (int i = 0; i < function_arity(s.function); i++) in[i] =
            row_of(&block->in[i], i ? WEFT_FLOAT32 : s.from, row, &copies[i]);
        size_t column = 0;
        _Pragma("GCC unroll 2") for (; column + LANES <= columns; column += LANES)
            typed_store(s.to, out + column * size, compute(s, alpha, beta, in, column, LANES));
        size_t rest = columns % LANES;
        if (rest)
            typed_store_part(s.to, out + column * size, compute(s, alpha, beta, in, column, rest), rest);
    }
}

#define TYPED_KERNEL(name, function, from, to)                                                               \
    static void name(const Step *step, const Block *block) {                                                 \
        run_block((Signature){function, from, to}, step, block);                                             \
    }
#define KERNEL(name, function) TYPED_KERNEL(name, function, WEFT_FLOAT32, WEFT_FLOAT32)

KERNEL(neg_block, FN_NEG)
KERNEL(abs_block, FN_ABS)
KERNEL(sign_block, FN_SIGN)
KERNEL(square_block, FN_SQUARE)
KERNEL(scale_block, FN_SCALE)
KERNEL(reciprocal_block, FN_RECIPROCAL)
KERNEL(sqrt_block, FN_SQRT)
KERNEL(floor_block, FN_FLOOR)
KERNEL(ceil_block, FN_CEIL)
KERNEL(round_block, FN_ROUND)
KERNEL(exp_block, FN_EXP)
KERNEL(expm1_block, FN_EXPM1)
KERNEL(log_block, FN_LOG)
KERNEL(log1p_block, FN_LOG1P)
KERNEL(erf_block, FN_ERF)
KERNEL(sin_block, FN_SIN)
KERNEL(cos_block, FN_COS)
KERNEL(tanh_block, FN_TANH)
KERNEL(relu_block, FN_RELU)
KERNEL(leaky_relu_block, FN_LEAKY_RELU)
KERNEL(elu_block, FN_ELU)
KERNEL(sigmoid_block, FN_SIGMOID)
KERNEL(hard_sigmoid_block, FN_HARD_SIGMOID)
KERNEL(swish_block, FN_SWISH)
KERNEL(hard_swish_block, FN_HARD_SWISH)
KERNEL(softplus_block, FN_SOFTPLUS)
KERNEL(gelu_block, FN_GELU)
KERNEL(gelu_tanh_block, FN_GELU_TANH)
KERNEL(add_block, FN_ADD)
KERNEL(sub_block, FN_SUB)
KERNEL(mul_block, FN_MUL)
KERNEL(div_block, FN_DIV)
KERNEL(scaled_add_block, FN_SCALED_ADD)
KERNEL(max_block, FN_MAX)
KERNEL(min_block, FN_MIN)
KERNEL(prelu_block, FN_PRELU)
KERNEL(relu_backward_block, FN_RELU_BACKWARD)
KERNEL(gelu_backward_block, FN_GELU_BACKWARD)
KERNEL(gelu_tanh_backward_block, FN_GELU_TANH_BACKWARD)
KERNEL(clip_block, FN_CLIP)
TYPED_KERNEL(is_nan_block, FN_IS_NAN, WEFT_FLOAT32, WEFT_BOOL)
TYPED_KERNEL(equal_block, FN_EQUAL, WEFT_FLOAT32, WEFT_BOOL)
TYPED_KERNEL(less_block, FN_LESS, WEFT_FLOAT32, WEFT_BOOL)
TYPED_KERNEL(less_or_equal_block, FN_LESS_OR_EQUAL, WEFT_FLOAT32, WEFT_BOOL)
TYPED_KERNEL(greater_block, FN_GREATER, WEFT_FLOAT32, WEFT_BOOL)
TYPED_KERNEL(greater_or_equal_block, FN_GREATER_OR_EQUAL, WEFT_FLOAT32, WEFT_BOOL)
TYPED_KERNEL(where_block, FN_WHERE, WEFT_BOOL, WEFT_FLOAT32)
TYPED_KERNEL(from_float16, FN_CAST, WEFT_FLOAT16, WEFT_FLOAT32)
TYPED_KERNEL(from_bfloat16, FN_CAST, WEFT_BFLOAT16, WEFT_FLOAT32)
TYPED_KERNEL(from_bool, FN_CAST, WEFT_BOOL, WEFT_FLOAT32)
TYPED_KERNEL(from_uint8, FN_CAST, WEFT_UINT8, WEFT_FLOAT32)
TYPED_KERNEL(from_int8, FN_CAST, WEFT_INT8, WEFT_FLOAT32)
TYPED_KERNEL(from_int32, FN_CAST, WEFT_INT32, WEFT_FLOAT32)
TYPED_KERNEL(to_float16, FN_CAST, WEFT_FLOAT32, WEFT_FLOAT16)
TYPED_KERNEL(to_bfloat16, FN_CAST, WEFT_FLOAT32, WEFT_BFLOAT16)
TYPED_KERNEL(to_bool, FN_CAST, WEFT_FLOAT32, WEFT_BOOL)
TYPED_KERNEL(to_uint8, FN_CAST, WEFT_FLOAT32, WEFT_UINT8)
TYPED_KERNEL(to_int8, FN_CAST, WEFT_FLOAT32, WEFT_INT8)

const BlockKernels KERNELS(block_kernels) = {
    .of_float32 = {[FN_NEG] = neg_block,
                   [FN_ABS] = abs_block,
                   [FN_SIGN] = sign_block,
                   [FN_SQUARE] = square_block,
                   [FN_SCALE] = scale_block,
                   [FN_RECIPROCAL] = reciprocal_block,
                   [FN_SQRT] = sqrt_block,
                   [FN_FLOOR] = floor_block,
                   [FN_CEIL] = ceil_block,
                   [FN_ROUND] = round_block,
                   [FN_EXP] = exp_block,
                   [FN_EXPM1] = expm1_block,
                   [FN_LOG] = log_block,
                   [FN_LOG1P] = log1p_block,
                   [FN_ERF] = erf_block,
                   [FN_SIN] = sin_block,
                   [FN_COS] = cos_block,
                   [FN_TANH] = tanh_block,
                   [FN_RELU] = relu_block,
                   [FN_LEAKY_RELU] = leaky_relu_block,
                   [FN_ELU] = elu_block,
                   [FN_SIGMOID] = sigmoid_block,
                   [FN_HARD_SIGMOID] = hard_sigmoid_block,
                   [FN_SWISH] = swish_block,
                   [FN_HARD_SWISH] = hard_swish_block,
                   [FN_SOFTPLUS] = softplus_block,
                   [FN_GELU] = gelu_block,
                   [FN_GELU_TANH] = gelu_tanh_block,
                   [FN_ADD] = add_block,
                   [FN_SUB] = sub_block,
                   [FN_MUL] = mul_block,
                   [FN_DIV] = div_block,
                   [FN_SCALED_ADD] = scaled_add_block,
                   [FN_MAX] = max_block,
                   [FN_MIN] = min_block,
                   [FN_PRELU] = prelu_block,
                   [FN_RELU_BACKWARD] = relu_backward_block,
                   [FN_GELU_BACKWARD] = gelu_backward_block,
                   [FN_GELU_TANH_BACKWARD] = gelu_tanh_backward_block,
                   [FN_CLIP] = clip_block,
                   [FN_IS_NAN] = is_nan_block,
                   [FN_EQUAL] = equal_block,
                   [FN_LESS] = less_block,
                   [FN_LESS_OR_EQUAL] = less_or_equal_block,
                   [FN_GREATER] = greater_block,
                   [FN_GREATER_OR_EQUAL] = greater_or_equal_block,
                   [FN_WHERE] = where_block},
    .to_float32 = {[WEFT_FLOAT16] = from_float16,
                   [WEFT_BFLOAT16] = from_bfloat16,
                   [WEFT_BOOL] = from_bool,
                   [WEFT_UINT8] = from_uint8,
                   [WEFT_INT8] = from_int8,
                   [WEFT_INT32] = from_int32},
    .from_float32 = {[WEFT_FLOAT16] = to_float16,
                     [WEFT_BFLOAT16] = to_bfloat16,
                     [WEFT_BOOL] = to_bool,
                     [WEFT_UINT8] = to_uint8,
                     [WEFT_INT8] = to_int8},
};
