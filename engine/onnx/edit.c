/* The steps of every edit, and the two simple ones: cutting, and metadata. */
#include "onnx/edit.h"

#include "onnx/ports.h"

/* ---- Every edit ---- */

/* An output that cannot be planned, such as one behind an unknown operator, keeps what was declared. */
static WeftStatus declare_outputs(const WeftModel *edited, Document *document, WeftError *error) {
    Onnx__Graph *graph = document->model->graph;
    for (size_t i = 0; i < graph->n_output; i++) {
        WeftPort port;
        WeftStatus status = probe_tensor(edited, graph->output[i]->name, &port, error);
        if (status == WEFT_NO_MEMORY)
            return status;
        if (status == WEFT_OK && !(graph->output[i] = port_encode(document, &port)))
            return arena_error(document->arena, error);
    }
    return WEFT_OK;
}

WeftStatus edit_graph(const WeftModel *model, Change *change, const void *wish, WeftModel **out,
                      WeftError *error) {
    WeftBuilder *b;
    WeftModel *edited;
    *out = NULL;
    TRY(builder_from(model, &b, error));
    WeftStatus status = change(b, model, wish, error);
    if (status != WEFT_OK) {
        weft_builder_free(b);
        return status;
    }
    Onnx__Model *proto = b->document->model;
    proto->ir_version = MAX(proto->ir_version, IR_WITH_FREE_INITIALIZERS);
    builder_has(b, builder_failed(b) || prune_graph(&b->scratch, proto->graph));
    TRY(weft_builder_finish(b, &edited, error));
    status = model_copy(edited, out, error);
    if (status == WEFT_OK)
        status = declare_outputs(edited, (*out)->document, error);
    if (status == WEFT_OK)
        status = import_model(*out, error);
    weft_model_free(edited);
    return keep_model_if(status, out);
}

/* ---- Cutting ---- */

typedef struct {
    const char *const *tensors;
    size_t count;
} Cut;

static const Onnx__Type *declared_type(const Onnx__Graph *graph, const char *name) {
    for (size_t i = 0; i < graph->n_output + graph->n_value_info; i++) {
        const Onnx__ValueInfo *info =
            i < graph->n_output ? graph->output[i] : graph->value_info[i - graph->n_output];
        if (same_text(info->name, name))
            return info->type;
    }
    return NULL;
}

static WeftStatus refuse_tensor(const Onnx__Graph *graph, const char *name, WeftError *error) {
    for (size_t i = 0; i < graph->n_node; i++)
        if (graph->node[i]->n_output && same_text(graph->node[i]->name, name))
            return error_set(error, WEFT_INVALID, "'%s' is a node; the tensor that it gives is '%s'", name,
                             graph->node[i]->output[0]);
    return error_set(error, WEFT_INVALID, "the main graph has no tensor '%s'", name);
}

static WeftStatus cut(WeftBuilder *b, const WeftModel *original, const void *wish, WeftError *error) {
    const Cut *at = wish;
    const Onnx__Graph *before = original->document->model->graph;
    if (at->count == 0)
        return error_set(error, WEFT_INVALID, "a cut needs a tensor");
    b->scope->graph->n_output = 0;
    for (size_t i = 0; i < at->count; i++) {
        WeftPort port;
        if (!map_get(&b->repeats, at->tensors[i]))
            return refuse_tensor(before, at->tensors[i], error);
        for (size_t j = 0; j < i; j++)
            if (same_text(at->tensors[i], at->tensors[j]))
                return error_set(error, WEFT_INVALID, "'%s' is named twice", at->tensors[i]);
        port_decode(at->tensors[i], declared_type(before, at->tensors[i]), &port);
        weft_builder_output(b, &port);
    }
    return WEFT_OK;
}

WeftStatus weft_model_cut(const WeftModel *model, const char *const tensors[], size_t count, WeftModel **out,
                          WeftError *error) {
    return edit_graph(model, cut, &(Cut){tensors, count}, out, error);
}

/* ---- Metadata ---- */

WeftStatus weft_model_set_metadata(const WeftModel *model, const char *key, const char *value,
                                   WeftModel **out, WeftError *error) {
    WeftBuilder *b;
    *out = NULL;
    TRY(builder_from(model, &b, error));
    Onnx__Model *proto = b->document->model;
    size_t kept = 0;
    for (size_t i = 0; i < proto->n_metadata_props; i++)
        if (!same_text(proto->metadata_props[i]->key, key))
            proto->metadata_props[kept++] = proto->metadata_props[i];
    proto->n_metadata_props = kept;
    if (value)
        weft_builder_metadata(b, key, value);
    return weft_builder_finish(b, out, error);
}
