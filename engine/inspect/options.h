/* The options of looking inside a program. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool keeps_inputs; /* no task takes over the bytes of an input, so both can be read after it has run */
    struct StageObserver *observer; /* sees every graph that the program compiles */
} InspectOptions;
