/* The tensors of a model that follow from its weights alone, however an exporter has spelled them. */
#pragma once

#include "ir/builder.h"
#include "quantize/rewriter.h"

typedef struct {
    Builder builder;
    Map bound; /* by the model's value */
} Constants;

/* Both are borrowed. False if memory ran out. */
bool constants_start(Constants *constants, Arena *arena, const struct WeftOptions *options);

/* What a body's value stands for in the graphs around it; `*place` follows. */
const Value *outermost(const Place **place, const Value *value);

/* With its type and shape. NULL unless it is a float32 constant that has elements. `value` may be NULL. */
const Value *find_floats(Constants *constants, const Place *place, const Value *value);

/* The elements of what find_floats() gave. NULL, and a failed rewriter, if they cannot be read. */
float *read_floats(Rewriter *r, const Constants *constants, const Value *found, Arena *arena);
