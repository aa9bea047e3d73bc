#pragma once

#include "job/words.h"
#include <weft/job.h>

/* The preset is one that weft_options_set_preset() has accepted. */
double preset_rate(const WeftPreset *preset);

static inline bool rate_changes(const WeftRateSchedule *schedule) {
    return schedule->warmup || schedule->curve != WEFT_RATE_CONSTANT;
}
