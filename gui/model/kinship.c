#include "model/kinship.h"

struct Kinship {
    guint *first; /* of each node, in `kin` */
    GArray *kin;
};

typedef struct {
    const WeftGraph *graph;
    GHashTable *by_id;     /* to the node's index plus one */
    GHashTable *by_origin; /* to an array of indices */
    bool has_role[WEFT_ROLE_COUNT];
} Index;

static Index index_of(const WeftGraph *graph) {
    Index index = {graph, g_hash_table_new(NULL, NULL),
                   g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    for (int n = 0; n < graph->n_nodes; n++) {
        const WeftGraphNode *node = &graph->nodes[n];
        index.has_role[node->role] = true;
        g_hash_table_insert(index.by_id, GINT_TO_POINTER(node->id), GINT_TO_POINTER(n + 1));
        for (int i = 0; i < node->n_origins; i++) {
            gpointer key = GINT_TO_POINTER(node->origins[i].id);
            GArray *nodes = g_hash_table_lookup(index.by_origin, key);
            if (!nodes)
                g_hash_table_insert(index.by_origin, key, nodes = g_array_new(FALSE, FALSE, sizeof(int)));
            g_array_append_val(nodes, n);
        }
    }
    return index;
}

/* A gradient is kin to gradients only, unless one of the stages comes before there are any. */
static void add_by_origin(GArray *kin, const Index *to, const WeftGraphNode *node, bool is_any_role) {
    for (int i = 0; i < node->n_origins; i++) {
        GArray *nodes = g_hash_table_lookup(to->by_origin, GINT_TO_POINTER(node->origins[i].id));
        for (guint k = 0; nodes && k < nodes->len; k++) {
            int other = g_array_index(nodes, int, k);
            if (is_any_role || !to->has_role[node->role] || to->graph->nodes[other].role == node->role)
                g_array_append_val(kin, other);
        }
    }
}

static bool is_imported(const WeftGraph *graph) {
    return g_str_equal(graph->stage, "imported");
}

Kinship *kinship_new(const WeftGraph *from, const WeftGraph *to) {
    Kinship *kinship = g_new(Kinship, 1);
    *kinship = (Kinship){g_new(guint, from->n_nodes), g_array_new(FALSE, FALSE, sizeof(int))};
    Index index = index_of(to);
    const int end = -1;
    g_array_append_val(kinship->kin, end);
    for (int n = 0; n < from->n_nodes; n++) {
        const WeftGraphNode *node = &from->nodes[n];
        kinship->first[n] = kinship->kin->len;
        int same =
            from == to ? n : GPOINTER_TO_INT(g_hash_table_lookup(index.by_id, GINT_TO_POINTER(node->id))) - 1;
        /* Ids hold within one compilation, and these stages may come from two. */
        if (same >= 0 && is_imported(from) == is_imported(to) &&
            to->nodes[same].n_origins == node->n_origins && g_str_equal(to->nodes[same].name, node->name))
            g_array_append_val(kinship->kin, same);
        else
            add_by_origin(kinship->kin, &index, node, is_imported(from));
        g_array_append_val(kinship->kin, end);
    }
    g_hash_table_unref(index.by_id);
    g_hash_table_unref(index.by_origin);
    return kinship;
}

void kinship_free(Kinship *kinship) {
    g_free(kinship->first);
    g_array_unref(kinship->kin);
    g_free(kinship);
}

const int *kinship_of(const Kinship *kinship, int node) {
    return &g_array_index(kinship->kin, int, node < 0 ? 0 : kinship->first[node]);
}

bool hold_graph(const WeftGraph **slot, const WeftGraph *graph) {
    const WeftGraph *old = *slot;
    *slot = weft_graph_retain(graph);
    weft_graph_free(old);
    return old != graph;
}

int count_role(const WeftGraph *graph, WeftRole role) {
    int count = 0;
    for (int n = 0; graph && n < graph->n_nodes; n++)
        count += graph->nodes[n].role == role;
    return count;
}

GPtrArray *graph_array_new(void) {
    return g_ptr_array_new_with_free_func((GDestroyNotify)weft_graph_free);
}

bool is_within(const char *scope, const char *path) {
    return g_str_has_prefix(scope, path) && (!scope[strlen(path)] || scope[strlen(path)] == '/');
}
