/* The tensors that a request carries from run to run.
 *
 * A growing state lies in memory of its own, with room along its axis, and plans append to it there. If the
 * graph does not allow that, states are *copied*: each is dense, and the cell of its output becomes that of
 * its input, as is always so for a state that does not grow. */
#pragma once

#include "runtime/plan.h"

typedef struct States States;

/* Checks the options' state against the model. */
WeftStatus states_check(const WeftProgram *program, WeftError *error);

/* `*out` is NULL if the program has no state, and the functions below take that too. */
WeftStatus states_new(WeftRequest *request, States **out, WeftError *error);
void states_free(States *states);

/* Whether the name is that of a state's input or output, or of a growing input. */
bool states_have(const States *states, const char *name);

WeftStatus states_set_input(States *states, const char *name, const Tensor *tensor, WeftError *error);

/* Fills the cells of these inputs for the next plan. */
WeftStatus states_feed(States *states, WeftError *error);

/* Does `work`, which plans or runs; and again on copied states, if they cannot grow in place. */
WeftStatus states_attempt(States *states, WeftRequest *request,
                          WeftStatus (*work)(WeftRequest *request, WeftError *error), WeftError *error);

/* After a run that succeeded: its outputs become the state. */
WeftStatus states_advance(States *states, WeftError *error);

/* One of these inputs, dense, as the last run read it. */
WeftStatus states_as_read(const States *states, const char *name, Arena *arena, Tensor *out,
                          WeftError *error);

/* Whether that result of the program is a growing state's. */
bool states_hide_output(const States *states, size_t index);
