/* The graph IR. It serves twice:
 *  - a model's graph is what the file says. Shapes may be free and operators unknown; it never changes.
 *  - a bound graph is made from it for given input shapes. Every value has a type and a shape, every node is
 *    a primitive, and passes rewrite it.
 * Everything lives in the graph's arena, so a removed node or value stays readable. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "ir/attribute.h"
#include <weft/model.h>

typedef struct Graph Graph;
typedef struct Node Node;
typedef struct Value Value;

typedef enum {
    VALUE_TEMPORARY,
    VALUE_INPUT,
    VALUE_CONSTANT, /* a literal (`data`), a weight (`stored`),
                     * or derived from other constants (`producer`) */
    VALUE_VARIABLE, /* keeps its contents from run to run; never folded or merged */
} ValueKind;

/* One input of one node, as a link in its value's list of uses. */
typedef struct Use {
    Node *node;
    int index;
    struct Use *next, *previous;
} Use;

struct Value {
    ValueKind kind;
    WeftType type;
    Shape shape;      /* in a model's graph, as far as it is declared: a rank or dimension of -1 is unknown */
    const char *name; /* NULL for most values that passes make */
    int id;           /* below graph->n_values: an index for side tables */
    Node *producer;
    int output_index;
    Use *uses;
    int n_uses;
    int n_results;      /* how often it is among graph->results */
    Value *replaced_by; /* set by value_replace() */
    Value *known_as;    /* the literal that the plan is tied to, once a shape has depended on this value */
    const void *data;
    const Stored *stored;
    struct Variable *variable;
    Hash key; /* constants with equal keys have equal contents, in every plan of a program */
    int cone; /* of a derived constant: how many nodes it takes to compute */
};

/* Which part of a step a node belongs to. */
typedef enum { ROLE_FORWARD, ROLE_BACKWARD, ROLE_OPTIMIZER, ROLE_COLLECTIVE, ROLE_TRANSFER } Role;

typedef enum { RECOMPUTE_UNDEFINED, RECOMPUTE_KEEP, RECOMPUTE_YES, RECOMPUTE_CLONE } Recompute;

/* Where and when a node runs. Whatever replaces a node inherits this. Zero means no wish. */
typedef struct {
    Role role;
    int virtual_graph;   /* the user's number plus 1 */
    int execution_phase; /* the user's number plus 1 */
    int scheduled_phase; /* what the scheduler is told, once phases are on and settled */
    int pipeline_stage;  /* plus 1, in a job with stages. Without one, it runs on each that needs it */
    float priority;
    Recompute recompute;
    bool on_io_tiles;
    bool once_per_update; /* skipped on every micro batch but the last */
    Ints location;        /* of the outputs, as in the __output_tensor_location attribute */
} Placement;

typedef enum { LAYOUT_KEPT, LAYOUT_ENTERED, LAYOUT_RESTORED } LayoutChange;

/* What one pass knows of a node, and a later one needs. Names and `made_by` are only for people. */
typedef struct {
    const struct Variable *updated; /* the weight whose update it is a part of */
    bool is_on_shards;              /* sharding built it */
    LayoutChange layout;            /* of a Transpose to or from channels last; it is never inherited */
} Tags;

/* Nodes of the model's graph. */
typedef struct {
    const Node *const *items;
    int count;
} Origins;

struct Node {
    Node *next, *previous;
    bool is_removed;
    bool is_ordered;        /* it is at either end of an ordering edge, so rewrites leave it alone */
    const struct OpDef *op; /* in a model's graph, NULL for an unknown operator */
    const char *domain;     /* "" for ONNX */
    const char *type;
    int version;       /* the opset that gives it its meaning; LATEST_VERSION if a pass built it */
    const char *name;  /* may be NULL */
    const char *scope; /* in a model's graph, where the exporter says that it came from; may be NULL */
    int id;            /* below graph->n_nodes: an index for side tables */
    Value **in, **out; /* NULL where an optional one is left out; change `in` with node_set_input() */
    int n_in, n_out;
    int n_captured; /* in a model's graph: the last inputs are outer values that its bodies read */
    Attrs attrs;    /* annotations, which start with "__", included */
    void *params;   /* the operator's own digest of attributes and constant inputs, left by `infer` */
    Placement placement;
    Tags tags;
    Origins origins;     /* errors, profiles and pictures speak of these; empty in a model's graph */
    const char *made_by; /* the pass or rule; NULL for what the model says */
    ARRAY(Node *) after; /* ordering edges */

    int position; /* in the order, as of the last graph_sort() */
    Use *links;   /* one for each input */
    Graph *graph;
};

enum { LATEST_VERSION = 1 << 20 };

typedef struct {
    Value *const *items;
    int count;
} Values;

typedef struct {
    const char *name;
    Value *value;
    int cell; /* where a run delivers it, plus 1; with 0 it is only kept from being removed */
} Result;

/* An input of a body that stands for a value of the graph around it. */
typedef struct {
    Value *inner;
    int outer_input; /* an index into the inputs of the node that owns the body */
} Capture;

