/* A small model in the test's folder, and waiting for a document without a display. */
#pragma once

#include "cli/files.h"
#include "model/scene.h"

/* Writes chain.onnx: x [batch, 8] goes through `blocks` scopes "block0", "block1", ..., each of "product" =
 * MatMul by "weight", which is 1, 2, ... 64 in 64ths, and "relu";
 * and then through "log" and "negate" to y. */
void write_chain(int blocks);

/* Writes x.npy and y.npy, 64 samples to train it on. */
void write_samples(void);

/* Once it is all there. NULL if it cannot be opened. */
WeftDocument *try_document(const char *path, const Recipe *recipe, GError **error);
WeftDocument *open_document(const char *path);
WeftDocument *open_chain(int blocks);

/* Runs the main loop until the condition holds. A hang ends by the test's timeout. */
#define AWAIT(condition)                                                                                     \
    while (!(condition))                                                                                     \
    g_main_context_iteration(NULL, TRUE)

/* Writes the samples, and sets the chain up to train on them. */
void set_up_training(WeftDocument *document, const char *steps, const char *rate);

void run_to_end(WeftDocument *document);
WeftScene *laid_out_scene(WeftDocument *document);

/* The box of the scene's sheet that shows or folds the node of that name. */
int box_named(const WeftScene *scene, const char *node);
