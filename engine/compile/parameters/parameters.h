/* Which of a model's stored tensors are parameters. A file does not say so plainly: exporters merge equal
 * tensors, copy shared ones, fold operators into them, and store constants in the same way. The analysis
 * judges each read of each tensor, and then makes a model in which every parameter is one initializer. */
#pragma once

#include "compile/training.h"
#include "onnx/save.h"

typedef struct Analysis Analysis;

/* Where gradients start: at the terms of a loss, or with none at every output. */
typedef struct {
    const LossTerm *items;
    size_t count;
} Objective;

/* `*out` lives in `arena`, and borrows from `model` and `options`. */
WeftStatus analyse_parameters(Arena *arena, const WeftModel *model, const TrainOptions *options,
                              Objective objective, Analysis **out, WeftError *error);

/* Both give NULL past the last. */
const WeftWeight *analysis_weight(const Analysis *analysis, size_t index);
const char *analysis_note(const Analysis *analysis, size_t index);

/* By the name of a stored tensor: what its module calls it, where that is another thing. This is quick. */
WeftStatus label_parameters(Arena *arena, const WeftModel *model, Map *labels, WeftError *error);

/* The model with one initializer of the main graph for each weight that changes, and with nodes for what is
 * tied to those. It is the original, retained, if that is so already. */
WeftStatus model_for_training(const Analysis *analysis, WeftModel **out, WeftError *error);

/* The model as the user gave it. */
const WeftModel *model_as_given(const WeftModel *model);

/* A model that keeps the original's initializers, tied ones too, and the contents to save it with. `weights`
 * comes with those of the variables. All that is added lives in `arena`. */
typedef ARRAY(NewWeight) NewWeights;
WeftStatus model_for_saving(const Analysis *analysis, Arena *arena, NewWeights *weights, WeftModel **out,
                            WeftError *error);
