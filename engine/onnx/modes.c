#include "onnx/modes.h"

/* The nodes of a graph or of a function, which may grow. */
typedef struct {
    Onnx__Node ***items;
    size_t *count;
} Nodes;

typedef struct {
    Document *document;
    int64_t opset;
    Map read;  /* every name that a node reads or that a graph gives */
    Map modes; /* the names that Dropout no longer reads */
    Map fed;   /* the model's inputs */
} Switch;

typedef bool Visit(Switch *s, Nodes nodes, size_t index);

static bool note(Switch *s, Map *names, const char *name) {
    return map_put(s->document->arena, names, name, name);
}

static bool visit_graph(Switch *s, Onnx__Graph *graph, Visit *visit);

static bool visit_nodes(Switch *s, Nodes nodes, Visit *visit) {
    for (size_t i = 0; i < *nodes.count; i++) {
        const Onnx__Node *node = (*nodes.items)[i];
        for (size_t k = 0; k < node->n_attribute; k++)
            if (node->attribute[k]->g && !visit_graph(s, node->attribute[k]->g, visit))
                return false;
        if (!visit(s, nodes, i))
            return false;
    }
    return true;
}

static bool visit_graph(Switch *s, Onnx__Graph *graph, Visit *visit) {
    for (size_t i = 0; i < graph->n_output; i++)
        if (!note(s, &s->read, graph->output[i]->name))
            return false;
    return visit_nodes(s, (Nodes){&graph->node, &graph->n_node}, visit);
}

static bool visit_model(Switch *s, Visit *visit) {
    const Onnx__Model *model = s->document->model;
    for (size_t i = 0; i < model->n_functions; i++) {
        Onnx__Function *function = model->functions[i];
        for (size_t k = 0; k < function->n_output; k++)
            if (!note(s, &s->read, function->output[k]))
                return false;
        if (!visit_nodes(s, (Nodes){&function->node, &function->n_node}, visit))
            return false;
    }
    return visit_graph(s, model->graph, visit);
}

static bool note_inputs(Switch *s, Nodes nodes, size_t index) {
    const Onnx__Node *node = (*nodes.items)[index];
    for (size_t i = 0; i < node->n_input; i++)
        if (*node->input[i] && !note(s, &s->read, node->input[i]))
            return false;
    return true;
}

/* ---- One node ---- */

static void remove_attribute(Onnx__Node *node, const char *name) {
    size_t kept = 0;
    for (size_t i = 0; i < node->n_attribute; i++)
        if (!same_text(node->attribute[i]->name, name))
            node->attribute[kept++] = node->attribute[i];
    node->n_attribute = kept;
}

/* Before opset 7, training mode was the default. */
static bool set_is_test(Switch *s, Onnx__Node *node) {
    remove_attribute(node, "is_test");
    Onnx__Attribute *is_test = document_message(s->document, &onnx__attribute__descriptor);
    if (!document_append(s->document, &node->attribute, &node->n_attribute, is_test))
        return false;
    is_test->name = "is_test";
    is_test->type = ONNX__ATTRIBUTE_TYPE__INT;
    is_test->has_type = is_test->has_i = true;
    is_test->i = 1;
    return true;
}

static bool insert_identity(Switch *s, Nodes nodes, size_t index, const char *from, const char *to) {
    Onnx__Node *identity = document_message(s->document, &onnx__node__descriptor);
    if (!document_append(s->document, nodes.items, nodes.count, identity))
        return false;
    Onnx__Node **place = *nodes.items + index;
    memmove(place + 1, place, (*nodes.count - 1 - index) * sizeof(Onnx__Node *));
    *place = identity;
    identity->op_type = "Identity";
    return document_append(s->document, &identity->input, &identity->n_input, from) &&
           document_append(s->document, &identity->output, &identity->n_output, to);
}

/* In inference it has one output. Whoever reads the others, means and variances in turn, gets the stored
 * ones. */
static bool settle_statistics(Switch *s, Nodes nodes, size_t index) {
    enum { MEAN = 3, VARIANCE };
    Onnx__Node *node = (*nodes.items)[index];
    remove_attribute(node, "training_mode");
    for (size_t i = 1; i < node->n_output && node->n_input > VARIANCE; i++)
        if (map_get(&s->read, node->output[i]) &&
            !insert_identity(s, nodes, index + 1, node->input[i % 2 ? MEAN : VARIANCE], node->output[i]))
            return false;
    node->n_output = MIN(node->n_output, 1);
    return true;
}

static bool is_onnx(const char *domain) {
    return !*domain || same_text(domain, "ai.onnx");
}

static bool switch_node(Switch *s, Nodes nodes, size_t index) {
    enum { TRAINING_MODE = 2 };
    Onnx__Node *node = (*nodes.items)[index];
    bool is_dropout = same_text(node->op_type, "Dropout") && is_onnx(node->domain);
    bool is_norm = same_text(node->op_type, "BatchNormalization") &&
                   (is_onnx(node->domain) || same_text(node->domain, "ai.graphcore"));
    if ((is_dropout || is_norm) && is_onnx(node->domain) && s->opset < 7 && !set_is_test(s, node))
        return false;
    /* A mode that is an input of the model stays the caller's choice. */
    if (is_dropout && node->n_input > TRAINING_MODE && !map_get(&s->fed, node->input[TRAINING_MODE])) {
        node->n_input = TRAINING_MODE;
        return note(s, &s->modes, node->input[TRAINING_MODE]);
    }
    return !is_norm || settle_statistics(s, nodes, index);
}

static bool is_unread_mode(const Switch *s, const char *name) {
    return map_get(&s->modes, name) && !map_get(&s->read, name);
}

/* Other runtimes warn of a constant that nothing reads. */
static bool remove_unread_modes(Switch *s, Onnx__Graph *graph) {
    s->read = (Map){0};
    for (size_t i = 0; i < graph->n_input; i++)
        if (!note(s, &s->read, graph->input[i]->name))
            return false;
    if (!visit_model(s, note_inputs))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (!is_unread_mode(s, graph->initializer[i]->name))
            graph->initializer[kept++] = graph->initializer[i];
    graph->n_initializer = kept;
    kept = 0;
    for (size_t i = 0; i < graph->n_node; i++)
        if (graph->node[i]->n_output != 1 || !is_unread_mode(s, graph->node[i]->output[0]))
            graph->node[kept++] = graph->node[i];
    graph->n_node = kept;
    return true;
}

bool leave_training_mode(Document *document) {
    const Onnx__Model *model = document->model;
    Switch s = {document, .opset = INT64_MAX};
    for (size_t i = 0; i < model->n_opset_import; i++)
        if (is_onnx(model->opset_import[i]->domain))
            s.opset = model->opset_import[i]->version;
    Map stored = {0};
    for (size_t i = 0; i < model->graph->n_initializer; i++)
        if (!note(&s, &stored, model->graph->initializer[i]->name))
            return false;
    for (size_t i = 0; i < model->graph->n_input; i++)
        if (!map_get(&stored, model->graph->input[i]->name) &&
            !note(&s, &s.fed, model->graph->input[i]->name))
            return false;
    return visit_model(&s, note_inputs) && visit_model(&s, switch_node) &&
           remove_unread_modes(&s, model->graph);
}
