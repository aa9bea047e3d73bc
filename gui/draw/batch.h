/* Rectangles that do not overlap, filled a colour at a time: Cairo's cost is mostly for each fill. */
#pragma once

#include "draw/canvas.h"

typedef GHashTable Batch;

Batch *batch_new(void);
void batch_add(Batch *batch, WeftRect rect, WeftColour colour);

/* Fills them all, and frees the batch. */
void batch_finish(Batch *batch, const Canvas *canvas);
