#include "modules.h"

static const OpDef *const ops[] = {NULL};
static const Pass passes[] = {{0}};

const Module train_module = {.ops = ops, .passes = passes};
