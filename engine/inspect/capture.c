/* The IR, as the message that a snapshot is unpacked from. */
#include "inspect/capture.h"

#include "compile/parameters/parameters.h"
#include "inspect/describe.h"
#include <inttypes.h>

void *new_messages(Arena *arena, const ProtobufCMessageDescriptor *type, size_t wanted, size_t *count) {
    void **list = ARENA_NEW(arena, void *, wanted);
    char *structs = arena_alloc(arena, wanted, type->sizeof_message);
    *count = list && structs ? wanted : 0;
    for (size_t i = 0; i < *count; i++)
        protobuf_c_message_init(type, list[i] = structs + i * type->sizeof_message);
    return list;
}

static char *text_or_empty(const char *text) {
    return (char *)(text ? text : "");
}

static bool number_value(Arena *arena, Numbering *numbering, const Value *value) {
    if (!value || numbering->place[value->id])
        return true;
    numbering->place[value->id] = (int)numbering->values.count + 1;
    return ARRAY_PUSH(arena, &numbering->values, value);
}

bool number_values(Arena *arena, const Graph *graph, Numbering *out) {
    *out = (Numbering){.place = ARENA_NEW(arena, int, graph->n_values)};
    bool fits = out->place;
    EACH (input, graph->inputs)
        fits = fits && number_value(arena, out, *input);
    EACH_NODE (node, graph)
        for (int i = 0; i < node->n_in + node->n_out; i++)
            fits = fits && number_value(arena, out, i < node->n_in ? node->in[i] : node->out[i - node->n_in]);
    EACH (result, graph->results)
        fits = fits && number_value(arena, out, result->value);
    return fits;
}

int index_of_value(const Capturing *c, const Value *value) {
    return value ? c->numbering.place[value->id] - 1 : -1;
}

static int32_t *indexes_of(Capturing *c, Value *const values[], int wanted, size_t *count) {
    int32_t *indexes = ARENA_NEW(c->arena, int32_t, wanted);
    *count = indexes ? (size_t)wanted : 0;
    for (size_t i = 0; i < *count; i++)
        indexes[i] = index_of_value(c, values[i]);
    return indexes;
}

static const char *const *dim_names_of(Capturing *c, const Value *value, const Shape *shape) {
    const WeftModel *model = c->subject->model;
    if (value->kind != VALUE_INPUT && !value->n_results)
        return shape->rank > 0 && !shape_is_valid(shape) ? declared_dim_names(c, value, shape->rank) : NULL;
    EACH (port, model->inputs)
        if (same_text(port->name, value->name))
            return port->dim_names;
    EACH (port, model->outputs)
        if (same_text(port->name, value->name))
            return port->dim_names;
    return NULL;
}

void capture_value(Capturing *c, const Value *value, Stream__Value *to) {
    const Value *bound = c->subject->bound && value->name ? graph_find(c->subject->bound, value->name) : NULL;
    const Value *known = bound ? bound : value;
    const Stored *stored = stored_contents(value);
    const Shape *shape = stored ? &stored->shape : &known->shape;
    to->name = text_or_empty(value->name);
    to->label = text_or_empty(map_get(c->labels, to->name));
    to->kind = value->kind;
    to->type = stored ? stored->type : known->type;
    to->rank = shape->rank;
    to->dims = (int64_t *)shape->dims, to->n_dims = (size_t)MAX(shape->rank, 0);
    FreeTexts texts = c->subject->free_texts ? c->subject->free_texts[value->id] : (FreeTexts){0};
    to->type_text = texts.type ? (char *)texts.type
                               : describe_type(c->arena, to->type, shape, dim_names_of(c, value, shape));
    to->literal = texts.literal ? (char *)texts.literal : describe_literal(c->arena, stored ? value : known);
    if (shape->rank >= 0 && shape_is_valid(shape))
        to->bytes = (uint64_t)shape_elements(shape) * weft_type_size(to->type);
    to->buffer = -1;
}

/* A node of the model without a name goes by that of its output. */
static const char *own_name(const Node *node) {
    const Value *output = node_output(node, 0);
    return node->name && *node->name ? node->name : text_or_empty(output ? output->name : NULL);
}

/* Exporters that keep no scopes apart write them into names: "/encoder/layer.0/Add". */
static char *scope_of(Arena *arena, const Node *node) {
    if (node->scope)
        return (char *)node->scope;
    const char *name = own_name(node) + strspn(own_name(node), "/"), *end = strrchr(name, '/');
    if (end && !end[1 + strspn(end + 1, "0123456789")]) /* "Add:0/2" only numbers a repeated name */
        end = memrchr(name, '/', (size_t)(end - name));
    return end ? arena_printf(arena, "%.*s", (int)(end - name), name) : "";
}

