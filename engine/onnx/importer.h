/* What the parts of the importer share. It turns a document into a model's graph.
 *
 * A fault in the model is a finding, and importing goes on. Functions return false or NULL only to give up:
 * a limit is passed, which `failure` then says, or else memory ran out. */
#pragma once

#include "onnx/document.h"
#include "onnx/findings.h"

enum {
    MAX_NODES = 1000000, /* with local functions inlined */
    MAX_PARTS = 16 * MAX_NODES,
    MAX_NESTING = 64, /* of bodies and function calls together */
};

typedef struct {
    WeftModel *model;
    Document *document;
    Arena *arena, *scratch;
    WeftError failure;
    Findings findings;
    Map functions, inlined_sizes;
    Map tensors; /* by message, so that a function's tensors are decoded once */
    Map operators;
    ARRAY(WeftOperatorCount *) counts;
    ARRAY(const char *) notes;
    size_t n_nodes, n_parts, n_renamed;
} Importer;

/* The outer values that a node's bodies read, which become its last inputs. */
typedef struct {
    ARRAY(Value *) values;
    Map positions; /* by value; counted from 1 */
    int first_input;
} Captured;

/* A graph within the graphs around it. */
typedef struct Level {
    Graph *graph;
    struct Level *outer;
    Captured *captured;
    Map stand_ins; /* by outer value */
} Level;

/* One call of a local function. */
typedef struct {
    const Onnx__Function *function;
    const Onnx__Node *node;
    struct Scope *caller;
} Call;

/* Where names are looked up: a graph, or one call of a function, whose nodes join its caller's graph. */
typedef struct Scope {
    Level *level;
    struct Scope *outer; /* whose names can be seen too */
    const Call *call;
    const char *prefix; /* of the names that are made here */
    Placement placement;
    int nesting;
    Map bindings;
} Scope;

typedef struct {
    Value *value; /* NULL for an argument that the call left out */
    Level *level;
    bool awaits_node; /* a function's output, which the caller has already made */
} Binding;

/* "" for ONNX's own, which has two names. */
static inline const char *plain_domain(const char *domain) {
    return same_text(domain, "ai.onnx") ? "" : domain;
}

static inline const char *proto_label(const Onnx__Node *node) {
    return *node->name ? node->name : node->n_output && *node->output[0] ? node->output[0] : node->op_type;
}

/* ---- import.c ---- */

/* Counts nodes and their parts (inputs, outputs, attributes), and checks the limits. */
bool within_limits(Importer *im, const Scope *scope, size_t nodes, size_t parts);
bool count_operator(Importer *im, const Node *node);
bool add_note(Importer *im, const char *note);

/* ---- external.c ---- */

/* Turns every reference to external data into a blob. */
bool resolve_external_data(Importer *im);

/* ---- scopes.c ---- */

bool scope_bind(Importer *im, Scope *scope, const char *name, Binding binding);
const Binding *scope_find(const Scope *scope, const char *name);

/* The value that a node, an input or an initializer of this scope makes. */
Value *scope_define(Importer *im, Scope *scope, const char *name, ValueKind kind);

/* What `name` stands for in this scope's graph; NULL for one that is left out. `reader` is for messages. */
bool scope_read(Importer *im, Scope *scope, const char *name, const char *reader, Value **out);

/* Gives the scope's own values their declared types and shapes. */
void scope_declare(const Scope *scope, Onnx__ValueInfo *const *infos, size_t count);

/* ---- graphs.c ---- */

/* Fills in `scope->level->graph`. */
bool import_graph(Importer *im, Scope *scope, const Onnx__Graph *proto);

/* One of the two messages is NULL. A bad tensor is a finding, and gives a Stored that cannot be read. */
const Stored *import_tensor(Importer *im, const char *name, const Onnx__Tensor *dense,
                            const Onnx__SparseTensor *sparse, bool is_packed);

/* ---- nodes.c ---- */

bool import_nodes(Importer *im, Scope *scope, Onnx__Node *const *protos, size_t count);

/* ---- attributes.c ---- */

bool import_attributes(Importer *im, Scope *scope, const Onnx__Node *proto, Captured *captured, Attrs *out);

/* ---- functions.c ---- */

bool index_functions(Importer *im);
const Onnx__Function *find_function(const Importer *im, const Onnx__Node *proto);
bool is_being_inlined(const Scope *scope, const Onnx__Function *function);
bool inline_call(Importer *im, const Call *call, Value *const outputs[]);

/* Follows references to the attributes of calls, and moves `*scope` to where the attribute was written.
 * NULL if the call leaves it out. */
const Onnx__Attribute *resolve_attribute(Scope **scope, const Onnx__Attribute *attribute);

/* ---- pytorch.c ---- */

/* Sets `node->scope` if the exporter says which module the node came from. */
bool read_module_path(Importer *im, const Onnx__Node *proto, Node *node);

/* ---- popart.c ---- */

/* Adds the node's annotations to `*placement`. */
bool read_placement(Importer *im, const Onnx__Node *proto, Placement *placement);
bool is_packed_by_popart(const Importer *im, const char *initializer);
bool holds_packed_constant(const Onnx__Node *node);
