/* A fitted picture's geometry as Graphviz's attributes, so that Graphviz only has to render it. Its y grows
 * upwards. */
#include "graphviz/build.h"

#include <stdlib.h>

static bool place_edge(const WeftPicture *picture, const WeftEdge *edge, Agedge_t *object) {
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return false;
    fprintf(stream, "%c,%.2f,%.2f", edge->is_upward ? 's' : 'e', edge->tip.x, picture->height - edge->tip.y);
    for (int k = 0; k < edge->n_points; k++) {
        WeftPoint point = picture->points[edge->first_point + (edge->is_upward ? edge->n_points - 1 - k : k)];
        fprintf(stream, " %.2f,%.2f", point.x, picture->height - point.y);
    }
    if (fclose(stream) != 0)
        return false;
    agsafeset(object, "pos", text, "");
    free(text);
    return true;
}

/* A short piece of a cluster may have no room for the label. */
static bool place_cluster(const WeftPicture *picture, const Built *built, int index) {
    const WeftCluster *cluster = &picture->clusters[index];
    WeftRect rect = cluster->rect;
    set_attribute(built->clusters[index], "bb", "%.2f,%.2f,%.2f,%.2f", rect.x,
                  picture->height - rect.y - rect.height, rect.x + rect.width, picture->height - rect.y);
    set_attribute(built->clusters[index], "label", "%s", "");
    if (cluster->label_width > rect.width)
        return true;
    Agnode_t *label = raise_label(picture, built, index);
    if (label)
        set_attribute(label, "pos", "%.2f,%.2f",
                      MIN(cluster->label.at.x + cluster->label_width / 2, rect.x + rect.width / 2),
                      picture->height - cluster->label.at.y);
    return label;
}

bool place_graph(const WeftPicture *picture, const Built *built) {
    set_attribute(built->graph, "size", "%.4f,%.4f", picture->page.x / 72, picture->page.y / 72);
    set_attribute(built->graph, "pad", "%.4f", PAGE_PADDING / 72.0);
    set_attribute(built->graph, "margin", "0");
    for (int i = 0; i < picture->n_boxes; i++) {
        WeftRect rect = picture->boxes[i].rect;
        set_attribute(built->nodes[i], "pos", "%.2f,%.2f", rect.x + rect.width / 2,
                      picture->height - rect.y - rect.height / 2);
    }
    bool fits = true;
    for (int i = 0; fits && i < picture->n_clusters; i++)
        fits = place_cluster(picture, built, i);
    for (int i = 0; fits && i < picture->n_edges; i++)
        fits = !picture->edges[i].n_points || place_edge(picture, &picture->edges[i], built->edges[i]);
    return fits;
}
