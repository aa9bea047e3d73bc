#include "modules.h"
#include "ops/control/control.h"

static const OpDef *const ops[] = {branch_ops, loop_ops, NULL};

const Module control_module = {.ops = ops};
