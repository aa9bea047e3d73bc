/* Shared by the files that make up the binder. */
#pragma once

#include "compile/bind/binder.h"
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
    bool wants_cut; /* the builder has failed only for want of such an input */
} Binder;

static inline Binder *binder_of(const Builder *b) {
    return (Binder *)b->binding;
}

/* Binding.resolve: computes a value now, from inputs that the segment is then tied to. */
void binder_resolve(Builder *b, Value *value);
