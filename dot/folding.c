/* Which groups are open. */
#include "view.h"

enum { BOXES_ON_A_PAGE = 24, SMALLEST_WORTH_OPENING = 5 };

const WeftGroup *weft_view_group(const WeftView *view, int group) {
    return group >= 0 && (size_t)group < view->groups.count ? &view->groups.items[group]->group : NULL;
}

void weft_view_fold(WeftView *view, int group, WeftFolding folding) {
    if (group > 0 && weft_view_group(view, group))
        view->groups.items[group]->group.folding = folding;
}

/* A repeat and its repetitions make one level. */
static void open_levels(Part *part, int levels) {
    part->group.folding = levels < 0 ? WEFT_OPEN : levels ? WEFT_OPEN_ONCE : WEFT_FOLDED;
    EACH (child, part->children)
        open_levels(*child, levels > 0 && part->kind != PART_REPEAT ? levels - 1 : levels);
}

void weft_view_fold_to_depth(WeftView *view, int depth) {
    open_levels(view->groups.items[0], depth < 0 ? -1 : MIN(depth, INT16_MAX) + 1);
}

static void open_around(Part *part) {
    for (; part->parent; part = part->parent) {
        WeftFolding least = part->parent->children.items[0] == part ? WEFT_OPEN_ONCE : WEFT_OPEN;
        part->parent->group.folding = MAX(part->parent->group.folding, least);
    }
}

void weft_view_reveal(WeftView *view, int node) {
    int entry = node >= 0 && node < view->graph->n_nodes ? shown_entry(view, node) : -1;
    if (entry >= 0)
        open_around(view->entries.items[entry].leaf);
}

static bool is_divider(char c) {
    return c == '/' || c == '.';
}

/* Exporters write "layer/3", "layer.3" and, for that same module, "layer/layer.3". */
static bool has_whole_part(const char *path, const char *part) {
    for (const char *at = path; *at; at++) {
        size_t same = 0;
        while (part[same] && (at[same] == part[same] || (is_divider(at[same]) && is_divider(part[same]))))
            same++;
        if (!part[same] && (at == path || is_divider(at[-1])) && (!at[same] || is_divider(at[same])))
            return true;
    }
    return false;
}

static bool is_called(const WeftView *view, const Part *part, const char *name) {
    if (part->kind == PART_LEAF)
        return has_whole_part(leaf_entry(view, part)->scope, name);
    return same_text(part->group.name, name) || has_whole_part(part->group.path, name);
}

static bool expand(const WeftView *view, Part *part, const char *path) {
    if (is_called(view, part, path)) {
        open_levels(part, INT16_MAX);
        open_around(part);
        return true;
    }
    bool is_found = false;
    EACH (child, part->children)
        if (!is_found || part->kind != PART_REPEAT)
            is_found |= expand(view, *child, path);
    return is_found;
}

bool weft_view_expand(WeftView *view, const char *path) {
    path += strspn(path, "/");
    return *path && expand(view, view->groups.items[0], path);
}

/* ---- Fitting a page: level after level is opened, for as long as all of it fits ---- */

/* What opening a group shows. */
static Part *face_of(Part *group) {
    return group->kind == PART_REPEAT ? group->children.items[0] : group;
}

static bool is_worth_opening(const WeftView *view, Part *group) {
    if (group->kind == PART_SECTION)
        return view->options.grouping != WEFT_GROUP_BY_SCOPE || same_text(group->group.path, "forward") ||
               same_text(group->group.path, "backward");
    if ((group->kind == PART_STRETCH || group->kind == PART_ORIGIN) && !view->before)
        return false;
    const Part *leaf = group;
    while (leaf->kind != PART_LEAF)
        leaf = leaf->children.items[0];
    /* A gradient takes about three nodes for each forward one, and both passes should open alike. */
    int smallest =
        SMALLEST_WORTH_OPENING * (leaf_entry(view, leaf)->node->role == WEFT_ROLE_BACKWARD ? 3 : 1);
    return view->before ? group->has_changes : face_of(group)->group.n_nodes >= smallest;
}

/* Counts the boxes there would be if the outermost folded groups were open that have `share` of `whole`
 * nodes. */
static int open_further(const WeftView *view, Part *part, double share, double whole, bool for_real) {
    if (part->kind == PART_LEAF)
        return 1;
    whole = part->kind == PART_SECTION ? part->group.n_nodes : whole;
    if (part->group.folding == WEFT_FOLDED) {
        if (part->group.n_nodes < share * whole || !is_worth_opening(view, part))
            return 1;
        if (for_real)
            open_levels(part, 1);
        return (int)face_of(part)->children.count;
    }
    int boxes = 0;
    EACH (child, face_of(part)->children)
        boxes += open_further(view, *child, share, whole / part->group.repeats, for_real);
    return boxes;
}

void fold_to_page(WeftView *view) {
    Part *root = view->groups.items[0];
    int nodes = root->group.n_nodes,
        room = BOXES_ON_A_PAGE * (view->has_backward || view->before ? 3 : 2) / 2;
    weft_view_fold_to_depth(view, nodes <= SMALL_GRAPH ? -1 : 0);
    for (int boxes = 0, level = 0; nodes > SMALL_GRAPH && level < 32; level++) {
        /* All of a few changes; else all but trifles; else only what makes up most of the graph. */
        double share = view->before ? 0 : 1.0 / 12;
        if (view->before && open_further(view, root, share, nodes, false) > room / 2)
            share = 1.0 / 12;
        if (open_further(view, root, share, nodes, false) > room)
            share = 1.0 / 3;
        if (open_further(view, root, share, nodes, false) > (boxes < room / 4 ? 2 * room : room))
            break;
        boxes = open_further(view, root, share, nodes, true);
    }
}
