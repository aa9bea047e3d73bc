/* What several widgets need. */
#pragma once

#include "draw/canvas.h"
#include <adwaita.h>

#define RESOURCES "/org/weft/Weft"

bool is_dark_style(void);

/* A canvas that covers the widget. */
Canvas canvas_of_widget(GtkWidget *widget, GtkSnapshot *snapshot);

/* Calls `handler(widget, ...)` on a signal of a new controller, and returns that for more signals. */
gpointer add_controller(gpointer widget, gpointer controller, const char *signal, GCallback handler);

/* Plain text that gives way in the middle when there is too little room. `css_class` may be NULL. */
GtkWidget *short_label(const char *text, float xalign, const char *css_class);

/* A short bar, filled from 0 to 1. */
GtkWidget *share_bar(double share);

/* Selects that row, or none if it is past the last, and scrolls to it. `list` is a GtkListView. */
void show_row(GtkSingleSelection *selection, GtkWidget *list, guint position);

void enable_action(gpointer action_map, const char *name, bool is_enabled);
bool is_action(GSimpleAction *action, const char *name);

/* Calls `chosen(owner, path)` unless it is dismissed. With a `new_name`, it asks where to save. */
void choose_file(GtkWidget *owner, const char *title, const char *new_name, GCallback chosen);
