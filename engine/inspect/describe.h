/* Parts of the IR in words. Texts live in the arena, and are NULL if memory ran out. */
#pragma once

#include "ir/graph.h"

enum { MOST_LISTED = 16 }; /* a longer list ends with an ellipsis */

/* "f32[batch,3]". `dim_names` may be NULL. */
char *describe_type(Arena *arena, WeftType type, const Shape *shape, const char *const dim_names[]);

char *describe_attribute(Arena *arena, const Attr *attr);

/* The contents of a small constant; empty for any other value. */
char *describe_literal(Arena *arena, const Value *value);

bool multiplies_matrices(const char *type);
bool has_bodies(const Node *node);

/* The node of the model that does most of `node`'s work; NULL if it has no origin. */
const Node *main_origin(const Node *node);

/* What an initializer or a Constant node of a model holds; NULL for any other value. */
const Stored *stored_contents(const Value *value);

/* Of a planned node. Empty where there is but one plain way. */
const char *describe_algorithm(Arena *arena, const Node *node, bool has_work);
