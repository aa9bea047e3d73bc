/* What weft-mpi.so exports. It is loaded only under mpirun, so that nothing else pays for MPI or needs it. */
#pragma once

#include <weft/replicas.h>

enum { MPI_MODULE_VERSION = 1 };

typedef struct {
    int version;

    /* Waits for all ranks. The transport lasts as long as the process. */
    WeftStatus (*join)(WeftTransport **out, WeftError *error);

    /* After success, on all ranks. */
    void (*leave)(void);
} MpiModule;

WEFT_API extern const MpiModule weft_mpi_module;
