/* The stages of a model that has not run, with its free dimensions taken to be 1. Nothing here reads a
 * weight, and it may all be called in any thread. */
#pragma once

#include <glib.h>
#include <weft/graph.h>

/* Adds the imported graph to `stages`. If the model cannot run, that has only the shapes which the file
 * declares, and `*obstacle` says why. */
WeftStatus stages_import(const WeftModel *model, GPtrArray *stages, WeftError *obstacle, WeftError *error);

/* Adds "bound", each later stage that changes something, and "planned". On failure, those before it stay. */
WeftStatus stages_compile(const WeftModel *model, GPtrArray *stages, WeftError *error);

/* Whether any input has a free dimension. */
bool has_free_dimensions(const WeftModel *model);
