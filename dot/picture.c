/* Turns what a view has open into boxes and clusters. */
#include "drawing.h"

#include <stdlib.h>

static bool add_box(Drawing *d, WeftBoxKind kind, int index, int cluster, const Part *part) {
    return ARRAY_PUSH(d->scratch, &d->boxes, (WeftBox){kind, index, cluster}) &&
           ARRAY_PUSH(d->scratch, &d->tallies, (Tally){part});
}

static void fold_into(Drawing *d, const Part *part, int box) {
    if (part->kind == PART_LEAF)
        d->box_of[part->id] = box;
    EACH (child, part->children)
        fold_into(d, *child, box);
}

static void mirror(Drawing *d, const Part *copy, const Part *first) {
    if (copy->kind == PART_LEAF)
        d->box_of[copy->id] = d->box_of[first->id], d->is_copy[copy->id] = true;
    for (size_t i = 0; i < copy->children.count; i++)
        mirror(d, copy->children.items[i], first->children.items[i]);
}

static bool add_part(Drawing *d, const Part *part, int cluster);

static bool add_children(Drawing *d, const Part *group, int cluster) {
    bool is_once = shows_once(d->view, group);
    const Part *face = is_once ? group->children.items[0] : group;
    EACH (child, face->children)
        if (!add_part(d, *child, cluster))
            return false;
    for (size_t i = 1; is_once && i < group->children.count; i++)
        mirror(d, group->children.items[i], face);
    return true;
}

static bool add_cluster(Drawing *d, const Part *group, int parent) {
    size_t boxes = d->boxes.count, index = d->clusters.count;
    if (!ARRAY_PUSH(d->scratch, &d->clusters, (WeftCluster){group->id, parent}) ||
        !add_children(d, group, (int)index))
        return false;
    if (d->boxes.count == boxes)
        d->clusters.count = index;
    return true;
}

static bool add_part(Drawing *d, const Part *part, int cluster) {
    if (part->kind == PART_LEAF) {
        const Entry *entry = leaf_entry(d->view, part);
        if (entry->distance < 0)
            return true;
        fold_into(d, part, (int)d->boxes.count);
        return add_box(d, entry->kind, entry->index, cluster, part);
    }
    if (d->view->is_focused)
        return part->kind > PART_SCOPE ? add_children(d, part, cluster) : add_cluster(d, part, cluster);
    if (part->group.folding != WEFT_FOLDED)
        return add_cluster(d, part, cluster);
    fold_into(d, part, (int)d->boxes.count);
    return add_box(d, WEFT_BOX_GROUP, part->id, cluster, part);
}

static bool add_ports(Drawing *d, WeftBoxKind kind, const int *leaders) {
    EACH (entry, d->view->entries) {
        int id = (int)(entry - d->view->entries.items);
        if (entry->kind != kind || entry->distance < 0)
            continue;
        d->box_of[id] = leaders[id] == id ? (int)d->boxes.count : d->box_of[leaders[id]];
        if (leaders[id] == id && !add_box(d, kind, entry->index, -1, NULL))
            return false;
        d->tallies.items[d->box_of[id]].last_port = entry;
    }
    return true;
}

/* The inputs come first, but how they fold follows from the boxes of the nodes. So those are listed twice. */
static bool add_boxes(Drawing *d) {
    const Part *root = d->view->groups.items[0];
    const int *leaders = add_children(d, root, -1) ? fold_ports(d) : NULL;
    d->boxes.count = d->tallies.count = d->clusters.count = 0;
    return leaders && add_ports(d, WEFT_BOX_INPUT, leaders) && add_children(d, root, -1) &&
           add_ports(d, WEFT_BOX_OUTPUT, leaders);
}

static double bytes_of(const WeftView *view, const Entry *entry) {
    double bytes = 0;
    for (int i = 0; i < entry->node->n_outputs; i++)
        bytes +=
            entry->node->outputs[i] < 0 ? 0 : (double)entry->graph->values[entry->node->outputs[i]].bytes;
    for (int i = 0; i < entry->node->n_inputs; i++)
        if (entry->node->inputs[i] >= 0 && is_inline(view, entry->graph, entry->node->inputs[i]))
            bytes += (double)entry->graph->values[entry->node->inputs[i]].bytes;
    return bytes;
}

