/* weft_options_free_batch(): running a model on another batch than it declares. */
#pragma once

#include "ir/builder.h"
#include <weft/program.h>

void free_declared_batch(WeftProgram *program);

/* An exporter that traced one batch writes its size into each Reshape. If the batch is freed, this puts the
 * real size at the front of `shape`, which may still have a -1. */
void stretch_to_batch(const Builder *b, const Node *reshape, Shape *shape);
