/* What there is to say about a document's selection, or about the whole if nothing is selected. */
#pragma once

#include "model/document.h"

typedef struct {
    const char *section;
    char *key, *text;
    /* What following it selects; no `graph` for a plain fact. */
    const WeftGraph *graph;
    int node, value;
    GArray *group; /* nodes, in place of those; or NULL */
    double share;  /* to show as a bar; negative for none */
    WeftShortName operand;
    char *uri;     /* a page to open, or NULL */
    bool is_prose; /* its text stands alone, over as many lines as it takes */
} Fact;

typedef struct {
    char *title, *subtitle;
    GArray *list; /* of Fact, section by section */
} Facts;

Facts *facts_new(const WeftDocument *document);
void facts_free(Facts *facts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Facts, facts_free)

/* Its name, or else something to know it by. */
const char *node_title(const WeftGraphNode *node);
const char *value_title(const WeftGraph *graph, int value);
