/* The model around the main graph: metadata, ports, the summary and the limits. */
#include "onnx/importer.h"
#include "onnx/ports.h"

#include <stdlib.h>

enum { MAX_OPSETS = 1000 };

bool within_limits(Importer *im, const Scope *scope, size_t nodes, size_t parts) {
    im->n_nodes += nodes;
    im->n_parts += parts;
    if (scope->nesting > MAX_NESTING)
        error_set(&im->failure, WEFT_UNSUPPORTED, "bodies and functions are nested more than %d deep",
                  MAX_NESTING);
    else if (im->n_nodes > MAX_NODES)
        error_set(&im->failure, WEFT_UNSUPPORTED, "more than %d nodes, with functions inlined", MAX_NODES);
    else if (im->n_parts > MAX_PARTS)
        error_set(&im->failure, WEFT_UNSUPPORTED, "more than %d inputs, outputs and attributes", MAX_PARTS);
    else if (im->document->model->n_opset_import > MAX_OPSETS ||
             (scope->call && scope->call->function->n_opset_import > MAX_OPSETS))
        error_set(&im->failure, WEFT_UNSUPPORTED, "more than %d opset imports", MAX_OPSETS);
    return im->failure.status == WEFT_OK;
}

bool count_operator(Importer *im, const Node *node) {
    Hash key = hash_text(hash_text((Hash){0}, node->domain), node->type);
    WeftOperatorCount *entry = map_find(&im->operators, key);
    if (!entry) {
        WeftOperatorCount first = {node->domain, node->type, node->version, .is_known = node->op != NULL};
        entry = arena_copy(im->scratch, &first, sizeof first);
        if (!entry || !map_store(im->scratch, &im->operators, key, entry) ||
            !ARRAY_PUSH(im->scratch, &im->counts, entry))
            return false;
    }
    entry->count++;
    im->model->summary.n_nodes++;
    return true;
}

bool add_note(Importer *im, const char *note) {
    EACH (earlier, im->notes)
        if (same_text(*earlier, note))
            return true;
    return ARRAY_PUSH(im->arena, &im->notes, note);
}

static bool import_metadata(Importer *im) {
    const Onnx__Model *proto = im->document->model;
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Onnx__Entry *entry = proto->metadata_props[i];
        if (!ARRAY_PUSH(im->arena, &im->model->metadata, (Metadata){entry->key, entry->value}) ||
            !map_put(im->arena, &im->model->metadata_by_key, entry->key, entry->value))
            return false;
    }
    return true;
}

static bool import_ports(Importer *im) {
    const Onnx__Graph *proto = im->document->model->graph;
    WeftModel *model = im->model;
    WeftPort port;
    for (size_t i = 0; i < proto->n_input; i++) {
        const Value *input = model->graph->inputs.items[i];
        const char *beyond = port_decode(input->name, proto->input[i]->type, &port);
        port.has_default = value_is_constant(input);
        if (!ARRAY_PUSH(im->arena, &model->inputs, port))
            return false;
        if (beyond && !port.has_default &&
            !findings_add(&im->findings, FOUND_INPUT_TYPE, NULL, "'%s' is declared with %s", port.name,
                          beyond))
            return false;
    }
    for (size_t i = 0; i < proto->n_output; i++) {
        port_decode(model->graph->results.items[i].name, proto->output[i]->type, &port);
        if (!ARRAY_PUSH(im->arena, &model->outputs, port))
            return false;
    }
    return true;
}

static int most_frequent_first(const void *left, const void *right) {
    const WeftOperatorCount *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return same_text(a->domain, b->domain) ? strcmp(a->type, b->type) : strcmp(a->domain, b->domain);
}

static bool summarize(Importer *im) {
    WeftOperatorCount *operators = ARENA_NEW(im->arena, WeftOperatorCount, im->counts.count);
    if (!operators)
        return false;
    for (size_t i = 0; i < im->counts.count; i++)
        operators[i] = *im->counts.items[i];
    qsort(operators, im->counts.count, sizeof *operators, most_frequent_first);

    const Onnx__Model *proto = im->document->model;
    WeftModelSummary *summary = &im->model->summary;
    summary->name = proto->graph->name;
    summary->producer = proto->producer_name;
    summary->producer_version = proto->producer_version;
    summary->ir_version = proto->ir_version;
    summary->operators = operators;
    summary->n_operators = im->counts.count;
    summary->notes = im->notes.items;
    summary->n_notes = im->notes.count;
    return true;
}

static bool import_all(Importer *im) {
    Level level = {0};
    Scope scope = {&level, .prefix = ""};
    if (!import_metadata(im) || !resolve_external_data(im) || !index_functions(im) ||
        !import_graph(im, &scope, im->document->model->graph))
        return false;
    im->model->graph = level.graph;
    if (!im->document->model->n_opset_import &&
        !add_note(im, "the file names no opset, and may be truncated: opset 10 is assumed"))
        return false;
    return import_ports(im) && summarize(im);
}

WeftStatus import_model(WeftModel *model, WeftError *error) {
    const Onnx__Model *proto = model->document->model;
    if (!proto->graph)
        return error_set(error, WEFT_INVALID, "%s",
                         protobuf_c_message_get_packed_size(&proto->base)
                             ? "it holds no graph: it is truncated, or not an ONNX model"
                             : "it is empty");
    SCOPED_ARENA(scratch);
    Importer im = {model, model->document, &model->arena, &scratch, .findings.arena = &scratch};
    if (!import_all(&im))
        return im.failure.status != WEFT_OK ? error_copy(error, &im.failure)
                                            : arena_error(scratch.refused ? &scratch : &model->arena, error);
    findings_report(&im.findings, &model->obstacles);
    return WEFT_OK;
}
