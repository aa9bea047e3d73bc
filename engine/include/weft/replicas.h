/* Replicas: copies of a graph that run side by side, in one process or in several, and what they share. */
#ifndef WEFT_REPLICAS_H
#define WEFT_REPLICAS_H

#include <weft/program.h>

/* Copies of the graph in this process. With more than 1, inputs and outputs gain a leading axis. */
WEFT_API void weft_options_set_replicas(WeftOptions *options, unsigned count);
WEFT_API unsigned weft_program_replicas(const WeftProgram *program);

/* ---- Groupings. Replicas are numbered over all processes, rank by rank. ---- */

/* Groups of `size` members that lie `stride` apart: (8, 2, 2) is {0,2} {1,3} {4,6} {5,7}. */
typedef struct {
    unsigned replicas, stride, size;
} WeftReplicaGrouping;

/* Fails unless stride * size divides `replicas`. Groups of one get a stride of 1. */
WEFT_API WEFT_NODISCARD WeftStatus weft_grouping_make(unsigned replicas, unsigned stride, unsigned size,
                                                      WeftReplicaGrouping *out, WeftError *error);
WEFT_API bool weft_grouping_equal(WeftReplicaGrouping a, WeftReplicaGrouping b);

/* Replicas, groups and indices must be in range. */
WEFT_API unsigned weft_grouping_count(WeftReplicaGrouping grouping);
WEFT_API unsigned weft_grouping_group_of(WeftReplicaGrouping grouping, unsigned replica);
WEFT_API unsigned weft_grouping_index_of(WeftReplicaGrouping grouping, unsigned replica);
WEFT_API unsigned weft_grouping_member(WeftReplicaGrouping grouping, unsigned group, unsigned index);

/* Group i of `*out` holds member i of every group. Some groupings, such as (8, 2, 2), have no transpose. */
WEFT_API WEFT_NODISCARD WeftStatus weft_grouping_transpose(WeftReplicaGrouping grouping,
                                                           WeftReplicaGrouping *out, WeftError *error);

/* A grouping for any number of replicas, as model files store it. */
typedef struct {
    enum { WEFT_GROUP_ALL, WEFT_GROUP_CONSECUTIVE, WEFT_GROUP_ORTHOGONAL, WEFT_GROUP_NONE } type;
    unsigned size; /* members of a consecutive or an orthogonal group */
} WeftCommGroup;

WEFT_API WEFT_NODISCARD WeftStatus weft_comm_group_grouping(WeftCommGroup group, unsigned replicas,
                                                            WeftReplicaGrouping *out, WeftError *error);

/* ---- Variables that differ from group to group ---- */

typedef enum {
    WEFT_ONE_PER_GROUP,
    WEFT_ALL_REDUCE_REPLICAS, /* the mean within each group; its members hold one value, so as the first */
    WEFT_ALL_REPLICAS,
} WeftRetrieval;

/* The groups are those of `comm_group`, unless `stride` and `size` are given. With zeros,
 * all share a value. */
typedef struct {
    WeftCommGroup comm_group;
    unsigned stride, size;
    WeftRetrieval retrieval;
} WeftVariableSettings;

/* For an initializer, in place of what the model's metadata says. With several groups, its first axis counts
 * them, and operators see the rest. Its optimizer state is grouped in the same way. */
WEFT_API void weft_options_set_variable_settings(WeftOptions *options, const char *name,
                                                 WeftVariableSettings settings);

/* Settings with a comm group never equal settings with a stride. */
WEFT_API bool weft_variable_settings_equal(WeftVariableSettings a, WeftVariableSettings b);

/* Fails for settings with a stride. */
WEFT_API WEFT_NODISCARD WeftStatus weft_variable_settings_comm_group(WeftVariableSettings settings,
                                                                     WeftCommGroup *out, WeftError *error);
WEFT_API WEFT_NODISCARD WeftStatus weft_variable_settings_grouping(WeftVariableSettings settings,
                                                                   unsigned replicas,
                                                                   WeftReplicaGrouping *out,
                                                                   WeftError *error);

/* How many values reading a variable gives. */
WEFT_API unsigned weft_grouping_values_returned(WeftReplicaGrouping grouping, WeftRetrieval retrieval);

/* Add or drop the axis that counts the groups, if there are several. `name` is for the message. */
WEFT_API WEFT_NODISCARD WeftStatus weft_grouping_shape_on_host(WeftReplicaGrouping grouping, const char *name,
                                                               WeftShape *shape, WeftError *error);
