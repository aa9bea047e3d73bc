/* A list of steps over inputs that broadcast to one shape, computed in one pass over memory. */
#pragma once

#include "ir/lowering/lower.h"
#include "kernels/math/step.h"

enum { MAX_FORMULA_INPUTS = 16, MAX_FORMULA_STEPS = 24 };

/* A step's operand is the index of an input, or FIRST_STEP plus the index of an earlier step. */
enum { FIRST_STEP = MAX_FORMULA_INPUTS };

/* Computes the node's output from all its inputs, as the last of the steps. */
WeftStatus emit_formula(Lowering *l, const Node *node, const Step *steps, int n_steps);
