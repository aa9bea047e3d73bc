/* A history in the Trace Event Format, which Perfetto opens. */
#pragma once

#include "inspect/history.h"

WeftStatus trace_write(const History *history, const char *path, WeftError *error);

/* "worker 0", "communication". */
Label worker_label(unsigned worker, unsigned threads);

/* "rank 2", "rank 2, stage 1". */
Label rank_label(const RecordedRun *run, const RunRank *rank);
