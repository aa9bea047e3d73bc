#include "ir/options/options.h"
#include "ir/types.h"
#include <weft/state.h>

static const char *kept_name(WeftOptions *options, const char *name, int axis, int least_axis) {
    if (!name)
        options_fail(options, WEFT_INVALID, "a tensor's name is missing");
    else if (axis < least_axis || axis >= MAX_RANK)
        options_fail(options, WEFT_INVALID, "'%.200s' cannot have an axis %d", name, axis);
    return options_text(options, name);
}

void weft_options_add_state(WeftOptions *options, const char *input, const char *output, int axis) {
    StatePort port = {kept_name(options, input, axis, WEFT_NO_AXIS),
                      kept_name(options, output, axis, WEFT_NO_AXIS), axis};
    OPTIONS_PUSH(options, &options->state.ports, port);
}

void weft_options_add_growing_input(WeftOptions *options, const char *input, int axis) {
    StatePort port = {kept_name(options, input, axis, 0), NULL, axis};
    OPTIONS_PUSH(options, &options->state.ports, port);
}

void weft_options_keep_last(WeftOptions *options, const char *output, int axis) {
    StatePort port = {NULL, kept_name(options, output, axis, 0), axis};
    OPTIONS_PUSH(options, &options->state.kept_last, port);
}
