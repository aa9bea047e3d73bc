#include "ops/collective/reduction.h"

#include "ir/numbers.h"
#include <math.h>

enum { BLOCK = 512 };

typedef struct {
    const void *const *sources;
    size_t n_sources, first, count;
    void *to;
} Block;

static bool squares(const Reduction *r) {
    return r->op == OPERATOR_SQUARE_ADD && r->is_first;
}

static bool is_logical(const Reduction *r) {
    return r->op == OPERATOR_AND || r->op == OPERATOR_OR;
}

static unsigned divisor(const Reduction *r) {
    return r->op == OPERATOR_MEAN && r->is_last ? r->members : 1;
}

/* What gradients take. It has whole blocks only, which the compiler vectorizes. */
static void sum_float32(const Reduction *r, const Block *block) {
    float sums[BLOCK];
    memcpy(sums, (const float *)block->sources[0] + block->first, sizeof sums);
    for (size_t source = 1; source < block->n_sources; source++) {
        const float *x = (const float *)block->sources[source] + block->first;
        for (size_t i = 0; i < BLOCK; i++)
            sums[i] += x[i];
    }
    float members = (float)divisor(r);
    if (members > 1)
        for (size_t i = 0; i < BLOCK; i++)
            sums[i] /= members;
    memcpy(block->to, sums, sizeof sums);
}

static double combine_reals(Operator op, double a, double b) {
    switch (op) {
    case OPERATOR_MUL:
        return a * b;
    case OPERATOR_MIN:
    case OPERATOR_AND:
        return a < b || isnan(a) ? a : b;
    case OPERATOR_MAX:
    case OPERATOR_OR:
        return a > b || isnan(a) ? a : b;
    default:
        return a + b;
    }
}

static void reduce_reals(const Reduction *r, const Block *block) {
    double all[BLOCK], next[BLOCK];
    for (size_t source = 0; source < block->n_sources; source++) {
        load_doubles(r->type, block->sources[source], block->first, block->count, next);
        for (size_t i = 0; i < block->count; i++) {
            double x = squares(r) ? next[i] * next[i] : is_logical(r) ? next[i] != 0 : next[i];
            all[i] = source ? combine_reals(r->op, all[i], x) : x;
            /* So that the end of a tensor is rounded as its whole blocks are. */
            all[i] = r->type == WEFT_FLOAT32 ? (float)all[i] : all[i];
        }
    }
    for (size_t i = 0; i < block->count; i++)
        all[i] /= divisor(r);
    store_doubles(r->type, block->to, 0, block->count, all);
}

/* Integers wrap around. */
static uint64_t combine_integers(const Reduction *r, uint64_t a, uint64_t b) {
    bool is_less = r->type == WEFT_UINT64 ? a < b : (int64_t)a < (int64_t)b;
    switch (r->op) {
    case OPERATOR_MUL:
        return a * b;
    case OPERATOR_MIN:
    case OPERATOR_AND:
        return is_less ? a : b;
    case OPERATOR_MAX:
    case OPERATOR_OR:
        return is_less ? b : a;
    default:
        return a + b;
    }
}

static void reduce_integers(const Reduction *r, const Block *block) {
    uint64_t all[BLOCK], next[BLOCK];
    for (size_t source = 0; source < block->n_sources; source++) {
        load_ints(r->type, block->sources[source], block->first, block->count, (int64_t *)next);
        for (size_t i = 0; i < block->count; i++) {
            uint64_t x = squares(r) ? next[i] * next[i] : is_logical(r) ? next[i] != 0 : next[i];
            all[i] = source ? combine_integers(r, all[i], x) : x;
        }
    }
    for (size_t i = 0; i < block->count; i++)
        all[i] = r->type == WEFT_UINT64 ? all[i] / divisor(r) : (uint64_t)((int64_t)all[i] / divisor(r));
    store_ints(r->type, block->to, 0, block->count, (const int64_t *)all);
}

void reduce_elements(const Reduction *r, const void *const sources[], size_t n_sources, size_t first,
                     size_t count, void *to) {
    size_t size = weft_type_size(r->type);
    if (n_sources == 1 && !squares(r) && !is_logical(r) && divisor(r) == 1) {
        const char *from = (const char *)sources[0] + first * size;
        if (from != to)
            copy_bytes(to, from, count * size);
        return;
    }
    for (size_t done = 0; done < count; done += BLOCK) {
        Block block = {sources, n_sources, first + done, MIN(count - done, BLOCK), (char *)to + done * size};
        if (r->type == WEFT_FLOAT32 && r->op <= OPERATOR_MEAN && block.count == BLOCK)
            sum_float32(r, &block);
        else if (type_is_float(r->type))
            reduce_reals(r, &block);
        else
            reduce_integers(r, &block);
    }
}
