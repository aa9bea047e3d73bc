#include "modules.h"

/* The order decides between passes of one stage. */
const Module *const modules[] = {
    &train_module,   &shape_module, &math_module,   &linear_module,  &vision_module,
    &control_module, &tidy_module,  &memory_module, &inspect_module, NULL,
};
