/* Colours, the legend that explains them, and the title. */
#include "drawing.h"

static WeftChange main_change(const Tally *tally) {
    int kinds = 0;
    WeftChange last = WEFT_UNCHANGED;
    for (WeftChange change = 0; change < WEFT_CHANGE_COUNT; change++)
        if (tally->changes[change])
            kinds++, last = change;
    return kinds > 1 ? WEFT_CHANGED : last;
}

static WeftPaint change_paint(WeftChange change, bool is_dark) {
    return tinted(change_hue(change), change == WEFT_UNCHANGED ? 0.05 : 0.2, is_dark);
}

static WeftPaint fault_paint(bool is_dark) {
    return tinted(change_hue(WEFT_REMOVED), 0.4, is_dark);
}

static WeftPaint port_paint(bool is_dark) {
    return (WeftPaint){theme_of(is_dark)->background, theme_of(is_dark)->text};
}

static WeftPaint heat_of(const Drawing *d, double amount) {
    return weft_heat_paint(heat_of_amount(d, amount), d->style.is_dark);
}

static bool shows_amounts(const Drawing *d) {
    return d->style.colouring != WEFT_COLOUR_BY_ROLE && d->style.colouring != WEFT_COLOUR_BY_OPERATOR;
}

static bool has_products(const Tally *tally) {
    return tally->families & 1u << FAMILY_PRODUCT;
}

static Family main_family(const Tally *tally) {
    return (Family)__builtin_ctz(tally->families | 1u << FAMILY_DATA);
}

static WeftPaint family_paint(Family family, bool is_dark) {
    return tinted(family_hue(family), family == FAMILY_DATA ? 0.1 : 0.2, is_dark);
}

static WeftPaint box_paint(const Drawing *d, const Tally *tally) {
    bool is_dark = d->style.is_dark;
    if (tally->has_fault)
        return fault_paint(is_dark);
    if (!tally->part && main_change(tally) == WEFT_UNCHANGED)
        return port_paint(is_dark);
    if (d->style.colouring == WEFT_COLOUR_BY_WORKER && tally->amount > 0)
        return weft_worker_paint((unsigned)tally->worker, is_dark);
    if (shows_amounts(d))
        return heat_of(d, tally->amount);
    if (d->view->before)
        return change_paint(main_change(tally), is_dark);
    if (d->style.colouring == WEFT_COLOUR_BY_OPERATOR)
        return family_paint(main_family(tally), is_dark);
    return has_products(tally) ? weft_role_paint(main_role(tally), is_dark)
                               : tinted(role_hue(main_role(tally)), 0.07, is_dark);
}

static void add_key(Drawing *d, WeftPaint paint, const char *text) {
    WeftPicture *shown = &d->picture->shown;
    for (int i = 0; i < shown->n_legend_keys; i++)
        if (same_text(shown->legend[i].label.text, text))
            return;
    if (shown->n_legend_keys < WEFT_LEGEND_KEYS)
        shown->legend[shown->n_legend_keys++] =
            (WeftLegendKey){make_line(d, TEXT_FAINT, "%s", text), paint.fill, paint.stroke};
}

static void add_role_keys(Drawing *d) {
    bool has_heavy = false;
    for (WeftRole role = 0; role < WEFT_ROLE_COUNT; role++)
        EACH (tally, d->tallies) {
            has_heavy |= has_products(tally);
            if (tally->part && main_role(tally) == role)
                add_key(d, tinted(role_hue(role), 0.07, d->style.is_dark), weft_role_name(role));
        }
    if (has_heavy)
        add_key(d, weft_role_paint(WEFT_ROLE_FORWARD, d->style.is_dark), "with matrix products");
}

static void add_family_keys(Drawing *d) {
    for (Family family = 0; family < FAMILY_COUNT; family++)
        EACH (tally, d->tallies)
            if (tally->part && main_family(tally) == family)
                add_key(d, family_paint(family, d->style.is_dark), family_name(family));
}

