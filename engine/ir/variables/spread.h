/* Variables that replicas do not simply share: each group has a value of its own, or each member of a domain
 * keeps one shard of a value, or both. A process holds one copy of each piece that its replicas need.
 *
 * A sharded variable holds nothing itself. Its shards are the copies of another, "Shard___NAME", which is the
 * spill store in memory: graphs reach it by RemoteLoad and RemoteStore. */
#pragma once

#include "ir/variables/ranks.h"
#include "ir/variables/variables.h"

typedef struct Spread {
    Site site;
    WeftReplicaGrouping groups; /* who has equal values */
    WeftReplicaGrouping domain; /* who shares out one value; groups of one unless it is sharded */
    WeftRetrieval retrieval;
    Variable *whole, *held; /* the same, unless it is sharded */
} Spread;

/* What holds the variable's bytes in this process. */
static inline Variable *variable_holder(Variable *variable) {
    return variable->spread ? variable->spread->held : variable;
}

/* Who has equal values of it. */
static inline WeftReplicaGrouping variable_groups(const Variable *variable, unsigned replicas) {
    return variable->spread ? variable->spread->groups : all_together(replicas);
}

/* Makes a copy of `like` the spread of its variables, which must not have been loaded yet. */
WeftStatus spread_hold(Variables *variables, const Spread *like, WeftError *error);

/* ---- Bytes of the values of all groups, one after another. Every rank must make the same calls. ---- */

WeftStatus spread_read(const Spread *spread, size_t first, size_t bytes, void *to, WeftError *error);
WeftStatus spread_write(const Spread *spread, size_t first, size_t bytes, const void *from, WeftError *error);
