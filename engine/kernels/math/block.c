/* The generic kernels, which take any type. */
#include "kernels/math/block.h"

static size_t element_index(const Operand *operand, size_t row, size_t column) {
    return row * operand->row_stride + (operand->repeats ? 0 : column);
}

static const void *element_at(const Operand *operand, size_t size, size_t row, size_t column) {
    return (const char *)operand->data + element_index(operand, row, column) * size;
}

static void load_operand(WeftType type, const Operand *operand, size_t row, size_t column, size_t count,
                         Number *to) {
    load_numbers(type, operand->data, element_index(operand, row, column), operand->repeats ? 1 : count, to);
    for (size_t i = 1; operand->repeats && i < count; i++)
        to[i] = to[0];
}

static bool is_all_doubles(const Step *step, const Block *block) {
    bool repeats = false;
    for (int i = 0; i < function_arity(step->function); i++)
        repeats |= block->in[i].repeats;
    return step->type == WEFT_FLOAT64 && step->result_type == WEFT_FLOAT64 && !repeats;
}

static void compute_where_they_lie(const Step *step, const Block *block) {
    int arity = function_arity(step->function);
    for (size_t row = 0; row < block->rows; row++)
        evaluate_step(step, block->columns, element_at(&block->in[0], sizeof(double), row, 0),
                      element_at(&block->in[arity > 1], sizeof(double), row, 0),
                      element_at(&block->in[arity - 1], sizeof(double), row, 0),
                      (Number *)block->out + row * block->columns);
}

static void compute_block(const Step *step, const Block *block) {
    Number x[MAX_ARITY][NUMBERS_AT_ONCE];
    int arity = function_arity(step->function);
    if (is_all_doubles(step, block)) {
        compute_where_they_lie(step, block);
        return;
    }
    for (size_t row = 0; row < block->rows; row++) {
        for (size_t column = 0; column < block->columns; column += NUMBERS_AT_ONCE) {
            size_t count = MIN(block->columns - column, NUMBERS_AT_ONCE),
                   first = row * block->columns + column;
            for (int i = 0; i < arity; i++)
                load_operand(step->type, &block->in[i], row, column, count, x[i]);
            evaluate_step(step, count, x[0], x[arity > 1], x[arity - 1], x[0]);
            if (type_is_float(step->type))
                store_doubles(step->result_type, block->out, first, count, &x[0]->real);
            else
                store_ints(step->result_type, block->out, first, count, &x[0]->integer);
        }
    }
}

static void cast_block(const Step *step, const Block *block) {
    CastMode mode = {step->alpha != 0, (int)step->beta};
    size_t from_size = weft_type_size(step->type), to_size = weft_type_size(step->result_type);
    size_t distinct = block->in[0].repeats ? 1 : block->columns;
    for (size_t row = 0; row < block->rows; row++) {
        char *to = (char *)block->out + row * block->columns * to_size;
        convert_numbers(mode, step->type, element_at(&block->in[0], from_size, row, 0), step->result_type, to,
                        distinct);
        for (size_t i = distinct; i < block->columns; i++)
            memcpy(to + i * to_size, to, to_size);
    }
}

static inline void select_elements(size_t size, const Block *block) {
    char *to = block->out;
    for (size_t row = 0; row < block->rows; row++) {
        for (size_t column = 0; column < block->columns; column++, to += size) {
            const uint8_t *condition = element_at(&block->in[0], 1, row, column);
            memmove(to, element_at(&block->in[*condition ? 1 : 2], size, row, column), size);
        }
    }
}

/* A constant size makes each copy one instruction. */
static void select_block(const Step *step, const Block *block) {
    size_t size = weft_type_size(step->type);
    if (size == 2)
        select_elements(2, block);
    else if (size == 8)
        select_elements(8, block);
    else
        select_elements(size, block);
}

static inline void match_elements(size_t size, const Block *block) {
    size_t a_step = block->in[0].repeats ? 0 : size, b_step = block->in[1].repeats ? 0 : size;
    bool *to = block->out;
    for (size_t row = 0; row < block->rows; row++) {
        const char *a = element_at(&block->in[0], size, row, 0), *b = element_at(&block->in[1], size, row, 0);
        for (const bool *end = to + block->columns; to < end; a += a_step, b += b_step)
            *to++ = memcmp(a, b, size) == 0;
    }
}

/* Exporters spell a one-hot encoding as this comparison, of every index with every class. */
static void match_indices(const Step *step, const Block *block) {
    if (step->type == WEFT_INT32)
        match_elements(sizeof(int32_t), block);
    else
        match_elements(sizeof(int64_t), block);
}

static void compare_strings(const Step *step, const Block *block) {
    bool *to = block->out;
    for (size_t row = 0; row < block->rows; row++) {
        for (size_t column = 0; column < block->columns; column++) {
            const char *const *a = element_at(&block->in[0], sizeof *a, row, column);
            const char *const *b = element_at(&block->in[1], sizeof *b, row, column);
            *to++ = same_text(*a, *b);
        }
    }
}

static BlockKernel *simd_kernel(const Step *step, const BlockKernels *kernels) {
    if (step->function != FN_CAST)
        return step->type == WEFT_FLOAT32 ? kernels->of_float32[step->function] : NULL;
    if (step->type == WEFT_FLOAT32 && step->result_type < COUNT(kernels->from_float32))
        return kernels->from_float32[step->result_type];
    if (step->result_type == WEFT_FLOAT32 && step->type < COUNT(kernels->to_float32))
        return kernels->to_float32[step->type];
    return NULL;
}

BlockKernel *kernel_for_step(const Step *step, Isa isa) {
    BlockKernel *fast = simd_kernel(step, PICK_KERNELS(block_kernels, isa));
    if (fast)
        return fast;
    if (step->function == FN_CAST)
        return cast_block;
    if (step->function == FN_WHERE)
        return select_block;
    if (step->function == FN_EQUAL && (step->type == WEFT_INT32 || step->type == WEFT_INT64))
        return match_indices;
    return step->type == WEFT_STRING ? compare_strings : compute_block;
}
