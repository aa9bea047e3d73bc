#include "pack/pack.h"

enum {
    QUICK_ROUNDS = 2,
    QUICK_WORK_PER_BUFFER = 200, /* more would cost as much as the rest of a quick schedule */
    SHORTEST_ERA = 16,           /* steps */
};

typedef struct {
    uint32_t first, last;
    size_t offset, end;
} Block;

/* The placed buffers that are live at some time in one span of steps, in order of offset. */
typedef struct {
    Block *blocks;
    uint32_t count;
} Era;

/* Eras are a few lives long, so a buffer meets only its neighbours in time, and is listed once or twice. */
typedef struct {
    Era *eras;
    uint32_t n_eras, shift; /* step >> shift is its era */
    uint64_t round_work;
} Timeline;

/* The lowest offset from `offset` on that is clear of this era's buffers. */
static size_t lowest_in_era(Era era, Life life, size_t offset) {
    for (const Block *block = era.blocks;
         block < era.blocks + era.count && block->offset < offset + life.bytes; block++) {
        size_t in_the_way = -(size_t)((block->first <= life.last) & (life.first <= block->last));
        offset = MAX(offset, block->end & in_the_way);
    }
    return offset;
}

static size_t place_lowest(const Timeline *timeline, Life life) {
    Era *first = timeline->eras + (life.first >> timeline->shift),
        *last = timeline->eras + (life.last >> timeline->shift);
    size_t offset = 0;
    ptrdiff_t n_agreed = 0;
    for (Era *era = first; n_agreed <= last - first; era = era == last ? first : era + 1) {
        size_t clear = lowest_in_era(*era, life, offset);
        n_agreed = clear == offset ? n_agreed + 1 : 1;
        offset = clear;
    }
    for (Era *era = first; era <= last; era++) {
        Block *at = era->blocks + era->count++;
        for (; at > era->blocks && at[-1].offset > offset; at--)
            *at = at[-1];
        *at = (Block){life.first, life.last, offset, offset + life.bytes};
    }
    return offset;
}

static bool start_timeline(Arena *arena, const PackProblem *problem, Timeline *timeline) {
    uint64_t total_steps = 0, count = 1;
    for (const Life *life = problem->lives; life < problem->lives + problem->n_lives; life++)
        if (life->bytes) {
            total_steps += life->last - life->first + 1;
            count++;
        }
    while (1ull << timeline->shift < MAX(4 * total_steps / count, SHORTEST_ERA))
        timeline->shift++;
    timeline->n_eras = (problem->n_steps >> timeline->shift) + 1;
    timeline->eras = ARENA_NEW(arena, Era, timeline->n_eras);
    Block *room = ARENA_NEW(arena, Block, 2 * count + (total_steps >> timeline->shift));
    if (arena->refused)
        return false;
    for (const Life *life = problem->lives; life < problem->lives + problem->n_lives; life++)
        for (uint32_t era = life->first >> timeline->shift;
             life->bytes && era <= life->last >> timeline->shift; era++)
            timeline->round_work += 8 + timeline->eras[era].count++;
    for (uint32_t era = 0; era < timeline->n_eras; room += timeline->eras[era++].count)
        timeline->eras[era].blocks = room;
    return true;
}

bool pack_first_fit(const PackProblem *problem, unsigned rounds, Budget *budget, Placement *best) {
    SCOPED_ARENA(scratch);
    uint32_t count = 0;
    Timeline timeline = {0};
    Keyed *queue = ARENA_NEW(&scratch, Keyed, 2 * problem->n_lives);
    size_t *offsets = ARENA_NEW(&scratch, size_t, problem->n_lives);
    if (!start_timeline(&scratch, problem, &timeline))
        return false;
    for (uint32_t b = 0; b < problem->n_lives; b++)
        if (problem->lives[b].bytes)
            queue[count++] = (Keyed){problem->lives[b].first, b};
    keyed_sort(queue, queue + count, count);
    for (uint32_t i = 0; i < count; i++)
        queue[i].key = ~problem->lives[queue[i].id].bytes;
    for (; rounds > 0 && best->arena > problem->peak && budget->work > timeline.round_work; rounds--) {
        budget_spend(budget, timeline.round_work);
        keyed_sort(queue, queue + count, count);
        for (uint32_t era = 0; era < timeline.n_eras; era++)
            timeline.eras[era].count = 0;
        size_t arena = 0;
        for (uint32_t i = 0; i < count; i++) {
            Life life = problem->lives[queue[i].id];
            size_t offset = offsets[queue[i].id] = place_lowest(&timeline, life);
            arena = MAX(arena, offset + life.bytes);
            queue[i].key = offset + life.bytes > problem->peak ? i / 4 : i;
        }
        if (arena < best->arena) {
            copy_bytes(best->offsets, offsets, problem->n_lives * sizeof *offsets);
            best->arena = arena;
        }
    }
    return true;
}

/* First fit suits short lives, as in inference; the skyline suits the nested lives of training. */
bool pack_quickly(const PackProblem *problem, Placement *out) {
    SCOPED_ARENA(scratch);
    Budget budget = {(uint64_t)QUICK_WORK_PER_BUFFER * problem->n_lives};
    Placement other = {ARENA_NEW(&scratch, size_t, problem->n_lives)};
    out->arena = SIZE_MAX;
    if (!other.offsets || !pack_first_fit(problem, QUICK_ROUNDS, &budget, out))
        return false;
    if (out->arena - problem->peak <= problem->peak / 200)
        return true;
    if (!pack_skyline(problem, &other))
        return false;
    if (other.arena < out->arena) {
        copy_bytes(out->offsets, other.offsets, problem->n_lives * sizeof *out->offsets);
        out->arena = other.arena;
    }
    return true;
}
