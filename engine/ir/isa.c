#include "ir/isa.h"

#include <pthread.h>
#ifdef __x86_64__
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

static const char *const names[ISA_COUNT] = {"baseline", "avx2", "avx512", "wide"};

extern const bool wide_kernels_are_linked __attribute__((weak));

#ifdef __x86_64__
static bool f16c_is_present;

/* Clang's __builtin_cpu_supports() does not know it, and in a virtual machine CPUID is too slow to repeat. */
static void ask_for_f16c(void) {
    unsigned eax, ebx, ecx, edx;
    f16c_is_present = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static bool has_f16c(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_for_f16c);
    return f16c_is_present;
}
#endif

bool isa_available(Isa isa) {
    if (isa == ISA_WIDE)
        return &wide_kernels_are_linked != NULL;
#ifdef __x86_64__
    /* Every extension that meson.build lets the compiler use: a hypervisor may hide any of them. */
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
    if (isa == ISA_AVX2)
        return has_avx2;
    if (isa == ISA_AVX512)
        return has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#endif
    return isa == ISA_BASELINE;
}

Isa isa_best(void) {
    return isa_available(ISA_AVX512) ? ISA_AVX512 : isa_available(ISA_AVX2) ? ISA_AVX2 : ISA_BASELINE;
}

const char *isa_name(Isa isa) {
    return names[isa];
}

WeftStatus isa_by_name(const char *name, Isa *isa, WeftError *error) {
    for (Isa known = 0; known < ISA_COUNT; known++) {
        if (!same_text(name, names[known]))
            continue;
        if (!isa_available(known))
            return error_set(error, WEFT_UNSUPPORTED, "this CPU does not have the instruction set %s", name);
        *isa = known;
        return WEFT_OK;
    }
    return error_set(error, WEFT_INVALID, "unknown instruction set '%s': choose baseline, avx2 or avx512",
                     name);
}

static bool has_matrix_unit;

static void ask_for_matrix_unit(void) {
#ifdef __x86_64__
    enum { EXTENDED_FEATURES = 7, AMX_BF16 = 1 << 22, TILE_DATA = 18 };
    unsigned eax, ebx, ecx, edx;
    has_matrix_unit = __get_cpuid_count(EXTENDED_FEATURES, 0, &eax, &ebx, &ecx, &edx) && (edx & AMX_BF16) &&
                      syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, TILE_DATA) == 0;
#endif
}

bool isa_has_matrix_unit(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_for_matrix_unit);
    return has_matrix_unit;
}