struct Graph {
    Arena *arena;
    const char *name;
    Node *first, *last;    /* producers come before consumers, except in the middle of a pass */
    int n_nodes, n_values; /* ever made, removed ones included */
    ARRAY(Value *) inputs; /* of a model's graph: as listed, so one with an initializer is a constant */
    ARRAY(Capture) captures;
    ARRAY(Value *) initializers; /* only in a model's graph */
    ARRAY(Result) results;       /* outputs and anchors */
    Map names;
    Node *spare_nodes;
    int n_spare_nodes;
    size_t n_changes; /* counts up whenever a node or an edge does */
};

/* The body may remove `node`, and may insert before it. */
#define EACH_NODE(node, graph) for (Node *node = (graph)->first; node; node = node_following(node))
#define EACH_NODE_REVERSED(node, graph) for (Node *node = (graph)->last; node; node = node_preceding(node))

/* The body must not change the value's uses. */
#define EACH_USE(use, value) for (Use *use = (value)->uses; use; use = use->next)

Node *node_following(const Node *node);
Node *node_preceding(const Node *node);

/* ---- Making. NULL and false mean that memory ran out. Passes use a Builder instead. ---- */

Graph *graph_new(Arena *arena);
Value *graph_new_value(Graph *graph, ValueKind kind);

/* A node with empty inputs and outputs, which is not yet in the graph. */
Node *graph_new_node(Graph *graph, int n_in, int n_out);

/* Links a node whose `in` and `out` are filled, before `before` (NULL: at the end). */
void graph_insert(Graph *graph, Node *node, Node *before);

/* Makes graph_find() give `value`, which also takes the name if it has none. `name` is borrowed. */
bool graph_name(Graph *graph, Value *value, const char *name);
bool graph_add_result(Graph *graph, const char *name, Value *value);
bool graph_add_order(Graph *graph, Node *earlier, Node *later);

/* ---- Changing ---- */

void node_set_input(Node *node, int index, Value *value);

/* Points every use and result of `old` to `replacement`, which takes the name if it has none.
 * The producer of `replacement` keeps reading `old`, so that a node can be put behind a value. */
void value_replace(Graph *graph, Value *old, Value *replacement);

void graph_remove(Graph *graph, Node *node);
void graph_move_to_end(Graph *graph, Node *node);

/* Puts producers, and the earlier ends of ordering edges, first, and otherwise keeps the order.
 * A cycle is WEFT_INVALID, and the message names its members. */
WeftStatus graph_sort(Graph *graph, WeftError *error);

/* Checks the links and the order of a graph. A failure is a bug in a pass. */
WeftStatus graph_verify(const Graph *graph, WeftError *error);

/* ---- Asking ---- */

/* The value that has, or has replaced, that name; NULL if there is none or it is no longer computed. */
Value *graph_find(const Graph *graph, const char *name);

/* NULL past the last input, as for one that is left out. */
static inline Value *node_input(const Node *node, int index) {
    return index < node->n_in ? node->in[index] : NULL;
}

static inline Value *node_output(const Node *node, int index) {
    return index < node->n_out ? node->out[index] : NULL;
}

static inline bool node_is(const Node *node, const char *type) {
    return node && same_text(node->type, type);
}

/* The producer, if it is of that type. `value` may be NULL. */
static inline Node *producer_if(const Value *value, const char *type) {
    return value && node_is(value->producer, type) ? value->producer : NULL;
}

/* The one node that reads the value, if it does so once and the value is no result:
 * a fusion may swallow it. */
static inline Node *sole_consumer(const Value *value) {
    return value->n_uses == 1 && !value->n_results ? value->uses->node : NULL;
}

static inline bool value_is_used(const Value *value) {
    return value && (value->n_uses || value->n_results);
}

static inline bool value_is_constant(const Value *value) {
    return value && value->kind == VALUE_CONSTANT;
}

static inline int64_t value_elements(const Value *value) {
    return shape_elements(&value->shape);
}

static inline size_t value_bytes(const Value *value) {
    return (size_t)value_elements(value) * weft_type_size(value->type);
}

/* A negative axis counts from the end. 1 for an axis that is not there, as in broadcasting. */
static inline int64_t value_dim(const Value *value, int axis) {
    axis += axis < 0 ? value->shape.rank : 0;
    return axis >= 0 && axis < value->shape.rank ? value->shape.dims[axis] : 1;
}

/* What stands for `value` after any replacements. */
static inline Value *value_current(Value *value) {
    while (value && value->replaced_by)
        value = value->replaced_by;
    return value;
}

/* Whether the node only derives constants, and so is no part of a run. */
static inline bool node_is_constant(const Node *node) {
    return node->n_out > 0 && value_is_constant(node->out[0]);
}

/* What to call a node in a message: the name of the model's node, or else of its output, or else its type. */
const char *node_label(const Node *node);

/* Puts the node's label and type in front of a failure's message. */
WeftStatus node_blame(const Node *node, WeftStatus status, WeftError *error);

/* An attribute's value, or else `otherwise`, an empty list or NULL. */
int64_t attr_int(const Node *node, const char *name, int64_t otherwise);
double attr_float(const Node *node, const char *name, double otherwise);
const char *attr_text(const Node *node, const char *name, const char *otherwise);
Ints attr_ints(const Node *node, const char *name);
const void *attr_bytes(const Node *node, const char *name);
bool has_attr(const Node *node, const char *name);