static void tally_entries(Drawing *d) {
    EACH (entry, d->view->entries) {
        int id = (int)(entry - d->view->entries.items);
        if (d->box_of[id] < 0)
            continue;
        Tally *tally = &d->tallies.items[d->box_of[id]];
        if (!tally->entry && !d->is_copy[id])
            tally->entry = entry;
        tally->changes[entry->change] += !d->is_copy[id];
        tally->n_entries++;
        if (!entry->node)
            continue;
        tally->has_fault |= *entry->node->fault != '\0';
        tally->roles[entry->node->role]++;
        tally->families |= 1u << family_of(entry->node);
        if (d->style.colouring == WEFT_COLOUR_BY_MEMORY)
            tally->amount += bytes_of(d->view, entry);
    }
}

static bool tally_times(Drawing *d) {
    size_t count = d->boxes.count;
    double *busiest = ARENA_NEW(d->scratch, double, count), *own = ARENA_NEW(d->scratch, double, count);
    for (size_t worker = 0; busiest && own && worker < d->view->worker_ns.count; worker++) {
        const double *times = d->view->worker_ns.items[worker];
        memset(own, 0, count * sizeof *own);
        for (int n = 0; times && n < d->view->graph->n_nodes; n++)
            if (d->picture->box_of_node[n] >= 0)
                own[d->picture->box_of_node[n]] += times[n];
        for (size_t box = 0; box < count; box++) {
            d->tallies.items[box].amount += own[box];
            if (own[box] > busiest[box])
                busiest[box] = own[box], d->tallies.items[box].worker = (int)worker;
        }
    }
    return busiest && own;
}

WeftRole main_role(const Tally *tally) {
    WeftRole main = WEFT_ROLE_FORWARD;
    for (WeftRole role = 0; role < WEFT_ROLE_COUNT; role++)
        main = tally->roles[role] > tally->roles[main] ? role : main;
    return main;
}

static void remove_clusters(Drawing *d) {
    d->clusters.count = 0;
    EACH (box, d->boxes)
        box->cluster = -1;
}

static bool list_boxes(Drawing *d) {
    const WeftView *view = d->view;
    Picture *picture = d->picture;
    d->box_of = ARENA_NEW(d->scratch, int, view->entries.count);
    d->is_copy = ARENA_NEW(d->scratch, bool, view->entries.count);
    picture->box_of_node = ARENA_NEW(&picture->arena, int, picture->n_nodes = view->graph->n_nodes);
    if (!d->box_of || !d->is_copy || !picture->box_of_node)
        return false;
    memset(d->box_of, -1, view->entries.count * sizeof(int));
    if (!add_boxes(d))
        return false;
    for (int n = 0; n < picture->n_nodes; n++) {
        int entry = shown_entry(view, n);
        picture->box_of_node[n] = entry < 0 ? -1 : d->box_of[entry];
    }
    if (d->boxes.count > MOST_BOXES_IN_ONE_PIECE)
        remove_clusters(d);
    tally_entries(d);
    if (weft_colouring_needs_times(d->style.colouring) && !tally_times(d))
        return false;
    if (shows_numbers(d))
        tally_numbers(d);
    choose_scale(d);
    return true;
}

static bool draw(Drawing *d) {
    if (!list_boxes(d) || !connect_boxes(d) || !find_stubs(d) || !label_boxes(d) || !label_operands(d) ||
        !label_stubs(d))
        return false;
    paint_picture(d);
    add_tooltips(d);
    WeftPicture *shown = &d->picture->shown;
    Arena *arena = &d->picture->arena;
    shown->n_boxes = (int)d->boxes.count, shown->n_clusters = (int)d->clusters.count;
    shown->n_edges = (int)d->edges.count;
    shown->boxes = arena_copy(arena, d->boxes.items, d->boxes.count * sizeof(WeftBox));
    shown->clusters = arena_copy(arena, d->clusters.items, d->clusters.count * sizeof(WeftCluster));
    shown->edges = arena_copy(arena, d->edges.items, d->edges.count * sizeof(WeftEdge));
    return !arena->refused;
}

WeftStatus weft_picture_new(const WeftView *view, const WeftPictureStyle *style, WeftPicture **out,
                            WeftError *error) {
    SCOPED_ARENA(scratch);
    Picture *picture = calloc(1, sizeof *picture);
    Drawing d = {view, style ? *style : (WeftPictureStyle){0}, picture, &scratch};
    *out = picture && draw(&d) ? &picture->shown : NULL;
    if (*out)
        return WEFT_OK;
    weft_picture_free((WeftPicture *)picture);
    return arena_error(&scratch, error);
}

void weft_picture_free(WeftPicture *picture) {
    if (picture)
        arena_free(&((Picture *)picture)->arena);
    free(picture);
}

int weft_picture_box_of(const WeftPicture *shown, int node) {
    const Picture *picture = (const Picture *)shown;
    return node >= 0 && node < picture->n_nodes ? picture->box_of_node[node] : -1;
}
