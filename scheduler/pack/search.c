/* Fits buffers under a capacity by backtracking. Any placement can be pushed down until each buffer rests on
 * another, so it is enough to fill from the bottom: take a buffer that could go lowest, and either put it
 * there or insist that it rests on something yet to be placed. Short searches with varied tastes beat one
 * long one. */
#include "pack/pack.h"

#include "base/hash.h"
#include <math.h>

enum {
    MOST_BUFFERS = 2500, /* the search keeps a list at each depth, and recurses as deep */
    FIRST_FIT_ROUNDS = 40,
    FEWEST_FAILURES = 100, /* before an attempt gives up; now and then it may have more */
};

typedef struct {
    uint32_t first, end; /* in sections: stretches of time during which the same buffers are live */
    size_t bytes;
    size_t low;   /* the top of the placed pieces beneath it; once it is placed, its offset */
    size_t least; /* no lower offset is possible; SIZE_MAX once it is placed */
    bool barred;  /* from going at `low` */
    float appeal;
    uint32_t buffer;
} Piece;

typedef struct {
    size_t unplaced; /* bytes */
    Piece *witness;  /* the last piece known to go low enough to leave room for the rest */
    float trouble;   /* how often there has been none lately */
} Section;

typedef struct {
    Piece *piece;
    size_t low;
    bool barred;
} Undo;

typedef enum { FOCUS_EARLIEST, FOCUS_LATEST, FOCUS_TIGHTEST, FOCUS_TROUBLED, N_FOCUSES } Focus;

typedef struct {
    Piece *pieces;
    Section *sections;
    uint32_t n_pieces, n_sections;
    size_t capacity;
    Piece **lists; /* a stack of the lists of unplaced pieces, each in order of time */
    Undo *undos, *next_undo;
    int64_t failures_left;
    Budget *budget;
    Hash random;
    Focus focus;
} Packer;

static bool pieces_meet(const Piece *a, const Piece *b) {
    return (a->first < b->end) & (b->first < a->end);
}

static void change(Packer *packer, Piece *piece, size_t low, bool barred) {
    *packer->next_undo++ = (Undo){piece, piece->low, piece->barred};
    piece->low = low;
    piece->barred = barred;
}

static void undo_to(Packer *packer, const Undo *mark) {
    while (packer->next_undo > mark) {
        Undo undo = *--packer->next_undo;
        undo.piece->low = undo.low;
        undo.piece->barred = undo.barred;
    }
}

/* A barred piece must rest on another. False if it cannot, or would leave a hole that it could fill itself.
 */
static bool lift_barred(Piece *piece, Piece **list, uint32_t count, size_t level) {
    size_t lowest_bottom = SIZE_MAX, lowest_top = SIZE_MAX;
    for (uint32_t i = 0; i < count && list[i]->first < piece->end; i++)
        if (list[i] != piece && list[i]->end > piece->first) {
            size_t bottom = MAX(list[i]->low, level);
            lowest_bottom = MIN(lowest_bottom, bottom);
            lowest_top = MIN(lowest_top, bottom + list[i]->bytes);
        }
    piece->least = lowest_top;
    return piece->low + piece->bytes > lowest_bottom;
}

static bool has_room(Packer *packer, uint32_t at, Piece **list, uint32_t count) {
    Section *section = &packer->sections[at];
    size_t highest = packer->capacity - section->unplaced;
    if (section->witness->least <= highest)
        return true;
    for (uint32_t i = 0; i < count && list[i]->first <= at; i++)
        if (list[i]->end > at && list[i]->least <= highest) {
            section->witness = list[i];
            return true;
        }
    section->trouble++;
    return false;
}

static bool can_go_at(const Piece *piece, size_t level) {
    return piece->low == level && !piece->barred;
}

static float urgency_of(const Packer *packer, uint32_t at, size_t level) {
    float slack = (float)(packer->capacity - level - packer->sections[at].unplaced) / (float)packer->capacity;
    switch (packer->focus) {
    case FOCUS_EARLIEST:
        return -(float)at;
    case FOCUS_LATEST:
        return (float)at;
    case FOCUS_TIGHTEST:
        return -slack;
    default:
        return (1 + packer->sections[at].trouble) / (slack + 0.01f);
    }
}

/* Of the sections in which a piece could go at this level, the one to settle first. */
static uint32_t pick_section(const Packer *packer, Piece **list, uint32_t count, size_t level) {
    uint32_t picked = 0, at = 0;
    float most = -INFINITY;
    for (uint32_t i = 0; i < count; i++) {
        if (!can_go_at(list[i], level))
            continue;
        for (at = MAX(at, list[i]->first); at < list[i]->end; at++) {
            float urgency = urgency_of(packer, at, level);
            if (urgency > most) {
                most = urgency;
                picked = at;
            }
        }
    }
    return picked;
}

