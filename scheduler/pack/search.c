/* Tightens an arena with many short backtracking searches of varied tastes, which beat one long one. */
#include "pack/backtrack.h"

#include <math.h>

enum {
    MOST_BUFFERS = 2500, /* the search keeps a list at each depth, and recurses as deep */
    FIRST_FIT_ROUNDS = 40,
    FEWEST_FAILURES = 100, /* before an attempt gives up; now and then it may have more */
};

/* A logarithm drawn straight between powers of two. Unlike libm's, it is the same on every machine. */
static float rough_log(float x) {
    int exponent;
    float fraction = frexpf(x, &exponent);
    return (float)exponent + 2 * fraction;
}

static float draw(PieceSearch *search) {
    search->random = hash_word(search->random, 0);
    return (float)(search->random.high >> 40) / (1 << 24);
}

/* Each attempt has its own taste for long, large and troubled pieces. */
static void start_attempt(PieceSearch *search, Piece **list, uint32_t count, uint32_t end) {
    float for_length = draw(search), for_size = draw(search), for_trouble = draw(search),
          noise = draw(search);
    search->focus = (Focus)(draw(search) * N_FOCUSES);
    search->next_undo = search->undos;
    for (uint32_t i = 0; i < count; i++) {
        Piece *piece = list[i];
        float trouble = 1;
        for (uint32_t at = piece->first; at < piece->end; at++)
            trouble += search->sections[at].trouble;
        piece->appeal = for_length * rough_log(piece->end - piece->first) +
                        for_size * rough_log(piece->bytes) + for_trouble * rough_log(trouble) +
                        noise * draw(search);
        piece->low = 0;
        piece->barred = false;
        budget_spend(search->budget, 16 + piece->end - piece->first);
    }
    for (uint32_t at = list[0]->first; at < end; at++)
        search->sections[at].trouble *= 0.9f;
}

static size_t top_of(Piece **list, uint32_t count, const Placement *placement) {
    size_t top = 0;
    for (uint32_t i = 0; i < count; i++)
        top = MAX(top, placement->offsets[list[i]->buffer] + list[i]->bytes);
    return top;
}

/* Refits the stretches that exceed the capacity, until one fails. Each success is kept. */
static void attempt(PieceSearch *search, Placement *best) {
    Piece **all = search->lists - search->n_pieces, **list = all;
    for (uint32_t count = search->n_pieces, length, end; count > 0; list += length, count -= length) {
        length = pieces_stretch(list, count, &end);
        if (top_of(list, length, best) <= search->capacity)
            continue;
        start_attempt(search, list, length, end);
        if (!pieces_fit(search, list, length, end))
            break;
        for (uint32_t i = 0; i < length; i++)
            best->offsets[list[i]->buffer] = list[i]->low;
    }
    best->arena = top_of(all, search->n_pieces, best);
}

/* A section ends where a buffer starts after another has died: only then does the set change in both ways. */
static bool cut_into_pieces(Arena *arena, const PackProblem *problem, PieceSearch *search) {
    uint32_t n = 0;
    Keyed *events = ARENA_NEW(arena, Keyed, 4 * problem->n_lives);
    Piece **piece_of = ARENA_NEW(arena, Piece *, problem->n_lives);
    search->pieces = ARENA_NEW(arena, Piece, problem->n_lives);
    search->sections = ARENA_NEW(arena, Section, problem->n_lives);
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
            piece_of[b] = &search->pieces[search->n_pieces++];
            *piece_of[b] = (Piece){search->n_sections, .bytes = problem->lives[b].bytes, .buffer = b};
            continue;
        }
        search->n_sections += events[i - 1].key % 2 == 0;
        piece_of[b]->end = search->n_sections;
        for (uint32_t at = piece_of[b]->first; at < search->n_sections; at++)
            search->sections[at] = (Section){search->sections[at].unplaced + piece_of[b]->bytes, piece_of[b]};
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
    PieceSearch search = {.lists = ARENA_NEW(&scratch, Piece *, n * (n + 1) / 2),
                          .undos = ARENA_NEW(&scratch, Undo, n * (n + 1)),
                          .budget = budget};
    if (!cut_into_pieces(&scratch, problem, &search))
        return false;
    for (uint32_t i = 0; i < n; i++)
        *search.lists++ = &search.pieces[i];
    for (uint32_t round = 1; budget->work && !is_tight(problem, best); round++) {
        /* A tighter capacity prunes more, and is often the easier one. */
        float share = draw(&search) < 0.5f ? 0 : 0.9f * draw(&search);
        search.capacity = problem->peak + (size_t)(share * (float)(best->arena - problem->peak));
        search.failures_left = (int64_t)FEWEST_FAILURES << __builtin_ctz(round) / 2;
        attempt(&search, best);
    }
    return true;
}
