/* A module is a folder of the engine that brings operators and passes. engine/modules.c lists them. */
#pragma once

#include "passes/pass.h"

typedef struct {
    const OpDef *const *ops; /* tables that end with {0}; the list ends with NULL */
    const Pass *passes;      /* ends with {0}. Within a stage, modules take turns in their listed order */

    /* Called once by weft_compile(): checks options, and adds inputs, results and variables. */
    WeftStatus (*prepare)(struct WeftProgram *program, WeftError *error);

    /* Called by weft_program_free(), even if `prepare` failed or was not reached. */
    void (*release)(struct WeftProgram *program);
} Module;

/* Ends with NULL. */
extern const Module *const modules[];
