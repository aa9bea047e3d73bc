/* The IR is captured as a packed message, and every WeftGraph is unpacked from one. */
#pragma once

#include "inspect/stream.h"
#include "runtime/plan.h"
#include <pthread.h>
#include <weft/graph.h>

typedef struct {
    WeftGraph graph;
    Arena arena;
    atomic_int references;
    const uint8_t *packed;
    size_t size;
    const Stream__Graph *message;
    ARRAY(const WeftGraph *) bodies;
} Snapshot;

static inline const Snapshot *snapshot_of(const WeftGraph *graph) {
    return (const Snapshot *)graph;
}

/* Copies the bytes, and trusts nothing in them. */
WeftStatus snapshot_unpack(const uint8_t *packed, size_t size, const WeftGraph **out, WeftError *error);

/* Takes a snapshot of a message that lives in `arena`, unless that has run out of memory. */
WeftStatus snapshot_of_message(const Stream__Graph *message, Arena *arena, const WeftGraph **out,
                               WeftError *error);

/* What to say of a value in terms of the free dimensions. Either is NULL where the bound graph is to be
 * believed. */
typedef struct {
    const char *type, *literal;
} FreeTexts;

/* What a model's modules call its weights. Finding that takes longer than a snapshot, so a program that takes
 * many keeps it. Threads may share it. */
typedef struct {
    pthread_mutex_t lock;
    bool is_known;
    Arena arena;
    Map by_name;
} Labels;

typedef struct {
    const WeftModel *model;
    const Graph *graph; /* the model's, one of its bodies, or a bound one */
    const char *stage;
    bool is_partial;

    /* Of the model's graph. */
    const Graph *bound;          /* may have the shapes */
    const FreeTexts *free_texts; /* by value id; may be NULL */
    const Node *faulty;
    const char *fault;

    /* Of a bound one. */
    const Plan *plan;
    const char *const *passes;
    size_t n_passes;
    Stream__Removal **removals;
    size_t n_removals;

    Labels *labels; /* may be NULL */
} Subject;

WeftStatus snapshot_take(const Subject *subject, const WeftGraph **out, WeftError *error);
WeftStatus snapshot_plan(const Plan *plan, const WeftGraph **out, WeftError *error);

/* The values of a graph in the order that its snapshot lists them. */
typedef struct {
    ARRAY(const Value *) values;
    int *place; /* by value id: its index plus 1 */
} Numbering;

bool number_values(Arena *arena, const Graph *graph, Numbering *out);
