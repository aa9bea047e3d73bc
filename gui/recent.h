/* The files that were opened lately, kept in the desktop's own list. */
#pragma once

#include <glib.h>

void recent_add(const char *path);

/* Those that still exist, the latest first. */
GStrv recent_paths(void);
