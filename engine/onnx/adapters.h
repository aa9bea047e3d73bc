/* Adapters as nodes of a model, and what the model remembers of them so that saving can merge them. */
#pragma once

#include "onnx/document.h"
#include <weft/adapters.h>

typedef struct {
    WeftAdapter about;
    int64_t first; /* of the layer's outputs: an exporter may have joined several modules into one layer */
} Adapter;

typedef struct {
    const char *module;
    int64_t inputs, outputs;
    WeftType type;                   /* that it computes in */
    ARRAY(const Onnx__Node *) calls; /* in the model that is adapted */
    ARRAY(Adapter) adapters;

    /* Names in the new model. */
    ARRAY(const char *) bare_results; /* of each call, before the adapters' part is added */
    ARRAY(const char *) additions;    /* all other tensors that serve the adapters */
} AdaptedLayer;

typedef struct Adaptation {
    ARRAY(AdaptedLayer) layers;
    ARRAY(const WeftAdapter *) adapters;
    Map weights; /* by name: the adapter that it is of */
} Adaptation;

/* ---- adapters.c ---- */

/* `layers` is copied. An adapter without numbers is fresh, and drawn from `seed`. */
WeftStatus model_with_adapters(const WeftModel *model, const AdaptedLayer layers[], size_t count,
                               uint64_t seed, WeftModel **out, WeftError *error);

/* That of the document, or of what it is a copy of; NULL if there is none. */
const Adaptation *adaptation_of(const Document *document);

static inline bool is_adapter_weight(const WeftModel *model, const char *name) {
    const Adaptation *adaptation = adaptation_of(model->document);
    return adaptation && map_get(&adaptation->weights, name);
}

/* ---- merge.c ---- */

/* For a document that is about to be written: takes out the adapters that can be added to their layers'
 * weights. That happens piece by piece, as those are streamed. */
WeftStatus merge_adapters(Document *document, WeftError *error);
