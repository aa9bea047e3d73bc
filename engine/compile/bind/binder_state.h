/* Shared by the files that make up the binder. */
#pragma once

#include "compile/bind/growth.h"
#include "ir/binding.h"

typedef struct {
    Binding binding; /* first, so that the builder's pointer to it is one to all of this */
    Builder *b;
    const Frame *frame;
    WeftProgram *program;
    Segment *segment;
    Arena *scratch;
    Value **bound;  /* by the id of a model's value */
    bool may_cut;   /* before the node being bound: some of its inputs are still to be computed */
    bool may_scout; /* the same in one graph, where a cut is the last resort: see one_graph.c */
    bool wants_cut; /* the builder has failed only for want of such an input */
    Grower grower;  /* in use if the segment grows */
} Binder;

typedef enum { NODE_WAITING, NODE_BOUND, NODE_ON_HOST, NODE_DONE_EARLIER, NODE_LEFT_OUT } NodeState;

typedef enum { UNNEEDED, NEEDED, NEEDED_WITH_GRADIENT } Need;

typedef struct {
    Binder binder;
    Pipeline *pipeline;
    const Segment *previous;
    uint8_t *states;  /* by the id of a model's node */
    bool *is_awaited; /* by the id of a model's value: a waiting node reads it */
    bool *is_exported;
    uint8_t *needs; /* in one graph: a Need for each of the model's values */
} SegmentBinder;

static inline Binder *binder_of(const Builder *b) {
    return (Binder *)b->binding;
}

/* Binding.resolve: computes a value now, from inputs that the segment is then tied to. */
void binder_resolve(Builder *b, Value *value);

/* What stands for a value of the model; NULL while it is still to be computed. */
Value *find_bound(SegmentBinder *s, const Value *model_value);

/* An input of the bound graph, or a weight. */
Value *bind_cell(Binder *binder, int index);

/* Before any node, and after the results. */
void bind_states(SegmentBinder *s);
void confirm_growth(SegmentBinder *s);

/* What is delivered for an output of the main graph that has this value. */
Value *shape_output(SegmentBinder *s, const char *name, Value *value, bool *stays_in_state);

void deliver_results(SegmentBinder *s);

/* Arranges for everything that host nodes and later segments read to reach them. */
void hand_on(SegmentBinder *s);

/* ---- For a program that needs one graph ---- */

/* Replicas cannot: each would find other shapes. */
static inline bool can_scout(const WeftProgram *program) {
    return program->train && program->global_replicas == 1 && !program->options.replicas.staging;
}

void mark_needs(SegmentBinder *s);
bool node_is_needed(const SegmentBinder *s, const Node *node);

/* Makes a scout of a segment that is not the last, or else says what stands in the way. */
void turn_into_scout(SegmentBinder *s);
