/* Einsum, as diagonals, sums, transposes and one MatMul for each further operand. */
#include "ir/formulas.h"
#include "ops/linear/linear.h"

/* Labels 0 .. MAX_RANK - 1 are the dimensions of an ellipsis, aligned at the right. Letters follow, in the
 * order of an implicit output. */
enum { LABELS = MAX_RANK + 52 };
_Static_assert(LABELS <= 128, "a LabelSet has a bit for each");

typedef __uint128_t LabelSet;

typedef struct {
    Value *value;
    int rank, labels[MAX_RANK];
} Term;

static LabelSet label_bit(int label) {
    return (LabelSet)1 << label;
}

static LabelSet labels_of(const Term *term) {
    LabelSet set = 0;
    for (int axis = 0; axis < term->rank; axis++)
        set |= label_bit(term->labels[axis]);
    return set;
}

static int axis_with(const Term *term, int label) {
    int axis = 0;
    while (axis < term->rank && term->labels[axis] != label)
        axis++;
    return axis;
}

static void add_label(Builder *b, Term *term, int label) {
    if (build_require(b, term->rank < MAX_RANK, "a term has more than %d dimensions", MAX_RANK))
        term->labels[term->rank++] = label;
}

/* ---- Reading the equation ---- */

static int letter_label(char c) {
    return c >= 'A' && c <= 'Z' ? MAX_RANK + c - 'A' : c >= 'a' && c <= 'z' ? MAX_RANK + 26 + c - 'a' : -1;
}

static int count_letters(const char *text, const char *end) {
    int count = 0;
    for (; text < end; text++)
        count += letter_label(*text) >= 0;
    return count;
}

static Term read_term(Builder *b, const char *text, const char *end, int ellipsis_rank) {
    Term term = {0};
    for (bool has_ellipsis = false; text < end; text++) {
        if (letter_label(*text) >= 0) {
            add_label(b, &term, letter_label(*text));
        } else if (starts_with(text, "...") && !has_ellipsis) {
            for (int label = MAX_RANK - ellipsis_rank; label < MAX_RANK; label++)
                add_label(b, &term, label);
            has_ellipsis = true;
            text += 2;
        } else if (*text != ' ') {
            build_fail(b, "the equation has a stray '%c'", *text);
        }
    }
    return term;
}

/* Counts how often each label occurs, and checks that its sizes broadcast. */
static void read_inputs(Builder *b, const Node *node, const char *text, const char *end, Term terms[],
                        int uses[]) {
    int64_t sizes[LABELS];
    for (int i = 0; i < node->n_in && !build_failed(b); i++) {
        const char *comma = memchr(text, ',', end - text), *stop = comma ? comma : end;
        Value *x = node->in[i];
        if (!build_require(b, x && !comma == (i == node->n_in - 1), "the equation must have %d input terms",
                           node->n_in))
            return;
        terms[i] = read_term(b, text, stop, x->shape.rank - count_letters(text, stop));
        terms[i].value = x;
        if (!build_require(b, terms[i].rank == x->shape.rank, "the term \"%.*s\" does not fit the shape %s",
                           (int)(stop - text), text, shape_text(&x->shape).text))
            return;
        for (int axis = 0; axis < terms[i].rank; axis++) {
            int label = terms[i].labels[axis];
            int64_t size = value_dim(x, axis);
            if (!uses[label]++ || sizes[label] == 1)
                sizes[label] = size;
            if ((size != 1 && size != sizes[label]) || size != value_dim(x, axis_with(&terms[i], label)))
                build_fail(b, "axis %d of input %d, which is %s, differs in size from another with its label",
                           axis, i, shape_text(&x->shape).text);
        }
        text = stop + 1;
    }
}

static Term read_output(Builder *b, const char *arrow, const int uses[]) {
    Term output = {0};
    int ellipsis_rank = 0;
    for (int label = 0; label < LABELS; label++) {
        ellipsis_rank += label < MAX_RANK && uses[label];
        if (!arrow && (label < MAX_RANK ? uses[label] > 0 : uses[label] == 1))
            add_label(b, &output, label);
    }
    if (arrow)
        output = read_term(b, arrow + 2, arrow + strlen(arrow), ellipsis_rank);
    for (int axis = 0; axis < output.rank; axis++)
        if (!uses[output.labels[axis]] || axis_with(&output, output.labels[axis]) != axis)
            build_fail(b, "each letter of the output must occur once there, and also in an input");
    return output;
}

/* ---- Computing ---- */

/* Appends the term's labels that are in `set` to `order`, and returns the product of their sizes. */
static int64_t select_labels(Builder *b, const Term *term, LabelSet set, Term *order) {
    int64_t size = 1;
    for (int axis = 0; axis < term->rank; axis++)
        if (set & label_bit(term->labels[axis])) {
            add_label(b, order, term->labels[axis]);
            size *= value_dim(term->value, axis);
        }
    return size;
}

static Value *arranged(Builder *b, const Term *term, const Term *order) {
    int64_t permutation[MAX_RANK];
    for (int axis = 0; axis < order->rank; axis++)
        permutation[axis] = axis_with(term, order->labels[axis]);
    return order->rank < 2 ? term->value : op_transpose(b, term->value, (Ints){permutation, order->rank});
}

