#include "modules.h"

/* The order decides between passes of one stage, and between modules as they prepare a program. */
const Module *const modules[] = {
    &replicas_module, /* the rest need to know how many there are */
    &train_module,    &shape_module,
    &math_module,     &linear_module,
    &vision_module,   &sampling_module,
    &fused_module,    &control_module,
    &tidy_module,     &memory_module, /* it measures what all the others have made */
    &inspect_module,  NULL,
};
