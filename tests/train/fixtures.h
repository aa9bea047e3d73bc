/* What the tests of training share. */
#pragma once

#include "runtime/request.h"
#include "support/text_model.h"
#include <weft/train.h>

/* With one thread, and that loss unless it is NULL. */
WeftOptions *options_with_loss(const char *loss);

/* The same, with an optimizer of that kind at that rate. */
WeftOptions *options_to_train(const char *loss, WeftOptimizer optimizer, double rate);

/* Both take over the options. */
WeftStatus try_trainer(const char *model, WeftOptions *options, WeftTrainer **out);
WeftTrainer *new_trainer(const char *model, WeftOptions *options);

/* A batch of the input "x" and, unless it is NULL, of "target", from tensors as text. It lasts until the
 * next. */
const WeftBatch *batch_of(const char *x, const char *target);

/* Returns the loss. */
double step_on(WeftTrainer *trainer, const WeftBatch *batch);

/* A variable of the trainer. It lasts until the test ends. */
WeftTensor variable_of(WeftTrainer *trainer, const char *name);

/* The variable is that tensor, written as text. */
void assert_variable(WeftTrainer *trainer, const char *name, const char *wanted);

/* Every variable that both have is within `tolerance`; 0 asks for equal bits. */
void assert_same_weights(WeftTrainer *one, WeftTrainer *other, double tolerance);

/* The graph of a model at the end of a stage, on inputs of their declared shapes. */
typedef struct {
    TestRun run;
    Arena arena;
    Graph *graph;
} Staged;

/* Takes over the options. */
Staged *stage_model(const char *model, WeftOptions *options, Stage stage);
int count_nodes(const Staged *staged, const char *type);
void staged_free(Staged *staged);
