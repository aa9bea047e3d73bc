#include "kernels/math/random.h"
#include "kernels/math/vec_types.h"

/* The finaliser of MurmurHash3: a permutation in which each bit upsets all others. */
INLINE WordVec scrambled(WordVec x) {
    x = (x ^ x >> 16) * 0x85ebca6b;
    x = (x ^ x >> 13) * 0xc2b2ae35;
    return x ^ x >> 16;
}

INLINE Vec uniform_at(Draw draw, size_t index) {
    uint64_t counter = draw.first + index;
    WordVec low = (WordVec)vec_lane_numbers() + (uint32_t)counter;
    WordVec high = (uint32_t)(counter >> 32) - (WordVec)(low < (uint32_t)counter);
    WordVec bits = scrambled(scrambled(low ^ (uint32_t)draw.key) + (high ^ (uint32_t)(draw.key >> 32)));
    return __builtin_convertvector((IntVec)(bits >> 8), Vec) * 0x1p-24f;
}

static void uniform(Draw draw, float *y) {
    size_t i = 0;
    for (; i + LANES <= draw.count; i += LANES)
        vec_store(y + i, uniform_at(draw, i));
    vec_store_part(y + i, uniform_at(draw, i), draw.count - i);
}

static void dropout(Draw draw, float ratio, const float *x, float *y) {
    float scale = 1 / (1 - ratio);
    size_t i = 0;
    for (; i + LANES <= draw.count; i += LANES)
        vec_store(y + i, vec_select(uniform_at(draw, i) < ratio, (Vec){0}, vec_load(x + i) * scale));
    Vec rest = vec_load_part(x + i, draw.count - i) * scale;
    vec_store_part(y + i, vec_select(uniform_at(draw, i) < ratio, (Vec){0}, rest), draw.count - i);
}

const RandomKernels KERNELS(random_kernels) = {uniform, dropout};
