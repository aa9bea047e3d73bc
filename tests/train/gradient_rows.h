/* The table of models whose gradients are checked against finite differences. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *shapes; /* of the float inputs a, b, c, ..., such as "[2,3] [3]" */
    const char *nodes;  /* that compute y. Every "f32" in them is also run as "f64" */
} GradientRow;

extern const GradientRow gradient_rows[];
extern const size_t n_gradient_rows;