static Piece *best_in_section(Piece **list, uint32_t count, size_t level, uint32_t at) {
    Piece *best = NULL;
    for (uint32_t i = 0; i < count && list[i]->first <= at; i++)
        if (can_go_at(list[i], level) && list[i]->end > at && (!best || list[i]->appeal > best->appeal))
            best = list[i];
    return best;
}

/* The piece to decide on next; NULL if the pieces cannot fit any more. */
static Piece *choose(Packer *packer, Piece **list, uint32_t count, uint32_t end) {
    size_t level = SIZE_MAX;
    for (uint32_t i = 0; i < count; i++) {
        list[i]->least = list[i]->low;
        level = MIN(level, list[i]->barred ? SIZE_MAX : list[i]->low);
    }
    if (!budget_spend(packer->budget, 2 * count + end - list[0]->first) || level == SIZE_MAX)
        return NULL;
    for (uint32_t i = 0; i < count; i++)
        if ((list[i]->barred && !lift_barred(list[i], list, count, level)) ||
            list[i]->least + list[i]->bytes > packer->capacity)
            return NULL;
    for (uint32_t at = list[0]->first; at < end; at++)
        if (!has_room(packer, at, list, count))
            return NULL;
    return best_in_section(list, count, level, pick_section(packer, list, count, level));
}

/* Two pieces of one span can swap places when stacked, and the other way up has already failed. */
static bool stays_barred(const Piece *piece, const Piece *placed) {
    return piece->barred && piece->low == placed->low && piece->first == placed->first &&
           piece->end == placed->end;
}

static bool fit_all(Packer *packer, Piece **list, uint32_t count);

static bool fit_with(Packer *packer, Piece *placed, Piece **list, uint32_t count) {
    const Undo *mark = packer->next_undo;
    Piece **rest = packer->lists;
    size_t top = placed->low + placed->bytes;
    for (uint32_t i = 0; i < count; i++) {
        if (list[i] == placed)
            continue;
        *packer->lists++ = list[i];
        if (pieces_meet(list[i], placed) && list[i]->low < top)
            change(packer, list[i], top, stays_barred(list[i], placed));
    }
    placed->least = SIZE_MAX;
    for (uint32_t at = placed->first; at < placed->end; at++)
        packer->sections[at].unplaced -= placed->bytes;
    bool fits = fit_all(packer, rest, count - 1);
    for (uint32_t at = placed->first; at < placed->end; at++)
        packer->sections[at].unplaced += placed->bytes;
    packer->lists = rest;
    if (!fits)
        undo_to(packer, mark);
    return fits;
}

static bool fit_stretch(Packer *packer, Piece **list, uint32_t count, uint32_t end) {
    for (Piece *piece; packer->failures_left > 0 && (piece = choose(packer, list, count, end));) {
        if (fit_with(packer, piece, list, count))
            return true;
        change(packer, piece, piece->low, true);
    }
    packer->failures_left--;
    return false;
}

/* Counts the leading pieces that overlaps join, and sets `*end` to the section after them. */
static uint32_t measure_stretch(Piece **list, uint32_t count, uint32_t *end) {
    uint32_t length = 1;
    for (*end = list[0]->end; length < count && list[length]->first < *end; length++)
        *end = MAX(*end, list[length]->end);
    return length;
}

/* Stretches of time that no unplaced piece joins are fitted apart, so a failure in one retries no other. */
static bool fit_all(Packer *packer, Piece **list, uint32_t count) {
    for (uint32_t length, end; count > 0; list += length, count -= length) {
        length = measure_stretch(list, count, &end);
        if (!fit_stretch(packer, list, length, end))
            return false;
    }
    return true;
}

/* A logarithm drawn straight between powers of two. Unlike libm's, it is the same on every machine. */
static float rough_log(float x) {
    int exponent;
    float fraction = frexpf(x, &exponent);
    return (float)exponent + 2 * fraction;
}

static float draw(Packer *packer) {
    packer->random = hash_word(packer->random, 0);
    return (float)(packer->random.high >> 40) / (1 << 24);
}

/* Each attempt has its own taste for long, large and troubled pieces. */
static void start_attempt(Packer *packer, Piece **list, uint32_t count, uint32_t end) {
    float for_length = draw(packer), for_size = draw(packer), for_trouble = draw(packer),
          noise = draw(packer);
    packer->focus = (Focus)(draw(packer) * N_FOCUSES);
    packer->next_undo = packer->undos;
    for (uint32_t i = 0; i < count; i++) {
        Piece *piece = list[i];
        float trouble = 1;
        for (uint32_t at = piece->first; at < piece->end; at++)
            trouble += packer->sections[at].trouble;
        piece->appeal = for_length * rough_log(piece->end - piece->first) +
                        for_size * rough_log(piece->bytes) + for_trouble * rough_log(trouble) +
                        noise * draw(packer);
        piece->low = 0;
        piece->barred = false;
        budget_spend(packer->budget, 16 + piece->end - piece->first);
    }
    for (uint32_t at = list[0]->first; at < end; at++)
        packer->sections[at].trouble *= 0.9f;
}

