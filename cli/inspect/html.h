/* The parts of a report. Each writes whole elements, with nothing that needs a script or another file. */
#pragma once

#include "inspect/history.h"

/* Safe between tags and in a quoted attribute. A long text is cut. */
void html_text(FILE *page, const char *text);

void html_open_section(FILE *page, const char *title, const char *format, ...) PRINTF_LIKE(3, 4);
void html_close_section(FILE *page);

/* Any command's --json result, as nested tables. */
void html_json(FILE *page, json_t *value);

/* ---- charts.c ---- */

void html_timeline(FILE *page, const History *history, const RecordedRun *run);
void html_memory_curve(FILE *page, const WeftGraph *plan);
void html_loss_curve(FILE *page, const History *history);
