/* Where the time of a run goes. */
#pragma once

#include "inspect/history.h"

typedef enum { BY_NODE, BY_TYPE, BY_KERNEL } ProfileKey;

/* Texts belong to the history. Time is that of all workers together, in the mean run. */
typedef struct {
    const char *name, *type; /* of the model's node, where there is one */
    const char *kernel;      /* the planned operator that took longest */
    const char *output;      /* its type and shape */
    WeftRole role;
    const char *scope, *algorithm;
    double ns, flops, kernel_ns;
    double aside_ns; /* of `ns`, on the threads for communication and I/O */
    double count; /* of the model's nodes, or by kernel the plan's, in the mean run; in a loop, each trip */
} ProfileRow;

typedef struct {
    ProfileRow *rows; /* the slowest first; release with free() */
    size_t count;
    double ns;
} Profile;

Profile profile_of(const History *history, ProfileKey key);
void print_profile(const History *history);
json_t *profile_json(const History *history);
