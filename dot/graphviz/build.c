/* Identifiers are generated. The users' text appears only in labels, escaped. */
#include "graphviz/build.h"

#include <stdlib.h>

enum { MANY_BOXES = 600 };

void set_attribute(void *object, const char *name, const char *format, ...) {
    char value[64];
    va_list args;
    va_start(args, format);
    vsnprintf(value, sizeof value, format, args);
    va_end(args);
    agsafeset(object, (char *)name, value, "");
}

/* An HTML-like label in the making. */
typedef struct {
    char *text;
    size_t size;
    FILE *stream;
} Markup;

static bool start_table(Markup *markup) {
    markup->stream = open_memstream(&markup->text, &markup->size);
    return markup->stream &&
           fputs("<table border=\"0\" cellspacing=\"0\" cellpadding=\"0\">", markup->stream) >= 0;
}

static bool finish_label(Markup *markup, void *object) {
    fputs("</table>", markup->stream);
    if (fclose(markup->stream) != 0)
        return false;
    agsafeset(object, "label", agstrdup_html(agraphof(object), markup->text), "");
    free(markup->text);
    return true;
}

/* Graphviz expands \N and its like even here, so a backslash is doubled. */
static void write_cell(FILE *stream, const WeftLine *line, int columns) {
    fprintf(stream,
            "<td align=\"%s\" height=\"%.0f\" colspan=\"%d\"><font point-size=\"%.0f\" color=\"#%06x\">%s",
            line->is_right ? "right" : "left", row_height(line), columns, line->size, line->colour,
            line->is_bold ? "<b>" : "");
    for (const char *c = line->text; *c; c++)
        if (strchr("&<>\"'", *c))
            fprintf(stream, "&#%d;", *c);
        else
            fprintf(stream, *c == '\\' ? "\\%c" : "%c", *c);
    fprintf(stream, "%s</font></td>", line->is_bold ? "</b>" : "");
}

static bool label_with_lines(void *object, const WeftLine *lines, int count) {
    Markup markup;
    if (!start_table(&markup))
        return false;
    fputs("<tr><td height=\"2\"></td></tr>", markup.stream); /* Graphviz sets text high in its cell */
    bool has_pairs = false;
    for (int i = 0; i < count; i++)
        has_pairs |= lines[i].is_right;
    for (int i = 0; i < count; i++) {
        bool is_pair = i + 1 < count && lines[i + 1].is_right;
        fputs("<tr>", markup.stream);
        write_cell(markup.stream, &lines[i], has_pairs && !is_pair ? 3 : 1);
        if (is_pair) {
            fputs("<td width=\"12\"></td>", markup.stream);
            write_cell(markup.stream, &lines[++i], 1);
        }
        fputs("</tr>", markup.stream);
    }
    return finish_label(&markup, object);
}

static void write_legend(FILE *stream, const WeftPicture *picture) {
    fputs(
        "<tr><td align=\"left\"><table border=\"0\" cellspacing=\"0\" cellpadding=\"0\"><tr><td height=\"6\"></td></tr><tr>",
        stream);
    for (const WeftLegendKey *key = picture->legend; key < picture->legend + picture->n_legend_keys; key++) {
        fprintf(
            stream,
            "<td width=\"14\" height=\"11\" fixedsize=\"true\" border=\"1\" bgcolor=\"#%06x\" color=\"#%06x\"></td><td width=\"4\"></td>",
            key->fill, key->stroke);
        write_cell(stream, &key->label, 1);
        fputs("<td width=\"12\"></td>", stream);
    }
    fputs("</tr></table></td></tr>", stream);
}

static bool add_heading(const WeftPicture *picture, Agraph_t *graph) {
    Markup markup;
    if (!*picture->title.text && !picture->n_legend_keys)
        return true;
    if (!start_table(&markup))
        return false;
    for (int row = 0; *picture->title.text && row < 2; row++) {
        fputs("<tr>", markup.stream);
        write_cell(markup.stream, row ? &picture->subtitle : &picture->title, 1);
        fputs("</tr>", markup.stream);
    }
    if (picture->n_legend_keys)
        write_legend(markup.stream, picture);
    fputs("<tr><td height=\"12\"></td></tr>", markup.stream);
    return finish_label(&markup, graph);
}

