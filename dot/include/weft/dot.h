/* Pictures of graphs.
 *
 *   snapshot --weft_view_new()--> view --weft_picture_new()--> picture --> a file, or geometry to draw
 *
 * A view holds what is folded and how it is coloured. A picture is the boxes and edges that a view shows at
 * one moment. Graphviz places and renders them in a child process, weft-graphviz, so no caller loads it. */
#ifndef WEFT_DOT_H
#define WEFT_DOT_H

#include <weft/graph.h>

/* ---- Views. One thread at a time. ---- */

typedef struct WeftView WeftView;

typedef enum { WEFT_GROUP_BY_SCOPE, WEFT_GROUP_BY_PHASE, WEFT_GROUP_BY_VIRTUAL_GRAPH } WeftGrouping;

typedef struct {
    const WeftGraph *before; /* an earlier stage or another model, to mark what differs from it */
    WeftGrouping grouping;   /* the outermost groups; scopes lie within */
    bool shows_constants;    /* also draws the nodes that only compute constants and shapes */
    /* The models that the two graphs are of. With both, weights are read and compared too. Borrowed for the
     * call. */
    const WeftModel *model, *model_before;
} WeftViewOptions;

/* Retains the graphs, and starts folded to about a page. However it is folded, it adds no cycle to the graph.
 * To show bodies, give it what weft_graph_open_bodies() makes. `options` may be NULL. The caller owns `*out`.
 */
WEFT_API WEFT_NODISCARD WeftStatus weft_view_new(const WeftGraph *graph, const WeftViewOptions *options,
                                                 WeftView **out, WeftError *error);
WEFT_API void weft_view_free(WeftView *view);

typedef enum {
    WEFT_FOLDED,    /* one box */
    WEFT_OPEN_ONCE, /* of a repeated block: the first repetition stands for all. Otherwise the same as open */
    WEFT_OPEN,
} WeftFolding;

/* A scope, a role, a repeated block, or a stretch of a long list. Group 0 is the whole graph. */
typedef struct {
    const char *name; /* "attention", "layer.0 … layer.11" */
    const char *path; /* "encoder/layer.0/attention" */
    int parent;
    int n_nodes;
    int repeats; /* 1, unless it is a repeated block */
    WeftFolding folding;
} WeftGroup;

/* NULL past the last. */
WEFT_API const WeftGroup *weft_view_group(const WeftView *view, int group);
WEFT_API void weft_view_fold(WeftView *view, int group, WeftFolding folding);

/* Opens `depth` levels of groups and folds the rest; repeated blocks open once. With -1, opens everything. */
WEFT_API void weft_view_fold_to_depth(WeftView *view, int depth);

/* Opens each group that has that name, or whose path includes it, and all within and around it. Dots and
 * slashes are alike. False if there is none. */
WEFT_API bool weft_view_expand(WeftView *view, const char *path);

/* The scope that a node of the graph is drawn in, which may differ from its own. It lasts as long as the
 * view. */
WEFT_API const char *weft_view_scope_of(const WeftView *view, int node);

/* Whether it leaves a node of the graph out, as one that only computes constants and shapes. */
WEFT_API bool weft_view_leaves_out(const WeftView *view, int node);

/* Opens what hides a node of the graph. */
WEFT_API void weft_view_reveal(WeftView *view, int node);

/* Shows only what is within `radius` edges of a node, unfolded. A `node` of -1 shows all again. */
WEFT_API void weft_view_focus(WeftView *view, int node, int radius);

/* Adds measured spans of `plan`, which is the view's graph or a later stage of it. `weight` multiplies their
 * time: 1 / runs gives the mean. */
WEFT_API WEFT_NODISCARD WeftStatus weft_view_add_spans(WeftView *view, const WeftGraph *plan,
                                                       const WeftSpan *spans, size_t n_spans, double weight,
                                                       WeftError *error);

/* In place of spans: each critical node of `plan`, from its start to its end. */
WEFT_API WEFT_NODISCARD WeftStatus weft_view_add_critical_path(WeftView *view, const WeftGraph *plan,
                                                               const WeftNodeTime nodes[], WeftError *error);

/* Gives the tensor of that name a number to be coloured by. An infinite one marks it as not finite. */
WEFT_API WEFT_NODISCARD WeftStatus weft_view_set_number(WeftView *view, const char *tensor, double number,
                                                        WeftError *error);

