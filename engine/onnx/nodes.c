/* Nodes, and the operators and opsets that give them their meaning. */
#include "ir/op.h"
#include "onnx/importer.h"

enum { DEFAULT_OPSET = 10 }; /* what PopART takes for a file that imports none */

static int version_in(Onnx__Opset *const *opsets, size_t count, const char *domain) {
    int64_t newest = 0;
    for (size_t i = 0; i < count; i++)
        if (same_text(plain_domain(opsets[i]->domain), domain))
            newest = MAX(newest, opsets[i]->version);
    return (int)MIN(newest, LATEST_VERSION - 1);
}

static int version_of(const Importer *im, const Scope *scope, const char *domain) {
    const Onnx__Function *function = scope->call ? scope->call->function : NULL;
    const Onnx__Model *model = im->document->model;
    int version = function ? version_in(function->opset_import, function->n_opset_import, domain) : 0;
    if (!version)
        version = version_in(model->opset_import, model->n_opset_import, domain);
    return version ? version : *domain ? 1 : DEFAULT_OPSET;
}

/* Nodes of one form have the same faults, so the first speaks for them all. */
static bool check_signature(Importer *im, const Node *node) {
    WeftError faults;
    faults.status = WEFT_OK;
    if (op_check_signature(node, &faults) == WEFT_OK)
        return true;
    const char *form = arena_printf(im->scratch, "%s %d %d", node->type, node->n_in, node->n_out);
    for (int i = 0; form && i < node->attrs.count && strlen(form) < 1000; i++)
        form = arena_printf(im->scratch, "%s %s", form, node->attrs.items[i].name);
    return form && findings_add(&im->findings, FOUND_SIGNATURE, form, "%s", faults.message);
}

static bool check_node(Importer *im, const Node *node, bool is_recursive) {
    if (node_is(node, "ZipMap") &&
        !add_note(im, "ZipMap gives a matrix in place of maps, with a column for each label in their order"))
        return false;
    if (node->op)
        return check_signature(im, node);
    return findings_add(&im->findings, is_recursive ? FOUND_RECURSION : FOUND_UNKNOWN_OPERATOR, NULL,
                        "%s%s%s", node->domain, *node->domain ? ":" : "",
                        *node->type ? node->type : "(no type)");
}

static bool has_body(Attrs attrs) {
    for (int i = 0; i < attrs.count; i++)
        if (attrs.items[i].kind == ATTR_GRAPH)
            return true;
    return false;
}

static bool connect(Importer *im, Scope *scope, const Onnx__Node *proto, const Captured *captured,
                    Value *const outputs[], Node *node) {
    for (size_t i = 0; i < proto->n_input; i++)
        if (!scope_read(im, scope, proto->input[i], proto_label(proto), &node->in[i]))
            return false;
    node->n_captured = (int)captured->values.count;
    copy_bytes(node->in + proto->n_input, captured->values.items, captured->values.count * sizeof *node->in);
    copy_bytes(node->out, outputs, proto->n_output * sizeof *node->out);
    if (has_body(node->attrs))
        return true; /* its inputs and outputs pair up with the body's */
    while (node->n_in && !node->in[node->n_in - 1])
        node->n_in--;
    while (node->n_out > 1 && !node->out[node->n_out - 1])
        node->n_out--;
    return true;
}

static bool import_node(Importer *im, Scope *scope, const Onnx__Node *proto, Value *const outputs[]) {
    const char *domain = plain_domain(proto->domain);
    const OpDef *custom = document_operator(im->document, domain, proto->op_type);
    const OpDef *op = custom ? custom : op_find(domain, proto->op_type);
    const Onnx__Function *function = op ? NULL : find_function(im, proto);
    if (function && !is_being_inlined(scope, function))
        return inline_call(im, &(Call){function, proto, scope}, outputs);

    Captured captured = {.first_input = (int)proto->n_input};
    Attrs attrs;
    if (!import_attributes(im, scope, proto, &captured, &attrs))
        return false;
    Graph *graph = scope->level->graph;
    Node *node = graph_new_node(graph, (int)(proto->n_input + captured.values.count), (int)proto->n_output);
    if (!node)
        return false;
    node->op = op;
    node->domain = domain;
    node->type = proto->op_type;
    node->version = version_of(im, scope, domain);
    node->attrs = attrs;
    node->placement = scope->placement;
    node->name = *proto->name ? proto->name : NULL;
    if (*scope->prefix && !(node->name = arena_printf(im->arena, "%s%s", scope->prefix, proto_label(proto))))
        return false;
    if (!connect(im, scope, proto, &captured, outputs, node) ||
        !read_placement(im, proto, &node->placement) || !read_module_path(im, proto, node))
        return false;
    graph_insert(graph, node, NULL);
    if (!count_operator(im, node))
        return false;
    node->type = custom ? custom->type : node->type;
    return check_node(im, node, function != NULL);
}

/* Every output is defined before any input is looked up, since nodes may come in any order. */
bool import_nodes(Importer *im, Scope *scope, Onnx__Node *const *protos, size_t count) {
    size_t n_outputs = 0, parts = 0;
    for (size_t i = 0; i < count; i++) {
        n_outputs += protos[i]->n_output;
        parts += protos[i]->n_input + protos[i]->n_output + protos[i]->n_attribute;
    }
    Value **outputs =
        within_limits(im, scope, count, parts) ? ARENA_NEW(im->scratch, Value *, n_outputs) : NULL;
    if (!outputs)
        return false;
    for (size_t i = 0, at = 0; i < count; i++)
        for (size_t k = 0; k < protos[i]->n_output; k++, at++) {
            const char *name = protos[i]->output[k];
            if (*name && !(outputs[at] = scope_define(im, scope, name, VALUE_TEMPORARY)))
                return false;
        }
    for (size_t i = 0; i < count; outputs += protos[i++]->n_output)
        if (!import_node(im, scope, protos[i], outputs))
            return false;
    return true;
}
