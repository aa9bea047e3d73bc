/* What the CPU and the operating system let a program use. */
#pragma once

#include "base/common.h"

/* Whether it has all of `features`, which spaces separate. Asking for one of AMX's asks Linux to allow AMX,
 * for the whole process. */
bool cpu_has(const char *features);
