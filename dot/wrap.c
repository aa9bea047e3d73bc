/* Fits a picture to a page: its strips move side by side, and the edges between them run through the gutters.
 */
#include "strips.h"

#include "base/array.h"
#include <math.h>

enum {
    TITLE_HEIGHT = 34,
    LEGEND_HEIGHT = 20,
    HEADING_GAP = 18,
    CORNER = 6,
    LABEL_INSET = 10,
    BELOW_CUT = 5,
    ARROWHEAD = 6
};

/* After memory has run out, `arena->refused` tells at the end. */
typedef struct {
    WeftPicture *picture;
    Arena *arena;
    Strips s;
    ARRAY(WeftPoint) points;
    ARRAY(WeftCluster) clusters;
    ARRAY(float) crossings[MOST_STRIPS]; /* where edges cross the bottom of each strip */
} Wrapper;

static WeftPoint moved(WeftPoint point, WeftPoint by) {
    return (WeftPoint){point.x + by.x, point.y + by.y};
}

static WeftPoint between(WeftPoint a, WeftPoint b, float share) {
    return (WeftPoint){a.x + (b.x - a.x) * share, a.y + (b.y - a.y) * share};
}

static int strip_at(const Wrapper *w, float y) {
    int index = 0;
    while (index + 1 < w->s.count && y >= w->s.strips[index].bottom)
        index++;
    return index;
}

/* ---- Edges ---- */

typedef struct {
    WeftPoint p[4];
} Curve;

/* De Casteljau's construction. Returns the part before `t`, and leaves the rest. */
static Curve split_at(Curve *c, float t) {
    WeftPoint a = between(c->p[0], c->p[1], t), b = between(c->p[1], c->p[2], t),
              d = between(c->p[2], c->p[3], t);
    WeftPoint ab = between(a, b, t), bd = between(b, d, t), on = between(ab, bd, t);
    Curve first = {{c->p[0], a, ab, on}};
    *c = (Curve){{on, bd, d, c->p[3]}};
    return first;
}

static Curve split_at_height(Curve *c, float y) {
    float low = 0, high = 1;
    for (int round = 0; round < 20; round++) {
        Curve rest = *c;
        float middle = (low + high) / 2;
        *((split_at(&rest, middle).p[3].y < y) == (c->p[0].y < y) ? &low : &high) = middle;
    }
    return split_at(c, high);
}

static void add_point(Wrapper *w, WeftPoint point) {
    (void)ARRAY_PUSH(w->arena, &w->points, point);
}

static void add_curve(Wrapper *w, Curve c, WeftPoint shift) {
    for (int i = 1; i < 4; i++)
        add_point(w, moved(c.p[i], shift));
}

static WeftPoint towards(WeftPoint from, WeftPoint to) {
    return between(from, to, fminf(0.5f, CORNER / fmaxf(hypotf(to.x - from.x, to.y - from.y), 1)));
}

/* Straight lines with round corners, from the first of `way` to the last. */
static void add_way(Wrapper *w, const WeftPoint way[], int count) {
    WeftPoint at = way[0];
    for (int i = 1; i < count; i++) {
        WeftPoint end = i + 1 < count ? towards(way[i], way[i - 1]) : way[i];
        add_curve(w, (Curve){{at, at, end, end}}, (WeftPoint){0});
        if (i + 1 < count)
            add_curve(w, (Curve){{end, way[i], way[i], at = towards(way[i], way[i + 1])}}, (WeftPoint){0});
    }
}

