/* Binds a model's graph to the shapes of a run. */
#pragma once

typedef struct {
    int is_whole;
} Segment;
