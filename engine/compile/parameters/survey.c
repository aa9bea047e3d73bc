/* Finds the stored tensors of all graphs, and every node that reads one. */
#include "compile/parameters/analysis.h"

enum { FURTHEST = 8 }; /* nodes that a search follows */

#define TYPES_PACKED (TYPES_BYTE | TYPE_BIT(WEFT_INT4) | TYPE_BIT(WEFT_UINT4))

OperandRole operand_at(const Node *node, int index) {
    return node->op && index < (int)COUNT(node->op->operands) ? node->op->operands[index] : OPERAND_ANY;
}

bool passes_on(const Node *node) {
    return node_is(node, "Cast") || node_is(node, "CastLike") || (node->op && node->op->only_moves);
}

bool is_arithmetic(const Node *node) {
    return node_is(node, "Add") || node_is(node, "Sub") || node_is(node, "Mul") || node_is(node, "Div");
}

/* ---- Where values go ---- */

/* What is known of one value. */
typedef struct {
    StoredTensor *tensor;
    bool is_reached;
    bool is_computed; /* from the model's inputs */
    bool follows_layer;
    bool has_raw_part; /* an input gets to it with no layer on the way */
    bool is_loss_term; /* only arithmetic and reductions lie between it and the loss */
} Flow;

typedef struct {
    const Graph *graph;
    Onnx__Graph *proto; /* NULL within a local function */
    size_t number;
    Map positions; /* of the protos, by first output; counted from 1 */
    Flow *flows;   /* by value id */
} Place;

static bool asks_only_shape(const Node *node, int index) {
    return node_is(node, "Shape") || node_is(node, "Size") || (node_is(node, "CastLike") && index == 1);
}

/* A model's graph has no types to go by. */
static bool casts_to_no_float(const Node *node) {
    int64_t to = node_is(node, "Cast") ? attr_int(node, "to", WEFT_FLOAT32) : WEFT_FLOAT32;
    return to < 0 || to > WEFT_NOTHING || !type_in((WeftType)to, TYPES_FLOAT);
}

static bool passes_gradient(const Place *place, const Node *node, int index) {
    bool is_reached = false;
    for (int i = 0; i < node->n_out; i++)
        is_reached |= node->out[i] && place->flows[node->out[i]->id].is_reached;
    return is_reached && input_takes_gradient(node, index) && !casts_to_no_float(node) &&
           !asks_only_shape(node, index);
}

static void follow_back(const Place *place) {
    EACH_NODE_REVERSED (node, place->graph) {
        bool is_plain =
            is_arithmetic(node) || passes_on(node) || node_is(node, "Neg") || (node->op && node->op->reduces);
        bool is_term = is_plain && node_output(node, 0) && place->flows[node->out[0]->id].is_loss_term;
        for (int i = 0; i < node->n_in; i++)
            if (passes_gradient(place, node, i)) {
                place->flows[node->in[i]->id].is_reached = true;
                place->flows[node->in[i]->id].is_loss_term |= is_term;
            }
    }
}

static void follow_forward(const Place *place, const Node *node) {
    Flow joined = {0};
    bool is_layer = false;
    for (int i = 0; i < node->n_in; i++) {
        if (!node->in[i] || asks_only_shape(node, i))
            continue;
        const Flow *in = &place->flows[node->in[i]->id];
        is_layer |= !in->is_computed && operand_at(node, i) == OPERAND_WEIGHT;
        joined.is_computed |= in->is_computed;
        joined.follows_layer |= in->follows_layer;
        joined.has_raw_part |= in->has_raw_part;
    }
    for (int i = 0; i < node->n_out; i++) {
        Flow *out = node->out[i] ? &place->flows[node->out[i]->id] : &(Flow){0};
        out->is_computed = joined.is_computed;
        out->follows_layer = joined.is_computed && (is_layer || joined.follows_layer);
        out->has_raw_part = joined.has_raw_part && !is_layer;
    }
}

/* A table that the data picks from is a layer's; one that is cut by fixed indices only moves. */
static bool only_passes(const Place *place, const Use *use) {
    const Node *node = use->node;
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && place->flows[node->in[i]->id].is_computed && !asks_only_shape(node, i))
            return false;
    return passes_on(node) && node_output(node, 0);
}

/* Among several, a layer's. */
static const Use *computing_use(const Place *place, const Use *use, int *budget) {
    if (!only_passes(place, use) || (*budget)-- <= 0)
        return use;
    const Use *found = NULL;
    EACH_USE (next, use->node->out[0]) {
        const Use *behind =
            asks_only_shape(next->node, next->index) ? NULL : computing_use(place, next, budget);
        if (behind && (!found || operand_at(behind->node, behind->index)))
            found = behind;
    }
    return found ? found : use;
}

