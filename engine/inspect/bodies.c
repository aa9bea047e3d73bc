/* Puts the nodes of bodies among those of the graph around them, so that whatever draws, searches, compares
 * or times a graph reaches them too. */
#include "inspect/snapshot.h"

enum { ID_OF_END = -1, ID_UNKNOWN = INT32_MAX };

typedef ARRAY(int32_t) Indexes;

/* After memory has run out, `arena->refused` tells at the end. */
typedef struct {
    Arena *arena;
    ARRAY(Stream__Node *) nodes;
    ARRAY(Stream__Value *) values;
    Map ids; /* those that are taken */
} Opener;

/* A graph on its way in. */
typedef struct {
    const WeftGraph *graph;
    int32_t *place;    /* by value: its new index */
    const char *scope; /* that its nodes go into; empty for the outermost */
    const char *known; /* the part of their own scopes that this already says */
} Level;

static void add_nodes(Opener *o, const Level *level);

static void add_index(Opener *o, Indexes *list, int32_t index) {
    (void)ARRAY_PUSH(o->arena, list, index);
}

static int32_t place_of(const Level *level, int32_t value) {
    return value < 0 ? -1 : level->place[value];
}

static Indexes places_of(Opener *o, const Level *level, const int32_t *values, size_t count) {
    Indexes places = {0};
    for (size_t i = 0; i < count; i++)
        add_index(o, &places, place_of(level, values[i]));
    return places;
}

static char *join_scopes(Opener *o, const char *outer, const char *inner) {
    char *joined = arena_printf(o->arena, "%s%s%s", outer, *outer && *inner ? "/" : "", inner);
    return joined ? joined : "";
}

static const char *beyond(const char *scope, const char *known) {
    size_t length = strlen(known);
    if (!length || !starts_with(scope, known) || (scope[length] && scope[length] != '/'))
        return scope;
    return scope + length + (scope[length] == '/');
}

/* The first release numbered the nodes of each body from 0, which says nothing outside it. */
static void check_id(Opener *o, Stream__Node *node) {
    if (map_find(&o->ids, hash_word((Hash){0}, (uint64_t)node->id))) {
        Stream__Origin origin = {PROTOBUF_C_MESSAGE_INIT(&stream__origin__descriptor), ID_UNKNOWN, node->name,
                                 node->type};
        Stream__Origin *kept = arena_copy(o->arena, &origin, sizeof origin);
        node->origins = arena_copy(o->arena, &kept, sizeof kept), node->n_origins = 1;
        node->id = ID_UNKNOWN;
    }
}

static Stream__Node *add_node(Opener *o, const Stream__Node *like, Indexes inputs, Indexes outputs) {
    Stream__Node *node = arena_copy(o->arena, like, sizeof *like);
    if (!node || !ARRAY_PUSH(o->arena, &o->nodes, node))
        return NULL;
    node->inputs = inputs.items, node->n_inputs = inputs.count;
    node->outputs = outputs.items, node->n_outputs = outputs.count;
    return node;
}

/* Gives a body's values their places. Those that it takes go to `taken`, and `*n_own` drops to the number of
 * the owner's inputs that are not captured. NULL if memory ran out. */
static int32_t *add_values(Opener *o, const WeftGraph *body, Indexes outer, Indexes *taken, size_t *n_own) {
    int32_t *place = ARENA_NEW(o->arena, int32_t, body->n_values);
    for (int v = 0; place && v < body->n_values; v++) {
        const Stream__Value *value = snapshot_of(body)->message->values[v];
        bool is_given = body->values[v].producer < 0;
        if (is_given && value->captured && value->captured <= outer.count) {
            place[v] = outer.items[value->captured - 1];
            *n_own = MIN(*n_own, value->captured - 1);
            continue;
        }
        Stream__Value *copy = arena_copy(o->arena, value, sizeof *value);
        if (!copy || !ARRAY_PUSH(o->arena, &o->values, copy))
            return NULL;
        place[v] = (int32_t)o->values.count - 1;
        copy->buffer = -1;
        if (is_given && value->kind == WEFT_VALUE_INPUT) {
            copy->kind = WEFT_VALUE_TEMPORARY;
            add_index(o, taken, place[v]);
        }
    }
    return place;
}

