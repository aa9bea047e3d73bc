/* What the command line asks of the first window: a file, a job, a selection, and perhaps a screenshot. */
#pragma once

#include "weft-window.h"

typedef struct {
    char *path, *screenshot, *stage, *select, *page, *colour, *against;
    GStrv rivals;
    gboolean runs, marks_changes, is_dark, shows_version;
    Recipe recipe;

    WeftWindow *window;
    bool has_chosen; /* the stage, the selection and the page */
    int calm_frames;
    int exit_status;
} Launch;

/* Needs no display. */
bool launch_parse(Launch *launch, char **arguments, GError **error);
void launch_clear(Launch *launch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Launch, launch_clear)

/* With a screenshot, the window closes once that is saved. */
void launch_begin(Launch *launch, WeftWindow *window);

/* Says so on standard error, and returns the exit status. */
int refuse(const char *message);
