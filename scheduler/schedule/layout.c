#include "schedule/layout.h"

#include "schedule/timing.h"

/* How many steps a life may be prolonged by. Branches that could run together lie close in the order. */
enum { MOST_EXTRA_STEPS = 32 };

/* Limits on the live bytes after prolonging, in percent of the tight arena. Packing loses a little, so the
 * first may not fit. */
static const unsigned ceilings[] = {110, 100};

typedef struct {
    const Ordered *ordered;
    const Leeway *leeways;
    Life *lives; /* prolonged */
    size_t *profile;
    Keyed *by_size;
} Prolonger;

static bool link_layout(Arena *arena, const Ordered *ordered, ArenaLayout *layout) {
    return steps_build(arena, ordered, layout->placement.offsets, &layout->steps) &&
           steps_critical_path(ordered->graph, &layout->steps, &layout->critical_path);
}

/* Keeps a buffer live past the tasks that would delay the run if they had to wait for its bytes. */
static bool prolong(Prolonger *prolonger, uint32_t buffer, size_t ceiling) {
    const Ordered *ordered = prolonger->ordered;
    Life *life = &prolonger->lives[buffer];
    uint64_t released = 0;
    EACH (user, ordered->problem->users[buffer])
        released = MAX(released, prolonger->leeways[*user].earliest_end);
    uint32_t last = life->last, end = MIN(last + 1 + MOST_EXTRA_STEPS, ordered->problem->n_tasks);
    for (uint32_t step = last + 1; step < end && prolonger->profile[step] + life->bytes <= ceiling; step++)
        if (prolonger->leeways[ordered->order[step]].latest_start < released)
            life->last = step;
    for (uint32_t step = last + 1; step <= life->last; step++)
        prolonger->profile[step] += life->bytes;
    return life->last > last;
}

/* Small buffers go first, since each costs an edge whatever its size. Returns the new peak, or 0 if nothing
 * changed. */
static size_t prolong_all(Prolonger *prolonger, size_t ceiling) {
    const Problem *problem = prolonger->ordered->problem;
    copy_bytes(prolonger->lives, prolonger->ordered->lives, problem->n_buffers * sizeof(Life));
    lives_profile(prolonger->lives, problem->n_buffers, problem->n_tasks, prolonger->profile);
    bool changed = false;
    for (uint32_t i = 0; i < problem->n_buffers; i++)
        changed |= prolong(prolonger, prolonger->by_size[i].id, ceiling);
    return changed ? lives_profile(prolonger->lives, problem->n_buffers, problem->n_tasks, prolonger->profile)
                   : 0;
}

static bool spend_spare_arena(Arena *arena, Prolonger *prolonger, ArenaLayout *layout) {
    const Problem *problem = prolonger->ordered->problem;
    uint32_t n = problem->n_buffers;
    size_t tight = layout->placement.arena;
    ArenaLayout trial = *layout;
    trial.placement.offsets = ARENA_NEW(arena, size_t, n);
    prolonger->lives = ARENA_NEW(arena, Life, n);
    prolonger->by_size = ARENA_NEW(arena, Keyed, 2 * n);
    if (arena->refused)
        return false;
    for (uint32_t b = 0; b < n; b++)
        prolonger->by_size[b] = (Keyed){problem->demands[b].bytes, b};
    keyed_sort(prolonger->by_size, prolonger->by_size + n, n);
    for (size_t i = 0; i < COUNT(ceilings); i++) {
        PackProblem packing = {prolonger->lives, n, problem->n_tasks,
                               prolong_all(prolonger, tight * ceilings[i] / 100)};
        if (packing.peak == 0)
            break;
        if (!pack_quickly(&packing, &trial.placement))
            return false;
        if (trial.placement.arena > tight + tight / 10)
            continue;
        if (!link_layout(arena, prolonger->ordered, &trial))
            return false;
        if (trial.critical_path < layout->critical_path)
            *layout = trial;
        break;
    }
    return true;
}

/* ---- For many workers ---- */

/* The arena may grow by this part of itself for each worker, until it is twice as large. */
enum { FEW_WORKERS = 2, WORKERS_TO_DOUBLE = 16 };

/* Many workers have many tasks under way at once, on or off the critical path. So all lives are prolonged, a
 * step at a time, while there is room. Returns the new peak. */
static size_t prolong_evenly(const PackProblem *tight, size_t ceiling, Life *lives, size_t *profile) {
    copy_bytes(lives, tight->lives, tight->n_lives * sizeof *lives);
    lives_profile(lives, tight->n_lives, tight->n_steps, profile);
    for (int round = 0; round < MOST_EXTRA_STEPS; round++)
        for (Life *life = lives; life < lives + tight->n_lives; life++)
            if (life->last + 1 < tight->n_steps && profile[life->last + 1] + life->bytes <= ceiling)
                profile[++life->last] += life->bytes;
    return lives_profile(lives, tight->n_lives, tight->n_steps, profile);
}

