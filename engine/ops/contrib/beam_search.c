/* CtcBeamSearchDecoder: the likeliest label sequences, by prefix beam search. A tile is one sample. */
#include "ops/transformer/layers.h"
#include <math.h>
#include <stdlib.h>

enum { WIDEST_BEAM = 1 << 12 };

typedef struct {
    size_t steps, batch, classes, blank, width, paths;
} Args;

/* Prefixes form a tree, so that each exists once. The root, at 0, is the empty one. */
typedef struct {
    uint32_t parent, label, length;
    uint32_t first_child, sibling;
    uint32_t beam; /* its place among the beams, plus 1; 0 if it is none */
} Prefix;

/* A prefix with one more label, or with none if `label` is the blank. */
typedef struct {
    uint32_t prefix, label;
    double ends_in_blank, ends_in_label; /* log probabilities */
} Beam;

typedef struct {
    const Args *args;
    Beam *beams, *candidates; /* a row of `classes` candidates for each beam */
    Prefix *prefixes;
    size_t n_beams, n_prefixes;
} Search;

static double log_sum(double x, double y) {
    return MIN(x, y) == -INFINITY ? MAX(x, y) : MAX(x, y) + log1p(exp(-fabs(x - y)));
}

static double likelihood(const Beam *beam) {
    return log_sum(beam->ends_in_blank, beam->ends_in_label);
}

static int likelier_first(const void *left, const void *right) {
    const Beam *x = left, *y = right;
    double p = likelihood(x), q = likelihood(y);
    if (p != q)
        return p > q ? -1 : 1;
    return x->prefix != y->prefix ? (x->prefix < y->prefix ? -1 : 1)
                                  : (x->label > y->label) - (x->label < y->label);
}

static uint32_t child_of(Search *s, uint32_t parent, uint32_t label) {
    Prefix *all = s->prefixes;
    for (uint32_t child = all[parent].first_child; child; child = all[child].sibling)
        if (all[child].label == label)
            return child;
    all[s->n_prefixes] = (Prefix){parent, label, all[parent].length + 1, .sibling = all[parent].first_child};
    return all[parent].first_child = s->n_prefixes++;
}

static void propose(Search *s, size_t index, const float *log_p) {
    const Beam *beam = &s->beams[index];
    uint32_t last = s->prefixes[beam->prefix].label, blank = s->args->blank;
    Beam *row = s->candidates + index * s->args->classes;
    double total = likelihood(beam);
    for (uint32_t label = 0; label < s->args->classes; label++)
        row[label] = (Beam){beam->prefix, label, -INFINITY,
                            (label == last ? beam->ends_in_blank : total) + log_p[label]};
    row[blank] = (Beam){beam->prefix, blank, total + log_p[blank], beam->ends_in_label + log_p[last]};
}

/* A beam that is another with one more label takes over that candidate. */
static void merge_with_parent(Search *s, size_t index) {
    const Prefix *own = &s->prefixes[s->beams[index].prefix];
    uint32_t parent = s->prefixes[own->parent].beam;
    if (!own->length || !parent)
        return;
    Beam *staying = &s->candidates[index * s->args->classes + s->args->blank];
    Beam *arriving = &s->candidates[(parent - 1) * s->args->classes + own->label];
    staying->ends_in_label = log_sum(staying->ends_in_label, arriving->ends_in_label);
    arriving->ends_in_label = -INFINITY;
}

static void advance(Search *s, const float *log_p) {
    for (size_t i = 0; i < s->n_beams; i++)
        propose(s, i, log_p);
    for (size_t i = 0; i < s->n_beams; i++)
        merge_with_parent(s, i);
    for (size_t i = 0; i < s->n_beams; i++)
        s->prefixes[s->beams[i].prefix].beam = 0;
    size_t possible = 0;
    for (size_t i = 0; i < s->n_beams * s->args->classes; i++)
        if (likelihood(&s->candidates[i]) > -INFINITY)
            s->candidates[possible++] = s->candidates[i];
    qsort(s->candidates, possible, sizeof(Beam), likelier_first);
    s->n_beams = MIN(possible, s->args->width);
    for (size_t i = 0; i < s->n_beams; i++) {
        Beam *beam = &s->beams[i];
        *beam = s->candidates[i];
        if (beam->label != s->args->blank)
            beam->prefix = child_of(s, beam->prefix, beam->label);
        s->prefixes[beam->prefix].beam = i + 1;
    }
}

