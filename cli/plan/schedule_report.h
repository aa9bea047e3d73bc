/* What `weft plan` says about a schedule. */
#pragma once

#include "frame/report.h"
#include <weft/graph.h>
#include <weft/plan.h>

/* Adds its fields to `object`. Without measured times, estimates stand in. */
WeftStatus schedule_to_json(WeftTimedPlan plan, json_t *object, WeftError *error);

/* Only the simulated speed-ups, of plans that run one after another; and the lines that say the same. */
WeftStatus speedups_to_json(const WeftTimedPlan *plans, size_t count, json_t *object, WeftError *error);
void print_speedups(const json_t *object);

/* The first lines of the report: peak, bound and arena. */
void print_memory(const WeftSchedule *schedule);

/* The rest: parallelism, and what is live at the peak. */
WeftStatus print_details(WeftTimedPlan plan, WeftError *error);

/* Every task. A model gives its planned graph too, which tells apart the tasks that one node has become. */
void print_order(const WeftSchedule *schedule, const WeftGraph *planned);

/* One line of the report. */
void print_plan_row(const char *title, const char *format, ...) PRINTF_LIKE(2, 3);
