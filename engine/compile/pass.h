/* Passes, and the named stages that they take a bound graph through. */
#pragma once

#include "ir/builder.h"

/* A stage is the graph once its passes have run. */
typedef enum {
    STAGE_BOUND,          /* shapes known, composites expanded, the loss attached */
    STAGE_SIMPLIFIED,     /* patterns applied; exported pieces recognised as the operators they spell */
    STAGE_DIFFERENTIATED, /* the backward pass, as one generic node for each gradient */
    STAGE_UPDATING,       /* gradient patterns applied; the optimizer as small operators */
    STAGE_DISTRIBUTED,    /* collectives and sharding */
    STAGE_EXPANDED,       /* no generic gradient node is left */
    STAGE_FUSED,          /* attention, epilogues, one pass over each weight */
    STAGE_LAID_OUT,       /* channels last, weights packed */
    STAGE_CHAINED,        /* what is left of element-wise work, in single passes */
    STAGE_FINAL,          /* recomputation and spilling: what is lowered */
    STAGE_COUNT,
} Stage;

const char *stage_name(Stage stage);

typedef struct {
    Builder builder;
    Graph *graph;
    const struct WeftOptions *options;
    struct WeftProgram *program;
    bool is_whole; /* the graph is all of the model, rather than a body or a stretch between two cuts */
} Compilation;

/* A rewrite returns what replaces the node's first output, or NULL. It replaces any other outputs itself,
 * with value_replace(). The builder already stands at the node, and inherits from it. */
typedef struct {
    const char *name;
    const char *type; /* of the nodes that it is tried on; NULL for all */
    Value *(*rewrite)(Builder *b, const Node *node);
} Rule;

/* Tries `rules`, which end with {0}, on each node in order, until none applies. What a rewrite leaves dead is
 * removed at once, so use counts stay true. Skipped are ordered nodes, and rules that the node names in
 * __exclude_patterns. Returns whether anything changed. */
bool apply_rules(Builder *b, const Rule rules[]);

/* Removes nodes that reach no result, update of a variable or effect. */
void remove_dead_nodes(Graph *graph);

/* Whether the pattern of that name, which must exist, is switched on. */
bool pattern_is_on(const struct WeftOptions *options, const char *name);
