/* What `expand` may ask for while a model is being bound. compile/bind/ answers. */
#pragma once

#include "ir/builder.h"
#include "ir/model.h"

typedef struct Binding {
    const WeftModel *model;
    bool needs_one_graph;
    Map wide_constants; /* by the id of a 16-bit constant: the float32 one that it was folded from */
    void (*resolve)(Builder *b, Value *value); /* sets the value's `known_as`, or fails the builder */
    bool (*has_contents)(const Builder *b, const Value *value);
    bool (*bind_body)(Builder *b, const Graph *body, Values inputs, Values captured, Value *out[]);
} Binding;

/* Binds a body in line, giving its results. False, with nothing built and the builder sound, if the body
 * would have to be cut. `captured` replaces the node's inputs as the source of captures. */
static inline bool bind_body(Builder *b, const Graph *body, Values inputs, Values captured, Value *out[]) {
    return b->binding->bind_body(b, body, inputs, captured, out);
}

/* Whether the contents of `value` are at hand: it is a constant, or comes straight from the frame. */
static inline bool binder_has_contents(const Builder *b, const Value *value) {
    return b->binding->has_contents(b, value);
}

/* Whether the graph may not be cut, so that control flow has to be bound in line. */
static inline bool binder_needs_one_graph(const Builder *b) {
    return b->binding->needs_one_graph;
}

/* While binding, nodes go to the end. With `mark` the graph's last node of some time ago, which may be NULL,
 * these give the first that has been built since, and take them all back. */
static inline Node *node_after(const Graph *graph, const Node *mark) {
    return mark ? mark->next : graph->first;
}

static inline void remove_nodes_after(Graph *graph, const Node *mark) {
    while (graph->last != mark)
        graph_remove(graph, graph->last);
}
