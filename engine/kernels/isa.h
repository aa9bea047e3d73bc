/* Instruction sets. A file in meson's `simd_sources` is compiled once for each, and exports only a table:
 *
 *     DECLARE_KERNELS(GemmKernels, gemm_kernels);        in its header
 *     const GemmKernels KERNELS(gemm_kernels) = {...};   at its end
 *     PICK_KERNELS(gemm_kernels, l->isa)->pack           where it is used */
#pragma once

#include "ir/isa.h"

#define DECLARED_FOR_ISA(NAME, suffix, Table, name) extern const Table name##_##suffix;
#define DECLARE_KERNELS(Table, name)                                                                         \
    EACH_BUILT_ISA(DECLARED_FOR_ISA, Table, name) extern const Table name##_wide __attribute__((weak))

#define PICKED_FOR_ISA(NAME, suffix, name, isa) (isa) == ISA_##NAME ? &name##_##suffix:
#define PICK_KERNELS(name, isa) (EACH_BUILT_ISA(PICKED_FOR_ISA, name, isa) & name##_wide)

#define KERNELS_JOIN(name, suffix) name##_##suffix
#define KERNELS_FOR(name, suffix) KERNELS_JOIN(name, suffix)
#define KERNELS(name) KERNELS_FOR(name, ISA_SUFFIX)

/* The same for a file in `byte_dot_sources`, which is compiled once for each way to multiply bytes. */
#define DECLARED_FOR_DOT(NAME, suffix, dot, features, attribute, Table, name)                                \
    extern const Table name##_##suffix##_##dot attribute;
#define DECLARE_DOT_KERNELS(Table, name) EACH_BYTE_DOT(DECLARED_FOR_DOT, Table, name) struct Table

#define LISTED_FOR_DOT(NAME, suffix, dot, features, attribute, name) &name##_##suffix##_##dot,
#define PICK_DOT_KERNELS(name, isa, dot)                                                                     \
    (((__typeof__(&name##_baseline_plain)[]){EACH_BYTE_DOT(LISTED_FOR_DOT, name)})[isa_byte_dot(isa, dot)])

#define DOT_KERNELS(name) KERNELS_FOR(KERNELS(name), DOT_SUFFIX)
