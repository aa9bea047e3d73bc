#pragma once

#include "runtime/plan.h"
#include <weft/memory.h>

WeftMemoryReport plan_memory_report(const Plan *plan);

/* Under a memory limit, gives back the arena of a request that is not running. */
void request_make_room(WeftRequest *request);

/* Gives back the memory of the last run's outputs. */
void request_drop_outputs(WeftRequest *request);
