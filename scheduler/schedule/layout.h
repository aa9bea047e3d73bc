/* From an order to an arena and its steps. */
#pragma once

#include "order/budget.h"
#include "pack/pack.h"
#include "schedule/schedule.h"

typedef struct {
    Placement placement;
    Steps steps;
    uint64_t critical_path, critical_path_without_reuse;
} ArenaLayout;

/* Packs the lives, and searches for a tighter arena if given a budget. With `spare_arena`, it then trades up
 * to a tenth more arena for a shorter critical path; or, if the buffers have parts, keeps those apart.
 * The result lives in `arena`. False if memory ran out. */
bool lay_out_arena(Arena *arena, const Ordered *ordered, Budget *budget, const WeftScheduleOptions *options,
                   ArenaLayout *out);
