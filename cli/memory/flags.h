/* --memory-limit, and the flags that choose its means by hand. */
#pragma once

#include "frame/session.h"

extern const FlagGroup memory_flags;

/* Counts memory of the command's own, such as buffers for data, against the limit.
 * Call it before compiling. */
void memory_reserve(Session *session, size_t bytes);

/* Hands the limit to a job, which counts its own buffers. */
void memory_limit_job(WeftTrainingSpec *spec);
