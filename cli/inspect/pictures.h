/* What `weft dot` and `weft report` share. */
#pragma once

#include "inspect/history.h"
#include <weft/dot.h>

/* The stage that says most: with collectives, else the backward pass, else as imported. May be NULL. */
const WeftGraph *history_main_graph(const History *history);

/* Gives the view the times of the mean run. */
WeftStatus view_add_history(WeftView *view, const History *history, WeftError *error);

/* In place of that: the critical path of its median run. */
WeftStatus view_add_critical_path(WeftView *view, const History *history, WeftError *error);

/* The file's name, with its folder if the name says nothing. Release with free(). */
char *title_of(const char *path);

/* ---- page.c ---- */

/* In points. A named sheet loses its margins. */
WeftStatus read_page(const char *page, WeftPoint *size, WeftError *error);

/* Says so if the text becomes too small. */
WeftStatus fit_to_page(WeftPicture *picture, WeftPoint size, WeftError *error);

/* `graph` may be NULL. */
bool has_role(const WeftGraph *graph, WeftRole role);
