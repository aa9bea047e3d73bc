/* Rewrites that merge or drop data movement. */
#pragma once

#include "passes/pass.h"

void simplify_movement(Compilation *c);