WEFT_API WEFT_NODISCARD WeftStatus weft_grouping_shape_on_replica(WeftReplicaGrouping grouping,
                                                                  const char *name, WeftShape *shape,
                                                                  WeftError *error);

/* The settings that hold for an initializer: those of the options, or else of the model's metadata. */
WEFT_API WEFT_NODISCARD WeftStatus weft_program_variable_settings(const WeftProgram *program,
                                                                  const char *name, WeftVariableSettings *out,
                                                                  WeftError *error);

/* Copies as many values of a variable as its retrieval mode returns, one after another, to `to`. `bytes` must
 * be their size. No request of the program may be running. */
WEFT_API WEFT_NODISCARD WeftStatus weft_program_read_variable(WeftProgram *program, const char *name,
                                                              void *to, size_t bytes, WeftError *error);

/* ---- Sharding: each replica keeps and updates one slice of a tensor. ---- */

typedef struct {
    bool weights, state;
    size_t least_elements; /* smaller tensors stay whole; 0 means 8192 */
    WeftCommGroup domain;  /* who shares out one value among them; by default, all who hold it */
} WeftSharding;

WEFT_API void weft_options_set_sharding(WeftOptions *options, const WeftSharding *sharding);

/* ---- Several processes ---- */

typedef struct {
    unsigned peer;
    bool is_sent; /* or else received */
    void *data;
    size_t bytes;
    bool is_urgent; /* little else can run meanwhile, so polling beats sleeping; alike within one exchange */
} WeftMessage;

/* How the processes, or ranks, of one job reach each other.
 * An implementation embeds it as its first member. */
typedef struct WeftTransport {
    unsigned rank, ranks;

    /* Starts all the messages at once, and returns when all are done. Those from one rank to another arrive
     * in order. It gives up with WEFT_CANCELLED if `should_stop`, which may be NULL, says so.
     * Calls come from any thread, one at a time. After a failure, none follows. */
    WeftStatus (*exchange)(struct WeftTransport *self, const WeftMessage *messages, size_t count,
                           bool (*should_stop)(void), WeftError *error);
} WeftTransport;

/* Makes the program one rank of a job. `transport` must outlive it.
 * Every rank must then make the same calls to run, step, evaluate, read variables, save and load, in the same
 * order and one at a time. Only rank 0 touches files. If a call fails on one rank, end them all. */
WEFT_API void weft_options_set_transport(WeftOptions *options, WeftTransport *transport);

/* Replaces each number with its sum over all ranks. With a NULL transport, it does nothing. */
WEFT_API WEFT_NODISCARD WeftStatus weft_transport_sum(WeftTransport *transport, double *numbers, size_t count,
                                                      WeftError *error);

/* Fails on every rank, naming the difference, unless all have the same model, weights, optimizer, replicas
 * and `job`, which is text as for a checkpoint. Call it before all else. */
struct WeftTrainer;
WEFT_API WEFT_NODISCARD WeftStatus weft_trainer_check_ranks(struct WeftTrainer *trainer, const char *job,
                                                            WeftError *error);

/* ---- Pipelines ---- */

/* Cuts a trainer's model into stages, of which each rank holds one. The ranks must be a multiple of `count`,
 * and consecutive ones are the replicas of a stage. The optimizer's `accumulation` gives the micro batches.
 * The cut is made when the first batch is planned, so weft_trainer_plan() too is a call of all ranks.
 * Such a trainer takes no data flow, and only the last stage's request holds the loss. */
WEFT_API void weft_options_set_stages(WeftOptions *options, unsigned count);

/* The figures are the estimates that the cut was chosen by. */
typedef struct {
    const char *first_node; /* of the model */
    double share_of_time;
    size_t resident_bytes; /* of weights, their gradients' sums and the optimizer's state, on one rank */
    size_t arriving_bytes; /* from the stage before, for one micro batch of one replica */
} WeftStage;

/* It belongs to the trainer. NULL past the last, without stages, and until the model is cut. */
WEFT_API const WeftStage *weft_trainer_stage(const struct WeftTrainer *trainer, unsigned index);

/* That of this rank. `count`, if given, gets how many there are: 1 without a pipeline. */
WEFT_API unsigned weft_trainer_own_stage(const struct WeftTrainer *trainer, unsigned *count);

#endif
