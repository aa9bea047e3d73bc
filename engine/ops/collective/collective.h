/* Collectives: operators that combine one tensor of each member of a group. */
#pragma once

#include "ir/variables/ranks.h"
#include "ops/collective/moves.h"

typedef enum { ALL_REDUCE, REDUCE_SCATTER, ALL_GATHER } Pattern;

/* A node's `params`. */
BEGIN_UNPADDED
typedef struct {
    Pattern pattern;
    Operator op; /* OPERATOR_LOCAL for a gather */
    WeftReplicaGrouping grouping;
    WeftReplicaGrouping
        alike; /* the members of these groups are known to get equal results, and so share them */
} Collective;
END_UNPADDED

/* NULL for any other node. */
const Collective *collective_of(const Node *node);

/* For passes. A gather gives `shape`, without the padding of the last slices, unless that is NULL. */
Value *op_collective(Builder *b, const char *type, Value *x, Collective how, const Shape *shape);

typedef enum { OVER_SUM, OVER_MEAN } OverReplicas;

/* Combines `x` over the replicas that share `variable` (NULL: all). With one replica, it is `x` itself. */
Value *over_replicas(Builder *b, Value *x, const Value *variable, OverReplicas how);

/* ---- For lowering ---- */

/* The members of one group that run in this process. They follow each other in the group. */
typedef struct {
    unsigned group;
    unsigned first_index, count;
    int first_replica, stride; /* as this process numbers them */
} Members;

static inline int member_replica(const Members *members, unsigned i) {
    return members->first_replica + (int)i * members->stride;
}

/* False unless `replica` is the first of its group in this process. */
bool members_led_by(const Site *site, WeftReplicaGrouping grouping, int replica, Members *out);

/* Gives the index of the first. */
int moves_member_inputs(Moves *moves, const Members *members, const Value *value);

/* Gives `value` the same slot on all members. */
void assign_to_members(Lowering *l, const Members *members, const Value *value, Slot *slot);

/* Gives `value` one slot in each group of `alike`, so that what is computed from it is computed once. */
void share_among_alike(Lowering *l, WeftReplicaGrouping alike, const Value *value);

/* Lowers a collective whose groups each lie within one process. */
WeftStatus lower_in_process(Lowering *l, const Node *node);
