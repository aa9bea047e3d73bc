/* A picture in the making. */
#pragma once

#include "picture.h"
#include "view.h"

/* Kinds of operator, the most telling first. */
typedef enum {
    FAMILY_PRODUCT,
    FAMILY_NORMALIZATION,
    FAMILY_POOLING,
    FAMILY_ACTIVATION,
    FAMILY_ARITHMETIC,
    FAMILY_DATA,
    FAMILY_COUNT,
} Family;

/* The entries that one box shows, folds or stands for, added up. */
typedef struct {
    const Part *part;   /* NULL for an input or an output */
    const Entry *entry; /* the first */
    int roles[WEFT_ROLE_COUNT], changes[WEFT_CHANGE_COUNT];
    double amount; /* what it is coloured by */
    int worker;
    unsigned families; /* a bit for each */
    int n_entries;
    const Entry *last_port; /* of several inputs or outputs in one box */
    bool is_upward, has_fault, has_number;
} Tally;

typedef struct {
    const WeftView *view;
    WeftPictureStyle style;
    Picture *picture;
    Arena *scratch;
    ARRAY(WeftBox) boxes;
    ARRAY(Tally) tallies; /* beside the boxes */
    ARRAY(WeftCluster) clusters;
    ARRAY(WeftEdge) edges;
    int *box_of;                     /* by entry */
    bool *is_copy;                   /* by entry: its box shows the first repetition's */
    double total, smallest, largest; /* of the amounts, to scale by */
} Drawing;

/* By entry, given the boxes of the nodes: the first port that it shares a box with, which may be itself. NULL
 * if memory ran out. */
int *fold_ports(Drawing *d);

/* ---- The steps of weft_picture_new(), after the boxes are listed. False means that memory ran out. ---- */

bool connect_boxes(Drawing *d);
bool find_stubs(Drawing *d);
bool label_boxes(Drawing *d);
bool label_operands(Drawing *d);
bool label_stubs(Drawing *d);
void paint_picture(Drawing *d);
void add_tooltips(Drawing *d);

WeftRole main_role(const Tally *tally);

/* What the model stores, behind whatever folds, shares or packs it; NULL if the value is no weight. */
const WeftGraphValue *weight_behind(const WeftView *view, const WeftGraph *graph, int value);

Family family_of(const WeftGraphNode *node);
const char *family_name(Family family);

/* Whether it multiplies matrices, in whatever guise. */
bool is_heavy(const WeftGraphNode *node);

/* ---- Text ---- */

typedef struct {
    char text[WEFT_LINE_BYTES];
} Phrase;

/* At most `most` (up to 48) characters, with the middle left out, and control characters spelt out. */
Phrase shorten(const char *text, int most);

Phrase duration_phrase(double ns);
Phrase bytes_phrase(double bytes);
Phrase count_phrase(double count); /* "2.4M" */

typedef enum { TEXT_TITLE, TEXT_HEADING, TEXT_PLAIN, TEXT_FAINT, TEXT_NOTE } TextStyle;

WeftLine make_line(const Drawing *d, TextStyle style, const char *format, ...) PRINTF_LIKE(3, 4);

enum { LONGEST_NAME = 48, LONGEST_WORD = 30 };

/* Either may be empty. */
void add_row(WeftBox *box, WeftLine left, WeftLine right);

/* What tells a labelled box from its neighbours. */
const char *box_name(const Drawing *d, int index);

/* "−" for Sub. NULL unless the node is written between two operands whose order matters. */
const char *infix_of(const WeftGraphNode *node);

bool commutes(const WeftGraphNode *node);

static inline bool opens_loop(const WeftGraphNode *node) {
    return same_text(node->type, "Loop");
}

/* "W[4,4]" or "0.5". Empty for a constant that is neither a weight nor small. */
Phrase constant_phrase(const Drawing *d, const WeftGraph *graph, int value);

/* ---- Amounts ---- */

static inline bool shows_numbers(const Drawing *d) {
    return d->style.colouring >= WEFT_COLOUR_BY_RANGE;
}

/* Gives the tallies the numbers of the view's tensors. */
void tally_numbers(Drawing *d);

/* Once all amounts are there. */
void choose_scale(Drawing *d);

/* From 0 to 1, and back. */
double heat_of_amount(const Drawing *d, double amount);
double amount_of_heat(const Drawing *d, double heat);

Phrase amount_phrase(const Drawing *d, double amount);

/* What the subtitle calls them; empty if the colours show none. */
const char *amounts_title(const Drawing *d);

/* Empty for a box that has none. */
WeftLine amount_line(const Drawing *d, const Tally *tally);

/* ---- Colours ---- */

typedef struct {
    WeftColour background, text, faint_text, edge, cluster_stroke;
    WeftColour cluster_fills[2];
} Theme;

const Theme *theme_of(bool is_dark);

/* A pale fill and a strong outline of one hue. */
WeftPaint tinted(WeftColour hue, double strength, bool is_dark);
WeftColour role_hue(WeftRole role);
WeftColour family_hue(Family family);
WeftColour change_hue(WeftChange change);
