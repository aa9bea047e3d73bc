/* The only way from training to a variable's bytes. They are those of the whole tensor, in the model's
 * layout. */
#pragma once

#include "runtime/variables.h"

WeftStatus variable_read(Variable *variable, size_t first, size_t bytes, void *to, WeftError *error);

/* Writes to every copy. */
WeftStatus variable_write(Variable *variable, size_t first, size_t bytes, const void *from, WeftError *error);

/* The same bytes, for saving a model. They hold until the next run. */
WeftStatus variable_contents(Variable *variable, Stored *contents, WeftError *error);

/* WEFT_CHECK_FAILED if it holds a NaN or an infinity: such a tensor must not replace a good one in a file. */
WeftStatus variable_require_finite(Variable *variable, WeftError *error);
