/* Step counters and running statistics need no gradient, so they may change before a bad label or index stops
 * the run. They are small, and a copy of them lets such a step be taken back. */
#pragma once

#include "base/block.h"
#include "compile/training.h"

WeftStatus undo_remember(const WeftProgram *program, Block *copy, WeftError *error);
WeftStatus undo_restore(const WeftProgram *program, const Block *copy, WeftError *error);
