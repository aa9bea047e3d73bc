#include "model/stages.h"

static WeftStatus bind_inputs(const WeftModel *model, WeftRequest *request, WeftError *error) {
    WeftStatus status = WEFT_OK;
    const WeftPort *port;
    for (size_t i = 0; status == WEFT_OK && (port = weft_model_input(model, i)); i++) {
        if (port->has_default || port->is_sequence || port->shape.rank < 0)
            continue;
        WeftTensor tensor = {port->type, port->shape};
        for (int axis = 0; axis < port->shape.rank; axis++)
            tensor.shape.dims[axis] = port->shape.dims[axis] < 0 ? 1 : port->shape.dims[axis];
        status = weft_request_set_input(request, port->name, &tensor, error);
    }
    return status;
}

/* Adds `last`, after whatever `observer` makes of the stages on the way. */
static WeftStatus compile_to(const WeftModel *model, const char *last, WeftStageObserver *observer,
                             GPtrArray *stages, WeftError *error) {
    WeftOptions *options;
    WeftProgram *program = NULL;
    WeftRequest *request = NULL;
    const WeftGraph *graph = NULL;
    WeftStatus status = weft_options_new(&options, error);
    if (status != WEFT_OK)
        return status;
    weft_options_set_threads(options, 1);
    if (observer)
        weft_options_add_stage_observer(options, observer, stages);
    if ((status = weft_compile(model, options, &program, error)) == WEFT_OK &&
        (status = weft_request_new(program, &request, error)) == WEFT_OK &&
        (status = bind_inputs(model, request, error)) == WEFT_OK &&
        (status = weft_request_graph(request, last, &graph, error)) == WEFT_OK)
        g_ptr_array_add(stages, (gpointer)graph);
    weft_request_free(request);
    weft_program_free(program);
    weft_options_free(options);
    return status;
}

WeftStatus stages_import(const WeftModel *model, GPtrArray *stages, WeftError *obstacle, WeftError *error) {
    if ((obstacle->status = compile_to(model, "imported", NULL, stages, obstacle)) == WEFT_OK)
        return WEFT_OK;
    const WeftGraph *graph;
    WeftStatus status = weft_model_graph(model, &graph, error);
    if (status == WEFT_OK)
        g_ptr_array_add(stages, (gpointer)graph);
    return status;
}

static WeftStatus keep_if_changed(void *stages, const WeftGraph *graph, WeftError *error) {
    if (graph->n_passes || g_str_equal(graph->stage, "bound"))
        g_ptr_array_add(stages, (gpointer)weft_graph_retain(graph));
    return WEFT_OK;
}

WeftStatus stages_compile(const WeftModel *model, GPtrArray *stages, WeftError *error) {
    return compile_to(model, "planned", keep_if_changed, stages, error);
}

bool has_free_dimensions(const WeftModel *model) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_input(model, i)); i++)
        for (int axis = 0; axis < port->shape.rank; axis++)
            if (port->shape.dims[axis] < 0)
                return true;
    return false;
}
