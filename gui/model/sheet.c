#include "model/sheet.h"

#include <math.h>

Sheet *sheet_new(const WeftGraph *graph, const WeftGraph *before, WeftView *view, WeftPicture *picture) {
    Sheet *sheet = g_atomic_rc_box_new(Sheet);
    *sheet = (Sheet){weft_graph_retain(graph), weft_graph_retain(before), view, picture};
    return sheet;
}

Sheet *sheet_ref(Sheet *sheet) {
    return g_atomic_rc_box_acquire(sheet);
}

static void clear_sheet(gpointer data) {
    Sheet *sheet = data;
    weft_picture_free(sheet->picture);
    weft_view_free(sheet->view);
    weft_graph_free(sheet->graph);
    weft_graph_free(sheet->before);
}

void sheet_unref(Sheet *sheet) {
    g_atomic_rc_box_release_full(sheet, clear_sheet);
}

WeftPoint centre_of(WeftRect rect) {
    return (WeftPoint){rect.x + rect.width / 2, rect.y + rect.height / 2};
}

bool rect_contains(WeftRect rect, WeftPoint point) {
    return rects_overlap(rect, (WeftRect){point.x, point.y});
}

bool rects_overlap(WeftRect a, WeftRect b) {
    return a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;
}

/* ---- What lies where ---- */

static float distance_between(WeftPoint a, WeftPoint b) {
    return hypotf(a.x - b.x, a.y - b.y);
}

static bool curve_passes(const WeftPoint p[4], WeftPoint at, float reach) {
    float length = distance_between(p[0], p[1]) + distance_between(p[1], p[2]) + distance_between(p[2], p[3]);
    if (distance_between(p[0], at) > length + reach)
        return false;
    for (int i = 0, samples = (int)(length / reach) + 1; i <= samples; i++) {
        float t = (float)i / (float)samples, s = 1 - t;
        float w[] = {s * s * s, 3 * s * s * t, 3 * s * t * t, t * t * t};
        WeftPoint on = {0};
        for (int k = 0; k < 4; k++)
            on.x += w[k] * p[k].x, on.y += w[k] * p[k].y;
        if (distance_between(on, at) <= reach)
            return true;
    }
    return false;
}

static const WeftLine *line_at(const WeftBox *box, WeftPoint at) {
    for (const WeftLine *line = box->lines; line < box->lines + box->n_lines; line++)
        if (fabsf(line->at.y - at.y) <= line->size * 0.6f)
            return line;
    return NULL;
}

Hit sheet_hit(const Sheet *sheet, WeftPoint at, float reach) {
    const WeftPicture *picture = sheet->picture;
    for (int i = 0; i < picture->n_boxes; i++)
        if (rect_contains(picture->boxes[i].rect, at))
            return (Hit){i, -1, -1, line_at(&picture->boxes[i], at)};
    for (int i = 0; i < picture->n_edges; i++)
        for (int k = 0; k + 3 < picture->edges[i].n_points; k += 3)
            if (curve_passes(&picture->points[picture->edges[i].first_point + k], at, reach))
                return (Hit){-1, i, -1};
    int cluster = picture->n_clusters - 1;
    while (cluster >= 0 && !rect_contains(picture->clusters[cluster].rect, at))
        cluster--;
    return (Hit){-1, -1, cluster};
}

int sheet_group_at(const Sheet *sheet, Hit hit) {
    const WeftPicture *picture = sheet->picture;
    if (hit.box >= 0)
        return picture->boxes[hit.box].kind == WEFT_BOX_GROUP ? picture->boxes[hit.box].index : -1;
    return hit.cluster >= 0 ? picture->clusters[hit.cluster].group : -1;
}

static bool lies_within(const WeftPicture *picture, int box, int cluster) {
    int around = picture->boxes[box].cluster;
    while (around > cluster)
        around = picture->clusters[around].parent;
    return cluster >= 0 && around == cluster;
}

GArray *sheet_nodes_at(const Sheet *sheet, Hit hit) {
    GArray *nodes = g_array_new(FALSE, FALSE, sizeof(int));
    for (int n = 0; n < sheet->graph->n_nodes; n++) {
        int box = weft_picture_box_of(sheet->picture, n);
        if (box >= 0 && (box == hit.box || lies_within(sheet->picture, box, hit.cluster)))
            g_array_append_val(nodes, n);
    }
    return nodes;
}

int sheet_value_of(const Sheet *sheet, int box) {
    const WeftBox *b = &sheet->picture->boxes[box];
    return b->kind == WEFT_BOX_INPUT    ? b->index
           : b->kind == WEFT_BOX_OUTPUT ? sheet->graph->outputs[b->index].value
                                        : -1;
}

int sheet_neighbour(const Sheet *sheet, int box, WeftPoint direction) {
    const WeftPicture *picture = sheet->picture;
    g_autofree bool *is_linked = g_new0(bool, picture->n_boxes);
    for (const WeftEdge *edge = picture->edges; edge < picture->edges + picture->n_edges; edge++)
        if (!edge->is_stub && direction.y != 0 && (edge->from == box || edge->to == box))
            is_linked[edge->from] = is_linked[edge->to] = true;
    WeftPoint here = centre_of(picture->boxes[box].rect);
    float least = INFINITY;
    int best = -1;
    for (int i = 0; i < picture->n_boxes; i++) {
        WeftPoint there = centre_of(picture->boxes[i].rect), way = {there.x - here.x, there.y - here.y};
        float ahead = way.x * direction.x + way.y * direction.y,
              aside = fabsf(way.x * direction.y - way.y * direction.x);
        float cost = is_linked[i] ? (ahead + aside / 4) / 1e4f : ahead + 4 * aside;
        if (ahead > 1 && cost < least)
            least = cost, best = i;
    }
    return best;
}