static void set_defaults(const WeftPicture *picture, Agraph_t *graph) {
    static const struct {
        int kind;
        char *name, *value;
    } defaults[] = {
        {AGRAPH, "label", ""},
        {AGRAPH, "fontname", WEFT_PICTURE_FONT},
        {AGRAPH, "labelloc", "t"},
        {AGRAPH, "labeljust", "l"},
        {AGRAPH, "ranksep", "0.22"},
        {AGRAPH, "nodesep", "0.22"},
        {AGRAPH, "pad", "0.25"},
        {AGNODE, "shape", "box"},
        {AGNODE, "fontname", WEFT_PICTURE_FONT},
        {AGNODE, "height", "0.1"},
        {AGNODE, "style", "rounded,filled"},
        {AGEDGE, "arrowsize", "0.6"},
    };
    for (size_t i = 0; i < COUNT(defaults); i++)
        agattr(graph, defaults[i].kind, defaults[i].name, defaults[i].value);
    char margin[32];
    snprintf(margin, sizeof margin, "%.3f,%.3f", BOX_PADDING_X / 72.0, BOX_PADDING_Y / 72.0);
    agattr(graph, AGNODE, "margin", margin);
    set_attribute(graph, "bgcolor", "#%06x", picture->background);
    if (picture->is_sideways && picture->page.x == 0) {
        set_attribute(graph, "rankdir", "LR");
        set_attribute(graph, "ranksep", "0.28");
    }
    if (picture->page.x > 0)
        return;
    if (picture->n_boxes > MOST_BOXES_IN_ONE_PIECE) {
        /* Side by side, in order, with their tops in line. */
        set_attribute(graph, "packmode", "array_it%d", picture->n_boxes);
        set_attribute(graph, "pack", "%d", 2 * CLUSTER_MARGIN);
    } else if (picture->n_boxes > MANY_BOXES) {
        /* A ranking that is not quadratic, and fewer attempts at straighter edges. */
        set_attribute(graph, "newrank", "true");
        set_attribute(graph, "nslimit", "%.3f", 2.0 * MANY_BOXES / picture->n_boxes);
        set_attribute(graph, "mclimit", "0.3");
    }
}

static char *identifier(char name[32], const char *prefix, int index) {
    snprintf(name, 32, "%s%d", prefix, index);
    return name;
}

static bool add_cluster(const WeftCluster *cluster, int index, Built *built) {
    Agraph_t *parent = cluster->parent < 0 ? built->graph : built->clusters[cluster->parent];
    Agraph_t *graph = built->clusters[index] =
        agsubg(parent, identifier((char[32]){0}, "cluster", index), true);
    set_attribute(graph, "style", "rounded,filled");
    set_attribute(graph, "margin", "%d", CLUSTER_MARGIN);
    set_attribute(graph, "fillcolor", "#%06x", cluster->fill);
    set_attribute(graph, "color", "#%06x", cluster->stroke);
    return label_with_lines(graph, &cluster->label, 1);
}

static bool add_box(const WeftBox *box, int index, Built *built) {
    Agraph_t *parent = box->cluster < 0 ? built->graph : built->clusters[box->cluster];
    Agnode_t *node = built->nodes[index] = agnode(parent, identifier((char[32]){0}, "n", index), true);
    if (box->is_dashed)
        set_attribute(node, "style", "rounded,filled,dashed");
    set_attribute(node, "fillcolor", "#%06x", box->fill);
    set_attribute(node, "color", "#%06x", box->stroke);
    set_attribute(node, "penwidth", "%.1f", box->stroke_width);
    return label_with_lines(node, box->lines, box->n_lines);
}

static Agedge_t *add_edge(const WeftEdge *from, Built *built) {
    Agnode_t *upper = built->nodes[from->is_upward ? from->to : from->from];
    Agnode_t *lower = built->nodes[from->is_upward ? from->from : from->to];
    Agedge_t *edge = agedge(built->graph, upper, lower, NULL, true);
    set_attribute(edge, "color", "#%06x", from->colour);
    if (from->is_upward)
        set_attribute(edge, "dir", "back");
    if (from->is_dashed)
        set_attribute(edge, "style", "dashed");
    return edge;
}

/* The first box of the connected piece that `box` is in. `earlier` leads there from each. */
static int first_of_piece(int *earlier, int box) {
    while (earlier[box] != box)
        box = earlier[box] = earlier[earlier[box]];
    return box;
}