/* Replaces two axes of one label by their diagonal, which comes last. */
static void take_diagonal(Builder *b, Term *term, int first, int second) {
    int64_t permutation[MAX_RANK], size = value_dim(term->value, first);
    Term rest = {0};
    Shape flat = {term->rank - 1};
    for (int axis = 0; axis < term->rank; axis++)
        if (axis != first && axis != second) {
            permutation[rest.rank] = axis;
            flat.dims[rest.rank] = value_dim(term->value, axis);
            add_label(b, &rest, term->labels[axis]);
        }
    permutation[rest.rank] = first;
    permutation[rest.rank + 1] = second;
    flat.dims[rest.rank] = size * size;
    Value *squares = op_reshape(b, op_transpose(b, term->value, (Ints){permutation, term->rank}), flat);
    rest.value = op_gather(b, squares, op_times(b, op_iota(b, size), (double)size + 1), rest.rank);
    add_label(b, &rest, term->labels[first]);
    *term = rest;
}

static void take_diagonals(Builder *b, Term *term) {
    for (int axis = 0; axis < term->rank && !build_failed(b); axis++)
        if (axis_with(term, term->labels[axis]) != axis) {
            take_diagonal(b, term, axis_with(term, term->labels[axis]), axis);
            axis = 0;
        }
}

static void sum_all_but(Builder *b, Term *term, LabelSet kept) {
    int64_t axes[MAX_RANK];
    int count = 0;
    Term rest = {term->value};
    for (int axis = 0; axis < term->rank; axis++)
        if (kept & label_bit(term->labels[axis]))
            add_label(b, &rest, term->labels[axis]);
        else
            axes[count++] = axis;
    if (count)
        rest.value = op_reduce(b, "ReduceSum", term->value, (Ints){axes, count}, false);
    *term = rest;
}

static int64_t size_of(const Term *term, int label) {
    return value_dim(term->value, axis_with(term, label));
}

/* The labels that the term has with size 1, and the other with another size: it can do without those. */
static LabelSet broadcast_labels(const Term *term, const Term *other) {
    LabelSet set = 0;
    for (int axis = 0; axis < term->rank; axis++)
        if (value_dim(term->value, axis) == 1 && size_of(other, term->labels[axis]) != 1)
            set |= label_bit(term->labels[axis]);
    return set;
}

static Term multiply_terms(Builder *b, Term left, Term right, LabelSet needed) {
    sum_all_but(b, &left, ~broadcast_labels(&left, &right));
    sum_all_but(b, &right, ~broadcast_labels(&right, &left));
    sum_all_but(b, &left, needed | labels_of(&right));
    sum_all_but(b, &right, needed | labels_of(&left));
    LabelSet shared = labels_of(&left) & labels_of(&right);
    Term left_order = {0}, right_order = {0}, result = {0};
    int64_t batch = select_labels(b, &left, shared & needed, &result);
    right_order = result;
    int64_t rows = select_labels(b, &left, ~shared, &result);
    left_order = result;
    int64_t depth = select_labels(b, &left, shared & ~needed, &left_order);
    select_labels(b, &left, shared & ~needed, &right_order);
    select_labels(b, &right, ~shared, &right_order);
    int64_t columns = select_labels(b, &right, ~shared, &result);

    Shape shape = {result.rank};
    for (int axis = 0; axis < result.rank; axis++)
        shape.dims[axis] =
            size_of(labels_of(&left) & label_bit(result.labels[axis]) ? &left : &right, result.labels[axis]);
    Value *x = op_reshape(b, arranged(b, &left, &left_order), SHAPE(batch, rows, depth));
    Value *y = op_reshape(b, arranged(b, &right, &right_order), SHAPE(batch, depth, columns));
    result.value = op_reshape(b, depth == 1 ? op_mul(b, x, y) : op_matmul(b, x, y), shape);
    return result;
}

static void einsum_expand(Builder *b, const Node *node, Value *out[]) {
    const char *equation = attr_text(node, "equation", NULL);
    Term *terms = BUILD_NEW(b, Term, node->n_in);
    if (!build_require(b, equation, "it has no equation"))
        return;
    const char *arrow = strstr(equation, "->");
    int uses[LABELS] = {0};
    read_inputs(b, node, equation, arrow ? arrow : equation + strlen(equation), terms, uses);
    Term output = read_output(b, arrow, uses);
    for (int i = 0; i < node->n_in; i++)
        take_diagonals(b, &terms[i]);
    for (int i = 1; i < node->n_in && !build_failed(b); i++) {
        LabelSet needed = labels_of(&output);
        for (int later = i + 1; later < node->n_in; later++)
            needed |= labels_of(&terms[later]);
        terms[0] = multiply_terms(b, terms[0], terms[i], needed);
    }
    if (build_failed(b))
        return;
    sum_all_but(b, &terms[0], labels_of(&output));
    out[0] = arranged(b, &terms[0], &output);
}

const OpDef einsum_ops[] = {
    {"Einsum", .since = 12, .inputs = {1, MANY}, .types = TYPES_NUMBER, .attributes = "equation:s",
     .expand = einsum_expand, .widens = true, .operands = {OPERAND_WEIGHT, OPERAND_WEIGHT}},
    {0},
};
