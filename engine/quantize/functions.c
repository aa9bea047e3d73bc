/* The nodes of local functions take the place of their calls: a weight that is passed in could otherwise be
 * narrow for one call and not for another. The model has been checked, so no call is recursive. */
#include "onnx/importer.h"
#include "quantize/quantizer.h"

typedef struct {
    WeftBuilder *b;
    const Onnx__Function *function;
    const Onnx__Node *call;
    Map names; /* from the function's to the graph's */
} Expansion;

static const Onnx__Function *function_of(const Document *document, const Onnx__Node *node) {
    const char *domain = plain_domain(node->domain);
    if (op_find(domain, node->op_type) || document_operator(document, domain, node->op_type))
        return NULL;
    for (size_t i = 0; i < document->model->n_functions; i++) {
        const Onnx__Function *function = document->model->functions[i];
        if (same_text(function->name, node->op_type) && same_text(plain_domain(function->domain), domain) &&
            same_text(function->overload, node->overload))
            return function;
    }
    return NULL;
}

static void localize(Expansion *e, char **name) {
    char *known = **name ? map_get(&e->names, *name) : *name;
    if (!known) {
        const char *wanted = arena_printf(&e->b->scratch, "%s/%s", proto_label(e->call), *name);
        known = builder_name(e->b, wanted ? wanted : "");
        builder_has(e->b, wanted && map_put(&e->b->scratch, &e->names, *name, known));
    }
    *name = known;
}

static const Onnx__Attribute *find_attribute(Onnx__Attribute *const *list, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (same_text(list[i]->name, name))
            return list[i];
    return NULL;
}

/* NULL after a failure. */
static void *copy_message(WeftBuilder *b, const ProtobufCMessage *message) {
    SCOPED_ARENA(scratch);
    void *copy = NULL;
    uint8_t *bytes = arena_alloc(&scratch, protobuf_c_message_get_packed_size(message), 1);
    return builder_has(b, bytes) &&
                   document_unpack(b->document, message->descriptor, bytes,
                                   protobuf_c_message_pack(message, bytes), &copy, &b->error) == WEFT_OK
               ? copy
               : NULL;
}

/* What the call or else the function's default gives for a reference; NULL if neither does. */
static Onnx__Attribute *resolve(Expansion *e, const Onnx__Attribute *reference) {
    const Onnx__Attribute *given =
        find_attribute(e->call->attribute, e->call->n_attribute, reference->ref_attr_name);
    if (!given)
        given = find_attribute(e->function->attribute_proto, e->function->n_attribute_proto,
                               reference->ref_attr_name);
    Onnx__Attribute *copy = given ? copy_message(e->b, &given->base) : NULL;
    if (copy)
        copy->name = reference->name;
    return copy;
}

static void localize_node(Expansion *e, Onnx__Node *node);

static void localize_body(Expansion *e, Onnx__Graph *body) {
    body->n_value_info = 0;
    for (size_t i = 0; i < body->n_input; i++)
        localize(e, &body->input[i]->name);
    for (size_t i = 0; i < body->n_output; i++)
        localize(e, &body->output[i]->name);
    for (size_t i = 0; i < body->n_initializer; i++)
        localize(e, &body->initializer[i]->name);
    for (size_t i = 0; i < body->n_node; i++)
        localize_node(e, body->node[i]);
}

static void localize_node(Expansion *e, Onnx__Node *node) {
    const char *name =
        *node->name ? arena_printf(&e->b->scratch, "%s/%s", proto_label(e->call), node->name) : NULL;
    node->name = name ? builder_name(e->b, name) : "";
    for (size_t i = 0; i < node->n_input; i++)
        localize(e, &node->input[i]);
    for (size_t i = 0; i < node->n_output; i++)
        localize(e, &node->output[i]);
    size_t kept = 0;
    for (size_t i = 0; i < node->n_attribute; i++) {
        Onnx__Attribute *attribute = node->attribute[i];
        if (*attribute->ref_attr_name)
            attribute = resolve(e, attribute);
        else if (attribute->g)
            localize_body(e, attribute->g);
        if (attribute)
            node->attribute[kept++] = attribute;
    }
    node->n_attribute = kept;
}

static void inline_node(Rewriter *r, Onnx__Node *node);

static void inline_graph(Rewriter *r, Onnx__Graph *graph) {
    Onnx__Graph *outer = r->b->scope->graph, old = *graph;
    r->b->scope->graph = graph;
    graph->node = NULL;
    graph->n_node = 0;
    for (size_t i = 0; i < old.n_node && !builder_failed(r->b); i++)
        inline_node(r, old.node[i]);
    r->b->scope->graph = outer;
}

static void expand_call(Rewriter *r, const Onnx__Function *function, const Onnx__Node *call) {
    WeftBuilder *b = r->b;
    Expansion e = {b, function, call};
    for (size_t i = 0; i < function->n_opset_import; i++)
        builder_import(b, function->opset_import[i]->domain,
                       (int)MIN(function->opset_import[i]->version, INT32_MAX));
    for (size_t i = 0; i < function->n_input; i++)
        builder_has(
            b, map_put(&b->scratch, &e.names, function->input[i], i < call->n_input ? call->input[i] : ""));
    size_t n_outputs = MIN(function->n_output, call->n_output);
    for (size_t i = 0; i < n_outputs; i++)
        if (*call->output[i] && !map_get(&e.names, function->output[i]))
            builder_has(b, map_put(&b->scratch, &e.names, function->output[i], call->output[i]));
    Onnx__Node *node;
    for (size_t i = 0; i < function->n_node && (node = copy_message(b, &function->node[i]->base)); i++) {
        localize_node(&e, node);
        inline_node(r, node);
    }
    for (size_t i = 0; i < n_outputs; i++) { /* one that is an input, or another output too */
        const char *name = map_get(&e.names, function->output[i]);
        if (!*call->output[i] || name == call->output[i])
            continue;
        r->label = proto_label(call);
        ADD_NODE(r, "Identity", name);
        give_as(r, call->output[i]);
    }
}

static void inline_node(Rewriter *r, Onnx__Node *node) {
    const Onnx__Function *function = function_of(r->b->document, node);
    if (function) {
        expand_call(r, function, node);
        return;
    }
    for (size_t i = 0; i < node->n_attribute; i++)
        if (node->attribute[i]->g)
            inline_graph(r, node->attribute[i]->g);
    keep_node(r, node);
}

WeftStatus inline_functions(const WeftModel *model, WeftModel **out, WeftError *error) {
    *out = model->document->model->n_functions ? NULL : model_retain(model);
    if (*out)
        return WEFT_OK;
    Rewriter r = {0};
    TRY(rewriter_start(&r, model, &(GraphList){0}, error));
    Document *document = r.b->document;
    inline_graph(&r, document->model->graph);
    if (!document->operators.count) /* or else one may be what other runtimes take for a custom operator */
        document->model->n_functions = 0;
    return rewriter_finish(&r, out, error);
}
