/* Tensors that outlast a run: trained weights, optimizer state, and scalars that are set between runs. */
#pragma once

#include "ir/builder.h"
#include "ir/variables/spill.h"
#include <pthread.h>
#include <stdatomic.h>

typedef struct Variable {
    const char *name;
    WeftType type;
    Shape shape;           /* of one copy */
    const Stored *initial; /* of one copy or of all; NULL: every element starts as `fill` */
    double fill;
    int copies;                 /* in this process, one after another in `data`; 0 means 1 */
    const int *copy_of_replica; /* which of them each local replica sees; NULL: the first */
    void *data;                 /* NULL until variable_load(), which a run calls */
    const struct Spread
        *spread;            /* how it is grouped or sharded over replicas; NULL if they simply share it */
    struct Variable *whole; /* of a shard: what it is a part of */
    bool is_sharded;        /* its shards are variables of their own, and it has no bytes itself */

    /* If set, it gives the first contents of this process's copies, in place of `initial` and `fill`. */
    WeftStatus (*read_initial)(const struct Variable *self, size_t first, size_t bytes, void *to,
                               WeftError *error);

    bool is_remote;  /* graphs reach it only through loads and stores */
    bool is_settled; /* a plan relies on `is_remote` as it is */
    Spill *spill;    /* if set, it lives there, from `spill_offset` on, and not in `data` */
    size_t spill_offset;
    bool is_in_spill;
    atomic_bool *written_pages; /* if it went there as zeros: see Sparse */

    /* In a pipeline: a bit for each stage that has its bytes (0: all), and for each that changes them. */
    const struct Staging *staging;
    uint64_t holders, writers;
} Variable;

/* Shared by the programs that train and evaluate one set of weights. */
typedef struct {
    Arena arena;
    atomic_int references;
    pthread_mutex_t lock;
    pthread_mutex_t placing; /* held by a plan while it decides where variables live */
    ARRAY(Variable *) all;   /* in the order in which they were declared */
    Map by_name;
    Spill spill;
    size_t spill_bytes;   /* handed out so far */
    size_t lasting_bytes; /* of the training program's constants and plan, for a memory limit to count */
    size_t slice_bytes;   /* of the plan that settled them under a limit; 0 if it has no slices */
} Variables;

WeftStatus variables_new(Variables **out, WeftError *error);
Variables *variables_retain(Variables *variables);
void variables_release(Variables *variables);

/* Gives the variable of that name, and first adds a copy of `like` if there is none. */
WeftStatus variables_declare(Variables *variables, const Variable *like, Variable **out, WeftError *error);
Variable *variables_find(Variables *variables, const char *name);

/* The type that the model gives it. The master copy of a 16-bit weight is float32, and has a narrower one. */
static inline WeftType variable_model_type(const Variable *variable) {
    return variable->initial ? variable->initial->type : variable->type;
}

/* Bytes of `initial`, repeated for each copy, in the variable's own type. */
WeftStatus variable_read_stored(const Variable *variable, size_t first, size_t bytes, void *to,
                                WeftError *error);

/* The size of one copy. */
size_t variable_bytes(const Variable *variable);

/* Gives it memory and its initial contents, unless it has them. */
WeftStatus variable_load(Variable *variable, WeftError *error);

/* Gives up that memory, and the contents. */
void variable_unload(Variable *variable);

/* Bytes of this process's copies, wherever they are kept. These load the variable first. */
WeftStatus variable_read_local(Variable *variable, size_t first, size_t bytes, void *to, WeftError *error);
WeftStatus variable_write_local(Variable *variable, size_t first, size_t bytes, const void *from,
                                WeftError *error);

/* The size of all copies. */
size_t variable_local_bytes(const Variable *variable);

/* The value that stands for a variable in the builder's graph, under the variable's name. */
Value *variable_value(Builder *b, Variable *variable);
