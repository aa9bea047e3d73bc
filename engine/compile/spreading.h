/* How a program's variables are spread over its replicas. A variable must not have been loaded yet. */
#pragma once

#include "compile/program.h"
#include "ir/variables/spread.h"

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