static size_t top_of(Piece **list, uint32_t count, const Placement *placement) {
    size_t top = 0;
    for (uint32_t i = 0; i < count; i++)
        top = MAX(top, placement->offsets[list[i]->buffer] + list[i]->bytes);
    return top;
}

/* Refits the stretches that exceed the capacity, until one fails. Each success is kept. */
static void attempt(Packer *packer, Placement *best) {
    Piece **all = packer->lists - packer->n_pieces, **list = all;
    for (uint32_t count = packer->n_pieces, length, end; count > 0; list += length, count -= length) {
        length = measure_stretch(list, count, &end);
        if (top_of(list, length, best) <= packer->capacity)
            continue;
        start_attempt(packer, list, length, end);
        if (!fit_stretch(packer, list, length, end))
            break;
        for (uint32_t i = 0; i < length; i++)
            best->offsets[list[i]->buffer] = list[i]->low;
    }
    best->arena = top_of(all, packer->n_pieces, best);
}

/* A section ends where a buffer starts after another has died: only then does the set change in both ways. */
static bool cut_into_pieces(Arena *arena, const PackProblem *problem, Packer *packer) {
    uint32_t n = 0;
    Keyed *events = ARENA_NEW(arena, Keyed, 4 * problem->n_lives);
    Piece **piece_of = ARENA_NEW(arena, Piece *, problem->n_lives);
    packer->pieces = ARENA_NEW(arena, Piece, problem->n_lives);
    packer->sections = ARENA_NEW(arena, Section, problem->n_lives);
    if (arena->refused)
        return false;
    for (uint32_t b = 0; b < problem->n_lives; b++)
        if (problem->lives[b].bytes) {
            events[n++] = (Keyed){2 * (uint64_t)problem->lives[b].first, b};
            events[n++] = (Keyed){2 * (uint64_t)problem->lives[b].last + 1, b};
        }
    keyed_sort(events, events + n, n);
    for (uint32_t i = 0; i < n; i++) {
        uint32_t b = events[i].id;
        if (events[i].key % 2 == 0) {
            piece_of[b] = &packer->pieces[packer->n_pieces++];
            *piece_of[b] = (Piece){packer->n_sections, .bytes = problem->lives[b].bytes, .buffer = b};
            continue;
        }
        packer->n_sections += events[i - 1].key % 2 == 0;
        piece_of[b]->end = packer->n_sections;
        for (uint32_t at = piece_of[b]->first; at < packer->n_sections; at++)
            packer->sections[at] = (Section){packer->sections[at].unplaced + piece_of[b]->bytes, piece_of[b]};
    }
    return true;
}

static bool is_tight(const PackProblem *problem, const Placement *placement) {
    return placement->arena - problem->peak <= problem->peak / 2000;
}

bool pack_searching(const PackProblem *problem, Budget *budget, Placement *best) {
    size_t n = 0;
    for (uint32_t b = 0; b < problem->n_lives; b++)
        n += problem->lives[b].bytes > 0;
    if (is_tight(problem, best))
        return true;
    Budget for_first_fit = budget_part(budget, n > MOST_BUFFERS ? 1 : 4);
    if (!pack_first_fit(problem, FIRST_FIT_ROUNDS, &for_first_fit, best))
        return false;
    if (n > MOST_BUFFERS || is_tight(problem, best))
        return true;
    SCOPED_ARENA(scratch);
    /* Along one branch, each placing raises or bars each other piece at most once. */
    Packer packer = {.lists = ARENA_NEW(&scratch, Piece *, n * (n + 1) / 2),
                     .undos = ARENA_NEW(&scratch, Undo, n * (n + 1)),
                     .budget = budget};
    if (!cut_into_pieces(&scratch, problem, &packer))
        return false;
    for (uint32_t i = 0; i < n; i++)
        *packer.lists++ = &packer.pieces[i];
    for (uint32_t round = 1; budget->work && !is_tight(problem, best); round++) {
        /* A tighter capacity prunes more, and is often the easier one. */
        float share = draw(&packer) < 0.5f ? 0 : 0.9f * draw(&packer);
        packer.capacity = problem->peak + (size_t)(share * (float)(best->arena - problem->peak));
        packer.failures_left = (int64_t)FEWEST_FAILURES << __builtin_ctz(round) / 2;
        attempt(&packer, best);
    }
    return true;
}
