/* Graphs and pictures for tests. */
#pragma once

#include "support/text_model.h"
#include <weft/dot.h>

/* Takes over `model`. */
const WeftGraph *graph_of(WeftModel *model);

/* `layers` blocks of 8 nodes, named as PyTorch does, or else not at all. */
WeftModel *layered_model(int layers, bool has_scopes);

/* These take over the graphs, and the view. */
WeftView *view_of(const WeftGraph *graph, const WeftGraph *before);
WeftPicture *picture_of(WeftView *view, WeftColouring colouring);

/* The first box with a line that contains `words`; NULL if there is none. */
const WeftBox *box_saying(const WeftPicture *picture, const char *words);
