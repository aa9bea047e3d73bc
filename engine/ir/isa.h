/* The instruction sets that kernels are compiled for, and which of them this CPU has.
 * kernels/sets/meson.build lists them. */
#pragma once

#include "base/error.h"
#include "kernels/sets/lists.h"

/* ISA_BASELINE, ISA_AVX2, ISA_AVX512; and ISA_WIDE, which is AVX-512's vectors and tiles in baseline
 * instructions, and linked only into the tests. */
#define ISA_ENUMERATOR(NAME, name, features) ISA_##NAME,
typedef enum { EACH_ISA(ISA_ENUMERATOR) ISA_COUNT } Isa;

bool isa_available(Isa isa);
Isa isa_best(void);
const char *isa_name(Isa isa);
WeftStatus isa_by_name(const char *name, Isa *isa, WeftError *error);

/* The same for a name that may go on with a way to multiply bytes, as "avx512:plain" does. `*dot` is then
 * a lasting copy of that part, and otherwise NULL. */
WeftStatus isa_and_dot_by_name(const char *name, Isa *isa, const char **dot, WeftError *error);

/* The place in EACH_BYTE_DOT of that way, or with NULL of the best that the CPU has. */
int isa_byte_dot(Isa isa, const char *dot);

/* Whether AMX can multiply bfloat16. The first call asks Linux to allow it, for the whole process. */
bool isa_has_matrix_unit(void);
