/* The stages of a model that has not run, with its free dimensions as `dims` gives them ("batch=8"; it may be
 * NULL), and otherwise 1. Nothing here reads a weight, and it may all be called in any thread. */
#pragma once

#include <glib.h>
#include <weft/graph.h>

/* Adds the imported graph to `stages`. If the model cannot run, that has only the shapes which the file
 * declares, and `*obstacle` says why. */
WeftStatus stages_import(const WeftModel *model, GStrv dims, GPtrArray *stages, WeftError *obstacle,
                         WeftError *error);

/* Adds "bound", each later stage that changes something, and "planned". On failure, those before it stay. */
WeftStatus stages_compile(const WeftModel *model, GStrv dims, GPtrArray *stages, WeftError *error);

/* The names of the inputs' free dimensions, each once; "" stands for those without a name. */
GPtrArray *free_dimensions(const WeftModel *model);

/* -1 if `dims` does not give it. */
int64_t size_given(GStrv dims, const char *name);
