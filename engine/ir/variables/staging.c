#include "ir/variables/staging.h"

#include <stdlib.h>

static WeftStatus exchange_among_peers(WeftTransport *peers, const WeftMessage *messages, size_t count,
                                       bool (*should_stop)(void), WeftError *error) {
    const Staging *staging = (const Staging *)peers;
    SCOPED_ARENA(scratch);
    WeftMessage few[16], *renumbered = count <= COUNT(few) ? few : ARENA_NEW(&scratch, WeftMessage, count);
    if (!renumbered)
        return arena_error(&scratch, error);
    for (size_t i = 0; i < count; i++) {
        renumbered[i] = messages[i];
        renumbered[i].peer += staging->own * peers->ranks;
    }
    return staging->job->exchange(staging->job, renumbered, count, should_stop, error);
}

static WeftStatus check_options(const WeftOptions *options, WeftError *error) {
    unsigned stages = options->replicas.stages;
    const WeftTransport *job = options->replicas.transport;
    if (!job || job->ranks % stages)
        return error_set(error, WEFT_INVALID, "%u stages need a multiple of %u ranks, and the job has %u",
                         stages, stages, job ? job->ranks : 1);
    if (!has_optimizer(options))
        return error_set(error, WEFT_INVALID, "stages are for training, and need an optimizer");
    if (options->memory_use.phases > 1)
        return error_set(error, WEFT_UNSUPPORTED,
                         "stages and execution phases do not combine; a memory limit spills within a stage");
    return WEFT_OK;
}

WeftStatus staging_new(const WeftOptions *options, Staging **out, WeftError *error) {
    *out = NULL;
    if (options->replicas.stages < 2)
        return WEFT_OK;
    TRY(check_options(options, error));
    if (!(*out = malloc(sizeof **out)))
        return error_no_memory(error, sizeof **out);
    WeftTransport *job = options->replicas.transport;
    unsigned width = job->ranks / options->replicas.stages;
    **out = (Staging){.peers = {job->rank % width, width, exchange_among_peers},
                      .job = job,
                      .count = options->replicas.stages,
                      .own = job->rank / width,
                      .micro_batches = micro_batches(options)};
    return WEFT_OK;
}

void staging_free(Staging *staging) {
    if (staging)
        arena_free(&staging->arena);
    free(staging);
}
