/* Connectionist temporal classification: -log of the probability, summed over every alignment, that T frames
 * spell the target. One tile runs the forward and backward recursions of one sample, in logarithms. */
#include "ir/axes.h"
#include "ir/numbers.h"
#include "ops/loss/losses.h"
#include <inttypes.h>
#include <math.h>

typedef struct {
    WeftType types[4];
    size_t frames, samples, classes, longest;
    int64_t blank;
    bool zeroes_infinity;
} Ctc;

/* The states of a sample are its labels, with a blank before, between and after them. */
typedef struct {
    const Tile *tile;
    const Ctc *ctc;
    size_t frames, states;
    size_t *class_of;
} Sample;

static double log_add(double a, double b) {
    double larger = MAX(a, b);
    return larger == -INFINITY ? larger : larger + log1p(exp(MIN(a, b) - larger));
}

static size_t cell(const Sample *s, size_t frame, size_t class) {
    return (frame * s->ctc->samples + s->tile->index) * s->ctc->classes + class;
}

static double emission(const Sample *s, size_t frame, size_t state) {
    return load_double(s->ctc->types[0], s->tile->in[0], cell(s, frame, s->class_of[state]));
}

/* A path may skip the blank between two labels that differ. */
static bool may_skip_to(const Sample *s, size_t state) {
    return state >= 2 && state < s->states && state % 2 && s->class_of[state] != s->class_of[state - 2];
}

static bool read_sample(Sample *s) {
    const Tile *tile = s->tile;
    const Ctc *ctc = s->ctc;
    size_t length = (size_t)load_int(ctc->types[3], tile->in[3], tile->index);
    s->frames = (size_t)load_int(ctc->types[2], tile->in[2], tile->index);
    if (s->frames > ctc->frames || length > ctc->longest) {
        tile_fail(tile, "a length of sample %zu is out of range", tile->index);
        return false;
    }
    s->states = 2 * length + 1;
    for (size_t i = 0; i < s->states; i++) {
        int64_t class =
            i % 2 ? load_int(ctc->types[1], tile->in[1], tile->index * ctc->longest + i / 2) : ctc->blank;
        if ((s->class_of[i] = (size_t) class) >= ctc->classes) {
            tile_fail(tile, "the label %" PRId64 " is not one of the %zu classes", class, ctc->classes);
            return false;
        }
    }
    return true;
}

/* Row t + 1 of `alpha` is for having reached each state with frame t.
 * Returns the target's log-probability. */
static double run_forward(const Sample *s, double *alpha) {
    for (size_t i = 0; i < s->states; i++)
        alpha[i] = i == 0 ? 0 : -INFINITY;
    for (size_t t = 0; t < s->frames; t++, alpha += s->states)
        for (size_t i = 0; i < s->states; i++) {
            double sum = log_add(alpha[i], i ? alpha[i - 1] : -INFINITY);
            alpha[s->states + i] =
                log_add(sum, may_skip_to(s, i) ? alpha[i - 2] : -INFINITY) + emission(s, t, i);
        }
    return log_add(alpha[s->states - 1], s->states > 1 ? alpha[s->states - 2] : -INFINITY);
}

/* `beta` is for finishing from each state with the later frames. `slopes` is zero for each class. */
static void run_backward(const Sample *s, const double *alpha, double total, double *beta, double *slopes) {
    for (size_t i = 0; i < s->states; i++)
        beta[i] = i + 2 >= s->states ? 0 : -INFINITY;
    for (size_t t = s->frames; t-- > 0;) {
        for (size_t i = 0; i < s->states; i++) {
            slopes[s->class_of[i]] -= exp(alpha[(t + 1) * s->states + i] + beta[i] - total);
            beta[i] += emission(s, t, i);
        }
        store_doubles(s->ctc->types[0], s->tile->out[1], cell(s, t, 0), s->ctc->classes, slopes);
        for (size_t i = 0; i < s->states; i++) {
            double sum = log_add(beta[i], i + 1 < s->states ? beta[i + 1] : -INFINITY);
            beta[i] = log_add(sum, may_skip_to(s, i + 2) ? beta[i + 2] : -INFINITY);
            slopes[s->class_of[i]] = 0;
        }
    }
}