static void write_path(const Tile *tile, const Search *s, size_t path) {
    size_t at = tile->index * s->args->paths + path;
    uint32_t *labels = (uint32_t *)tile->out[2] + at * s->args->steps;
    const Prefix *prefix = &s->prefixes[path < s->n_beams ? s->beams[path].prefix : 0];
    ((float *)tile->out[0])[at] = path < s->n_beams ? (float)likelihood(&s->beams[path]) : -INFINITY;
    ((uint32_t *)tile->out[1])[at] = prefix->length;
    for (size_t i = prefix->length; i < s->args->steps; i++)
        labels[i] = 0;
    for (; prefix->length; prefix = &s->prefixes[prefix->parent])
        labels[prefix->length - 1] = prefix->label;
}

static size_t beam_count(const Args *args) {
    return args->width * (args->classes + 1);
}

static void search_tile(const Tile *tile) {
    const Args *args = tile->args;
    Beam *beams = tile->scratch;
    Search s = {
        .args = args,
        .beams = beams,
        .candidates = beams + args->width,
        .prefixes = (Prefix *)(beams + beam_count(args)),
        .n_beams = 1,
        .n_prefixes = 1,
    };
    s.prefixes[0] = (Prefix){.label = args->blank, .beam = 1};
    s.beams[0] = (Beam){0, args->blank, 0, -INFINITY};
    size_t length = ((const int64_t *)tile->in[1])[tile->index];
    for (size_t step = 0; step < length; step++)
        advance(&s, (const float *)tile->in[0] + (step * args->batch + tile->index) * args->classes);
    for (size_t path = 0; path < args->paths; path++)
        write_path(tile, &s, path);
}

static Args args_of(const Node *node) {
    const Value *x = node->in[0];
    return (Args){
        .steps = value_dim(x, 0),
        .batch = value_dim(x, 1),
        .classes = value_dim(x, 2),
        .blank = attr_int(node, "blank", 0),
        .width = attr_int(node, "beam_width", 100),
        .paths = attr_int(node, "top_paths", 1),
    };
}

static WeftStatus search_lower(Lowering *l, const Node *node) {
    Args args = args_of(node);
    size_t scratch = beam_count(&args) * sizeof(Beam) + (args.steps * args.width + 1) * sizeof(Prefix);
    return emit(l, (Task){search_tile, args.batch, ARGS(args), scratch});
}

static void search_infer(Builder *b, Node *node) {
    Args args = args_of(node);
    if (!require_rank(b, node->in[0], 3, 3) ||
        !require_shape(b, node->in[1], "the lengths", SHAPE(args.batch)) ||
        !build_require(b, args.blank < args.classes, "the blank is not one of the %zu classes",
                       args.classes) ||
        !build_require(b, args.paths > 0 && args.paths <= args.width, "top_paths must be 1 to beam_width"))
        return;
    if (args.width > WIDEST_BEAM || args.steps > UINT32_MAX / WIDEST_BEAM || args.classes > UINT32_MAX)
        build_unsupported(b, "the beam is wider than %d, or the input too large", WIDEST_BEAM);
    set_output(node, 0, WEFT_FLOAT32, SHAPE(args.batch, args.paths));
    set_output(node, 1, WEFT_UINT32, SHAPE(args.batch, args.paths));
    set_output(node, 2, WEFT_UINT32, SHAPE(args.batch, args.paths, args.steps));
}

static void decoder_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *lengths = op_within(b, node->in[1], 0, value_dim(x, 0), "a length"), *found[3];
    build_many(b, "BeamSearch", INPUTS(op_cast(b, x, WEFT_FLOAT32), lengths), node->attrs, 3, found);
    give_outputs(node, out, INPUTS(op_cast(b, found[0], x->type), found[1], found[2]));
}

const OpDef beam_search_ops[] = {
    {"CtcBeamSearchDecoder", DOMAIN_GRAPHCORE, 1, .inputs = {2}, .outputs = 3, .types = TYPES_FLOAT,
     .attributes = "beam_width:i blank:i top_paths:i", .expand = decoder_expand},
    {"BeamSearch", DOMAIN_WEFT, .inputs = {2}, .outputs = 3, .infer = search_infer, .lower = search_lower},
    {0},
};
