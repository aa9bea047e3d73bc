/* Where training meets other replicas and other processes. */
#pragma once

#include "compile/program.h"

/* The global index of this process's first replica. */
int first_replica(const WeftProgram *program);

/* Replaces each number with its sum over all processes. Every process calls it, between runs. */
WeftStatus sum_over_processes(WeftProgram *program, double *numbers, size_t count, WeftError *error);
