#include "variants.h"

#define FULL_NAME(NAME, isa, dot, ...) #isa ":" #dot,

WeftOptions *next_variant(size_t *place, const char **name) {
    static const char *const names[] = {EACH_BYTE_DOT(FULL_NAME, 0)};
    while (*place < COUNT(names)) {
        Isa isa;
        const char *dot;
        *name = names[(*place)++];
        if (isa_and_dot_by_name(*name, &isa, &dot, NULL) != WEFT_OK)
            continue;
        WeftOptions *options = options_for(isa);
        weft_options_set_instruction_set(options, *name);
        return options;
    }
    return NULL;
}
