/* A laid-out picture, cut across its flow into strips that stand side by side. Here the flow is always
 * downwards: a sideways picture is mirrored first. */
#pragma once

#include "picture.h"

enum {
    MOST_STRIPS = 24,
    LANE = 5,       /* between the edges that lead from one strip to the next */
    CLEARANCE = 8,  /* between them and the strips */
    LABEL_ROW = 17, /* for the label of a cluster that goes on */
};

typedef struct {
    float top, bottom, left, right; /* in the picture as it was laid out */
    int n_lanes;                    /* the edges that cross its bottom */
    float headroom;                 /* above it, for labels */
    WeftPoint shift;                /* to its new place */
} Strip;

typedef struct {
    Strip strips[MOST_STRIPS];
    int count;
    WeftPoint size;
} Strips;

/* Those that can be drawn largest in `room`, and no more of them than it takes. False if memory ran out. */
bool choose_strips(const WeftPicture *picture, WeftPoint room, Strips *out);

static inline double scale_in(WeftPoint size, WeftPoint room) {
    return MIN(1, MIN(room.x / MAX(size.x, 1), room.y / MAX(size.y, 1)));
}

static inline bool spans(WeftRect rect, float y) {
    return rect.y < y && y < rect.y + rect.height;
}
