/* The only way from training to a variable's bytes. They are those of the whole tensor, in the model's
 * layout, however it is grouped, sharded or dealt out to stages. Every rank must make the same calls. */
#pragma once

#include "ir/variables/spread.h"

/* With an axis for the groups, if there are several. */
Shape variable_whole_shape(const Variable *variable);
size_t variable_whole_bytes(const Variable *variable);

static inline size_t variable_whole_elements(const Variable *variable) {
    return variable_whole_bytes(variable) / weft_type_size(variable->type);
}

WeftStatus variable_read(Variable *variable, size_t first, size_t bytes, void *to, WeftError *error);

/* Writes to every copy. */
WeftStatus variable_write(Variable *variable, size_t first, size_t bytes, const void *from, WeftError *error);

/* Elements in the model's type, which for a master copy is not the variable's own. */
WeftStatus variable_read_narrow(Variable *variable, size_t first, size_t count, void *to, WeftError *error);
WeftStatus variable_write_narrow(Variable *variable, size_t first, size_t count, const void *from,
                                 WeftError *error);

/* All of those, for rank 0 to save a model. They hold until the next run, or until `scratch` is freed. */
WeftStatus variable_contents(Variable *variable, Arena *scratch, Stored *contents, WeftError *error);

/* The same by way of a file, for a model that no one rank has room for. Only rank 0's `spill` is open. */
WeftStatus variable_park(Variable *variable, const Spill *spill, size_t offset, Stored *contents,
                         WeftError *error);

/* WEFT_CHECK_FAILED if it holds a NaN or an infinity, in the model's type: such a tensor must not replace a
 * good one in a file. */
WeftStatus variable_require_finite(Variable *variable, const char *label, WeftError *error);
