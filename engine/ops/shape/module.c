#include "modules.h"

static const OpDef *const ops[] = {NULL};
static const Pass passes[] = {{0}};

const Module shape_module = {.ops = ops, .passes = passes};
