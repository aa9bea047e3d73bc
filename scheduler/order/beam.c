#include "order/beam.h"

#include "base/hash.h"
#include "order/prefix.h"
#include <limits.h>
#include <stdlib.h>

enum { MOST_BYTES = 128 << 20 }; /* a search that needs more gives up */

typedef struct {
    size_t live;
    uint64_t hash;
    Prefix *prefix;
} Entry;

/* The prefixes of one length. */
typedef struct {
    Entry *entries; /* room for twice the width, once there are any */
    uint32_t count;
    bool full;
    size_t most_live; /* if full: of those that were kept */
} Level;

/* A prefix that was expanded: enough to replay the choices that led to it. */
typedef struct {
    uint32_t origin, task;
} Choice;

typedef struct {
    Arena *arena;
    Stepper stepper;
    uint32_t width;
    Level *levels;
    Budget *budget;
    ARRAY(Choice) choices;
    ARRAY(Prefix *) spare_prefixes;
    ARRAY(Entry *) spare_entries;
    Prefix *child; /* the one being built */
    bool dropped_any;
} Beam;

static int compare_entries(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    if (a->live != b->live)
        return a->live < b->live ? -1 : 1;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    uint64_t from_a = (uint64_t)a->prefix->origin << 32 | a->prefix->last;
    uint64_t from_b = (uint64_t)b->prefix->origin << 32 | b->prefix->last;
    return (from_a > from_b) - (from_a < from_b);
}

/* Drops repeats, and all but the best. */
static bool thin_out(Beam *beam, Level *level) {
    if (level->count > 1)
        qsort(level->entries, level->count, sizeof(Entry), compare_entries);
    beam->stepper.work += 24 * level->count;
    uint32_t kept = MIN(level->count, 1);
    for (uint32_t i = 1; i < level->count; i++) {
        Entry entry = level->entries[i], previous = level->entries[kept - 1];
        bool repeat = entry.hash == previous.hash && !memcmp(entry.prefix->bits, previous.prefix->bits,
                                                             beam->stepper.n_words * sizeof(uint64_t));
        if (!repeat && kept < beam->width) {
            level->entries[kept++] = entry;
            continue;
        }
        if (!repeat) {
            beam->dropped_any = level->full = true;
            level->most_live = previous.live;
        }
        if (!ARRAY_PUSH(beam->arena, &beam->spare_prefixes, entry.prefix))
            return false;
    }
    level->count = kept;
    return true;
}

/* Moves `child` into its level, if it is good enough. */
static bool admit_child(Beam *beam) {
    Prefix *child = beam->child;
    Level *level = &beam->levels[child->n_done];
    if (level->full && child->live > level->most_live)
        return true;
    if (!level->entries)
        level->entries = beam->spare_entries.count ? beam->spare_entries.items[--beam->spare_entries.count]
                                                   : ARENA_NEW(beam->arena, Entry, 2 * beam->width);
    beam->child = beam->spare_prefixes.count ? beam->spare_prefixes.items[--beam->spare_prefixes.count]
                                             : arena_alloc(beam->arena, 1, prefix_size(&beam->stepper));
    if (!level->entries || !beam->child)
        return false;
    Hash hash = hash_bytes((Hash){beam->width}, child->bits, beam->stepper.n_words * sizeof(uint64_t));
    level->entries[level->count++] = (Entry){child->live, hash.high, child};
    return level->count < 2 * beam->width || thin_out(beam, level);
}

static bool may_go_on(Beam *beam) {
    bool affordable = budget_spend(beam->budget, beam->stepper.work);
    beam->stepper.work = 0;
    return affordable && beam->arena->reserved <= MOST_BYTES;
}

static bool expand(Beam *beam, Prefix *prefix) {
    Stepper *stepper = &beam->stepper;
    const int *priorities = stepper->problem->priorities;
    if (!ARRAY_PUSH(beam->arena, &beam->choices, (Choice){prefix->origin, prefix->last}))
        return false;
    int highest = INT_MIN;
    for (uint32_t t = 0; priorities && (t = prefix_next_ready(stepper, prefix, t)) != NO_ID; t++)
        highest = MAX(highest, priorities[t]);
    for (uint32_t t = 0; (t = prefix_next_ready(stepper, prefix, t)) != NO_ID && may_go_on(beam); t++) {
        if (priorities && priorities[t] < highest)
            continue;
        memcpy(beam->child, prefix, prefix_size(stepper));
        stepper->work += stepper->n_words;
        if (!prefix_run(stepper, beam->child, t))
            continue;
        prefix_run_forced(stepper, beam->child);
        beam->child->origin = beam->choices.count - 1;
        beam->child->last = t;
        if (!admit_child(beam))
            return false;
    }
    return ARRAY_PUSH(beam->arena, &beam->spare_prefixes, prefix);
}

/* Forced moves are not recorded, since they come out the same again. The choices are gathered at the end of
 * `order`, where the replay reaches each only after it has been read. */
static void replay(Beam *beam, const Prefix *whole, uint32_t *order) {
    Stepper *stepper = &beam->stepper;
    uint32_t n = stepper->problem->n_tasks, first = n;
    for (Choice choice = {whole->origin, whole->last}; choice.task != NO_ID;
         choice = beam->choices.items[choice.origin])
        order[--first] = choice.task;
    stepper->order = order;
    prefix_start(stepper, beam->child);
    prefix_run_forced(stepper, beam->child);
    for (uint32_t i = first; i < n; i++) {
        prefix_run(stepper, beam->child, order[i]);
        prefix_run_forced(stepper, beam->child);
    }
}

static BeamOutcome advance(Beam *beam) {
    uint32_t n = beam->stepper.problem->n_tasks;
    for (Level *level = beam->levels; !beam->levels[n].count; level++) {
        if (level == beam->levels + n)
            return beam->dropped_any ? BEAM_UNDECIDED : BEAM_IMPOSSIBLE;
        if (!thin_out(beam, level))
            return BEAM_NO_MEMORY;
        for (uint32_t i = 0; i < level->count && !beam->levels[n].count; i++) {
            if (!expand(beam, level->entries[i].prefix))
                return BEAM_NO_MEMORY;
            if (!may_go_on(beam))
                return BEAM_UNDECIDED;
        }
        if (level->entries && !ARRAY_PUSH(beam->arena, &beam->spare_entries, level->entries))
            return BEAM_NO_MEMORY;
    }
    return BEAM_FOUND;
}

BeamOutcome beam_search(const Problem *problem, size_t ceiling, uint32_t width, Budget *budget,
                        uint32_t *order, size_t *bound) {
    SCOPED_ARENA(scratch);
    Beam beam = {&scratch,
                 {problem, CEIL_DIV(problem->n_tasks, 64), ceiling, SIZE_MAX},
                 width,
                 ARENA_NEW(&scratch, Level, problem->n_tasks + 1),
                 budget};
    beam.child = arena_alloc(&scratch, 1, prefix_size(&beam.stepper));
    if (scratch.refused)
        return BEAM_NO_MEMORY;
    prefix_start(&beam.stepper, beam.child);
    prefix_run_forced(&beam.stepper, beam.child);
    beam.child->last = NO_ID;
    BeamOutcome outcome = admit_child(&beam) ? advance(&beam) : BEAM_NO_MEMORY;
    if (outcome == BEAM_FOUND)
        replay(&beam, beam.levels[problem->n_tasks].entries[0].prefix, order);
    *bound = beam.stepper.least_refused;
    return outcome;
}
