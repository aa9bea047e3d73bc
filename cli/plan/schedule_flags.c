/* --order, --time-limit and --plan-for. Commands that run a model list them too,
 * so that they run what `plan` reports. */
#include "commands.h"

#include <weft/plan.h>

static const char *effort;
static double time_limit;
static int64_t workers;

enum { MOST_WORKERS = 4096 };

WeftStatus schedule_options_from_flags(WeftEffort usual, WeftScheduleOptions *out, WeftError *error) {
    bool limited = flag_was_given("time-limit");
    *out = (WeftScheduleOptions){limited ? WEFT_EFFORT_EXACT : usual, .time_limit = time_limit,
                                 .workers = (unsigned)workers};
    if (workers > MOST_WORKERS)
        return error_set(error, WEFT_INVALID, "--plan-for takes at most %d workers", MOST_WORKERS);
    if (limited && time_limit == 0)
        return error_set(error, WEFT_INVALID,
                         "--time-limit must be above 0; --order quick does not search at all");
    if (!effort)
        return WEFT_OK;
    if (!same_text(effort, "quick") && !same_text(effort, "exact") && !same_text(effort, "auto"))
        return error_set(error, WEFT_INVALID, "--order is quick, exact or auto, not '%s'", effort);
    out->effort = same_text(effort, "quick")   ? WEFT_EFFORT_QUICK
                  : same_text(effort, "exact") ? WEFT_EFFORT_EXACT
                                               : WEFT_EFFORT_AUTO;
    if (limited && out->effort != WEFT_EFFORT_EXACT)
        return error_set(error, WEFT_INVALID, "--time-limit bounds the exact search, which --order %s %s",
                         effort, out->effort == WEFT_EFFORT_QUICK ? "leaves out" : "bounds by itself");
    return WEFT_OK;
}

static WeftStatus configure(Session *session, WeftError *error) {
    WeftScheduleOptions options;
    TRY(schedule_options_from_flags(WEFT_EFFORT_AUTO, &options, error));
    options.spare_arena = options.effort != WEFT_EFFORT_EXACT && !flag_was_given("memory-limit");
    weft_options_set_schedule(session->options, &options);
    return WEFT_OK;
}

const FlagGroup schedule_flags = {
    "Scheduling",
    (const Flag[]){
        {"order", FLAG_TEXT, &effort, "quick|exact|auto",
         "exact searches for the least memory and its proof, auto for 2% of a run's time (default: auto for models, exact for task graphs)"},
        {"time-limit", FLAG_NUMBER, &time_limit, "SECONDS",
         "search exactly for this long, instead of a fixed amount that always gives the same plan"},
        {"plan-for", FLAG_COUNT, &workers, "N",
         "take the plan that N workers would get (default: as many as --threads)"},
        {0},
    },
    .configure = configure,
};