/* Each body numbers its nodes from 0, so here they follow those of the graphs before it. Returns the next id.
 */
static int number_graphs(Capturing *c, const Graph *graph, int first) {
    int next = first + graph->n_nodes;
    map_store(c->arena, c->first_ids, hash_pointer(graph), (void *)(intptr_t)(first + 1));
    EACH_NODE (node, graph)
        for (int i = 0; i < node->attrs.count; i++)
            if (node->attrs.items[i].kind == ATTR_GRAPH)
                next = number_graphs(c, node->attrs.items[i].graph, next);
    return next;
}

/* -1 unless it is the model's graph or one of its bodies. */
static int first_id_of(Capturing *c, const Graph *graph) {
    if (graph == c->subject->model->graph)
        return 0;
    if (!c->first_ids->count)
        number_graphs(c, c->subject->model->graph, 0);
    return (int)(intptr_t)map_find(c->first_ids, hash_pointer(graph)) - 1;
}

static int id_of(Capturing *c, const Node *node) {
    return MAX(first_id_of(c, node->graph), 0) + node->id;
}

static void capture_origins(Capturing *c, Origins origins, const Node *main, Stream__Node *to) {
    to->origins = new_messages(c->arena, &stream__origin__descriptor, (size_t)origins.count, &to->n_origins);
    for (size_t i = 0; i < to->n_origins; i++) {
        to->origins[i]->id = id_of(c, origins.items[i]);
        to->origins[i]->name = (char *)own_name(origins.items[i]);
        to->origins[i]->type = (char *)origins.items[i]->type;
        if (origins.items[i] == main)
            SWAP(to->origins[0], to->origins[i]);
    }
}

static void capture_graph(Capturing *c);

static ProtobufCBinaryData pack_body(const Capturing *outer, const Graph *body) {
    Capturing c = {&(Subject){outer->subject->model, body, "body"}, outer->arena, outer->first_ids,
                   outer->written, outer->labels};
    capture_graph(&c);
    uint8_t *packed =
        c.arena->refused ? NULL : arena_alloc(c.arena, stream__graph__get_packed_size(&c.message), 1);
    return (ProtobufCBinaryData){packed ? stream__graph__pack(&c.message, packed) : 0, packed};
}

static void capture_attributes(Capturing *c, Attrs attrs, Stream__Node *to) {
    to->attributes =
        new_messages(c->arena, &stream__attribute__descriptor, (size_t)attrs.count, &to->n_attributes);
    for (size_t i = 0; i < to->n_attributes; i++) {
        const Attr *attr = &attrs.items[i];
        to->attributes[i]->name = (char *)attr->name;
        to->attributes[i]->text = describe_attribute(c->arena, attr);
        if (attr->kind == ATTR_GRAPH && first_id_of(c, c->subject->graph) >= 0)
            to->attributes[i]->body = pack_body(c, attr->graph);
        if (attr->kind == ATTR_FLOAT || attr->kind == ATTR_FLOATS || attr->count > MOST_LISTED)
            to->attributes[i]->digest =
                attr->kind == ATTR_BYTES ? 0 : attrs_hash((Hash){0}, (Attrs){attr, 1}).low;
    }
}

/* A fused node inherits the name of the part that its rule began at, which says less than its main one. */
static bool has_name_of_its_own(const Node *node) {
    for (int i = 0; i < node->origins.count; i++)
        if (same_text(node->name, node->origins.items[i]->name))
            return false;
    return node->name;
}

void capture_node(Capturing *c, const Node *node, Stream__Node *to) {
    bool is_models = first_id_of(c, node->graph) >= 0;
    const Node *main = is_models ? node : main_origin(node);
    to->id = id_of(c, node);
    to->version = is_models ? (uint32_t)node->version : 0;
    to->fault = text_or_empty(node == c->subject->faulty ? c->subject->fault : NULL);
    to->name = (char *)own_name(main && !has_name_of_its_own(node) ? main : node);
    to->type = (char *)node->type;
    to->domain = text_or_empty(node->domain);
    to->scope = main ? scope_of(c->arena, main) : "";
    to->made_by = text_or_empty(node->made_by);
    to->role = node->placement.role;
    to->virtual_graph = node->placement.virtual_graph - 1;
    to->execution_phase = node->placement.execution_phase - 1;
    to->is_unknown = !node->op;
    if (is_models && !c->subject->plan)
        capture_provenance(c, node, to);
    capture_attributes(c, node->attrs, to);
    capture_origins(c, is_models ? (Origins){&node, 1} : node->origins, main, to);
}

