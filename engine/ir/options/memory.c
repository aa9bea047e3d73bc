#include "ir/options/options.h"

void weft_options_set_memory_limit(WeftOptions *options, size_t limit, size_t reserved) {
    options->memory_use.limit = limit;
    options->memory_use.reserved = reserved;
}

void weft_options_set_spill_folder(WeftOptions *options, const char *folder) {
    options->memory_use.spill_folder = options_text(options, folder);
}

void weft_options_set_recomputation(WeftOptions *options, WeftRecomputation mode) {
    if ((unsigned)mode > WEFT_RECOMPUTE_ALL)
        options_fail(options, WEFT_INVALID, "unknown mode of recomputation %d", (int)mode);
    options->memory_use.recomputation = mode;
}

static unsigned checked_count(WeftOptions *options, unsigned count, const char *what) {
    enum { MOST = 4096 };
    if (count > MOST)
        options_fail(options, WEFT_INVALID, "%u %s are more than the limit of %d", count, what, MOST);
    return count;
}

void weft_options_set_phases(WeftOptions *options, unsigned phases) {
    options->memory_use.phases = checked_count(options, phases, "execution phases");
}

void weft_options_set_virtual_graphs(WeftOptions *options, unsigned count) {
    options->memory_use.virtual_graphs = checked_count(options, count, "virtual graphs");
}

void weft_options_spill_classes(WeftOptions *options, unsigned classes) {
    options->memory_use.spilled_classes = classes;
}

void weft_options_spill_tensor(WeftOptions *options, const char *name, bool is_spilled) {
    TensorLocation location = {options_text(options, name), is_spilled};
    if (location.name)
        OPTIONS_PUSH(options, &options->memory_use.locations, location);
}
