/* The options of replication. */
#pragma once

typedef struct {
    unsigned count; /* in this process; 0 means 1 */
} ReplicaOptions;
