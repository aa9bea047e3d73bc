/* A history of whatever the user names. A model is first run and recorded. */
#pragma once

#include "inspect/history.h"

/* `path` is a recording, or a model, which is then run for `seconds` under the current command's flags. */
WeftStatus history_of(const char *path, double seconds, History *out, WeftError *error);

/* Refuses the flags that say how to run a model, if all of `paths` are recordings. */
WeftStatus check_model_flags(const Texts *paths, WeftError *error);

/* A file without a name, for a recording that is only read back. */
typedef struct {
    FILE *stream;
    char path[32];
} ScratchFile;

WeftStatus scratch_file_open(ScratchFile *file, WeftError *error);