/* The rightmost edge takes the innermost lane below and the outermost above, so that none cross. */
static void add_gutter(Wrapper *w, int upper, WeftPoint at, bool is_forward) {
    const Strip *from = &w->s.strips[upper], *to = from + 1;
    int lane = 0;
    EACH (x, w->crossings[upper])
        lane += *x > at.x;
    WeftPoint start = moved(at, from->shift), end = moved(at, to->shift);
    float below = start.y + (float)(CLEARANCE + LANE * lane), above = (float)(LANE * lane);
    float gutter = from->right + from->shift.x + (float)(3 * CLEARANCE / 2.0 + LANE * lane);
    WeftPoint way[] = {start, {start.x, below}, {gutter, below}, {gutter, above}, {end.x, above}, end};
    for (size_t i = 0; !is_forward && i < COUNT(way) / 2; i++)
        SWAP(way[i], way[COUNT(way) - 1 - i]);
    add_way(w, way, COUNT(way));
}

/* The first time round, it only notes where the edge crosses. */
static void follow_edge(Wrapper *w, WeftEdge *edge, bool is_final) {
    const WeftPoint *old = w->picture->points + edge->first_point;
    int strip = strip_at(w, old->y), first = (int)w->points.count;
    add_point(w, moved(*old, w->s.strips[strip].shift));
    WeftPoint end = old[edge->n_points - 1];
    bool is_head_cut = strip_at(w, end.y) != strip_at(w, edge->tip.y);
    for (int k = 0; k + 3 < edge->n_points + 3 * is_head_cut; k += 3) {
        Curve rest = k + 3 < edge->n_points ? (Curve){{old[k], old[k + 1], old[k + 2], old[k + 3]}}
                                            : (Curve){{end, end, edge->tip, edge->tip}};
        for (int last = strip_at(w, rest.p[3].y); strip != last; strip += last > strip ? 1 : -1) {
            int upper = last > strip ? strip : strip - 1;
            add_curve(w, split_at_height(&rest, w->s.strips[upper].bottom), w->s.strips[strip].shift);
            if (is_final)
                add_gutter(w, upper, rest.p[0], last > strip);
            else
                (void)ARRAY_PUSH(w->arena, &w->crossings[upper], rest.p[0].x);
        }
        add_curve(w, rest, w->s.strips[strip].shift);
    }
    if (!is_final || w->arena->refused)
        return;
    float head = edge->tip.y > end.y ? ARROWHEAD : -ARROWHEAD;
    edge->tip = moved(edge->tip, w->s.strips[strip].shift);
    if (is_head_cut) { /* the way through the gutter then ends in it */
        WeftPoint *last = &w->points.items[(w->points.count -= 3) - 1];
        last[0].y = last[-1].y = edge->tip.y - head;
        edge->tip.x = last->x;
    }
    edge->first_point = first, edge->n_points = (int)w->points.count - first;
}

static void move_edges(Wrapper *w) {
    WeftPicture *p = w->picture;
    for (int is_final = 0; is_final < 2; is_final++) {
        w->points.count = 0;
        for (WeftEdge *edge = p->edges; edge < p->edges + p->n_edges; edge++)
            if (edge->n_points)
                follow_edge(w, edge, is_final);
    }
    p->points = w->points.items, p->n_points = (int)w->points.count;
}

/* ---- Boxes and clusters ---- */

static int depth_of(const WeftPicture *p, const WeftCluster *cluster) {
    return cluster->parent < 0 ? 0 : 1 + depth_of(p, &p->clusters[cluster->parent]);
}

/* `pieces` gets, by cluster, the index of its piece in this strip. */
static void add_cluster_pieces(Wrapper *w, const Strip *strip, int *pieces) {
    const WeftPicture *p = w->picture;
    for (int i = 0; i < p->n_clusters; i++) {
        WeftCluster piece = p->clusters[i];
        float top = piece.rect.y, bottom = top + piece.rect.height, inset = (float)depth_of(p, &piece);
        if (top >= strip->bottom || bottom <= strip->top)
            continue;
        if (top < strip->top)
            top = strip->top - (p->is_sideways ? BELOW_CUT - inset : strip->headroom - LABEL_ROW * inset);
        if (bottom > strip->bottom)
            bottom = strip->bottom + BELOW_CUT - inset;
        piece.rect =
            (WeftRect){piece.rect.x + strip->shift.x, top + strip->shift.y, piece.rect.width, bottom - top};
        piece.parent = piece.parent < 0 ? -1 : pieces[piece.parent];
        pieces[i] = (int)w->clusters.count;
        (void)ARRAY_PUSH(w->arena, &w->clusters, piece);
    }
}

