/* --replicas and --shard, and being one of the ranks that mpirun has started. */
#pragma once

#include "frame/session.h"
#include <weft/replicas.h>

extern const FlagGroup replica_flags;

/* Joins the job, if there is one. List it first: from then on, only rank 0 prints anything but a failure. */
extern const FlagGroup rank_flags;

/* Whether this is a rank above 0 of a command that joins jobs, and so writes no files. */
bool is_follower(void);

/* How many processes the job has, once it is joined. */
unsigned count_ranks(void);

/* Sets `*flag` on every rank if it is set on any. */
WeftStatus on_any_rank(bool *flag, WeftError *error);

WeftStatus wait_for_ranks(WeftError *error);

/* Fails unless all ranks have the same model, flags and `job`, which is text as for a checkpoint. */
WeftStatus require_ranks_agree(const Session *session, const char *job, WeftError *error);
