/* The window: its header, its actions, and the workspace of what it has open. */
#pragma once

#include "weft-workspace.h"

#define WEFT_TYPE_WINDOW weft_window_get_type()
G_DECLARE_FINAL_TYPE(WeftWindow, weft_window, WEFT, WINDOW, AdwApplicationWindow)

WeftWindow *weft_window_new(GtkApplication *application);

/* Emits "opened" with a GError or NULL. On failure, the window says why and keeps what it had. */
void weft_window_open_with(WeftWindow *self, const char *path, const Recipe *recipe);

/* NULL while nothing is open. */
WeftWorkspace *weft_window_workspace(WeftWindow *self);