static void move_boxes(Wrapper *w) {
    WeftPicture *p = w->picture;
    int *pieces = ARENA_NEW(w->arena, int, w->s.count * p->n_clusters);
    for (int i = 0; pieces && i < w->s.count; i++)
        add_cluster_pieces(w, &w->s.strips[i], pieces + i * p->n_clusters);
    for (WeftBox *box = p->boxes; pieces && box < p->boxes + p->n_boxes; box++) {
        int strip = strip_at(w, box->rect.y + box->rect.height / 2);
        WeftPoint shift = w->s.strips[strip].shift;
        box->rect.x += shift.x, box->rect.y += shift.y;
        box->cluster = box->cluster < 0 ? -1 : pieces[strip * p->n_clusters + box->cluster];
        for (int i = 0; i < box->n_lines; i++)
            box->lines[i].at = moved(box->lines[i].at, shift);
    }
    p->clusters = w->clusters.items, p->n_clusters = (int)w->clusters.count;
}

/* ---- The whole ---- */

static void mirror_point(WeftPoint *point) {
    SWAP(point->x, point->y);
}

static void mirror_rect(WeftRect *rect) {
    *rect = (WeftRect){rect->y, rect->x, rect->height, rect->width};
}

static void mirror_if_sideways(WeftPicture *p) {
    if (!p->is_sideways)
        return;
    SWAP(p->width, p->height);
    for (WeftBox *box = p->boxes; box < p->boxes + p->n_boxes; box++) {
        mirror_rect(&box->rect);
        for (int i = 0; i < box->n_lines; i++)
            mirror_point(&box->lines[i].at);
    }
    for (int i = 0; i < p->n_clusters; i++)
        mirror_rect(&p->clusters[i].rect);
    for (int i = 0; i < p->n_edges; i++)
        mirror_point(&p->edges[i].tip);
    for (int i = 0; i < p->n_points; i++)
        mirror_point(&p->points[i]);
}

WeftStatus weft_picture_fit(WeftPicture *picture, WeftPoint page, double *scale, WeftError *error) {
    float heading =
        (float)((*picture->title.text ? TITLE_HEIGHT : 0) + (picture->n_legend_keys ? LEGEND_HEIGHT : 0));
    WeftPoint room = {page.x - 2 * PAGE_PADDING,
                      page.y - 2 * PAGE_PADDING - (heading > 0 ? heading + HEADING_GAP : 0)};
    if (!(room.x > 0 && room.y > 0) || picture->page.x > 0)
        return error_set(error, WEFT_INVALID,
                         picture->page.x > 0 ? "the picture has been fitted already"
                                             : "the page is too small");
    TRY(weft_picture_lay_out(picture, error));
    Wrapper w = {picture, &((Picture *)picture)->arena};
    mirror_if_sideways(picture);
    if (picture->is_sideways)
        mirror_point(&room);
    if (!choose_strips(picture, room, &w.s))
        return error_no_memory(error, 0);
    move_edges(&w);
    move_boxes(&w);
    if (w.arena->refused)
        return arena_error(w.arena, error);
    picture->width = w.s.size.x, picture->height = w.s.size.y, picture->page = page;
    mirror_if_sideways(picture);
    for (WeftCluster *cluster = picture->clusters;
         cluster && cluster < picture->clusters + picture->n_clusters; cluster++)
        cluster->label.at = (WeftPoint){cluster->rect.x + LABEL_INSET, cluster->rect.y + LABEL_INSET};
    *scale = scale_in(w.s.size, room);
    return WEFT_OK;
}
