#include "pack/backtrack.h"

#include <math.h>

static bool pieces_meet(const Piece *a, const Piece *b) {
    return (a->first < b->end) & (b->first < a->end);
}

static void change(PieceSearch *search, Piece *piece, size_t low, bool barred) {
    *search->next_undo++ = (Undo){piece, piece->low, piece->barred};
    piece->low = low;
    piece->barred = barred;
}

static void undo_to(PieceSearch *search, const Undo *mark) {
    while (search->next_undo > mark) {
        Undo undo = *--search->next_undo;
        undo.piece->low = undo.low;
        undo.piece->barred = undo.barred;
    }
}

/* A barred piece must rest on another. False if it cannot, or would leave a hole that it could fill. */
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

static bool has_room(PieceSearch *search, uint32_t at, Piece **list, uint32_t count) {
    Section *section = &search->sections[at];
    size_t highest = search->capacity - section->unplaced;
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

static float urgency_of(const PieceSearch *search, uint32_t at, size_t level) {
    float slack = (float)(search->capacity - level - search->sections[at].unplaced) / (float)search->capacity;
    switch (search->focus) {
    case FOCUS_EARLIEST:
        return -(float)at;
    case FOCUS_LATEST:
        return (float)at;
    case FOCUS_TIGHTEST:
        return -slack;
    default:
        return (1 + search->sections[at].trouble) / (slack + 0.01f);
    }
}

/* Of the sections in which a piece could go at this level, the one to settle first. */
static uint32_t pick_section(const PieceSearch *search, Piece **list, uint32_t count, size_t level) {
    uint32_t picked = 0, at = 0;
    float most = -INFINITY;
    for (uint32_t i = 0; i < count; i++) {
        if (!can_go_at(list[i], level))
            continue;
        for (at = MAX(at, list[i]->first); at < list[i]->end; at++) {
            float urgency = urgency_of(search, at, level);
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
static Piece *choose(PieceSearch *search, Piece **list, uint32_t count, uint32_t end) {
    size_t level = SIZE_MAX;
    for (uint32_t i = 0; i < count; i++) {
        list[i]->least = list[i]->low;
        level = MIN(level, list[i]->barred ? SIZE_MAX : list[i]->low);
    }
    if (!budget_spend(search->budget, 2 * count + end - list[0]->first) || level == SIZE_MAX)
        return NULL;
    for (uint32_t i = 0; i < count; i++)
        if ((list[i]->barred && !lift_barred(list[i], list, count, level)) ||
            list[i]->least + list[i]->bytes > search->capacity)
            return NULL;
    for (uint32_t at = list[0]->first; at < end; at++)
        if (!has_room(search, at, list, count))
            return NULL;
    return best_in_section(list, count, level, pick_section(search, list, count, level));
}

/* Two pieces of one span can swap places when stacked, and the other way up has already failed. */
static bool stays_barred(const Piece *piece, const Piece *placed) {
    return piece->barred && piece->low == placed->low && piece->first == placed->first &&
           piece->end == placed->end;
}

static bool fit_all(PieceSearch *search, Piece **list, uint32_t count);

static bool fit_with(PieceSearch *search, Piece *placed, Piece **list, uint32_t count) {
    const Undo *mark = search->next_undo;
    Piece **rest = search->lists;
    size_t top = placed->low + placed->bytes;
    for (uint32_t i = 0; i < count; i++) {
        if (list[i] == placed)
            continue;
        *search->lists++ = list[i];
        if (pieces_meet(list[i], placed) && list[i]->low < top)
            change(search, list[i], top, stays_barred(list[i], placed));
    }
    placed->least = SIZE_MAX;
    for (uint32_t at = placed->first; at < placed->end; at++)
        search->sections[at].unplaced -= placed->bytes;
    bool fits = fit_all(search, rest, count - 1);
    for (uint32_t at = placed->first; at < placed->end; at++)
        search->sections[at].unplaced += placed->bytes;
    search->lists = rest;
    if (!fits)
        undo_to(search, mark);
    return fits;
}

bool pieces_fit(PieceSearch *search, Piece **list, uint32_t count, uint32_t end) {
    for (Piece *piece; search->failures_left > 0 && (piece = choose(search, list, count, end));) {
        if (fit_with(search, piece, list, count))
            return true;
        change(search, piece, piece->low, true);
    }
    search->failures_left--;
    return false;
}

uint32_t pieces_stretch(Piece **list, uint32_t count, uint32_t *end) {
    uint32_t length = 1;
    for (*end = list[0]->end; length < count && list[length]->first < *end; length++)
        *end = MAX(*end, list[length]->end);
    return length;
}

/* Stretches of time that no unplaced piece joins are fitted apart, so a failure in one retries no other. */
static bool fit_all(PieceSearch *search, Piece **list, uint32_t count) {
    for (uint32_t length, end; count > 0; list += length, count -= length) {
        length = pieces_stretch(list, count, &end);
        if (!pieces_fit(search, list, length, end))
            return false;
    }
    return true;
}
