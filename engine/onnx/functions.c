/* Local functions, which are inlined under the name of the node that calls them. */
#include "ir/op.h"
#include "onnx/importer.h"

static Hash function_key(const char *domain, const char *name, const char *overload) {
    return hash_text(hash_text(hash_text((Hash){0}, plain_domain(domain)), name), overload);
}

bool index_functions(Importer *im) {
    const Onnx__Model *model = im->document->model;
    for (size_t i = 0; i < model->n_functions; i++) {
        const Onnx__Function *function = model->functions[i];
        Hash key = function_key(function->domain, function->name, function->overload);
        if (!map_store(im->scratch, &im->functions, key, function))
            return false;
    }
    return true;
}

const Onnx__Function *find_function(const Importer *im, const Onnx__Node *proto) {
    return map_find(&im->functions, function_key(proto->domain, proto->op_type, proto->overload));
}

/* At least how many nodes a call imports. A few small functions can call each other billions of times, and
 * this refuses them before any of that work. A recursive call counts as one node, as it does in the graph. */
static bool count_inlined(Importer *im, const Onnx__Function *function, int nesting, size_t *count) {
    size_t *known = map_find(&im->inlined_sizes, hash_pointer(function));
    *count = known ? *known : 0;
    if (known || nesting > MAX_NESTING)
        return true;
    known = ARENA_NEW(im->scratch, size_t, 1);
    if (!known || !map_store(im->scratch, &im->inlined_sizes, hash_pointer(function), known))
        return false;
    for (size_t i = 0; i < function->n_node && *count <= MAX_NODES; i++) {
        const Onnx__Node *node = function->node[i];
        const Onnx__Function *callee = op_find(node->domain, node->op_type) ? NULL : find_function(im, node);
        size_t inside = 0;
        if (callee && !count_inlined(im, callee, nesting + 1, &inside))
            return false;
        *count += 1 + inside;
    }
    *known = *count;
    return true;
}

bool is_being_inlined(const Scope *scope, const Onnx__Function *function) {
    for (const Call *call = scope->call; call; call = call->caller->call)
        if (call->function == function)
            return true;
    return false;
}

static const Onnx__Attribute *attribute_named(Onnx__Attribute *const *list, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (same_text(list[i]->name, name))
            return list[i];
    return NULL;
}

const Onnx__Attribute *resolve_attribute(Scope **scope, const Onnx__Attribute *attribute) {
    if (!attribute || !*attribute->ref_attr_name)
        return attribute;
    const char *name = attribute->ref_attr_name;
    const Call *call = (*scope)->call;
    if (!call)
        return NULL;
    Scope *caller = call->caller;
    const Onnx__Attribute *given =
        resolve_attribute(&caller, attribute_named(call->node->attribute, call->node->n_attribute, name));
    if (!given)
        return attribute_named(call->function->attribute_proto, call->function->n_attribute_proto, name);
    *scope = caller;
    return given;
}

static bool bind_inputs(Importer *im, Scope *scope) {
    const Call *call = scope->call;
    for (size_t i = 0; i < call->function->n_input; i++) {
        const char *argument = i < call->node->n_input ? call->node->input[i] : "";
        Binding binding = {.level = scope->level};
        if (!scope_read(im, call->caller, argument, proto_label(call->node), &binding.value) ||
            !scope_bind(im, scope, call->function->input[i], binding))
            return false;
    }
    return true;
}

/* The function's nodes write straight to the caller's values, unless an output is an input or a repeat. */
static bool bind_outputs(Importer *im, Scope *scope, Value *const outputs[], size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *name = scope->call->function->output[i];
        if (outputs[i] && !scope_find(scope, name) &&
            !scope_bind(im, scope, name, (Binding){outputs[i], scope->level, .awaits_node = true}))
            return false;
    }
    return true;
}

static bool copy_output(Importer *im, Scope *scope, char *name, Value *output) {
    char *copy = arena_printf(im->arena, "%s:copy%d", name, output->id);
    Onnx__Node identity = ONNX__NODE__INIT, *nodes = &identity;
    identity.op_type = "Identity";
    identity.input = &name;
    identity.output = &copy;
    identity.n_input = identity.n_output = 1;
    return copy && scope_bind(im, scope, copy, (Binding){output, scope->level, .awaits_node = true}) &&
           import_nodes(im, scope, &nodes, 1);
}

static bool complete_outputs(Importer *im, Scope *scope, Value *const outputs[], size_t count) {
    const Onnx__Function *function = scope->call->function;
    for (size_t i = 0; i < count; i++) {
        char *name = function->output[i];
        const Binding *binding = outputs[i] ? scope_find(scope, name) : NULL;
        if (binding && binding->awaits_node &&
            !findings_add(&im->findings, FOUND_UNDEFINED, name, "'%s' (an output of %s)", name,
                          function->name))
            return false;
        if (binding && binding->value != outputs[i] && !copy_output(im, scope, name, outputs[i]))
            return false;
    }
    return true;
}

bool inline_call(Importer *im, const Call *call, Value *const outputs[]) {
    const Onnx__Function *function = call->function;
    const Onnx__Node *node = call->node;
    const Scope *caller = call->caller;
    if ((node->n_input > function->n_input || node->n_output > function->n_output) &&
        !findings_add(&im->findings, FOUND_SIGNATURE, function->name,
                      "%s: the function %s has only %zu inputs and %zu outputs", proto_label(node),
                      function->name, function->n_input, function->n_output))
        return false;

    Scope scope = {caller->level, NULL, call, .placement = caller->placement, .nesting = caller->nesting + 1};
    scope.prefix =
        *node->name ? arena_printf(im->scratch, "%s%s/", caller->prefix, node->name)
                    : arena_printf(im->scratch, "%s%s_%zu/", caller->prefix, function->name, ++im->n_renamed);
    size_t n_outputs = MIN(node->n_output, function->n_output), n_nodes;
    if (!scope.prefix || !count_inlined(im, function, scope.nesting, &n_nodes) ||
        !within_limits(im, &scope, n_nodes > MAX_NODES ? n_nodes : 0,
                       function->n_input + function->n_value_info + strlen(scope.prefix) / 64) ||
        !read_placement(im, node, &scope.placement) || !bind_inputs(im, &scope) ||
        !bind_outputs(im, &scope, outputs, n_outputs) ||
        !import_nodes(im, &scope, function->node, function->n_node))
        return false;
    scope_declare(&scope, function->value_info, function->n_value_info);
    return complete_outputs(im, &scope, outputs, n_outputs);
}