static Stream__Attribute **without_bodies(Opener *o, const Stream__Node *node) {
    Stream__Attribute **list = ARENA_NEW(o->arena, Stream__Attribute *, node->n_attributes);
    for (size_t i = 0; list && i < node->n_attributes; i++)
        if ((list[i] = arena_copy(o->arena, node->attributes[i], sizeof **list)))
            list[i]->body = (ProtobufCBinaryData){0};
    return list;
}

static int count_bodies(const WeftGraphNode *node) {
    int count = 0;
    for (int i = 0; i < node->n_attributes; i++)
        count += node->attributes[i].body != NULL;
    return count;
}

/* `owner` is the node with its scope in place. */
static void add_bodies(Opener *o, const WeftGraphNode *node, Stream__Node owner, Indexes inputs,
                       Indexes outputs) {
    Level *levels = ARENA_NEW(o->arena, Level, node->n_attributes);
    Indexes taken = {0};
    size_t n_own = inputs.count;
    owner.scope = join_scopes(o, owner.scope, *basename(node->name) ? basename(node->name) : node->type);
    owner.attributes = without_bodies(o, &owner);
    for (int i = 0; levels && i < node->n_attributes; i++) {
        const WeftGraphAttribute *attribute = &node->attributes[i];
        if (attribute->body)
            levels[i] = (Level){attribute->body, add_values(o, attribute->body, inputs, &taken, &n_own),
                                join_scopes(o, owner.scope, count_bodies(node) > 1 ? attribute->name : ""),
                                node->scope};
    }
    if (o->arena->refused)
        return;
    inputs.capacity = inputs.count = n_own;
    if (taken.count) {
        add_node(o, &owner, inputs, taken);
        inputs = (Indexes){0};
        owner.id = ID_OF_END, owner.n_attributes = 0, owner.fault = "";
        owner.type = arena_printf(o->arena, "End of %s", node->type);
    }
    for (const Level *level = levels; level < levels + node->n_attributes; level++) {
        if (!level->graph)
            continue;
        add_nodes(o, level);
        for (int i = 0; i < level->graph->n_outputs; i++)
            add_index(o, &inputs, place_of(level, level->graph->outputs[i].value));
    }
    add_node(o, &owner, inputs, outputs);
}

static void add_nodes(Opener *o, const Level *level) {
    const WeftGraph *graph = level->graph;
    for (int n = 0; n < graph->n_nodes && !o->arena->refused; n++) {
        Stream__Node node = *snapshot_of(graph)->message->nodes[n];
        Indexes inputs = places_of(o, level, node.inputs, node.n_inputs);
        Indexes outputs = places_of(o, level, node.outputs, node.n_outputs);
        if (*level->scope) {
            node.scope = join_scopes(o, level->scope, beyond(node.scope, level->known));
            check_id(o, &node);
        }
        map_store(o->arena, &o->ids, hash_word((Hash){0}, (uint64_t)node.id), graph);
        if (count_bodies(&graph->nodes[n]))
            add_bodies(o, &graph->nodes[n], node, inputs, outputs);
        else
            add_node(o, &node, inputs, outputs);
    }
}

WeftStatus weft_graph_open_bodies(const WeftGraph *graph, const WeftGraph **out, WeftError *error) {
    if (!snapshot_of(graph)->bodies.count || graph->n_tasks) {
        *out = weft_graph_retain(graph);
        return WEFT_OK;
    }
    SCOPED_ARENA(scratch);
    Stream__Graph message = *snapshot_of(graph)->message;
    Opener o = {&scratch, .values = {message.values, message.n_values, message.n_values}};
    Level outermost = {graph, ARENA_NEW(&scratch, int32_t, graph->n_values), "", ""};
    for (int v = 0; outermost.place && v < graph->n_values; v++)
        outermost.place[v] = v;
    for (int n = 0; n < graph->n_nodes; n++)
        map_store(&scratch, &o.ids, hash_word((Hash){0}, (uint64_t)graph->nodes[n].id), graph);
    add_nodes(&o, &outermost);
    message.nodes = o.nodes.items, message.n_nodes = o.nodes.count;
    message.values = o.values.items, message.n_values = o.values.count;
    return snapshot_of_message(&message, &scratch, out, error);
}
