/* Pictures of the window, for scripts. */
#pragma once

#include <gtk/gtk.h>
#include <stdbool.h>

/* Writes the window's latest frame as a PNG. */
bool screenshot_save(GtkWindow *window, const char *path, GError **error);
