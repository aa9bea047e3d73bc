/* Fits buffers under a capacity by backtracking. Any placement can be pushed down until each buffer rests on
 * another, so it is enough to fill from the bottom: take a buffer that could go lowest, and either put it
 * there or insist that it rests on something yet to be placed. */
#pragma once

#include "base/hash.h"
#include "pack/pack.h"

typedef struct {
    uint32_t first, end; /* in sections: stretches of time during which the same buffers are live */
    size_t bytes;
    size_t low;   /* the top of the placed pieces beneath it; once it is placed, its offset */
    size_t least; /* no lower offset is possible; SIZE_MAX once it is placed */
    bool barred;  /* from going at `low` */
    float appeal; /* of those that could go next, the highest is tried first */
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

/* Which section to settle first. */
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
} PieceSearch;

/* Counts the leading pieces that overlaps join, and sets `*end` to the section after them. */
uint32_t pieces_stretch(Piece **list, uint32_t count, uint32_t *end);

/* Places one such stretch, leaving each piece's offset in its `low`. False if that is impossible, or if the
 * failures allowed or the budget ran out. */
bool pieces_fit(PieceSearch *search, Piece **list, uint32_t count, uint32_t end);
