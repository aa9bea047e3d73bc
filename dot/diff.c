/* Pairs the nodes of two graphs, by ever looser likeness, and says what became of each. */
#include "view.h"

typedef enum { SAME_NODE, SAME_NAME, SAME_FAMILY, SAME_PLACE, ONLY_OF_ITS_NAME, LIKENESSES } Likeness;

typedef struct {
    WeftView *view;
    Arena *arena;
    int *partner; /* by node of the view's graph: one of `before`, or -1 */
} Pairing;

/* The unpaired nodes of `before` that have one key, in order. */
typedef struct {
    ARRAY(int) nodes;
    size_t taken, wanted;
} Candidates;

static const char *type_text(const WeftGraph *graph, int value) {
    return value < 0 ? "" : graph->values[value].type_text;
}

/* PackedConv is what became of a Conv, rather than the Transpose that it brought along. */
static const char *family_of(const char *type) {
    static const char *const families[] = {"Conv", "MatMul", "Pool"};
    for (size_t i = 0; i < COUNT(families); i++)
        if (strstr(type, families[i]))
            return families[i];
    return type;
}

static Hash key_of(const WeftGraph *graph, const WeftGraphNode *node, Likeness likeness) {
    Hash key = hash_word((Hash){0}, node->role);
    if (likeness == SAME_PLACE)
        key =
            hash_text(hash_text(key, node->scope), type_text(graph, node->n_outputs ? node->outputs[0] : -1));
    else
        key = hash_text(key, node->name);
    if (likeness == SAME_NODE)
        key = hash_word(key, (uint64_t)node->id);
    return likeness == ONLY_OF_ITS_NAME
               ? key
               : hash_text(key, likeness == SAME_FAMILY ? family_of(node->type) : node->type);
}

static bool pair_nodes(Pairing *p, Likeness likeness) {
    const WeftView *view = p->view;
    Map by_key = {0};
    for (int n = 0; n < view->before->n_nodes; n++) {
        if (view->entry_of_before[n] >= 0)
            continue;
        Hash key = hash_word(key_of(view->before, &view->before->nodes[n], likeness), view->hidden_before[n]);
        Candidates *found = map_find(&by_key, key);
        found = found ? found : ARENA_NEW(p->arena, Candidates, 1);
        if (!found || !map_store(p->arena, &by_key, key, found) || !ARRAY_PUSH(p->arena, &found->nodes, n))
            return false;
    }
    for (int is_taking = 0; is_taking < 2; is_taking++)
        for (int n = 0; n < view->graph->n_nodes; n++) {
            Hash key = hash_word(key_of(view->graph, &view->graph->nodes[n], likeness), view->hidden[n]);
            Candidates *found = p->partner[n] < 0 ? map_find(&by_key, key) : NULL;
            if (found && !is_taking)
                found->wanted++;
            else if (found && found->taken < found->nodes.count &&
                     (likeness != ONLY_OF_ITS_NAME || found->wanted + found->nodes.count == 2))
                view->entry_of_before[p->partner[n] = found->nodes.items[found->taken++]] = n;
        }
    return true;
}

static bool note_change(WeftView *view, Entry *entry, WeftChange change, const char *what, const char *pass) {
    entry->change = change;
    bool is_by_pass = pass && *pass && !same_text(view->before->stage, view->graph->stage);
    entry->pass = is_by_pass ? pass : NULL;
    entry->change_note = what;
    return what;
}

/* Adds the removed nodes of `before` from `next` up to the next one that lives on. */
static bool add_removed(WeftView *view, int next) {
    const WeftGraph *before = view->before;
    for (int n = next; n < before->n_nodes && view->entry_of_before[n] < 0; n++) {
        Entry entry = {WEFT_BOX_REMOVED, n, before, &before->nodes[n], view->hidden_before[n]};
        const char *pass =
            same_text(before->stage, "imported") ? NULL : weft_graph_removed_by(view->graph, entry.node->id);
        view->entry_of_before[n] = (int)view->entries.count;
        if (!note_change(view, &entry, WEFT_REMOVED, "removed", pass) ||
            !ARRAY_PUSH(&view->arena, &view->order, view->entry_of_before[n]) ||
            !ARRAY_PUSH(&view->arena, &view->entries, entry))
            return false;
    }
    return true;
}

static bool list_changes(WeftView *view) {
    EACH (id, view->order) {
        const Entry *entry = &view->entries.items[*id];
        WeftNodeChange change = {entry->change, entry->node, entry->change_note};
        if (entry->change != WEFT_UNCHANGED && !entry->is_hidden && entry->node->id >= 0 &&
            !ARRAY_PUSH(&view->arena, &view->changes, change))
            return false;
    }
    return true;
}

bool compare_graphs(WeftView *view) {
    Pairing p = {view, &view->arena, ARENA_NEW(&view->arena, int, view->graph->n_nodes)};
    view->entry_of_before = ARENA_NEW(&view->arena, int, view->before->n_nodes);
    view->hidden_before = find_hidden(view, view->before);
    if (!p.partner || !view->entry_of_before || !view->hidden_before)
        return false;
    memset(p.partner, -1, (size_t)view->graph->n_nodes * sizeof(int));
    memset(view->entry_of_before, -1, (size_t)view->before->n_nodes * sizeof(int));
    bool fits = true;
    Map known = {0};
    for (Likeness likeness = 0; likeness < LIKENESSES; likeness++)
        fits = fits && pair_nodes(&p, likeness);
    for (int n = 0; n < view->graph->n_nodes; n++)
        view->entries.items[n].change = p.partner[n] < 0 ? WEFT_ADDED : WEFT_UNCHANGED;
    fits = fits && add_removed(view, 0);
    for (int n = 0; fits && n < view->graph->n_nodes; n++) {
        const WeftGraphNode *node = &view->graph->nodes[n];
        const char *what = p.partner[n] < 0
                               ? "added"
                               : describe_difference(view, &known, &view->before->nodes[p.partner[n]], node);
        if (!what || *what)
            fits = note_change(view, &view->entries.items[n], p.partner[n] < 0 ? WEFT_ADDED : WEFT_CHANGED,
                               what, node->made_by);
        fits = fits && ARRAY_PUSH(&view->arena, &view->order, n) &&
               (p.partner[n] < 0 || add_removed(view, p.partner[n] + 1));
    }
    return fits && list_changes(view);
}
