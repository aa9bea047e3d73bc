/* What the program that has started this process says about the job. */
#pragma once

#include "frame/session.h"
#include <weft/replicas.h>

typedef struct {
    const char *name;     /* NULL if the process is alone */
    const char *variable; /* that says so */
    long rank, ranks;     /* `ranks` is 0 if only MPI knows */
    bool can_join;        /* it speaks PMIx, as Open MPI needs */
} Launcher;

Launcher find_launcher(void);

/* Shares the CPUs out among the ranks that may use the same ones, unless --threads is given. */
WeftStatus fit_threads(WeftTransport *transport, WeftOptions *options, WeftError *error);