/* A factor of what compares a layer's result with a target. */
static bool weighs_loss(const Place *place, const Use *use) {
    const Node *node = use->node;
    if (!(node_is(node, "Mul") || node_is(node, "Div")) || !node_output(node, 0))
        return false;
    const Flow *other = &place->flows[node->in[1 - use->index]->id];
    return place->flows[node->out[0]->id].is_loss_term && other->has_raw_part && other->follows_layer;
}

/* ---- Tensors ---- */

static void count_definition(Analysis *a, const char *name) {
    uintptr_t count = (uintptr_t)map_get(&a->definitions, name);
    has_room(a, map_put(a->arena, &a->definitions, name, (void *)(count + 1)));
}

static void index_proto(Analysis *a, Place *place) {
    const Onnx__Graph *proto = place->proto;
    for (size_t i = 0; proto && i < proto->n_node; i++)
        if (proto->node[i]->n_output)
            has_room(a, map_put(a->arena, &place->positions, proto->node[i]->output[0], (void *)(i + 1)));
    EACH (initializer, place->graph->initializers)
        count_definition(a, (*initializer)->name);
    EACH (input, place->graph->inputs)
        if (!(*input)->stored)
            count_definition(a, (*input)->name);
    EACH_NODE (node, place->graph)
        for (int i = 0; i < node->n_out; i++)
            if (node->out[i])
                count_definition(a, node->out[i]->name);
}

/* NULL for a node that came from a local function. */
static Onnx__Node *proto_of(const Place *place, const Node *node, size_t *position) {
    uintptr_t found = node_output(node, 0) ? (uintptr_t)map_get(&place->positions, node->out[0]->name) : 0;
    if (!found)
        return NULL;
    Onnx__Node *proto = place->proto->node[ *position = found - 1];
    return proto->op_type == node->type ? proto : NULL; /* the importer borrows that text */
}

static StoredTensor *add_tensor(Analysis *a, const Place *place, const Value *value, StoredTensor like) {
    const Stored *stored = like.stored;
    bool is_packed = stored && type_in(stored->type, TYPES_PACKED) && stored->shape.rank >= 2;
    if (!stored || !value_is_used(value) || !(type_in(stored->type, TYPES_FLOAT) || is_packed))
        return NULL;
    like.name = value->name;
    like.graph = place->number;
    like.is_in_function |= !place->proto;
    like.is_pinned = value->n_results > 0;
    like.pattern = like.original ? like.original->pattern : pattern_of(a, stored);
    StoredTensor *tensor = analysis_copy(a, &like, sizeof like);
    if (tensor && KEEP(a, &a->tensors, tensor))
        has_room(a, map_store(a->arena, &a->tensor_by_value, hash_pointer(value), tensor));
    return place->flows[value->id].tensor = tensor;
}

static const Stored *contents_of_constant(Analysis *a, const Node *node) {
    const Attr *tensor = attrs_find(node->attrs, "value", ATTR_TENSOR);
    const Attr *list = attrs_find(node->attrs, "value_floats", ATTR_FLOATS);
    const Attr *number = attrs_find(node->attrs, "value_float", ATTR_FLOAT);
    if (tensor || !(list || number))
        return tensor ? tensor->tensor : NULL;
    Stored stored = {.type = WEFT_FLOAT32, .shape = list ? SHAPE(list->count) : SCALAR_SHAPE};
    stored.data = list ? list->floats : analysis_copy(a, &(float){(float)number->f}, sizeof(float));
    return stored.data ? analysis_copy(a, &stored, sizeof stored) : NULL;
}

static void add_tensors(Analysis *a, const Place *place) {
    EACH (initializer, place->graph->initializers)
        add_tensor(a, place, *initializer, (StoredTensor){.stored = (*initializer)->stored});
    EACH (input, place->graph->inputs) {
        Flow *flow = &place->flows[(*input)->id];
        flow->is_computed = flow->has_raw_part = !(*input)->stored;
        if (flow->tensor)
            flow->tensor->is_input = true;
    }
    EACH_NODE (node, place->graph) {
        size_t position;
        const Value *in = node_input(node, 0), *out = node_output(node, 0);
        StoredTensor *original = in && in->stored && in->n_uses > 1 ? place->flows[in->id].tensor : NULL;
        bool is_in_file = proto_of(place, node, &position);
        if (node_is(node, "Identity") && original && is_in_file && place->graph == a->model->graph &&
            out->n_uses)
            add_tensor(
                a, place, out,
                (StoredTensor){.stored = original->stored, .holder = HELD_AS_TWIN, .original = original});
        else if (node_is(node, "Constant"))
            add_tensor(a, place, out,
                       (StoredTensor){.stored = contents_of_constant(a, node),
                                      .holder = HELD_IN_CONSTANT,
                                      .is_in_function = !is_in_file});
    }
}

