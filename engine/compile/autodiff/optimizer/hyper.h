/* Hyper-parameters: their defaults and limits, and how they enter a graph. */
#pragma once

#include "compile/program.h"

typedef enum { FAMILY_SGD = 1, FAMILY_ADAM = 2, FAMILY_ADAPTIVE = 4 } Family;

static inline Family family_of(WeftOptimizerKind kind) {
    return kind == WEFT_SGD ? FAMILY_SGD : kind < WEFT_ADAGRAD ? FAMILY_ADAM : FAMILY_ADAPTIVE;
}

/* Whether the value is within its limits, whatever the optimizer. */
WeftStatus hyper_check(const HyperSetting *setting, WeftError *error);

/* Checks the settings against the optimizer and the weights, and makes a variable of each that may change. */
WeftStatus prepare_hypers(WeftProgram *program, WeftError *error);

/* What holds for that weight: its own setting, or the general one, or the default. */
HyperSetting hyper_setting(const WeftOptions *options, const char *weight, WeftHyper hyper);

/* False if it is 0 for good, so that its term can be left out. */
bool hyper_is_used(const WeftOptions *options, const char *weight, WeftHyper hyper);

/* A float64 scalar: a constant, or a variable if it may change. */
Value *hyper_value(Builder *b, const WeftProgram *program, const char *weight, WeftHyper hyper);

WeftStatus hyper_change(WeftProgram *program, const HyperSetting *setting, WeftError *error);
