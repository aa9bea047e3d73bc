#include "base/array.h"
#include "graphviz/build.h"

/* Graphviz's y grows upwards. */
static WeftPoint point_of(const Built *built, pointf p) {
    boxf all = GD_bb(built->graph);
    return (WeftPoint){(float)(p.x - all.LL.x), (float)(all.UR.y - p.y)};
}

static void place_box(const Built *built, Agnode_t *node, WeftBox *box) {
    WeftPoint centre = point_of(built, ND_coord(node));
    float width = (float)ND_width(node) * 72, height = (float)ND_height(node) * 72, rows = 0;
    box->rect = (WeftRect){centre.x - width / 2, centre.y - height / 2, width, height};
    for (int i = 0; i < box->n_lines; i++)
        rows += box->lines[i].is_right ? 0 : row_height(&box->lines[i]);
    float top = centre.y - rows / 2;
    for (WeftLine *line = box->lines; line < box->lines + box->n_lines; line++) {
        if (line->is_right) {
            line->at = (WeftPoint){box->rect.x + width - BOX_PADDING_X, line[-1].at.y};
            continue;
        }
        line->at = (WeftPoint){box->rect.x + BOX_PADDING_X, top + row_height(line) / 2};
        top += row_height(line);
    }
}

static void place_cluster(const Built *built, Agraph_t *graph, WeftCluster *cluster) {
    WeftPoint bottom_left = point_of(built, GD_bb(graph).LL), top_right = point_of(built, GD_bb(graph).UR);
    cluster->rect =
        (WeftRect){bottom_left.x, top_right.y, top_right.x - bottom_left.x, bottom_left.y - top_right.y};
    cluster->label_width = GD_label(graph) ? (float)GD_label(graph)->dimen.x : 0;
    cluster->label.at = (WeftPoint){bottom_left.x + BOX_PADDING_X,
                                    top_right.y + BOX_PADDING_Y + row_height(&cluster->label) / 2};
}

bool read_geometry(const Built *built, Arena *arena, WeftPicture *picture) {
    ARRAY(WeftPoint) points = {0};
    for (int i = 0; i < picture->n_boxes; i++)
        place_box(built, built->nodes[i], &picture->boxes[i]);
    for (int i = 0; i < picture->n_clusters; i++)
        place_cluster(built, built->clusters[i], &picture->clusters[i]);
    for (int i = 0; i < picture->n_edges; i++) {
        WeftEdge *edge = &picture->edges[i];
        if (!built->edges[i] || !ED_spl(built->edges[i]))
            continue;
        const bezier *curve = ED_spl(built->edges[i])->list;
        edge->first_point = (int)points.count, edge->n_points = (int)curve->size;
        edge->tip = point_of(built, edge->is_upward ? curve->sp : curve->ep);
        for (int k = 0; k < edge->n_points; k++)
            if (!ARRAY_PUSH(arena, &points,
                            point_of(built, curve->list[edge->is_upward ? edge->n_points - 1 - k : k])))
                return false;
    }
    boxf all = GD_bb(built->graph);
    picture->width = (float)(all.UR.x - all.LL.x), picture->height = (float)(all.UR.y - all.LL.y);
    picture->points = points.items, picture->n_points = (int)points.count;
    return true;
}
