/* Shows a scene, and lets the pointer and the keyboard move through it. A secondary click selects, and
 * emits "menu-wanted" with its x and y. */
#pragma once

#include "model/scene.h"
#include <adwaita.h>

#define WEFT_TYPE_GRAPH_VIEW weft_graph_view_get_type()
G_DECLARE_FINAL_TYPE(WeftGraphView, weft_graph_view, WEFT, GRAPH_VIEW, GtkWidget)

void weft_graph_view_bind(WeftGraphView *self, WeftScene *scene);

/* About the middle. */
void weft_graph_view_zoom(WeftGraphView *self, double factor);
void weft_graph_view_fit(WeftGraphView *self);
