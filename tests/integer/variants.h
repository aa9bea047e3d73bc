/* Every way to multiply bytes that this CPU, or a model of it, can run. */
#pragma once

#include "linear/helpers.h"

/* Options for one thread and the next of them, or NULL after the last. `*place` starts at 0. */
WeftOptions *next_variant(size_t *place, const char **name);
