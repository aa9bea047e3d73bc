/* A model's linear layers, under the names of the modules that they came from. */
#pragma once

#include "onnx/adapters.h"

/* A module that has some of a layer's outputs. */
typedef struct {
    const char *module;
    int64_t first, count;
} LayerPart;

typedef struct {
    AdaptedLayer adapted; /* as yet without adapters */
    LayerPart parts[3];   /* the modules that an exporter has joined, or else the one that it is */
    size_t n_parts;
    bool is_output, is_input_major;
    const Stored *weight;
} Layer;

typedef ARRAY(Layer) Layers;

/* `*out` lives in `arena`, and borrows from the model. */
WeftStatus find_linear_layers(Arena *arena, const WeftModel *model, Layers *out, WeftError *error);
