/* What `weft plan` says about a schedule. */
#pragma once

#include "frame/report.h"
#include <weft/scheduler.h>

/* Adds its fields to `object`. */
WeftStatus schedule_to_json(const WeftSchedule *schedule, json_t *object, WeftError *error);

/* The first lines of the report: peak, bound and arena. */
void print_memory(const WeftSchedule *schedule);

/* The rest: parallelism, what is live at the peak and, if asked for, the order. */
WeftStatus print_details(const WeftSchedule *schedule, bool with_order, WeftError *error);

/* One line of the report. */
void print_plan_row(const char *title, const char *format, ...) PRINTF_LIKE(2, 3);
