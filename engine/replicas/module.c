#include "modules.h"

static const OpDef *const ops[] = {NULL};

const Module replicas_module = {.ops = ops};
