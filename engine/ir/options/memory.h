/* The options of fitting into memory. */
#pragma once

#include "base/array.h"
#include <weft/memory.h>

typedef struct {
    const char *name;
    bool is_spilled;
} TensorLocation;

typedef struct {
    size_t limit, reserved;
    const char *spill_folder;
    WeftRecomputation recomputation;
    unsigned phases, virtual_graphs;
    unsigned spilled_classes;
    ARRAY(TensorLocation) locations;
} MemoryOptions;
