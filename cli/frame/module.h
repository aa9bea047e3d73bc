/* Modules: shared objects that hold what needs a large library, so that only its users pay for loading it. */
#pragma once

#include "frame/common.h"

/* `built` is its path below the program in a build tree, such as "replicas/weft-mpi.so". It stays loaded. */
WeftStatus module_symbol(const char *built, const char *symbol, const void **out, WeftError *error);
