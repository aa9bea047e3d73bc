/* Variables that replicas do not simply share: each group has a value of its own, or each member of a domain
 * keeps one shard of a value, or both. A process holds one copy of each piece that its replicas need.
 *
 * A sharded variable holds nothing itself. Its shards are the copies of another, "Shard___NAME", which is the
 * spill store in memory: graphs reach it by RemoteLoad and RemoteStore. */
#pragma once

#include "compile/program.h"
#include "ir/variables/ranks.h"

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

/* ---- Declaring. A variable must not have been loaded yet. ---- */

/* Makes variables of the initializers that have settings, in the options or in the model's metadata. */
WeftStatus declare_grouped_variables(WeftProgram *program, WeftError *error);

/* Gives each group a value of its own. `initial` may hold one for each, or one for all. */
WeftStatus variable_group(WeftProgram *program, Variable *variable, WeftReplicaGrouping groups,
                          WeftRetrieval retrieval, WeftError *error);

/* Who shares out the variable under these options: groups of one if it is to stay whole. */
WeftStatus sharding_domain(const WeftOptions *options, const Variable *variable, WeftReplicaGrouping *out,
                           WeftError *error);

/* Does nothing if it is to stay whole, or is sharded already. */
WeftStatus variable_shard(WeftProgram *program, Variable *variable, bool is_state, WeftError *error);

/* ---- Bytes of the values of all groups, one after another. Every rank must make the same calls. ---- */

WeftStatus spread_read(const Spread *spread, size_t first, size_t bytes, void *to, WeftError *error);
WeftStatus spread_write(const Spread *spread, size_t first, size_t bytes, const void *from, WeftError *error);
