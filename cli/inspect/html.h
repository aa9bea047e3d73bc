/* The parts of a report. Each writes whole elements, with nothing that needs a script or another file. */
#pragma once

#include "inspect/history.h"

/* Safe between tags and in a quoted attribute. A long text is cut. */
void html_text(FILE *page, const char *text);

void html_open_section(FILE *page, const char *title, const char *format, ...) PRINTF_LIKE(3, 4);
void html_close_section(FILE *page);

/* Any command's --json result, as nested tables. */
void html_json(FILE *page, json_t *value);

/* ---- timeline.c, charts.c, curves.c and schedule.c ---- */

void html_timeline(FILE *page, const History *history, const RecordedRun *run);
void html_ranks(FILE *page, const RecordedRun *run);
void html_memory_curve(FILE *page, const WeftGraph *plan);

/* The first job is the report's own, and needs no name. */
void html_training(FILE *page, const History *const jobs[], const char *const names[], size_t count);

/* Whole sections. */
void html_schedule(FILE *page, const WeftGraph *plan);
void html_memory(FILE *page, const WeftGraph *plan, bool is_of_stages);
