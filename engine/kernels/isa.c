#include "kernels/isa.h"

static const char *const names[ISA_COUNT] = {"baseline", "avx2", "avx512", "wide"};

extern const bool wide_kernels_are_linked __attribute__((weak));

bool isa_available(Isa isa) {
    if (isa == ISA_WIDE)
        return &wide_kernels_are_linked != NULL;
#ifdef __x86_64__
    if (isa == ISA_AVX2)
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (isa == ISA_AVX512)
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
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
