/* Follows the samples of a batch through a bound graph, by its operators' traits.
 *
 * A batch may be cut if each sample's outputs come from that sample alone, and if the loss is a sum or a mean
 * of what the samples give. Binding folds the batch's size into constants, so the graph is bound twice, to
 * two large primes: then no other axis looks like the samples', nothing with such an axis is folded, and a
 * literal that depends on the size differs between the two. */
#pragma once

#include "compile/autodiff/quotients.h"
#include "ir/axes.h"

typedef enum {
    FLOW_SHARED,     /* it depends on no sample */
    FLOW_PER_SAMPLE, /* element e depends on sample e / stride % n alone */
    FLOW_POOLED,     /* a sum or a mean of such elements over all samples */
    FLOW_MIXED,
} FlowKind;

typedef struct {
    FlowKind kind;
    int64_t stride;
    int degree;     /* it grows as this power of the batch's size: 1 for a sum, 0 for a mean */
    bool is_filler; /* it has the samples' axis, but reads none of them, like a state of zeros */

    /* Of indices, as in x[arange(n), i]: this much of the sample's place in the batch is added to each; or
     * with a `column`, which counts from 1, only to that one of the last axis. */
    double slope;
    int64_t column;

    const Node *culprit; /* that first mixed them */
    bool is_doubtful;    /* the trail was only lost there */
} Flow;

typedef struct {
    const Graph *graph, *twin; /* no twin if the model takes only one size, which may be anything above 1 */
    int64_t n, twin_n;
    const Quotients *quotients;
    Flow *flows; /* by value id; the caller sets those of the inputs */
} Follower;

void follow_samples(const Follower *f);

/* The axis that the samples lie along, and how many of its indices in a row belong to one of them.
 * -1 if they are spread over several axes. */
int samples_axis(const Shape *shape, int64_t stride, int64_t n, int64_t *run);

/* ---- Between the files of this folder. `in` has a Flow for each input of the node. ---- */

static inline Flow mixed_by(const Node *node) {
    return (Flow){FLOW_MIXED, .culprit = node};
}

/* The degree of an output, if the node is linear in the inputs that are pooled or have a degree. */
bool linear_degree(const Follower *f, const Node *node, const Flow in[], int *degree);

/* Gives `out` its slope, if the node is linear in the inputs that have one. */
bool carry_slope(const Node *node, const Flow in[], Flow *out);
