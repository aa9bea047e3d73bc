/* The graph, under the controls for its stage, colours, folding and zoom. */
#pragma once

#include "model/scene.h"
#include <adwaita.h>

#define WEFT_TYPE_GRAPH_PANE weft_graph_pane_get_type()
G_DECLARE_FINAL_TYPE(WeftGraphPane, weft_graph_pane, WEFT, GRAPH_PANE, AdwBin)

void weft_graph_pane_bind(WeftGraphPane *self, WeftDocument *document);
WeftScene *weft_graph_pane_scene(WeftGraphPane *self);

/* The actions that its controls use. They are to be put where they reach the whole window, as "graph". */
GActionGroup *weft_graph_pane_actions(WeftGraphPane *self);