/* ---- Reads ---- */

static void add_reads(Analysis *a, const Place *place, const Node *node) {
    size_t position = 0;
    Onnx__Node *proto = proto_of(place, node, &position);
    Site site = {.node = node, .proto = proto};
    bool makes_twin = node_output(node, 0) && place->flows[node->out[0]->id].tensor;
    for (int i = 0; !makes_twin && i < node->n_in - node->n_captured; i++) {
        StoredTensor *tensor = node->in[i] ? place->flows[node->in[i]->id].tensor : NULL;
        if (tensor && asks_only_shape(node, i))
            tensor->is_pinned = true;
        if (!tensor || asks_only_shape(node, i))
            continue;
        const Use *use = computing_use(place, &node->links[i], &(int){FURTHEST});
        Read like = {.tensor = tensor,
                     .node = node,
                     .index = i,
                     .proto = proto,
                     .graph = place->number,
                     .position = position,
                     .use = use,
                     .is_reached = passes_gradient(place, node, i),
                     .weighs_loss = weighs_loss(place, use)};
        Read *read = analysis_copy(a, &like, sizeof like);
        if (read && KEEP(a, &tensor->reads, read))
            KEEP(a, &site.reads, read);
    }
    KEEP(a, &a->sites, site);
}

static bool start_place(Analysis *a, Place *place, const GraphList *graphs) {
    while (place->proto && graphs->items[place->number] != place->proto)
        place->number++;
    index_proto(a, place);
    place->flows = ARENA_NEW(a->arena, Flow, (size_t)place->graph->n_values);
    return has_room(a, place->flows);
}

static void survey_graph(Analysis *a, const Place *place, const GraphList *graphs);

static void survey_body(Analysis *a, const Place *outer, const Node *node, const Attr *attr,
                        const GraphList *graphs) {
    size_t position;
    const Onnx__Node *proto = proto_of(outer, node, &position);
    Place place = {.graph = attr->graph, .number = outer->number};
    for (size_t i = 0; proto && i < proto->n_attribute; i++)
        if (same_text(proto->attribute[i]->name, attr->name))
            place.proto = proto->attribute[i]->g;
    if (!start_place(a, &place, graphs))
        return;
    EACH (capture, place.graph->captures) {
        const Flow *from = &outer->flows[node->in[capture->outer_input]->id];
        place.flows[capture->inner->id] = (Flow){.tensor = from->tensor, .is_computed = from->is_computed};
        if (from->tensor) {
            from->tensor->is_pinned |= capture->inner->n_results > 0;
            has_room(a, map_store(a->arena, &a->tensor_by_value, hash_pointer(capture->inner), from->tensor));
        }
    }
    /* What a loop carries may get to any of its outputs. */
    for (int i = 0; i < node->n_out; i++)
        EACH (result, place.graph->results)
            place.flows[result->value->id].is_reached |=
                node->out[i] && outer->flows[node->out[i]->id].is_reached;
    survey_graph(a, &place, graphs);
}

static void survey_graph(Analysis *a, const Place *place, const GraphList *graphs) {
    add_tensors(a, place);
    EACH_NODE (node, place->graph)
        follow_forward(place, node);
    follow_back(place);
    for (const Node *node = place->graph->first; node && !has_failed(a); node = node->next) {
        add_reads(a, place, node);
        for (const Attr *attr = node->attrs.items; attr < node->attrs.items + node->attrs.count; attr++)
            if (attr->kind == ATTR_GRAPH)
                survey_body(a, place, node, attr, graphs);
    }
}

void survey_tensors(Analysis *a) {
    Place place = {.graph = a->model->graph, .proto = a->model->document->model->graph};
    GraphList graphs = {0};
    if (!has_room(a, list_graphs(a->arena, place.proto, &graphs)) || !start_place(a, &place, &graphs))
        return;
    EACH (term, a->objective) {
        const Value *prediction = graph_find(place.graph, term->prediction);
        const Value *target = term->target ? graph_find(place.graph, term->target) : NULL;
        if (prediction)
            place.flows[prediction->id] = (Flow){.is_reached = true, .is_loss_term = !term->def};
        if (target)
            place.flows[target->id].is_reached = true;
    }
    EACH (result, place.graph->results)
        place.flows[result->value->id].is_reached |= !a->objective.count;
    survey_graph(a, &place, &graphs);
}