typedef enum { WEFT_UNCHANGED, WEFT_ADDED, WEFT_REMOVED, WEFT_CHANGED, WEFT_CHANGE_COUNT } WeftChange;

/* How many nodes differ from `before` in that way. */
WEFT_API int weft_view_count_changes(const WeftView *view, WeftChange change);

typedef struct {
    WeftChange change;
    const WeftGraphNode *node; /* of `before` if it was removed */
    const char *note;          /* "alpha 0.1 → 0.2" */
} WeftNodeChange;

/* Those nodes, in the graph's order. NULL past the last. */
WEFT_API const WeftNodeChange *weft_view_change(const WeftView *view, int index);

/* How many pairs of weights could not be compared, for want of the models or of their files. */
WEFT_API int weft_view_count_uncompared(const WeftView *view);

/* ---- Pictures ---- */

typedef enum {
    WEFT_COLOUR_BY_ROLE, /* in a view with `before`, by change */
    WEFT_COLOUR_BY_TIME,
    WEFT_COLOUR_BY_MEMORY,   /* the bytes of outputs and weights */
    WEFT_COLOUR_BY_WORKER,   /* the one that did most */
    WEFT_COLOUR_BY_OPERATOR, /* its family: products, normalization and so on. With `before`, by change */
    WEFT_COLOUR_BY_CRITICAL_PATH, /* the time that weft_view_add_critical_path() has added */
    /* These show the largest number that weft_view_set_number() has given to a box's tensors. */
    WEFT_COLOUR_BY_RANGE,      /* the largest magnitude of an output */
    WEFT_COLOUR_BY_DEAD_UNITS, /* the share of an output's channels that are zero throughout */
    WEFT_COLOUR_BY_GRADIENT,   /* the norm of a weight's gradient */
    WEFT_COLOUR_BY_ERROR,      /* how far an output is off, relative to its norm */
} WeftColouring;

/* "role", "time", ..., "dead-units", and NULL past the last. */
WEFT_API const char *weft_colouring_name(WeftColouring colouring);
WEFT_API bool weft_colouring_needs_times(WeftColouring colouring);

typedef struct {
    WeftColouring colouring;
    bool is_dark;
    const char *title; /* UTF-8; NULL: the graph's name */
    bool is_sideways;  /* from left to right */
    bool hides_title, hides_legend;
} WeftPictureStyle;

typedef uint32_t WeftColour; /* 0xRRGGBB */

/* Lengths are in points, from the top left. */
typedef struct {
    float x, y;
} WeftPoint;

typedef struct {
    float x, y, width, height;
} WeftRect;

/* The first three are equally wide. */
#define WEFT_PICTURE_FONT "Liberation Sans,Arial,Helvetica,sans-serif"

enum {
    WEFT_LINE_BYTES = 200,
    WEFT_BOX_LINES = 14,
    WEFT_LEGEND_KEYS = 10,
    WEFT_CORNER_RADIUS = 10,
    WEFT_TOOLTIP_BYTES = 800
};

/* Plain text, cut to a readable length. */
typedef struct {
    char text[WEFT_LINE_BYTES];
    WeftPoint at; /* the left end of its middle line */
    float size;
    bool is_bold;
    bool is_right; /* it shares the row of the line before, and `at` is its right end */
    WeftColour colour;
    int value; /* the value of the graph that it speaks of, or -1 */
    int link;  /* of a stub: the box at the other end; else -1 */
} WeftLine;

typedef enum {
    WEFT_BOX_NODE,    /* `index` is a node of the graph */
    WEFT_BOX_REMOVED, /* a node of `before` */
    WEFT_BOX_GROUP,   /* a folded group of the view */
    WEFT_BOX_INPUT,  /* a value. This and the next may stand for more like it, which fold with their layers */
    WEFT_BOX_OUTPUT, /* one of the graph's outputs */
} WeftBoxKind;

typedef struct {
    WeftBoxKind kind;
    int index;
    int cluster; /* the innermost around it, or -1 */
    WeftRect rect;
    WeftColour fill, stroke;
    float stroke_width;
    bool is_dashed;
    int n_lines;
    WeftLine lines[WEFT_BOX_LINES];
    char tooltip[WEFT_TOOLTIP_BYTES]; /* lines of plain text */
} WeftBox;

