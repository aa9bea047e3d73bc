/* Where to cut a picture. */
#include "strips.h"

#include "base/array.h"
#include <math.h>

enum {
    BELOW = 3,          /* a cut lies this far below a box or a cluster */
    PRICE_OF_EDGE = 30, /* what a cut gives in uneven length to spare one of these */
    PRICE_OF_CLUSTER = 20,
};

typedef struct {
    float y;
    int n_edges, n_clusters;
} Cut;

typedef ARRAY(Cut) Cuts;

static bool crosses(const WeftPicture *p, const WeftEdge *edge, float y) {
    const WeftPoint *points = p->points + edge->first_point;
    return edge->n_points && (points[0].y < y) != (edge->tip.y < y);
}

static bool lies_in(const WeftPicture *p, const WeftBox *box, int cluster) {
    int around = box->cluster;
    while (around > cluster)
        around = p->clusters[around].parent;
    return around == cluster;
}

static bool has_boxes_on_both_sides(const WeftPicture *p, int cluster, float y) {
    bool has[2] = {false, false};
    for (const WeftBox *box = p->boxes; box < p->boxes + p->n_boxes; box++)
        has[box->rect.y > y] |= lies_in(p, box, cluster);
    return has[0] && has[1];
}

/* False if it would go through a box, or part a cluster from its label or its margin. */
static bool try_cut(const WeftPicture *p, float y, Cut *cut) {
    *cut = (Cut){y};
    bool is_inside = false;
    for (const WeftBox *box = p->boxes; box < p->boxes + p->n_boxes; box++) {
        if (spans(box->rect, y) || spans(box->rect, y + BELOW))
            return false;
        is_inside |= box->rect.y > y;
    }
    for (int i = 0; i < p->n_clusters; i++) {
        if (spans(p->clusters[i].rect, y) && !has_boxes_on_both_sides(p, i, y))
            return false;
        cut->n_clusters += spans(p->clusters[i].rect, y);
    }
    for (int i = 0; i < p->n_edges; i++)
        cut->n_edges += crosses(p, &p->edges[i], y);
    return is_inside;
}

static bool list_cuts(const WeftPicture *p, Arena *arena, Cuts *cuts) {
    for (int i = 0; i < p->n_boxes + p->n_clusters; i++) {
        WeftRect rect = i < p->n_boxes ? p->boxes[i].rect : p->clusters[i - p->n_boxes].rect;
        Cut cut;
        if (try_cut(p, rect.y + rect.height + BELOW, &cut) && !ARRAY_PUSH(arena, cuts, cut))
            return false;
    }
    return true;
}

static const Cut *best_cut(Cuts cuts, float after, float wanted) {
    const Cut *best = NULL;
    float least = INFINITY;
    EACH (cut, cuts) {
        float price = fabsf(cut->y - wanted) +
                      (float)(PRICE_OF_EDGE * cut->n_edges + PRICE_OF_CLUSTER * cut->n_clusters);
        if (cut->y > after + LABEL_ROW && price < least)
            best = cut, least = price;
    }
    return best;
}

static void widen(Strip *strip, WeftRect rect) {
    if (rect.y > strip->bottom || rect.y + rect.height < strip->top)
        return;
    strip->left = fminf(strip->left, rect.x), strip->right = fmaxf(strip->right, rect.x + rect.width);
}

static void measure_width(const WeftPicture *p, Strip *strip) {
    strip->left = INFINITY, strip->right = -INFINITY;
    for (int i = 0; i < p->n_boxes; i++)
        widen(strip, p->boxes[i].rect);
    for (int i = 0; i < p->n_clusters; i++)
        widen(strip, p->clusters[i].rect);
    for (const WeftEdge *edge = p->edges; edge < p->edges + p->n_edges; edge++)
        for (int k = 1; k < edge->n_points; k++) {
            WeftPoint a = p->points[edge->first_point + k - 1], b = p->points[edge->first_point + k];
            widen(strip, (WeftRect){fminf(a.x, b.x), fminf(a.y, b.y), fabsf(a.x - b.x), fabsf(a.y - b.y)});
        }
}

static float room_for_lanes(int n_lanes) {
    return n_lanes ? (float)(CLEARANCE + LANE * n_lanes) : 0;
}

static void arrange(const WeftPicture *p, Strips *s) {
    s->size = (WeftPoint){0};
    for (Strip *strip = s->strips; strip < s->strips + s->count; strip++) {
        measure_width(p, strip);
        bool is_first = strip == s->strips;
        float left = is_first ? 0 : s->size.x + room_for_lanes(strip[-1].n_lanes) + 2 * CLEARANCE;
        float top = is_first ? 0 : room_for_lanes(strip[-1].n_lanes) + strip->headroom;
        strip->shift = (WeftPoint){left - strip->left, top - strip->top};
        s->size.x = strip->right + strip->shift.x;
        s->size.y = fmaxf(s->size.y, strip->bottom + strip->shift.y + room_for_lanes(strip->n_lanes));
    }
}

static Strips cut_evenly(const WeftPicture *p, Cuts cuts, int count) {
    Strips s = {{{0, p->height}}, 1};
    for (; s.count < count; s.count++) {
        Strip *last = &s.strips[s.count - 1];
        const Cut *cut =
            best_cut(cuts, last->top, last->top + (p->height - last->top) / (float)(count - s.count + 1));
        if (!cut)
            break;
        last->bottom = cut->y, last->n_lanes = cut->n_edges;
        last[1] =
            (Strip){cut->y, p->height, .headroom = p->is_sideways ? 0 : (float)(LABEL_ROW * cut->n_clusters)};
    }
    arrange(p, &s);
    return s;
}

bool choose_strips(const WeftPicture *picture, WeftPoint room, Strips *out) {
    const double worth_a_cut = 1.04;
    SCOPED_ARENA(scratch);
    Cuts cuts = {0};
    *out = (Strips){{{0, picture->height}}, 1, {picture->width, picture->height}};
    if (picture->n_boxes <= MOST_BOXES_IN_ONE_PIECE && !list_cuts(picture, &scratch, &cuts))
        return false;
    for (int count = 2; count <= MIN(MOST_STRIPS, (int)cuts.count + 1); count++) {
        Strips next = cut_evenly(picture, cuts, count);
        if (scale_in(next.size, room) > worth_a_cut * scale_in(out->size, room))
            *out = next;
    }
    return true;
}
