/* Writes a model anew, node by node. Questions go to the original's graph, which knows who reads what; the
 * answers are written as messages into a copy. Both have the same names. */
#pragma once

#include "onnx/builder.h"
#include <weft/graph.h>

/* A graph within the graphs around it. */
typedef struct Place {
    const Graph *graph;
    const Node *owner; /* NULL for the main graph */
    const struct Place *outer;
} Place;

/* Like its builder, it keeps its first failure and ignores later calls. */
typedef struct {
    WeftBuilder *b;
    const Place *place;
    const char *label; /* of the node at hand: new names start with it */
    void *context;
    const Onnx__Node *visited; /* NULL outside a walk */
} Rewriter;

/* Writes what takes the node's place, or keeps it. `proto` may be changed. */
typedef void NodeVisitor(Rewriter *r, const Node *node, Onnx__Node *proto);

/* Visits bodies too, and drops what is no longer read. The result has at least that `opset`, for which the
 * visitor must prepare it. With a NULL `out`, it only looks. */
WeftStatus rewrite_model(const WeftModel *model, NodeVisitor *visit, void *context, int opset,
                         WeftModel **out, WeftError *error);

/* Its first and last steps, for a rewrite that walks by itself. `graphs` lists the copy's. */
WeftStatus rewriter_start(Rewriter *r, const WeftModel *model, GraphList *graphs, WeftError *error);
WeftStatus rewriter_finish(Rewriter *r, WeftModel **out, WeftError *error);

void keep_node(Rewriter *r, Onnx__Node *proto);

/* The name of its only output. weft_builder_set_int() and the like then give it attributes. */
char *add_node(Rewriter *r, const char *op, const char *const inputs[], size_t count);
#define ADD_NODE(r, op, ...) add_node(r, op, WEFT_INPUTS(__VA_ARGS__))

/* Has the last node give a tensor of the original. */
void give_as(Rewriter *r, const char *name);

/* Has the last node bear the name of the one that it replaces. */
void name_after(Rewriter *r, const Onnx__Node *proto);

/* An initializer of the main graph, which all bodies see, named "`base`/`part`". The data is copied. */
char *add_tensor(Rewriter *r, const char *base, const char *part, Tensor tensor);
char *add_float(Rewriter *r, const char *part, float number);

/* Inputs before it that the node lacks are left out. */
void set_input(Rewriter *r, Onnx__Node *proto, size_t index, const char *name);

static inline bool is_onnx_node(const Node *node, const char *type) {
    return node_is(node, type) && !*node->domain;
}

/* A value's type and shape, as far as weft_model_shaped_graph() has found them or the file declares them. */
Tensor described(const Rewriter *r, const WeftGraph *shapes, const Value *value);

/* That of ONNX's own domain. */
int model_opset(const WeftModel *model);
