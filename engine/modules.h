/* The engine's modules. */
#pragma once

#include "passes/module.h"

extern const Module control_module, fused_module, inspect_module, linear_module, math_module, memory_module,
    replicas_module, sampling_module, shape_module, tidy_module, train_module, vision_module;
