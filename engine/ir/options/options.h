/* What WeftOptions holds. A program keeps a plain copy of the struct and shares the arena, so whatever a
 * field points to lives in that arena and is never changed: setters replace it, or append to an ARRAY. */
#pragma once

#include "base/array.h"
#include "ir/isa.h"
#include "ir/options/inspect.h"
#include "ir/options/memory.h"
#include "ir/options/precision.h"
#include "ir/options/replicas.h"
#include "ir/options/state.h"
#include "ir/options/train.h"
#include <stdatomic.h>
#include <weft/program.h>

typedef struct {
    Arena arena;
    atomic_int references;
} SharedArena;

struct WeftOptions {
    SharedArena *memory;
    WeftError error; /* the first failure of a setter */
    unsigned threads;
    WeftPool *pool;
    bool optimize;
    Isa isa;
    const char *byte_dot; /* its way to multiply bytes; NULL for the best */
    uint64_t seed;
    WeftScheduleOptions schedule;
    ARRAY(const char *) anchors;
    ARRAY(const struct WeftOperator *) operators;
    LinearOptions linear;
    TrainOptions train;
    ReplicaOptions replicas;
    MemoryOptions memory_use;
    StateOptions state;
    InspectOptions inspect;
};

static inline bool has_optimizer(const WeftOptions *options) {
    return options->train.optimizer.kind != WEFT_NO_OPTIMIZER && !options->train.is_scoring;
}

static inline unsigned micro_batches(const WeftOptions *options) {
    return MAX(options->train.optimizer.accumulation, 1);
}

/* For setters. After a failure, which they record, the first two give NULL. */
void *options_alloc(WeftOptions *options, size_t count, size_t size);
const char *options_text(WeftOptions *options, const char *text);
void options_fail(WeftOptions *options, WeftStatus status, const char *format, ...) PRINTF_LIKE(3, 4);

#define OPTIONS_PUSH(options, array, ...)                                                                    \
    (ARRAY_PUSH(&(options)->memory->arena, array, __VA_ARGS__)                                               \
         ? (void)0                                                                                           \
         : options_fail(options, WEFT_NO_MEMORY, "out of memory"))

/* `to` shares the memory of `from` until options_release(). */
void options_copy(WeftOptions *to, const WeftOptions *from);
void options_release(WeftOptions *options);
