/* Runs weft on a document's model and inputs, in a thread, for an answer. Results repeat, so running again
 * gives any tensor of the run that the window has shown. */
#pragma once

#include "model/recipe.h"
#include <gio/gio.h>
#include <jansson.h>
#include <weft/graph.h>

typedef struct {
    json_t *json;
    WeftTensor *tensor;    /* if one was asked for */
    const WeftGraph *plan; /* likewise */
} Answer;

/* `words` follow the recipe's flags. With `wants_tensor`, they name one with --tensor. `source` is the
 * task's. */
void errand_start(gpointer source, const Recipe *recipe, const char *model, const char *const words[],
                  bool wants_tensor, GCancellable *cancellable, GAsyncReadyCallback done, gpointer data);

/* For the plan that the recipe's job would have. */
void errand_start_plan(gpointer source, const Recipe *recipe, const char *model, GCancellable *cancellable,
                       GAsyncReadyCallback done, gpointer data);

/* NULL on failure, with weft's own message. */
Answer *errand_finish(GAsyncResult *result, GError **error);

void answer_free(Answer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Answer, answer_free)
