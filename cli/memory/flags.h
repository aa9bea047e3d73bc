/* --memory-limit, and the flags that choose its means by hand. */
#pragma once

#include "frame/session.h"
#include <weft/generate.h>

extern const FlagGroup memory_flags;
extern const FlagGroup memory_limit_flags; /* the limit alone */

/* Counts memory of the command's own, such as buffers for data, against the limit.
 * Call it before compiling. */
void memory_reserve(Session *session, size_t bytes);

/* Hands the limit to a job, which counts its own buffers. */
void memory_limit_job(WeftTrainingSpec *spec);
void memory_limit_generator(WeftGeneratorSpec *spec);
