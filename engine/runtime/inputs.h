/* Checks what is fed against what a model declares. */
#pragma once

#include "base/error.h"
#include "ir/types.h"
#include <weft/model.h>

/* Gives one replica's share of `given`, which has a leading axis if there are several. */
WeftStatus check_input(const WeftPort *port, const Tensor *given, int replicas, Tensor *out,
                       WeftError *error);
