/* Decision trees, in the one form that every spelling of them is read into. */
#pragma once

#include "ops/ml/ml.h"

typedef enum { AT_MOST, BELOW, AT_LEAST, ABOVE, EQUAL, UNEQUAL, MEMBER, LEAF } Comparison;
typedef enum { AVERAGE, SUM, MINIMUM, MAXIMUM } Aggregate;

typedef struct {
    double split;
    uint32_t feature;
    union {
        uint32_t next[2]; /* for a false and a true answer */
        struct {
            uint32_t first_vote, n_votes; /* of a leaf */
        };
    };
    uint8_t comparison;
    bool if_missing;       /* the answer for NaN */
    const double *members; /* for MEMBER; they end with NaN */
} TreeNode;

typedef struct {
    size_t target;
    double weight;
} Vote;

typedef struct {
    TreeNode *nodes;
    Vote *votes;
    uint32_t *roots;
    size_t n_nodes, n_trees, targets;
    Aggregate aggregate;
} Forest;

/* For the `infer` of an operator that has read its forest, and checked the indices in it. */
void infer_forest(Builder *b, Node *node, Forest forest);
WeftStatus forest_lower(Lowering *l, const Node *node);

static inline bool is_index(int64_t index, size_t count) {
    return index >= 0 && (size_t)index < count;
}

/* The attribute, which must have `count` entries, or none if it `is_optional`. Zeros stand for none. */
const int64_t *forest_column(Builder *b, const Node *node, const char *name, size_t count, bool is_optional);

/* The node that asks about a feature of the input; its branches are still to be set. */
TreeNode fork_on(Builder *b, const Value *x, int64_t feature, Comparison comparison, double split);