/* Graphviz goes through all nodes for each piece that it packs, so those of a column hang
 * from one another. */
static bool stack_pieces(const WeftPicture *picture, Arena *arena, Built *built) {
    int *earlier = ARENA_NEW(arena, int, picture->n_boxes);
    if (!earlier)
        return false;
    for (int box = 0; box < picture->n_boxes; box++)
        earlier[box] = box;
    for (const WeftEdge *edge = picture->edges; edge < picture->edges + picture->n_edges; edge++) {
        int a = first_of_piece(earlier, edge->from), b = first_of_piece(earlier, edge->to);
        if (!edge->is_stub)
            earlier[MAX(a, b)] = MIN(a, b);
    }
    for (int box = 0; box < picture->n_boxes; box++)
        if (earlier[box] == box && box % BOXES_IN_A_COLUMN)
            set_attribute(agedge(built->graph, built->nodes[box - 1], built->nodes[box], NULL, true), "style",
                          "invis");
    return true;
}

bool build_graph(const WeftPicture *picture, bool has_heading, Arena *arena, Built *out) {
    *out = (Built){agopen("weft", Agdirected, NULL), ARENA_NEW(arena, Agraph_t *, picture->n_clusters),
                   ARENA_NEW(arena, Agnode_t *, picture->n_boxes),
                   ARENA_NEW(arena, Agedge_t *, picture->n_edges)};
    bool fits = !arena->refused;
    set_defaults(picture, out->graph);
    for (int i = 0; fits && i < picture->n_clusters; i++)
        fits = add_cluster(&picture->clusters[i], i, out);
    for (int i = 0; fits && i < picture->n_boxes; i++)
        fits = add_box(&picture->boxes[i], i, out);
    for (int i = 0; fits && i < picture->n_edges; i++)
        out->edges[i] = picture->edges[i].is_stub ? NULL : add_edge(&picture->edges[i], out);
    if (fits && picture->n_boxes > MOST_BOXES_IN_ONE_PIECE && picture->page.x == 0)
        fits = stack_pieces(picture, arena, out);
    return fits && (!has_heading || add_heading(picture, out->graph));
}

/* Graphviz passes on whatever looks like an entity, so a word joiner follows each ampersand. */
static bool set_tooltip(void *object, const char *text) {
    Markup markup;
    if (!(markup.stream = open_memstream(&markup.text, &markup.size)))
        return false;
    for (const char *c = text; *c; c++)
        fprintf(markup.stream, *c == '\\' ? "\\\\\\%c" : *c == '&' ? "%c\u2060" : "%c", *c);
    if (fclose(markup.stream) != 0)
        return false;
    agsafeset(object, "tooltip", markup.text, "");
    free(markup.text);
    return true;
}

bool add_tooltips(const WeftPicture *picture, const Built *built) {
    bool fits = true;
    for (int i = 0; fits && i < picture->n_boxes; i++)
        fits = set_tooltip(built->nodes[i], picture->boxes[i].tooltip);
    for (int i = 0; fits && i < picture->n_edges; i++)
        fits = !built->edges[i] || set_tooltip(built->edges[i], picture->edges[i].tooltip);
    return fits;
}

Agnode_t *raise_label(const WeftPicture *picture, const Built *built, int cluster) {
    Agnode_t *node = agnode(built->graph, identifier((char[32]){0}, "label", cluster), true);
    set_attribute(built->graph, "outputorder", "edgesfirst");
    set_attribute(node, "shape", "plain");
    set_attribute(node, "style", "filled");
    set_attribute(node, "fillcolor", "#%06x", picture->clusters[cluster].fill);
    set_attribute(built->clusters[cluster], "label", "%s", "");
    return label_with_lines(node, &picture->clusters[cluster].label, 1) ? node : NULL;
}

bool raise_labels(GVC_t *context, const WeftPicture *picture, const Built *built) {
    attach_attrs(built->graph);
    gvFreeLayout(context, built->graph);
    for (int i = 0; i < picture->n_clusters; i++) {
        Agnode_t *node = raise_label(picture, built, i);
        if (!node)
            return false;
        set_attribute(node, "pos", "%s", agget(built->clusters[i], "lp"));
    }
    return gvLayout(context, built->graph, "nop2") == 0;
}
