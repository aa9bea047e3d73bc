#pragma once

#include "job/words.h"
#include <weft/job.h>

static inline bool rate_changes(const WeftRateSchedule *schedule) {
    return schedule->warmup || schedule->curve != WEFT_RATE_CONSTANT;
}
