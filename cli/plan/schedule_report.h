/* What `weft plan` says about a schedule. */
#pragma once

#include "frame/report.h"
#include <weft/graph.h>
#include <weft/scheduler.h>

/* Adds its fields to `object`. */
WeftStatus schedule_to_json(const WeftSchedule *schedule, json_t *object, WeftError *error);

/* The first lines of the report: peak, bound and arena. */
void print_memory(const WeftSchedule *schedule);

/* The rest: parallelism, and what is live at the peak. */
WeftStatus print_details(const WeftSchedule *schedule, WeftError *error);

/* Every task. A model gives its planned graph too, which tells apart the tasks that one node has become. */
void print_order(const WeftSchedule *schedule, const WeftGraph *planned);

/* One line of the report. */
void print_plan_row(const char *title, const char *format, ...) PRINTF_LIKE(2, 3);