static void make_legend(Drawing *d) {
    static const char *const changes[] = {"unchanged", "added", "removed", "changed"};
    add_key(d, port_paint(d->style.is_dark), "input or output");
    EACH (tally, d->tallies)
        if (tally->has_fault)
            add_key(d, fault_paint(d->style.is_dark), "shapes do not fit");
    if (d->style.colouring == WEFT_COLOUR_BY_WORKER) {
        for (size_t worker = 0; worker < d->view->worker_ns.count; worker++)
            if (d->view->worker_ns.items[worker])
                add_key(d, weft_worker_paint(worker, d->style.is_dark),
                        make_line(d, TEXT_FAINT, "worker %zu", worker).text);
    } else if (shows_amounts(d)) {
        for (int i = 0; i < 4; i++) {
            double amount = amount_of_heat(d, i / 3.0);
            add_key(d, heat_of(d, amount), amount_phrase(d, amount).text);
        }
    } else if (d->view->before) {
        for (WeftChange change = 0; change < WEFT_CHANGE_COUNT; change++)
            add_key(
                d, change_paint(change, d->style.is_dark),
                make_line(d, TEXT_FAINT, "%d %s", weft_view_count_changes(d->view, change), changes[change])
                    .text);
    } else if (d->style.colouring == WEFT_COLOUR_BY_OPERATOR) {
        add_family_keys(d);
    } else {
        add_role_keys(d);
    }
}

static void make_title(Drawing *d) {
    const WeftGraph *graph = d->view->graph, *before = d->view->before;
    const char *title = d->style.title ? d->style.title : graph->name;
    bool spans_stages = before && !same_text(before->stage, graph->stage);
    bool has_numbers = !graph->names_free_axes || (shows_amounts(d) && !shows_numbers(d));
    EACH (tally, d->tallies)
        has_numbers |= tally->has_fault;
    bool takes_sizes = *graph->sizes && has_numbers;
    int hidden = 0, nodes = 0;
    for (int n = 0; n < graph->n_nodes; n++)
        hidden += d->view->hidden[n], nodes += graph->nodes[n].id >= 0;
    WeftLine note =
        hidden ? make_line(d, TEXT_FAINT, ", %d of them constants and shapes", hidden) : (WeftLine){0};
    d->picture->shown.title = make_line(d, TEXT_TITLE, "%s", shorten(*title ? title : "graph", 48).text);
    d->picture->shown.subtitle = make_line(
        d, TEXT_FAINT, "%s%s%s%s · %d node%s%s%s%s%s%s", spans_stages ? shorten(before->stage, 20).text : "",
        spans_stages ? " → " : "", shorten(graph->stage, 20).text,
        graph->is_partial ? ", partial: up to a shape that depends on data" : "", nodes,
        nodes == 1 ? "" : "s", note.text, *amounts_title(d) ? " · " : "", amounts_title(d),
        takes_sizes ? " · " : "", takes_sizes ? shorten(graph->sizes, 48).text : "");
}

void paint_picture(Drawing *d) {
    const Theme *theme = theme_of(d->style.is_dark);
    for (size_t i = 0; i < d->boxes.count; i++) {
        WeftBox *box = &d->boxes.items[i];
        const Tally *tally = &d->tallies.items[i];
        WeftPaint paint = box_paint(d, tally);
        bool is_centre = d->view->is_focused && tally->entry->distance == 0;
        box->fill = paint.fill, box->stroke = paint.stroke;
        box->stroke_width = is_centre || tally->has_fault ? 2.5f : box->kind == WEFT_BOX_GROUP ? 1.6f : 0.8f;
        box->is_dashed =
            box->kind == WEFT_BOX_REMOVED || (box->kind == WEFT_BOX_NODE && tally->entry->node->is_unknown);
    }
    EACH (cluster, d->clusters) {
        bool is_on_tint =
            cluster->parent >= 0 && d->clusters.items[cluster->parent].fill == theme->cluster_fills[0];
        cluster->fill = theme->cluster_fills[is_on_tint];
        cluster->stroke =
            d->view->groups.items[cluster->group]->kind == PART_REPEAT ? theme->edge : theme->cluster_stroke;
    }
    EACH (edge, d->edges)
        edge->colour = edge->is_dashed ? change_hue(WEFT_REMOVED) : theme->edge;
    d->picture->shown.background = theme->background;
    d->picture->shown.is_sideways = d->style.is_sideways;
    if (!d->style.hides_title)
        make_title(d);
    if (!d->style.hides_legend)
        make_legend(d);
}
