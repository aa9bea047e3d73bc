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
    WeftSharding sharding;
    ARRAY(NamedSettings) variables;
} ReplicaOptions;
