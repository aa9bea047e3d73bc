/* The options of state. */
#pragma once

#include "base/array.h"

typedef struct {
    const char *input;  /* NULL for an output that is cut to its last index */
    const char *output; /* NULL for an input that the caller feeds */
    int axis;           /* -1 for a state that does not grow */
} StatePort;

typedef struct {
    ARRAY(StatePort) ports, kept_last;
} StateOptions;
