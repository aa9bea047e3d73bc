/* The pieces of a model that stages are made of, and what each costs. */
#pragma once

#include "ir/variables/staging.h"
#include "runtime/request.h"
#include "train/balance.h"

/* Fills the staging's list of pieces, in which each is its own stage. `*is_marked` says whether they are the
 * model's own stages. */
WeftStatus list_pieces(Staging *staging, const Graph *model, bool *is_marked, WeftError *error);

/* Compiles the whole step for the request's inputs, without reading a weight, and fills the row's pieces and
 * residents. They live in `arena`. */
WeftStatus measure_pieces(WeftRequest *request, bool is_marked, Arena *arena, Row *row, WeftError *error);
