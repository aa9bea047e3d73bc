#include "commands.h"

const FlagGroup loss_flags = {0};

WeftStatus check_trainable(Session *session, WeftError *error) {
    return fail(error, WEFT_UNSUPPORTED, "this build has no training");
}
