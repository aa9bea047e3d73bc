/* The stages of a model that has not run, with its free dimensions as `dims` gives them ("batch=8"; it may be
 * NULL), and otherwise 1. Nothing here reads a weight, and it may all be called in any thread. */
#pragma once

#include <glib.h>
#include <weft/graph.h>

/* Adds a stage with its bodies opened. */
void stages_add(GPtrArray *stages, const WeftGraph *graph);

/* Adds the imported graph to `stages`, whose free axes keep their names. If the model cannot run, some shapes
 * are missing, and `*obstacle` says why. */
WeftStatus stages_import(const WeftModel *model, GStrv dims, GPtrArray *stages, WeftError *obstacle,
                         WeftError *error);

/* Adds "bound", each later stage that changes something, and "planned". On failure, those before it stay. */
WeftStatus stages_compile(const WeftModel *model, GStrv dims, GPtrArray *stages, WeftError *error);

/* The names of the inputs' free dimensions, each once; "" stands for those without a name. */
GPtrArray *free_dimensions(const WeftModel *model);

/* -1 if `dims` does not give it. */
int64_t size_given(GStrv dims, const char *name);
