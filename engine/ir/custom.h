/* A user's operator (<weft/operator.h>) as an entry like any other. */
#pragma once

#include "ir/op.h"
#include <weft/operator.h>

typedef struct CustomOperator {
    WeftOperator user;

    /* Their types are "domain:Type", so that no rule takes them for one of weft's own of the same type. */
    OpDef forward, gradient;
} CustomOperator;

/* Copies the texts too. NULL if memory ran out. */
const CustomOperator *custom_operator_new(Arena *arena, const WeftOperator *user);
