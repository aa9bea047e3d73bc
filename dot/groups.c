/* The tree of groups: sections (roles, phases or virtual graphs), then scopes, then the model's nodes. */
#include "view.h"

#include <ctype.h>

enum { DEEPEST_SCOPE = 24 };

Part *new_group(WeftView *view, PartKind kind, const char *name, const char *path) {
    Part part = {kind, {name, path, .repeats = 1}};
    return name && path ? arena_copy(&view->arena, &part, sizeof part) : NULL;
}

void seal_group(Part *group) {
    group->group.n_nodes = 0;
    group->signature = hash_word((Hash){0}, group->kind);
    for (const char *c = group->group.name; group->kind <= PART_SCOPE && *c; c++)
        if (group->kind == PART_SECTION || !isdigit((unsigned char)*c))
            group->signature = hash_word(group->signature, (uint8_t)*c);
    EACH (child, group->children) {
        group->group.n_nodes += (*child)->group.n_nodes;
        group->has_changes |= (*child)->has_changes;
        group->signature = hash_join(group->signature, (*child)->signature);
    }
}

static Hash sign_shape(Hash seed, const WeftGraphValue *value) {
    return hash_text(seed, value->type_text);
}

/* Equal for nodes that would be drawn alike, but for their names. */
static Hash sign_entry(const WeftView *view, const Entry *entry) {
    const WeftGraphNode *node = entry->node;
    Hash signature = hash_text(hash_word(hash_word((Hash){0}, node->role), entry->change), node->type);
    signature = hash_text(signature, node->fault);
    for (int i = 0; i < node->n_outputs; i++)
        if (node->outputs[i] >= 0)
            signature = sign_shape(signature, &entry->graph->values[node->outputs[i]]);
    for (int i = 0; i < node->n_inputs; i++)
        if (node->inputs[i] >= 0 && is_inline(view, entry->graph, node->inputs[i])) {
            const WeftGraphValue *value = &entry->graph->values[node->inputs[i]];
            signature = hash_text(sign_shape(signature, value), value->literal);
        }
    return signature;
}

static Part *child_named(WeftView *view, Map *children, Part *parent, PartKind kind, const char *name,
                         size_t length, const char *path) {
    Hash key = hash_bytes(hash_word(hash_pointer(parent), kind), name, length);
    Part *child = map_find(children, key);
    if (child || !parent)
        return child;
    /* A place in a list, "3", says more as "features.3". */
    bool is_number = parent->kind == PART_SCOPE && length && strspn(name, "0123456789") == length;
    const char *shown = arena_printf(&view->arena, "%s%s%.*s", is_number ? parent->group.name : "",
                                     is_number ? "." : "", (int)length, name);
    child =
        new_group(view, kind, shown, arena_printf(&view->arena, "%.*s", (int)(name + length - path), path));
    if (child)
        child->parent = parent;
    return child && map_store(&view->arena, children, key, child) ? child : NULL;
}

static Part *section_of(WeftView *view, Map *children, Part *root, const WeftGraphNode *node) {
    bool by_phase = view->options.grouping == WEFT_GROUP_BY_PHASE;
    int number = by_phase ? node->execution_phase : node->virtual_graph;
    const char *name = weft_role_name(node->role);
    if (view->options.grouping != WEFT_GROUP_BY_SCOPE) {
        if (number < 0)
            return root;
        name = arena_printf(&view->arena, "%s %d", by_phase ? "phase" : "virtual graph", number);
    } else if (!view->has_backward) {
        return root;
    }
    return name ? child_named(view, children, root, PART_SECTION, name, strlen(name), name) : NULL;
}

static bool add_leaf(WeftView *view, Map *children, Part *root, int id) {
    Entry *entry = &view->entries.items[id];
    Part *parent = section_of(view, children, root, entry->node);
    const char *scope = entry->scope, *at = scope;
    for (int depth = 0; *at && depth < DEEPEST_SCOPE; depth++) {
        size_t length = strcspn(at, "/");
        parent = child_named(view, children, parent, PART_SCOPE, at, length, scope);
        at += length + strspn(at + length, "/");
    }
    const char *name = entry->node->name + strspn(entry->node->name, "/"), *own = basename(name);
    if (*name && !same_text(view->graph->stage, "imported")) /* all that a node of the model has become */
        parent = child_named(view, children, parent, PART_ORIGIN, own, strlen(own), name);
    Part leaf = {PART_LEAF,
                 {entry->node->type, "", .n_nodes = 1},
                 id,
                 .signature = sign_entry(view, entry),
                 .has_changes = entry->change != WEFT_UNCHANGED};
    leaf.parent = parent;
    return parent && (entry->leaf = arena_copy(&view->arena, &leaf, sizeof leaf));
}

/* Returns what takes the group's place: a scope around a single thing gives way to it. NULL if memory ran
 * out. */
static Part *tidy(WeftView *view, Part *group) {
    if (group->kind == PART_LEAF)
        return group;
    EACH (child, group->children)
        if (!(*child = tidy(view, *child)))
            return NULL;
    Part *only = group->children.count == 1 ? group->children.items[0] : NULL;
    if (only && (only->kind == PART_ORIGIN || (only->kind == PART_SCOPE && group->kind == PART_SECTION)))
        group->children = only->children;
    else if (!gather_repeats(view, group) || !gather_loose_nodes(view, group) ||
             !gather_stretches(view, group))
        return NULL;
    seal_group(group);
    if (group->kind == PART_SECTION || group->children.count != 1)
        return group;
    only = group->children.items[0];
    if (only->kind != PART_LEAF && !starts_with(only->group.name, group->group.name))
        only->group.name = arena_printf(&view->arena, "%s/%s", group->group.name, only->group.name);
    return only->group.name ? only : NULL;
}

static bool number_groups(WeftView *view, Part *group) {
    group->id = (int)view->groups.count;
    group->group.parent = group->parent ? group->parent->id : -1;
    bool fits = ARRAY_PUSH(&view->arena, &view->groups, group);
    EACH (child, group->children) {
        (*child)->parent = group, (*child)->depth = group->depth + 1;
        fits = fits && ((*child)->kind == PART_LEAF || number_groups(view, *child));
    }
    return fits;
}

bool build_groups(WeftView *view) {
    Map children = {0};
    Part *root = new_group(view, PART_SECTION, "", "");
    EACH (id, view->order)
        if (!root || (!view->entries.items[*id].is_hidden && !add_leaf(view, &children, root, *id)))
            return false;
    return root && untangle(view, root) && tidy(view, root) && number_groups(view, root);
}
