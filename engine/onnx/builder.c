/* The builder's model, values and scopes. */
#include "onnx/builder.h"

#include "onnx/importer.h"
#include "onnx/ports.h"
#include "onnx/tensors.h"

#include <stdlib.h>

void builder_fail(WeftBuilder *b, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (!builder_failed(b))
        error_vset(&b->error, WEFT_INVALID, format, args);
    va_end(args);
}

bool builder_has(WeftBuilder *b, bool allocated) {
    if (!allocated && !builder_failed(b))
        arena_error(b->scratch.refused ? &b->scratch : b->document->arena, &b->error);
    return !builder_failed(b);
}

/* ---- The model ---- */

/* The oldest that has the opset's element types, so that older runtimes can open the file. */
static int ir_version_for(int opset) {
    static const int first_opsets[] = {19, 21, 23, 24, 25, 28}; /* of IR versions 9, 10, ... */
    int version = 8;
    for (size_t i = 0; i < COUNT(first_opsets); i++)
        version += opset >= first_opsets[i];
    return version;
}

void builder_import(WeftBuilder *b, const char *domain, int version) {
    Onnx__Model *model = b->document->model;
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (same_text(model->opset_import[i]->domain, plain_domain(domain)))
            return;
    Onnx__Opset *opset = document_message(b->document, &onnx__opset__descriptor);
    if (!builder_has(b, document_append(b->document, &model->opset_import, &model->n_opset_import, opset)))
        return;
    opset->domain = (char *)domain;
    opset->has_version = true;
    opset->version = version;
}

static WeftStatus start_model(WeftBuilder *b, int opset, WeftError *error) {
    if (opset < 1)
        return error_set(error, WEFT_INVALID, "%d is not an opset", opset);
    TRY(model_new(&b->model, error));
    b->document = b->model->document;
    Onnx__Model *model = b->document->model = document_message(b->document, &onnx__model__descriptor);
    Onnx__Graph *graph = document_message(b->document, &onnx__graph__descriptor);
    b->scope = ARENA_NEW(&b->scratch, BuilderScope, 1);
    if (builder_has(b, model && graph && b->scope)) {
        *b->scope = (BuilderScope){.graph = graph, .prefix = ""};
        graph->name = "main";
        model->graph = graph;
        model->producer_name = "weft";
        model->has_ir_version = true;
        model->ir_version = ir_version_for(opset);
        builder_import(b, "", opset);
    }
    return error_copy(error, &b->error);
}

static void take_name(WeftBuilder *b, const char *name) {
    builder_has(b, !*name || map_put(&b->scratch, &b->repeats, name, (void *)1));
}

static WeftStatus start_from(WeftBuilder *b, const WeftModel *model, WeftError *error) {
    TRY(model_copy(model, &b->model, error));
    b->document = b->model->document;
    Onnx__Graph *graph = b->document->model->graph;
    BuilderScope scope = {.graph = graph, .prefix = ""};
    builder_has(b, (b->scope = arena_copy(&b->scratch, &scope, sizeof scope)));
    for (size_t i = 0; i < graph->n_input; i++)
        take_name(b, graph->input[i]->name);
    for (size_t i = 0; i < graph->n_initializer; i++)
        take_name(b, graph->initializer[i]->name);
    for (size_t i = 0; i < graph->n_node; i++)
        for (size_t j = 0; j < graph->node[i]->n_output; j++)
            take_name(b, graph->node[i]->output[j]);
    return error_copy(error, &b->error);
}

static WeftStatus start(const WeftModel *model, int opset, WeftBuilder **out, WeftError *error) {
    WeftBuilder *b = calloc(1, sizeof *b);
    WeftStatus status = !b      ? error_no_memory(error, sizeof *b)
                        : model ? start_from(b, model, error)
                                : start_model(b, opset, error);
    *out = status == WEFT_OK ? b : NULL;
    if (!*out)
        weft_builder_free(b);
    return status;
}

WeftStatus weft_builder_new(int opset, WeftBuilder **out, WeftError *error) {
    return start(NULL, opset, out, error);
}

WeftStatus builder_from(const WeftModel *model, WeftBuilder **out, WeftError *error) {
    return start(model, 0, out, error);
}

void weft_builder_free(WeftBuilder *builder) {
    if (!builder)
        return;
    weft_model_free(builder->model);
    arena_free(&builder->scratch);
    free(builder);
}

WeftStatus weft_builder_finish(WeftBuilder *builder, WeftModel **out, WeftError *error) {
    if (builder->scope->bodies)
        builder_fail(builder, "a body is still open");
    WeftStatus status =
        builder_failed(builder) ? error_copy(error, &builder->error) : import_model(builder->model, error);
    *out = status == WEFT_OK ? model_retain(builder->model) : NULL;
    weft_builder_free(builder);
    return status;
}

void weft_builder_metadata(WeftBuilder *builder, const char *key, const char *value) {
    Onnx__Model *model = builder->document->model;
    builder_has(builder, document_set_entry(builder->document, &model->metadata_props,
                                            &model->n_metadata_props, key, value));
}