static void capture_structure(Capturing *c) {
    const Graph *graph = c->subject->graph;
    Stream__Graph *to = &c->message;
    size_t n_nodes = 0;
    EACH_NODE (node, graph)
        c->node_index[node->id] = (int)n_nodes++;
    to->nodes = new_messages(c->arena, &stream__node__descriptor, n_nodes, &to->n_nodes);
    to->values = new_messages(c->arena, &stream__value__descriptor, c->numbering.values.count, &to->n_values);
    to->outputs = new_messages(c->arena, &stream__output__descriptor, graph->results.count, &to->n_outputs);
    for (const Node *node = graph->first; node && to->n_nodes; node = node->next) {
        Stream__Node *listed = to->nodes[c->node_index[node->id]];
        capture_node(c, node, listed);
        listed->inputs = indexes_of(c, node->in, node->n_in, &listed->n_inputs);
        listed->outputs = indexes_of(c, node->out, node->n_out, &listed->n_outputs);
    }
    for (size_t i = 0; i < to->n_values; i++)
        capture_value(c, c->numbering.values.items[i], to->values[i]);
    EACH (capture, graph->captures)
        if (to->n_values && index_of_value(c, capture->inner) >= 0)
            to->values[index_of_value(c, capture->inner)]->captured = (uint32_t)capture->outer_input + 1;
    for (size_t i = 0; i < to->n_outputs; i++) {
        to->outputs[i]->name = text_or_empty(graph->results.items[i].name);
        to->outputs[i]->value = index_of_value(c, graph->results.items[i].value);
    }
}

/* "batch = 1, tokens = 16" */
static char *describe_sizes(Capturing *c, const Graph *bound) {
    Map seen = {0};
    char *sizes = "";
    EACH (port, c->subject->model->inputs) {
        const Value *input = bound ? graph_find(bound, port->name) : NULL;
        for (int axis = 0; sizes && input && axis < MIN(port->shape.rank, input->shape.rank); axis++) {
            const char *name = port->dim_names[axis];
            if (!name || seen.count == MOST_LISTED || map_get(&seen, name) ||
                !map_put(c->arena, &seen, name, port))
                continue;
            sizes = arena_printf(c->arena, "%s%s%.40s = %" PRId64, sizes, *sizes ? ", " : "", name,
                                 input->shape.dims[axis]);
        }
    }
    return sizes;
}

static void capture_graph(Capturing *c) {
    const Subject *subject = c->subject;
    Stream__Graph *to = &c->message;
    stream__graph__init(to);
    c->node_index = ARENA_NEW(c->arena, int, subject->graph->n_nodes);
    if (!c->node_index || !number_values(c->arena, subject->graph, &c->numbering))
        return;
    to->name = text_or_empty(subject->graph->name);
    to->stage = (char *)subject->stage;
    to->passes = (char **)subject->passes, to->n_passes = subject->n_passes;
    to->removals = subject->removals, to->n_removals = subject->n_removals;
    to->is_partial = subject->is_partial;
    to->sizes = describe_sizes(c, first_id_of(c, subject->graph) < 0 ? subject->graph : subject->bound);
    to->names_free_axes = subject->free_texts != NULL;
    capture_structure(c);
    if (subject->plan)
        capture_plan(c, subject->plan);
}

/* A model whose weights cannot be read is still drawn, under the names in its file. */
static WeftStatus find_labels(const WeftModel *model, Labels *labels, WeftError *error) {
    pthread_mutex_lock(&labels->lock);
    if (!labels->is_known)
        labels->is_known = label_parameters(&labels->arena, model, &labels->by_name, error) != WEFT_NO_MEMORY;
    bool is_known = labels->is_known;
    pthread_mutex_unlock(&labels->lock);
    return is_known ? WEFT_OK : WEFT_NO_MEMORY;
}

WeftStatus snapshot_take(const Subject *subject, const WeftGraph **out, WeftError *error) {
    SCOPED_ARENA(scratch);
    Map own = {0};
    if (subject->labels)
        TRY(find_labels(subject->model, subject->labels, error));
    else if (label_parameters(&scratch, subject->model, &own, error) == WEFT_NO_MEMORY)
        return WEFT_NO_MEMORY;
    Capturing c = {subject, &scratch, &(Map){0}, &(Map){0},
                   subject->labels ? &subject->labels->by_name : &own};
    capture_graph(&c);
    return snapshot_of_message(&c.message, &scratch, out, error);
}

WeftStatus weft_model_graph(const WeftModel *model, const WeftGraph **out, WeftError *error) {
    return snapshot_take(&(Subject){model, model->graph, "imported"}, out, error);
}
