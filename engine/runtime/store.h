/* A program's constants, in the form that kernels read: folded, transposed, packed. They are found by key, so
 * plans for different shapes share them, and each lasts as long as some plan holds it. */
#pragma once

#include "compile/lower/tasks.h"
#include <weft/program.h>

typedef struct ConstantStore ConstantStore;
typedef struct HeldConstants HeldConstants;

WeftStatus store_new(ConstantStore **out, WeftError *error);
ConstantStore *store_retain(ConstantStore *store); /* for another program of the same model and options */
void store_free(ConstantStore *store);

/* Computes, on the program's pool, those of the list's constants that are missing, sets the `address` of
 * their regions, and loads its variables. `*held` lives in `arena`, and must be released even after a
 * failure. Calls take turns, and do nothing if `*is_loaded`, which they set. */
WeftStatus store_load(WeftProgram *program, const TaskList *list, Arena *arena, HeldConstants **held,
                      _Atomic bool *is_loaded, WeftError *error);
void store_release(ConstantStore *store, HeldConstants *held);
