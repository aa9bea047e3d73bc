/* The items of the lists: nodes, modules, tensors and operator types. */
#pragma once

#include "model/document.h"

#define WEFT_TYPE_ROW weft_row_get_type()
G_DECLARE_FINAL_TYPE(WeftRow, weft_row, WEFT, ROW, GObject)

struct _WeftRow {
    GObject parent_instance;
    const WeftGraph *graph; /* retained; it holds the texts */
    int node, value;        /* a type has its first node */
    const char *name, *type, *shape;
    int count; /* of nodes */
    double ns, share, flops, bytes;
    /* Of a module, which has no `node` or `value`. Its `type` is its own name, and its `name` its class. */
    char *path;
    GArray *nodes;
    GListStore *children;
    WeftShortName class;
};

/* One for each node that has a task. `profile` may be NULL. */
GListStore *rows_of_plan(const WeftGraph *plan, const Profile *profile);

/* One for each type among the chosen nodes. `is_chosen` may be NULL for all, and so may `profile`. */
GListStore *rows_of_types(const WeftGraph *graph, const bool *is_chosen, const Profile *profile);

/* The nodes, then the tensors, whose name, type or module holds every word of `query`; exact matches come
 * first. */
GListStore *rows_matching(const WeftGraph *graph, const char *query);

/* The modules, in which lie the nodes that compute more than constants. One that holds a single thing gives
 * way. */
GListStore *rows_of_modules(const WeftGraph *graph);

/* Whether it is a marked node, or a module that holds one. */
bool row_is_marked(const WeftRow *row, const bool *marks);

/* The position of the first row whose node is marked; past the last if none is. */
guint rows_find_marked(GListModel *rows, const bool *marks);
