/* What a run waited for, as far as its spans and its plan's tensors tell. */
#pragma once

#include "model/run.h"

/* Of the chains of nodes that each read the one before, that which took longest, from its end; and its time.
 * Empty for a run of several plans, whose tasks may each have run many times. */
GArray *critical_path(const Run *run, uint64_t *ns);

/* Why a lane has no span at that time. NULL if it has one. */
char *explain_idleness(const Run *run, unsigned lane, double ns);

/* A time for each node of the run's plan, for the caller to free. NULL if the run has no critical path. */
WeftNodeTime *time_nodes(const Run *run, int replica, uint64_t *critical_ns);

/* For how much of the run none of the rank's workers has a task. */
double share_of_bubbles(const Run *run, const RunRank *rank);
