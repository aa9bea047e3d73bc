/* What the edits of <weft/edit.h> share. An edit is a builder that starts from a copy of a model. */
#pragma once

#include "onnx/builder.h"
#include <weft/edit.h>

typedef WeftStatus Change(WeftBuilder *b, const WeftModel *original, const void *wish, WeftError *error);

/* Makes the change, drops what the outputs do not need, and declares their types and shapes. */
WeftStatus edit_graph(const WeftModel *model, Change *change, const void *wish, WeftModel **out,
                      WeftError *error);

/* Adds an initializer that is uniform within 1 / sqrt(fan_in), as PyTorch starts a linear layer. */
char *add_fresh_weight(WeftBuilder *b, const char *name, WeftType type, Shape shape, int64_t fan_in,
                       uint64_t seed);

/* The version of ONNX's own operators; 0 if the model imports none. */
int64_t builder_opset(const WeftBuilder *b);

/* Removes the nodes, weights, inputs and declarations that no output depends on. False if memory ran out. */
bool prune_graph(Arena *scratch, Onnx__Graph *graph);

/* The type and shape of a tensor of the main graph, found by planning. Texts stay the model's. */
WeftStatus probe_tensor(const WeftModel *model, const char *name, WeftPort *out, WeftError *error);
