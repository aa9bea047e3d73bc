#include "modules.h"

static const OpDef *const ops[] = {NULL};
static const Pass passes[] = {{0}};

const Module linear_module = {.ops = ops, .passes = passes};
