/* Where this process stands among the ranks of a job, and what ranks tell each other between runs. */
#pragma once

#include "ir/options/options.h"

typedef struct {
    WeftTransport *transport; /* NULL if the process is alone */
    unsigned rank;
    unsigned local, first; /* its replicas: how many, and the number of the first */
    unsigned all;          /* the replicas of all ranks */
} Site;

/* Among the replicas. In a pipeline, those are on the ranks of its own stage. */
Site site_of(const WeftOptions *options);

/* Among all ranks, each of which counts as one replica. */
Site job_site(const WeftOptions *options);

/* The replicas as one group, and as groups of one. */
static inline WeftReplicaGrouping all_together(unsigned replicas) {
    return (WeftReplicaGrouping){replicas, 1, replicas};
}

static inline WeftReplicaGrouping each_alone(unsigned replicas) {
    return (WeftReplicaGrouping){replicas, 1, 1};
}

/* Gives every rank the bytes that `root` has. */
WeftStatus ranks_broadcast(const Site *site, unsigned root, void *data, size_t bytes, WeftError *error);

/* Gives every rank the failure of the lowest rank that has one. `own` holds this rank's, if any. */
WeftStatus ranks_share_failure(const Site *site, const WeftError *own, WeftError *error);
