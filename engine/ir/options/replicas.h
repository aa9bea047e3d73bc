/* The options of replication. */
#pragma once

#include "base/array.h"
#include <weft/replicas.h>

typedef struct {
    const char *name;
    WeftVariableSettings settings;
} NamedSettings;

typedef struct {
    unsigned count;           /* in this process; 0 means 1 */
    WeftTransport *transport; /* NULL if it is the only one */
    unsigned stages;          /* 0 means 1 */
    struct Staging *staging;  /* set by a trainer that has several */
    WeftSharding sharding;
    ARRAY(NamedSettings) variables;
} ReplicaOptions;
