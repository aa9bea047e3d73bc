#include "kernels/linear/decode.h"

#include "kernels/math/vec_types.h"

INLINE void decode_halves(WeftType type, const uint16_t *from, size_t count, float *to) {
    size_t at = 0;
    for (; at + LANES <= count; at += LANES)
        vec_store(to + at, typed_load(type, from + at));
    if (at < count)
        vec_store_part(to + at, typed_load_part(type, from + at, count - at), count - at);
}

/* LANES levels, which fill whole bytes, and below 8 bits at most two words. */
INLINE Vec load_levels(const uint8_t *from, const int bits) {
    if (bits == 8)
        return typed_load(WEFT_UINT8, from);
    uint32_t words[2] = {0};
    memcpy(words, from, (size_t)(LANES * bits / 8));
    WordVec starts;
    UNROLL for (int i = 0; i < LANES; i++) starts[i] = (uint32_t)(i * bits);
    WordVec is_second = (WordVec)(starts >= 32), own = (words[0] & ~is_second) | (words[1] & is_second);
    return __builtin_convertvector((IntVec)(own >> (starts & 31) & ((1u << bits) - 1)), Vec);
}

INLINE void decode_levels(const Encoded *from, size_t at, size_t end, float *to, const int bits) {
    const uint8_t *codes = from->codes;
    const size_t size = (size_t)from->encoding.block, per_byte = (size_t)(8 / bits);
    for (size_t block = at / size; at < end; block++) {
        float scale = from->scales[block], zero = from->zeros ? from->zeros[block] : (float)(1 << (bits - 1));
        for (size_t stop = MIN((block + 1) * size, end); at < stop;) {
            if (at % per_byte == 0 && at + LANES <= stop) {
                vec_store(to, (load_levels(codes + at / per_byte, bits) - zero) * scale);
                at += LANES;
                to += LANES;
            } else {
                int level = codes[at / per_byte] >> (at % per_byte * (size_t)bits) & ((1 << bits) - 1);
                *to++ = ((float)level - zero) * scale;
                at++;
            }
        }
    }
}

static void decode(const Encoded *from, size_t first, size_t count, float *to) {
    const Encoding *e = &from->encoding;
    if (e->type == WEFT_FLOAT16)
        decode_halves(WEFT_FLOAT16, (const uint16_t *)from->codes + first, count, to);
    else if (e->type == WEFT_BFLOAT16)
        decode_halves(WEFT_BFLOAT16, (const uint16_t *)from->codes + first, count, to);
    else if (e->bits == 2)
        decode_levels(from, first, first + count, to, 2);
    else if (e->bits == 4)
        decode_levels(from, first, first + count, to, 4);
    else
        decode_levels(from, first, first + count, to, 8);
}

const DecodeKernels KERNELS(decode_kernels) = {decode};
