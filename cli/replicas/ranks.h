/* --replicas, --shard and --stages, and being one of the ranks that a launcher has started. */
#pragma once

#include "frame/session.h"
#include <weft/replicas.h>

extern const FlagGroup replica_flags;

/* Joins the job, if there is one. List it first: from then on, only rank 0 prints anything but a failure. */
extern const FlagGroup rank_flags;

/* Whether this is a rank above 0 of a command that joins jobs, and so writes no files. */
bool is_follower(void);

/* Makes the job one of the ranks, if there are several. `*agreement` is for the caller to free. */
void join_ranks(WeftTrainingSpec *spec, char **agreement);

/* Says where the model is cut, if it is. */
void announce_stages(const WeftTrainer *trainer);

/* The flags that all ranks must have alike, a line for each. The caller frees it. */
char *describe_command(void);
