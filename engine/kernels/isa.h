/* Instruction sets. A file in meson's `simd_sources` is compiled once for each, and exports only a table:
 *
 *     DECLARE_KERNELS(GemmKernels, gemm_kernels);        in its header
 *     const GemmKernels KERNELS(gemm_kernels) = {...};   at its end
 *     PICK_KERNELS(gemm_kernels, l->isa)->pack           where it is used */
#pragma once

#include "ir/isa.h"

#define DECLARE_KERNELS(Table, name)                                                                         \
    extern const Table name##_baseline, name##_wide __attribute__((weak));                                   \
    extern const Table name##_avx2, name##_avx512

#ifdef __x86_64__
#define PICK_KERNELS(name, isa)                                                                              \
    ((isa) == ISA_AVX512 ? &name##_avx512                                                                    \
     : (isa) == ISA_AVX2 ? &name##_avx2                                                                      \
     : (isa) == ISA_WIDE ? &name##_wide                                                                      \
                         : &name##_baseline)
#else
#define PICK_KERNELS(name, isa) ((isa) == ISA_WIDE ? &name##_wide : &name##_baseline)
#endif

#define KERNELS_JOIN(name, suffix) name##_##suffix
#define KERNELS_FOR(name, suffix) KERNELS_JOIN(name, suffix)
#define KERNELS(name) KERNELS_FOR(name, ISA_SUFFIX)
