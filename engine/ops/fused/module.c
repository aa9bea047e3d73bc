#include "modules.h"

static const OpDef *const ops[] = {NULL};

const Module fused_module = {.ops = ops};