static void ctc_tile(const Tile *tile) {
    const Ctc *ctc = tile->args;
    size_t most_states = 2 * ctc->longest + 1;
    double *slopes = tile->scratch, *beta = slopes + ctc->classes, *alpha = beta + most_states;
    Sample s = {tile, ctc, .class_of = (size_t *)(alpha + (ctc->frames + 1) * most_states)};
    if (!read_sample(&s))
        return;
    memset(slopes, 0, ctc->classes * sizeof *slopes);
    for (size_t t = 0; t < ctc->frames; t++)
        store_doubles(ctc->types[0], tile->out[1], cell(&s, t, 0), ctc->classes, slopes);
    double total = run_forward(&s, alpha);
    bool is_dropped = total == -INFINITY && ctc->zeroes_infinity;
    store_double(ctc->types[0], tile->out[0], tile->index, is_dropped ? 0 : -total);
    if (!is_dropped)
        run_backward(&s, alpha, total, beta, slopes);
}

static WeftStatus alignments_lower(Lowering *l, const Node *node) {
    Value *const *in = node->in;
    Ctc ctc = {
        .types = {in[0]->type, in[1]->type, in[2]->type, in[3]->type},
        .frames = (size_t)value_dim(in[0], 0),
        .samples = (size_t)value_dim(in[0], 1),
        .classes = (size_t)value_dim(in[0], 2),
        .longest = (size_t)value_dim(in[1], 1),
        .blank = attr_int(node, "blank", 0),
        .zeroes_infinity = attr_int(node, "zeroInfinity", 0),
    };
    double cells = (double)(ctc.frames + 3) * (double)(2 * ctc.longest + 1);
    if (cells > 1e12)
        return error_set(l->error, WEFT_NO_MEMORY, "aligning %zu frames with %zu labels", ctc.frames,
                         ctc.longest);
    return emit(l, (Task){ctc_tile, ctc.samples, ARGS(ctc),
                          .scratch_bytes = (ctc.classes + (size_t)cells) * sizeof(double),
                          .flops = 100 * cells * (double)ctc.samples});
}

static void alignments_infer(Builder *b, Node *node) {
    const Value *scores = node->in[0];
    bool fits = scores->shape.rank == 3;
    for (int i = 1; i < 4; i++)
        fits &= type_in(node->in[i]->type, TYPES_INTEGER) && node->in[i]->shape.rank == (i == 1 ? 2 : 1) &&
                value_dim(node->in[i], 0) == value_dim(scores, 1);
    if (!build_require(b, fits, "it takes scores [T,n,C], and integer targets [n,S] and two lengths [n]"))
        return;
    set_output(node, 0, scores->type, SHAPE(value_dim(scores, 1)));
    set_output(node, 1, scores->type, scores->shape);
}

/* The slope is by each log-probability alone; it does not assume a LogSoftmax before. */
static Value *alignments_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    if (dy[1])
        return build_unsupported(b, "the gradient that Ctc gives has no gradient of its own");
    return op_mul(b, node->out[1], op_unsqueeze(b, dy[0], 1));
}

static void ctc_expand(Builder *b, const Node *node, Value *out[]) {
    Value *each[2];
    build_many(b, "CtcAlignments", node_inputs(node),
               ATTRS(int_attr("blank", attr_int(node, "blank", 0)),
                     int_attr("zeroInfinity", attr_int(node, "zeroInfinity", 0))),
               2, each);
    LossReduction reduction = loss_reduction(b, node);
    if (reduction == REDUCTION_MEAN) {
        Value *lengths = op_cast(b, node->in[3], each[0]->type);
        each[0] = op_div(b, each[0], op_binary(b, "Max", lengths, scalar_like(b, lengths, 1)));
    }
    each[0] = reduce_loss(b, each[0], reduction);
    int64_t type = attr_int(node, "outDataType", 0);
    for (int i = 0; i < node->n_out; i++)
        out[i] = type ? build(b, "Cast", INPUTS(each[i]), ATTRS(int_attr("to", type))) : each[i];
}

/* Sequences are on axis 1 of the scores and of their gradient, and elsewhere on axis 0. */
static int alignments_axis(const Node *node, const AxisQuestion *q) {
    return q->axis == (q->input == 0) ? q->output : AXIS_MIXED;
}

const OpDef ctc_ops[] = {
    /* enableReducedClassesInLabel only picks an algorithm. */
    {"Ctc", DOMAIN_GRAPHCORE, .since = 1, .inputs = {4}, .outputs = 2, .types = TYPES_FLOAT,
     .attributes = "reduction:s blank:i outDataType:i zeroInfinity:i enableReducedClassesInLabel:i",
     .expand = ctc_expand},
    {"CtcAlignments", DOMAIN_WEFT, .inputs = {4}, .outputs = 2, .attributes = "blank:i zeroInfinity:i",
     .infer = alignments_infer, .lower = alignments_lower, .grad = alignments_grad,
     .carry_axis = alignments_axis},
    {0},
};
