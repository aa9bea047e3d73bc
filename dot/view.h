/* What a view holds: entries to draw, links between them, and the tree of groups that folds them. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include <weft/dot.h>

typedef struct Part Part;

/* A node of either graph, an input or an output. The graph's nodes come first, under their own indexes. */
typedef struct {
    WeftBoxKind kind;
    int index;
    const WeftGraph *graph;
    const WeftGraphNode *node; /* NULL for an input or an output */
    bool is_hidden;            /* it only computes a constant or a shape, which its consumers show */
    WeftChange change;
    const char *change_note; /* "was Conv" */
    const char *pass;        /* behind the change; may be NULL */
    const char *scope;       /* that it is drawn in */
    Part *leaf;
    int distance; /* from the focus; -1 if beyond it */
} Entry;

typedef struct {
    int from, to; /* entries */
    int value;    /* -1 for one of `before` */
} Link;

typedef enum { PART_LEAF, PART_SECTION, PART_SCOPE, PART_ORIGIN, PART_REPEAT, PART_STRETCH } PartKind;

typedef ARRAY(Part *) Parts;

struct Part {
    PartKind kind;
    WeftGroup group;
    int id; /* of a group, or of a leaf's entry */
    int depth;
    Part *parent;
    Parts children; /* of a repeat: the repetitions, which have equal trees */
    Hash signature;
    bool has_changes;
};

struct WeftView {
    Arena arena;
    const WeftGraph *graph, *before;
    WeftViewOptions options;
    ARRAY(Entry) entries;
    ARRAY(int) order; /* the entries of nodes, with removed ones where they stood */
    ARRAY(Link) links;
    int *entry_of_before; /* by node of `before` */
    ARRAY(WeftNodeChange) changes;
    int n_uncompared;
    const bool *hidden, *hidden_before;
    Parts groups;
    bool has_backward, is_focused;
    Map numbers;               /* of doubles, by the name of a tensor */
    ARRAY(double *) worker_ns; /* by worker, then node; NULL for one that ran nothing */
};

/* Up to here a graph is shown whole. */
enum { SMALL_GRAPH = 48 };

/* The steps of weft_view_new(). False means that memory ran out. */
bool add_node_entries(WeftView *view);
bool compare_graphs(WeftView *view);
bool link_entries(WeftView *view);
bool choose_scopes(WeftView *view);
bool build_groups(WeftView *view);
void fold_to_page(WeftView *view);

/* ---- Shaping the tree ---- */

Part *new_group(WeftView *view, PartKind kind, const char *name, const char *path);

/* Makes the tree anew, with the children of each group in an order that the links follow. A group that a path
 * leaves and enters again comes in several pieces. Every part of the old tree has its `parent`. */
bool untangle(WeftView *view, Part *root);

/* Counts and signs a group from its children. */
void seal_group(Part *group);

/* Puts runs of equal children into repeats, and what is still a long list into stretches. */
bool gather_repeats(WeftView *view, Part *group);
bool gather_stretches(WeftView *view, Part *group);

/* Puts each long run of single nodes that lies between groups into a stretch. */
bool gather_loose_nodes(WeftView *view, Part *group);

/* ---- Comparing ---- */

/* What differs between a node of `before` and its partner: "" if nothing does, NULL if memory ran out.
 * `known` remembers what has been compared. */
const char *describe_difference(WeftView *view, Map *known, const WeftGraphNode *was,
                                const WeftGraphNode *is);

/* ---- Asking ---- */

/* By node: whether it only computes a constant or a shape, and the view hides it. NULL if memory ran out. */
bool *find_hidden(WeftView *view, const WeftGraph *graph);

/* Whether the value is drawn inside its consumers rather than as an edge. */
bool is_inline(const WeftView *view, const WeftGraph *graph, int value);

/* The entry that shows a node: its own, or for a hidden one that of a consumer. -1 if there is none. */
int shown_entry(const WeftView *view, int node);

static inline const Entry *leaf_entry(const WeftView *view, const Part *leaf) {
    return &view->entries.items[leaf->id];
}

/* Whether the first repetition is drawn for all. */
static inline bool shows_once(const WeftView *view, const Part *part) {
    return part->kind == PART_REPEAT && part->group.folding == WEFT_OPEN_ONCE && !view->is_focused;
}
