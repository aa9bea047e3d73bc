#include "ir/options/options.h"

void weft_options_set_precision(WeftOptions *options, const char *name) {
    options->linear.bfloat16 = same_text(name, "bf16");
    if (!options->linear.bfloat16 && !same_text(name, "f32"))
        options_fail(options, WEFT_INVALID, "the precision must be f32 or bf16, not \"%s\"",
                     name ? name : "");
}
