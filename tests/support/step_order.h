/* Legal orders of a schedule's tiles that are as far from the usual one as can be. */
#pragma once

#include "support/test.h"
#include <stdlib.h>
#include <weft/scheduler.h>

typedef void TileVisitor(void *context, WeftTaskId task, uint32_t tile);

/* Of the steps that are ready, seed 0 always takes the latest. Any other seed ranks the steps at random, so
 * each may be held back for as long as the edges allow. A step's own tiles go backwards. */
static inline void visit_tiles_out_of_order(const WeftSchedule *schedule, uint64_t seed, TileVisitor *visit,
                                            void *context) {
    size_t count = 0, n_ready = 0, n_visited = 0;
    WeftStep step;
    while (weft_schedule_step(schedule, count, &step))
        count++;
    struct {
        uint64_t rank;
        size_t waiting, ready;
    } *steps = calloc(count + 1, sizeof *steps);
    for (size_t s = 0; weft_schedule_step(schedule, s, &step); s++) {
        steps[s].rank = seed ? test_random(&seed) : s;
        for (size_t i = 0; i < step.n_followers; i++)
            steps[step.followers[i]].waiting++;
        if (!steps[s].waiting)
            steps[n_ready++].ready = s;
    }
    for (; n_ready; n_visited++) {
        size_t best = 0;
        for (size_t i = 1; i < n_ready; i++)
            best = steps[steps[i].ready].rank > steps[steps[best].ready].rank ? i : best;
        weft_schedule_step(schedule, steps[best].ready, &step);
        steps[best].ready = steps[--n_ready].ready;
        for (uint32_t i = step.n_tiles; i-- > 0;)
            visit(context, step.task, step.first_tile + i);
        for (size_t i = 0; i < step.n_followers; i++)
            if (--steps[step.followers[i]].waiting == 0)
                steps[n_ready++].ready = step.followers[i];
    }
    free(steps);
    ck_assert_uint_eq(n_visited, count);
}
