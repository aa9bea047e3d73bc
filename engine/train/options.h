/* The options of training. */
#pragma once

typedef struct {
    const char *loss;
} TrainOptions;
