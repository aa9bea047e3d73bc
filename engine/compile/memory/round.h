/* What the ways of fitting a limit share: one lowering of the graph as it stands, and its schedule. */
#pragma once

#include "compile/memory/memory.h"
#include "compile/memory/tradeoff.h"
#include "compile/passes.h"

enum { LEAST_MEASURED_BYTES = 16 << 10 }; /* of a tensor that is worth recomputing or spilling */

typedef struct {
    Compilation *c;
    Arena arena;
    TaskList list;
    WeftSchedule *schedule;
    size_t needed;

    /* After round_adopt_order(). */
    int peak;      /* the position of the node during which the arena is fullest */
    double *costs; /* by node id */
    int n_costs;
} Round;

#define SCOPED_ROUND(name, compilation) __attribute__((cleanup(round_free))) Round name = {compilation}

void round_free(Round *round);

/* `effort` may be NULL, for the quick schedule. */
WeftStatus round_measure(Round *round, const WeftScheduleOptions *effort, WeftError *error);

/* Lists the nodes in the schedule's order, so that what is inserted beside a node also runs beside it. */
WeftStatus round_adopt_order(Round *round, WeftError *error);

/* Whether replicas share the bytes of this activation, as those of a reduced gradient. Each would load a copy
 * of its own, and then update their common weight again. */
bool round_shares(const Round *round, const Value *value);

/* The estimated time of a run. */
double round_ns(const Round *round);

/* ---- greedy.c ---- */

/* Takes the measures that save some bytes at the round's peak most cheaply. */
WeftStatus take_greedy_measures(Round *round, bool *took_any, WeftError *error);

/* ---- choices.c ---- */

/* The graph of a round whose order was adopted, as a Tradeoff. It lives in the round's arena. */
typedef struct {
    Tradeoff problem;
    Value **values;     /* by item */
    int *positions;     /* by step */
    size_t fixed_bytes; /* of those that are needed, and that the problem does not count */
} Menu;

WeftStatus describe_tradeoff(Round *round, Menu *menu, WeftError *error);

/* Rewrites the graph, which must be as it was described. */
WeftStatus apply_tradeoff(Compilation *c, const Menu *menu, const Choice choices[]);
