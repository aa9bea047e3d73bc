/* Binding a program's model to inputs that it does not declare, only to look at the graph. */
#pragma once

#include "compile/program.h"

/* `inputs` is beside program->inputs; one of WEFT_UNDEFINED keeps its default. `options` stands in for the
 * program's own. `*graph` is whole, at STAGE_BOUND, and lives in `arena`. */
WeftStatus bind_on_trial(const WeftProgram *program, const TrainOptions *options, const Tensor inputs[],
                         Arena *arena, Graph **graph, WeftError *error);
