/* Intel's matrix unit on bfloat16. It has eight registers of 16 rows of 64 bytes: here 0 to 3 hold two by two
 * sums, 4 and 5 the upper and lower rows of A, and 6 and 7 the left and right columns of B.
 * Only for files in `simd_sources`, with AVX-512, and where isa_has_matrix_unit(). */
#pragma once

#include "kernels/vec.h"

enum { AMX_ROWS = 16 };

#define AMX_LOAD(tile, from, stride)                                                                         \
    __asm__ volatile("tileloadd (%0,%1), %%tmm" #tile ::"r"(from), "r"((size_t)(stride)) : "memory")
#define AMX_STORE(tile, to, stride)                                                                          \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1)" ::"r"(to), "r"((size_t)(stride)) : "memory")

/* Sizes the registers for 1 to 2 * AMX_ROWS rows. */
INLINE void amx_configure(size_t rows) {
    uint8_t upper = MIN(rows, AMX_ROWS), lower = MAX(rows - upper, 1);
    struct {
        uint8_t palette, reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } config = {1,
                {0},
                {64, 64, 64, 64, 64, 64, 64, 64},
                {upper, upper, lower, lower, upper, lower, AMX_ROWS, AMX_ROWS}};
    __asm__ volatile("ldtilecfg %0" ::"m"(config));
}

/* Until this, every switch of threads saves 8 KiB more. */
INLINE void amx_release(void) {
    __asm__ volatile("tilerelease");
}

INLINE void amx_zero_sums(void) {
    __asm__ volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
}

/* One vector of each row of `a`, times two vectors of AMX_ROWS rows of `b`. Strides count vectors. */
INLINE void amx_add_terms(size_t rows, const Vec *a, size_t a_stride, const Vec *b, size_t b_stride) {
    AMX_LOAD(4, a, a_stride * VEC_BYTES);
    AMX_LOAD(6, b, b_stride * VEC_BYTES);
    __asm__ volatile("tdpbf16ps %tmm6, %tmm4, %tmm0");
    AMX_LOAD(7, b + 1, b_stride * VEC_BYTES);
    __asm__ volatile("tdpbf16ps %tmm7, %tmm4, %tmm1");
    if (rows > AMX_ROWS) {
        AMX_LOAD(5, a + AMX_ROWS * a_stride, a_stride * VEC_BYTES);
        __asm__ volatile("tdpbf16ps %tmm6, %tmm5, %tmm2; tdpbf16ps %tmm7, %tmm5, %tmm3");
    }
}

INLINE void amx_store_sums(Vec *sums, size_t stride) {
    AMX_STORE(0, sums, stride * VEC_BYTES);
    AMX_STORE(1, sums + 1, stride * VEC_BYTES);
    AMX_STORE(2, sums + AMX_ROWS * stride, stride * VEC_BYTES);
    AMX_STORE(3, sums + AMX_ROWS * stride + 1, stride * VEC_BYTES);
}
