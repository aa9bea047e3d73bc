/* Trading time for memory, as a problem of its own: steps in a fixed order, and items that they make and
 * read. It knows nothing of graphs, so that it can be tested against brute force. */
#pragma once

#include "base/array.h"

/* A spilled weight is loaded once for each stage that reads it. */
typedef enum { READ_FORWARD, READ_BACKWARD, READ_TO_UPDATE, READ_TO_RECOMPUTE, READ_STAGES } ReadStage;

typedef struct {
    double ns;
    ReadStage stage;
    int64_t other_bytes; /* live beside the items; negative if it works in place */
    ARRAY(int) inputs;   /* items */
} TradeStep;

enum { NO_STEP = -1 };

typedef struct {
    int64_t bytes;
    int producer;     /* NO_STEP for a weight, which is resident throughout unless it is spilled */
    ARRAY(int) reads; /* steps, ascending */
    bool can_recompute, can_hold;
    double spill_ns; /* out and back; for a weight, only what writing it costs */
    struct {
        int64_t bytes;
        double ns;
    } loads[READ_STAGES]; /* of a spilled weight */
} TradeItem;

/* Items are listed by their producers, weights first. A step makes at most one that can be recomputed. */
typedef struct {
    TradeStep *steps;
    TradeItem *items;
    int n_steps, n_items;
} Tradeoff;

/* WAY_HOLD spills a weight too, but what is loaded for the backward pass stays for the update. */
typedef enum { WAY_KEEP, WAY_SPILL, WAY_RECOMPUTE, WAY_HOLD } Way;

/* The item leaves after the step `cut`, and is back just before its next reader, which may itself be a
 * recomputation. A load takes its room one step early, and a store gives it up one step late. */
typedef struct {
    Way way;
    int cut;
} Choice;

/* An item's choices, counted from 0, which keeps it. */
int count_choices(const TradeItem *item);
Choice choice_at(const TradeItem *item, int index);

typedef struct {
    double ns; /* that the choices add */
    int64_t peak_bytes;
} Price;

/* These give false if memory runs out. */
bool price_choices(const Tradeoff *problem, const Choice choices[], Price *price);

/* Anneals for about `work` steps of a few nanoseconds, from `choices`. It leaves there the quickest that it
 * has seen within the limit, or else those with the least peak. Equal arguments give equal choices. */
bool search_choices(const Tradeoff *problem, int64_t limit, uint64_t work, Choice choices[], Price *price);