/* ---- Values ---- */

char *builder_name(WeftBuilder *b, const char *wanted) {
    char *plain = arena_printf(b->document->arena, "%s%s", b->scope->prefix, wanted), *name = plain;
    size_t repeats = plain ? (size_t)map_get(&b->repeats, plain) : 0;
    while (name && map_get(&b->repeats, name))
        name = arena_printf(b->document->arena, "%s/%zu", plain, repeats++);
    bool is_taken = name && map_put(&b->scratch, &b->repeats, name, (void *)1) &&
                    map_put(&b->scratch, &b->repeats, plain, (void *)MAX(repeats, 1));
    return builder_has(b, is_taken) ? name : "";
}

static bool is_sound_tensor(const WeftTensor *tensor) {
    return is_tensor_type(tensor->type) && tensor->shape.rank >= 0 && tensor->shape.rank <= MAX_RANK &&
           shape_is_valid(&tensor->shape) && (tensor->data || weft_tensor_bytes(tensor) == 0);
}

Onnx__Tensor *builder_tensor(WeftBuilder *b, const WeftTensor *tensor) {
    if (!is_sound_tensor(tensor)) {
        builder_fail(b, "a tensor lacks a valid type, a valid shape or data");
        return NULL;
    }
    Onnx__Tensor *proto = document_message(b->document, &onnx__tensor__descriptor);
    Stored copy = {tensor->type, tensor->shape,
                   arena_copy(b->document->arena, tensor->data, weft_tensor_bytes(tensor)), .file = -1};
    return builder_has(b, proto && copy.data) &&
                   tensor_encode(b->document, &copy, proto, &b->error) == WEFT_OK
               ? proto
               : NULL;
}

const char *weft_builder_initializer(WeftBuilder *builder, const char *name, const WeftTensor *tensor) {
    Onnx__Graph *graph = builder->scope->graph;
    Onnx__Tensor *proto = builder_tensor(builder, tensor);
    if (!builder_has(builder,
                     document_append(builder->document, &graph->initializer, &graph->n_initializer, proto)))
        return "";
    return proto->name = builder_name(builder, name ? name : "init_input");
}

static void add_port(WeftBuilder *b, Onnx__ValueInfo ***list, size_t *count, const WeftPort *port) {
    if (!port->name || port->shape.rank > MAX_RANK || (port->type && !is_tensor_type(port->type)))
        builder_fail(b, "an input or output lacks a name, a valid type or a valid rank");
    else
        builder_has(b, document_append(b->document, list, count, port_encode(b->document, port)));
}

const char *weft_builder_input(WeftBuilder *builder, const WeftPort *port) {
    WeftPort named = *port;
    named.name = builder_name(builder, port->name ? port->name : "input");
    add_port(builder, &builder->scope->graph->input, &builder->scope->graph->n_input, &named);
    return named.name;
}

void weft_builder_output(WeftBuilder *builder, const WeftPort *port) {
    add_port(builder, &builder->scope->graph->output, &builder->scope->graph->n_output, port);
}

/* ---- Scopes ---- */

void weft_builder_open_scope(WeftBuilder *builder, const char *name) {
    BuilderScope *outer = builder->scope, *scope = arena_copy(&builder->scratch, outer, sizeof *outer);
    const char *prefix = name ? arena_printf(&builder->scratch, "%s%s/", outer->prefix, name) : outer->prefix;
    if (!builder_has(builder, scope && prefix))
        return;
    scope->outer = outer;
    scope->prefix = prefix;
    scope->owner = NULL;
    builder->scope = scope;
}

void weft_builder_open_body(WeftBuilder *builder, const char *attribute) {
    if (builder->scope->bodies == MAX_NESTING)
        builder_fail(builder, "bodies are nested more than %d deep", MAX_NESTING);
    Onnx__Attribute *body = builder_attribute(builder, attribute, ONNX__ATTRIBUTE_TYPE__GRAPH);
    weft_builder_open_scope(builder, NULL);
    if (!body ||
        !builder_has(builder, (body->g = document_message(builder->document, &onnx__graph__descriptor))))
        return;
    body->g->name = builder_name(builder, attribute);
    builder->scope->graph = body->g;
    builder->scope->owner = builder->last;
    builder->scope->bodies++;
    builder->last = NULL;
}

void weft_builder_close(WeftBuilder *builder) {
    if (!builder->scope->outer) {
        builder_fail(builder, "there is no scope or body to close");
        return;
    }
    if (builder->scope->owner)
        builder->last = builder->scope->owner;
    builder->scope = builder->scope->outer;
}

void weft_builder_place(WeftBuilder *builder, WeftPlace what, double value) {
    if ((unsigned)what >= PLACES || !(value >= INT32_MIN && value <= INT32_MAX)) {
        builder_fail(builder, "placement %d with the value %g is not valid", (int)what, value);
        return;
    }
    builder->scope->is_placed[what] = true;
    builder->scope->places[what] = value;
}
