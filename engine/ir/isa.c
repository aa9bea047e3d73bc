#include "ir/isa.h"

#include "ir/cpu.h"

#define SET_ROW(NAME, name, features) {#name, features},
#define DOT_ROW(NAME, name, dot, features, ...) {ISA_##NAME, #dot, features},
#define LISTED_NAME(NAME, name, ...) ", " #name

static const struct { const char *name, *features; } sets[] = {EACH_ISA(SET_ROW)};

static const struct {
    Isa isa;
    const char *name, *features;
} dots[] = {EACH_BYTE_DOT(DOT_ROW, 0)};

extern const bool wide_kernels_are_linked __attribute__((weak));

bool isa_available(Isa isa) {
    return isa == ISA_WIDE ? &wide_kernels_are_linked != NULL : cpu_has(sets[isa].features);
}

Isa isa_best(void) {
    Isa isa = ISA_COUNT - 1;
    while (isa == ISA_WIDE || !isa_available(isa))
        isa--;
    return isa;
}

const char *isa_name(Isa isa) {
    return sets[isa].name;
}

static WeftStatus lacking(const char *name, WeftError *error) {
    return error_set(error, WEFT_UNSUPPORTED, "this CPU does not have the instruction set %s", name);
}

static WeftStatus find_set(const char *name, size_t length, Isa *isa, WeftError *error) {
    static const char choices[] = EACH_BUILT_ISA(LISTED_NAME, 0);
    for (Isa known = 0; known < ISA_COUNT; known++) {
        if (strncmp(sets[known].name, name, length) || sets[known].name[length])
            continue;
        if (!isa_available(known))
            return lacking(name, error);
        *isa = known;
        return WEFT_OK;
    }
    return error_set(error, WEFT_INVALID, "unknown instruction set '%s': choose among %s", name, &choices[2]);
}

WeftStatus isa_by_name(const char *name, Isa *isa, WeftError *error) {
    return find_set(name, strlen(name), isa, error);
}

WeftStatus isa_and_dot_by_name(const char *name, Isa *isa, const char **dot, WeftError *error) {
    name = name ? name : "";
    size_t length = strcspn(name, ":");
    *dot = NULL;
    TRY(find_set(name, length, isa, error));
    if (!name[length])
        return WEFT_OK;
    for (size_t i = 0; i < COUNT(dots); i++)
        if (dots[i].isa == *isa && same_text(dots[i].name, name + length + 1)) {
            *dot = dots[i].name;
            return cpu_has(dots[i].features) ? WEFT_OK : lacking(name, error);
        }
    return error_set(error, WEFT_INVALID, "the instruction set %s has no variant '%s'", isa_name(*isa),
                     name + length + 1);
}

int isa_byte_dot(Isa isa, const char *dot) {
    int i = (int)COUNT(dots) - 1;
    while (i > 0 && (dots[i].isa != isa || !(dot ? same_text(dots[i].name, dot) : cpu_has(dots[i].features))))
        i--;
    return i;
}

bool isa_has_matrix_unit(void) {
    return cpu_has("amx-bf16");
}