/* An open group. Outer clusters come before inner ones. */
typedef struct {
    int group;
    int parent; /* a cluster, or -1 */
    WeftRect rect;
    WeftColour fill, stroke;
    WeftLine label;
    float label_width;
} WeftCluster;

typedef struct {
    int from, to; /* boxes */
    int value;    /* the first that flows along it; -1 for one of `before` */
    WeftColour colour;
    bool is_dashed;
    bool is_stub;   /* too long to draw: it has no points, and lines in its boxes name the other end */
    bool is_upward; /* the backward pass climbs back beside the forward pass */
    int first_point, n_points; /* a start near `from`, then three for each cubic Bézier piece */
    WeftPoint tip;             /* the arrowhead goes from the last point to here */
    char tooltip[WEFT_LINE_BYTES];
} WeftEdge;

typedef struct {
    WeftLine label;
    WeftColour fill, stroke;
} WeftLegendKey;

/* Positions are zero until weft_picture_lay_out(). The title and the legend get none. */
typedef struct {
    WeftBox *boxes;
    WeftCluster *clusters;
    WeftEdge *edges;
    WeftPoint *points;
    int n_boxes, n_clusters, n_edges, n_points;
    float width, height;
    WeftColour background;
    WeftLine title, subtitle;
    WeftLegendKey legend[WEFT_LEGEND_KEYS];
    int n_legend_keys;
    bool is_sideways;
    WeftPoint page; /* the size that it has been fitted to; else zero */
} WeftPicture;

/* Quick, and independent of the view afterwards. `style` may be NULL. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_picture_new(const WeftView *view, const WeftPictureStyle *style,
                                                    WeftPicture **out, WeftError *error);
WEFT_API void weft_picture_free(WeftPicture *picture);

/* The box that shows, folds or stands for a node of the graph; -1 if it is out of focus. */
WEFT_API int weft_picture_box_of(const WeftPicture *picture, int node);

/* The next four wait for Graphviz, in any thread. Without it they are WEFT_UNSUPPORTED. */
WEFT_API WEFT_NODISCARD WeftStatus weft_picture_lay_out(WeftPicture *picture, WeftError *error);

/* Lays it out, once, wrapped into the columns or rows that fill a page of that size best. It is then rendered
 * so, and shrunk by about `*scale` (at most 1) to stay within the page. */
WEFT_API WEFT_NODISCARD WeftStatus weft_picture_fit(WeftPicture *picture, WeftPoint page, double *scale,
                                                    WeftError *error);

/* `format` is "dot", "svg", "png" or "pdf". The caller frees `*bytes`, which a zero follows, with free(). */
WEFT_API WEFT_NODISCARD WeftStatus weft_picture_render(const WeftPicture *picture, const char *format,
                                                       char **bytes, size_t *size, WeftError *error);

/* The ending of `path` chooses the format. */
WEFT_API WEFT_NODISCARD WeftStatus weft_picture_save(const WeftPicture *picture, const char *path,
                                                     WeftError *error);

/* Makes those four return WEFT_CANCELLED, now and from now on. Safe in any thread. */
WEFT_API void weft_picture_cancel(WeftPicture *picture);

/* ---- The palette, for charts that go with a picture ---- */

typedef struct {
    WeftColour fill, stroke;
} WeftPaint;

WEFT_API WeftColour weft_colour_mix(WeftColour from, WeftColour to, double share);
WEFT_API WeftPaint weft_role_paint(WeftRole role, bool is_dark);
WEFT_API WeftPaint weft_worker_paint(unsigned worker, bool is_dark); /* the seventh is grey */
WEFT_API WeftPaint weft_heat_paint(double share, bool is_dark);      /* from 0 to 1 */

/* ---- Dot checkpoints ---- */

typedef struct {
    const char *stages; /* "Fwd0,Final", or "all" */
    const char *folder; /* gets STAGE_GRAPH.dot for each, unfolded */
} WeftDotCheckpoints;

/* `checkpoints` must outlive the programs compiled with these options. Fails on an unknown stage. */
WEFT_API WEFT_NODISCARD WeftStatus weft_options_set_dot_checkpoints(WeftOptions *options,
                                                                    const WeftDotCheckpoints *checkpoints,
                                                                    WeftError *error);

#endif
