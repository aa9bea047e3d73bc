#pragma once

#include "runtime/plan.h"
#include <weft/memory.h>

WeftMemoryReport plan_memory_report(const Plan *plan);
