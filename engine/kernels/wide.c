/* Linked beside the wide kernels, to say that they are there. */
#include <stdbool.h>

const bool wide_kernels_are_linked = true;
