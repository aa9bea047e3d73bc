/* The scope that each node is drawn in. It is mostly the exporter's, which has two habits to mend. */
#include "view.h"

/* The first `length` bytes of `text`, which is NULL while nothing is known. */
typedef struct {
    const char *text;
    size_t length;
} Scope;

static Scope whole(const char *text) {
    return (Scope){text, strlen(text)};
}

static Scope common(Scope a, Scope b) {
    if (!a.text || !b.text)
        return a.text ? a : b;
    size_t shared = 0;
    for (size_t i = 0; i <= MIN(a.length, b.length); i++) {
        if ((i == a.length || a.text[i] == '/') && (i == b.length || b.text[i] == '/'))
            shared = i;
        if (a.text[i] != b.text[i])
            break;
    }
    return (Scope){a.text, shared};
}

static bool move_to(WeftView *view, Entry *entry, Scope scope) {
    return (entry->scope = arena_printf(&view->arena, "%.*s", (int)scope.length, scope.text));
}

static bool joins_one_role(const WeftView *view, const Link *link) {
    const WeftGraphNode *from = view->entries.items[link->from].node,
                        *to = view->entries.items[link->to].node;
    return from && to && from->role == to->role;
}

static Scope scope_or(const Entry *entry, Scope otherwise) {
    return *entry->scope ? whole(entry->scope) : otherwise;
}

/* What an exporter's optimizer makes has no scope, though it lies in the middle of a layer. It joins the
 * scope that has both what it reads and what reads it. Links are in the order of their readers. */
static bool adopt_strays(WeftView *view, Arena *scratch) {
    Entry *entries = view->entries.items;
    Scope *above = ARENA_NEW(scratch, Scope, view->entries.count),
          *below = ARENA_NEW(scratch, Scope, view->entries.count);
    if (!above || !below)
        return false;
    EACH (link, view->links)
        if (joins_one_role(view, link))
            above[link->to] = common(above[link->to], scope_or(&entries[link->from], above[link->from]));
    for (size_t i = view->links.count; i-- > 0;) {
        const Link *link = &view->links.items[i];
        if (joins_one_role(view, link))
            below[link->from] = common(below[link->from], scope_or(&entries[link->to], below[link->to]));
    }
    for (size_t i = 0; i < view->entries.count; i++)
        if (above[i].text && below[i].text && !*entries[i].scope &&
            !move_to(view, &entries[i], common(above[i], below[i])))
            return false;
    return true;
}

static bool reads_from_within(const WeftView *view, const Entry *entry, Scope outer) {
    for (int i = 0; i < entry->node->n_inputs; i++) {
        int value = entry->node->inputs[i];
        int producer =
            value < 0 || is_inline(view, entry->graph, value) ? -1 : entry->graph->values[value].producer;
        if (producer >= 0 &&
            common(whole(entry->scope), whole(view->entries.items[producer].scope)).length > outer.length)
            return true;
    }
    return false;
}

/* What all layers share, such as a mask, is put in the first of them, which would then differ from the rest.
 * It moves out to where its readers meet. */
static Scope scope_of_readers(const WeftView *view, const Entry *entry) {
    const WeftGraphNode *node = entry->node;
    Scope own = whole(entry->scope), outermost = own;
    if (node->n_outputs != 1 || node->outputs[0] < 0)
        return own;
    const WeftGraphValue *output = &entry->graph->values[node->outputs[0]];
    int at_home = 0, abroad = 0;
    for (int i = 0; i < output->n_consumers; i++) {
        const WeftGraphNode *reader = &entry->graph->nodes[output->consumers[i]];
        if (reader->role != node->role)
            continue;
        size_t shared = common(own, whole(reader->scope)).length;
        at_home += shared == own.length;
        abroad += shared < own.length && strlen(reader->scope) >= own.length;
        outermost.length = MIN(outermost.length, shared);
    }
    return at_home && abroad >= 2 && !reads_from_within(view, entry, outermost) ? outermost : own;
}

bool choose_scopes(WeftView *view) {
    EACH (entry, view->entries)
        entry->scope = entry->node ? entry->node->scope : "";
    if (!adopt_strays(view, &view->arena))
        return false;
    for (Entry *entry = view->entries.items; entry && entry < view->entries.items + view->graph->n_nodes;
         entry++) {
        Scope scope = scope_of_readers(view, entry);
        if (entry->scope[scope.length] && !move_to(view, entry, scope))
            return false;
    }
    return true;
}

const char *weft_view_scope_of(const WeftView *view, int node) {
    return view->entries.items[node].scope;
}
