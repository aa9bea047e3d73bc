#include "modules.h"

static const OpDef *const ops[] = {NULL};

const Module sampling_module = {.ops = ops};
