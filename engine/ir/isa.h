/* The instruction sets that kernels are compiled for, and which of them this CPU has. */
#pragma once

#include "base/error.h"

typedef enum {
    ISA_BASELINE,
    ISA_AVX2,
    ISA_AVX512,
    ISA_WIDE, /* AVX-512's vectors and tiles in baseline instructions; linked only into the tests */
    ISA_COUNT,
} Isa;

bool isa_available(Isa isa);
Isa isa_best(void);
const char *isa_name(Isa isa);
WeftStatus isa_by_name(const char *name, Isa *isa, WeftError *error);

/* Whether AMX can multiply bfloat16. The first call asks Linux to allow it, for the whole process. */
bool isa_has_matrix_unit(void);