static bool spread_for_workers(Arena *arena, const PackProblem *tight, unsigned workers, size_t *profile,
                               Placement *placement) {
    Life *lives = ARENA_NEW(arena, Life, tight->n_lives);
    Placement trial = {ARENA_NEW(arena, size_t, tight->n_lives)};
    if (!lives || !trial.offsets)
        return false;
    size_t spare = placement->arena / WORKERS_TO_DOUBLE * MIN(workers, WORKERS_TO_DOUBLE);
    for (size_t quarters = 3; quarters > 0; quarters--) { /* packing loses some of it */
        PackProblem packing = {
            lives, tight->n_lives, tight->n_steps,
            prolong_evenly(tight, placement->arena + spare / 4 * quarters, lives, profile)};
        if (!pack_quickly(&packing, &trial))
            return false;
        if (trial.arena <= placement->arena + spare) {
            *placement = trial;
            break;
        }
    }
    return true;
}

/* ---- Parts ---- */

static bool has_parts(const WeftTaskGraph *graph) {
    EACH (buffer, graph->buffers)
        if (buffer->part)
            return true;
    return false;
}

/* Numbers anew the steps at which these lives start or end, and returns how many there are. Packing a part
 * then takes time for its own buffers only. `ends` has room for four for each life. */
static uint32_t skip_idle_steps(Life *lives, uint32_t count, Keyed *ends) {
    for (uint32_t i = 0; i < 2 * count; i++)
        ends[i] = (Keyed){i % 2 ? lives[i / 2].last : lives[i / 2].first, i};
    keyed_sort(ends, ends + (size_t)2 * count, 2 * count);
    uint32_t step = 0;
    for (uint32_t i = 0; i < 2 * count; i++) {
        step += i > 0 && ends[i].key != ends[i - 1].key;
        Life *life = &lives[ends[i].id / 2];
        *(ends[i].id % 2 ? &life->last : &life->first) = step;
    }
    return step + 1;
}

/* Packs each part by itself, above the one before. */
static bool pack_parts(const Ordered *ordered, size_t *profile, Placement *out) {
    SCOPED_ARENA(scratch);
    uint32_t n = (uint32_t)ordered->graph->buffers.count;
    Keyed *by_part = ARENA_NEW(&scratch, Keyed, 2 * n), *ends = ARENA_NEW(&scratch, Keyed, (size_t)4 * n);
    Life *lives = ARENA_NEW(&scratch, Life, n);
    Placement part = {ARENA_NEW(&scratch, size_t, n)};
    if (scratch.refused)
        return false;
    for (uint32_t b = 0; b < n; b++)
        by_part[b] = (Keyed){ordered->graph->buffers.items[b].part, b};
    keyed_sort(by_part, by_part + n, n);
    for (uint32_t first = 0, count; first < n; first += count) {
        for (count = 0; first + count < n && by_part[first + count].key == by_part[first].key; count++)
            lives[count] = ordered->lives[by_part[first + count].id];
        PackProblem packing = {lives, count, skip_idle_steps(lives, count, ends)};
        packing.peak = lives_profile(lives, count, packing.n_steps, profile);
        if (!pack_quickly(&packing, &part))
            return false;
        for (uint32_t i = 0; i < count; i++)
            out->offsets[by_part[first + i].id] = lives[i].bytes ? out->arena + part.offsets[i] : 0;
        out->arena += part.arena;
    }
    return true;
}

bool lay_out_arena(Arena *arena, const Ordered *ordered, Budget *budget, const WeftScheduleOptions *options,
                   ArenaLayout *out) {
    bool spare_arena = options->spare_arena;
    const Problem *problem = ordered->problem;
    PackProblem packing = {ordered->lives, problem->n_buffers, MAX(problem->n_tasks, 1)};
    Leeway *leeways = ARENA_NEW(arena, Leeway, problem->n_tasks);
    size_t *profile = ARENA_NEW(arena, size_t, packing.n_steps + 1);
    *out = (ArenaLayout){.placement = {ARENA_NEW(arena, size_t, problem->n_buffers)}};
    if (arena->refused)
        return false;
    packing.peak = lives_profile(packing.lives, packing.n_lives, packing.n_steps, profile);
    out->critical_path_without_reuse = find_leeways(ordered, leeways);
    if (spare_arena && has_parts(ordered->graph))
        return pack_parts(ordered, profile, &out->placement) && link_layout(arena, ordered, out);
    if (spare_arena && options->workers > FEW_WORKERS)
        return pack_quickly(&packing, &out->placement) &&
               spread_for_workers(arena, &packing, options->workers, profile, &out->placement) &&
               link_layout(arena, ordered, out);
    if (!pack_quickly(&packing, &out->placement) ||
        (budget && !pack_searching(&packing, budget, &out->placement)) || !link_layout(arena, ordered, out))
        return false;
    uint64_t delay = out->critical_path - out->critical_path_without_reuse;
    if (!spare_arena || delay <= out->critical_path / 100)
        return true;
    return spend_spare_arena(arena, &(Prolonger){ordered, leeways, .profile = profile}, out);
}
