#include "model/stages.h"

GPtrArray *free_dimensions(const WeftModel *model) {
    GPtrArray *names = g_ptr_array_new();
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_input(model, i)); i++)
        for (int axis = 0; axis < port->shape.rank; axis++) {
            const char *name = port->dim_names[axis] ? port->dim_names[axis] : "";
            if (port->shape.dims[axis] < 0 &&
                !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
                g_ptr_array_add(names, (gpointer)name);
        }
    return names;
}

int64_t size_given(GStrv dims, const char *name) {
    gint64 size = -1;
    for (; name && *name && dims && *dims; dims++)
        if (g_str_has_prefix(*dims, name) && (*dims)[strlen(name)] == '=')
            g_ascii_string_to_signed(*dims + strlen(name) + 1, 10, 0, G_MAXINT64, &size, NULL);
    return size;
}

static WeftStatus check_dims(const WeftModel *model, GStrv dims, WeftError *error) {
    g_autoptr(GPtrArray) names = free_dimensions(model);
    for (; dims && *dims; dims++) {
        bool is_known = false;
        for (guint i = 0; i < names->len; i++)
            is_known |= size_given((char *[]){*dims, NULL}, names->pdata[i]) >= 0;
        if (!is_known) {
            g_snprintf(error->message, sizeof error->message,
                       "--dim %s: this is not NAME=N for a free dimension of the model", *dims);
            return error->status = WEFT_INVALID;
        }
    }
    return WEFT_OK;
}

static WeftStatus bind_inputs(const WeftModel *model, GStrv dims, WeftRequest *request, WeftError *error) {
    WeftStatus status = WEFT_OK;
    const WeftPort *port;
    for (size_t i = 0; status == WEFT_OK && (port = weft_model_input(model, i)); i++) {
        if (port->has_default || port->is_sequence || port->shape.rank < 0)
            continue;
        WeftTensor tensor = {port->type, port->shape};
        for (int axis = 0; axis < port->shape.rank; axis++) {
            int64_t given = size_given(dims, port->dim_names[axis]);
            if (port->shape.dims[axis] < 0)
                tensor.shape.dims[axis] = given < 0 ? 1 : given;
        }
        status = weft_request_set_input(request, port->name, &tensor, error);
    }
    return status;
}

static WeftStatus keep_if_changed(void *stages, const WeftGraph *graph, WeftError *error) {
    if (graph->n_passes || g_str_equal(graph->stage, "bound"))
        g_ptr_array_add(stages, (gpointer)weft_graph_retain(graph));
    return WEFT_OK;
}

WeftStatus stages_compile(const WeftModel *model, GStrv dims, GPtrArray *stages, WeftError *error) {
    WeftOptions *options;
    WeftProgram *program = NULL;
    WeftRequest *request = NULL;
    const WeftGraph *graph = NULL;
    WeftStatus status = weft_options_new(&options, error);
    if (status != WEFT_OK)
        return status;
    weft_options_add_stage_observer(options, keep_if_changed, stages);
    if ((status = weft_compile(model, options, &program, error)) == WEFT_OK &&
        (status = weft_request_new(program, &request, error)) == WEFT_OK &&
        (status = bind_inputs(model, dims, request, error)) == WEFT_OK &&
        (status = weft_request_graph(request, "planned", &graph, error)) == WEFT_OK)
        g_ptr_array_add(stages, (gpointer)graph);
    weft_request_free(request);
    weft_program_free(program);
    weft_options_free(options);
    return status;
}

void stages_add(GPtrArray *stages, const WeftGraph *graph) {
    const WeftGraph *opened;
    g_ptr_array_add(stages, (gpointer)(weft_graph_open_bodies(graph, &opened, NULL) == WEFT_OK
                                           ? opened
                                           : weft_graph_retain(graph)));
}

WeftStatus stages_import(const WeftModel *model, GStrv dims, GPtrArray *stages, WeftError *obstacle,
                         WeftError *error) {
    if (check_dims(model, dims, error) != WEFT_OK)
        return error->status;
    g_autoptr(GPtrArray) names = free_dimensions(model);
    g_autofree WeftDimension *fixed = g_new(WeftDimension, names->len);
    size_t n_fixed = 0;
    for (guint i = 0; i < names->len; i++)
        if (size_given(dims, names->pdata[i]) >= 0)
            fixed[n_fixed++] = (WeftDimension){names->pdata[i], size_given(dims, names->pdata[i])};
    const WeftGraph *graph;
    WeftStatus status = weft_model_shaped_graph(model, fixed, n_fixed, &graph, obstacle, error);
    if (status == WEFT_OK)
        stages_add(stages, graph);
    weft_graph_free(graph);
    return status;
}
