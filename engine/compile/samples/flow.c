#include "compile/samples/flow.h"

#include "ir/numbers.h"
#include "ops/shape/params.h"
#include <math.h>

int samples_axis(const Shape *shape, int64_t stride, int64_t n, int64_t *run) {
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t inner = shape_product(shape, axis + 1, shape->rank);
        *run = inner && stride % inner == 0 ? stride / inner : 0;
        if (*run && shape->dims[axis] % (*run * n) == 0)
            return axis;
    }
    return -1;
}

static Flow lost_at(const Node *node) {
    return (Flow){FLOW_MIXED, .culprit = node, .is_doubtful = true};
}

/* How often the batch's size is a factor of the value's. Without a twin it is no telling prime. */
static int size_factors(const Follower *f, const Value *value) {
    int count = 0;
    for (int64_t left = f->twin ? value_elements(value) : 0; left && left % f->n == 0; left /= f->n)
        count++;
    return count;
}

/* For a value that is alike all along the axis whose length is a multiple of the batch's size. */
static Flow filler(const Follower *f, const Value *value) {
    int axis = 0;
    while (value->shape.dims[axis] % f->n)
        axis++;
    int64_t stride = shape_product(&value->shape, axis, value->shape.rank) / f->n;
    return (Flow){FLOW_PER_SAMPLE, .stride = stride, .is_filler = true};
}

/* ---- Inputs ---- */

/* Such an operand may follow the batch's size, since the output's shape shows what came of it. */
static bool gives_shape(const Node *node, int input) {
    return node_is(node, "Range") || (input > 0 && node->op->only_moves && node->op->inputs.most != MANY);
}

static Flow literal_flow(const Follower *f, const Node *node, const Value *own, const Value *other) {
    double number, other_number;
    if (!other || !other->data)
        return mixed_by(node);
    if (!size_factors(f, own) && !memcmp(&own->key, &other->key, sizeof own->key))
        return (Flow){FLOW_SHARED};
    if (!is_uniform(own, &number) || !is_uniform(other, &other_number))
        return mixed_by(node);
    Flow flow = size_factors(f, own) ? filler(f, own) : (Flow){FLOW_SHARED};
    for (flow.degree = -1; flow.degree <= 1; flow.degree++)
        if (fabs(number * pow((double)f->twin_n / (double)f->n, flow.degree) - other_number) <=
            1e-5 * fabs(other_number))
            return number == 0 ? filler(f, own) : flow;
    return mixed_by(node);
}

static Flow input_flow(const Follower *f, const Node *node, const Node *twin, int input) {
    const Value *value = node->in[input];
    if (!value || !value_elements(value))
        return (Flow){FLOW_SHARED};
    if (twin && value->data && !value->stored && !value->producer && !gives_shape(node, input))
        return literal_flow(f, node, value, twin->in[input]);
    return f->flows[value->id];
}

/* ---- One output ---- */

/* Of a node that reads no samples, but gives their axis. */
static Flow source_flow(const Follower *f, const Node *node, const Node *twin) {
    if (node->op->repeats)
        return filler(f, node->out[0]);
    double start, step, twin_start, twin_step;
    if (!node_is(node, "Range") || value_elements(node->out[0]) != f->n || !is_uniform(node->in[0], &start) ||
        !is_uniform(node->in[2], &step) || !is_uniform(twin->in[0], &twin_start) ||
        !is_uniform(twin->in[2], &twin_step))
        return mixed_by(node);
    if (start != twin_start || step != twin_step)
        return mixed_by(node);
    return (Flow){FLOW_PER_SAMPLE, .stride = 1, .is_filler = true, .slope = step};
}

/* Which of each tuple of indices addresses that axis of the data, counted from 1; 0 if they are no tuples. */
static int64_t column_for(const Node *node, int axis) {
    bool has_tuples = node_is(node, "GatherND") || node_is(node, "ScatterND");
    return has_tuples ? axis - attr_int(node, "batch_dims", 0) + 1 : 0;
}

/* Whether the indices lead each sample to its own slices of the data, which lie in runs along `axis`. */
static bool picks_own_slices(const Follower *f, const Node *node, const Flow *indices, int axis,
                             int64_t run) {
    int64_t column = column_for(node, axis);
    bool is_in_column = indices->column == column || (column == 1 && value_dim(node->in[1], -1) == 1);
    return indices->slope == (double)run && is_in_column && value_dim(node->in[0], axis) == run * f->n;
}

/* Whether literal indices name the samples in order, each for `stride` picks in a row. */
static bool names_samples_in_order(const Follower *f, const Node *node, int axis, int64_t run,
                                   int64_t stride) {
    const Value *indices = node->in[1];
    int64_t column = column_for(node, axis), width = column ? value_dim(indices, -1) : 1;
    for (int64_t pick = 0; pick < value_elements(indices) / width; pick++) {
        int64_t index = load_int(indices->type, indices->data, (size_t)(pick * width + MAX(column - 1, 0)));
        if ((index < 0 ? index + value_dim(node->in[0], axis) : index) / run % f->n != pick / stride % f->n)
            return false;
    }
    return true;
}

/* In a model of one size, the samples' places are folded into literals. These may plainly be other places. */
static bool picks_other_slices(const Follower *f, const Node *node, int axis, int64_t run) {
    const Shape *shape = &node->in[1]->shape;
    int rank = shape->rank - (column_for(node, axis) > 0);
    if (!node->in[1]->data)
        return false;
    for (int own = 0; own < rank; own++)
        if (shape->dims[own] % f->n == 0 &&
            names_samples_in_order(f, node, axis, run, shape_product(shape, own, rank) / f->n))
            return false;
    return true;
}

static Flow along(const Value *value, int axis, int64_t run) {
    return (Flow){FLOW_PER_SAMPLE, .stride = run * shape_product(&value->shape, axis + 1, value->shape.rank)};
}

/* Where one input's samples go. If that is up to the indices, it sets `*is_indexed`, and may give
 * FLOW_SHARED. */
static Flow carry_input(const Follower *f, const Node *node, const Flow in[], int input, int output,
                        bool *is_indexed) {
    const Value *out = node->out[output];
    int64_t run;
    int axis = samples_axis(&node->in[input]->shape, in[input].stride, f->n, &run);
    int (*carry)(const Node *, const AxisQuestion *) =
        node->op->is_elementwise ? carry_broadcast : node->op->carry_axis;
    if (axis < 0 || !carry)
        return lost_at(node);
    int fate =
        carry(node, &(AxisQuestion){.input = input, .axis = axis, .output = output, .period = run * f->n});
    switch (fate) {
    case AXIS_MIXED:
        return mixed_by(node);
    case AXIS_SUMMED:
    case AXIS_AVERAGED:
        return (Flow){FLOW_POOLED, .degree = fate == AXIS_SUMMED};
    case AXIS_NORMALIZED: /* that is the user's to allow, and is reported apart */
    case AXIS_RANGED:
        return (Flow){FLOW_SHARED};
    case AXIS_INDEXED:
        *is_indexed = picks_own_slices(f, node, &in[1], axis, run);
        if (!*is_indexed)
            return picks_other_slices(f, node, axis, run) ? mixed_by(node) : lost_at(node);
        return node->n_in > 2 ? along(out, axis, run)
                              : (Flow){FLOW_SHARED}; /* a scatter keeps its data's shape */
    case AXIS_INDEXING:
        return *is_indexed ? (Flow){FLOW_SHARED} : lost_at(node);
    default:
        return along(out, fate, run);
    }
}

static Flow carry_samples(const Follower *f, const Node *node, const Flow in[], int output,
                          bool *is_indexed) {
    if (node->op->is_view)
        return (Flow){in[0].kind, .stride = in[0].stride};
    Flow all = {FLOW_SHARED};
    for (int i = 0; i < node->n_in; i++) {
        Flow own = in[i].kind == FLOW_PER_SAMPLE ? carry_input(f, node, in, i, output, is_indexed)
                                                 : (Flow){FLOW_SHARED};
        if (own.kind == FLOW_MIXED)
            return own;
        if (own.kind == FLOW_SHARED)
            continue;
        if (all.kind != FLOW_SHARED && (own.kind != all.kind || own.stride != all.stride))
            return mixed_by(node); /* as in the products of all pairs */
        all = own;
    }
    return all;
}

/* Its parts divide by the count of the whole, so it is a mean if the sum above grows as the count does. */
static Flow quotient_flow(const Follower *f, const Quotient *quotient, const Flow in[]) {
    const Flow *count = &f->flows[quotient->count->id];
    if (in[0].kind == FLOW_MIXED || count->kind == FLOW_MIXED)
        return in[0].kind == FLOW_MIXED ? in[0] : *count;
    int degree = !quotient->divisor.is_mean;
    bool is_mean = in[0].kind == FLOW_POOLED && count->kind == FLOW_POOLED && in[0].degree == degree &&
                   count->degree == degree;
    return is_mean ? (Flow){FLOW_POOLED} : lost_at(quotient->div);
}

/* What the inputs of a node have among them. */
typedef struct {
    const Flow *mixed;
    bool has_samples, has_pool, has_degree, has_slope, reads_samples;
} Mixture;

static Mixture mixture_of(const Node *node, const Flow in[]) {
    Mixture m = {0};
    for (const Flow *flow = in; flow < in + node->n_in; flow++) {
        if (flow->kind == FLOW_MIXED && (!m.mixed || m.mixed->is_doubtful))
            m.mixed = flow;
        m.has_samples |= flow->kind == FLOW_PER_SAMPLE;
        m.has_pool |= flow->kind == FLOW_POOLED;
        m.has_degree |= flow->degree != 0;
        m.has_slope |= flow->slope != 0;
        m.reads_samples |= flow->kind != FLOW_SHARED && !flow->is_filler;
    }
    return m;
}

static Flow output_flow(const Follower *f, const Node *node, const Node *twin, const Flow in[], int output) {
    for (int i = 0; i < f->quotients->count; i++)
        if (f->quotients->items[i].div == node)
            return quotient_flow(f, &f->quotients->items[i], in);
    Mixture m = mixture_of(node, in);
    if (m.mixed)
        return *m.mixed;
    if (m.has_samples && m.has_pool)
        return mixed_by(node);

    bool is_indexed = false;
    Flow out = {m.has_pool ? FLOW_POOLED : FLOW_SHARED};
    if (m.has_samples)
        out = carry_samples(f, node, in, output, &is_indexed);
    else if (!m.has_pool && size_factors(f, node->out[output]))
        out = source_flow(f, node, twin);
    if (out.kind == FLOW_MIXED)
        return out;
    if (f->twin && size_factors(f, node->out[output]) != (out.kind == FLOW_PER_SAMPLE))
        return mixed_by(node);

    int degree = 0;
    if ((m.has_pool || m.has_degree) && !linear_degree(f, node, in, &degree))
        return mixed_by(node);
    if (m.has_slope && !is_indexed && !carry_slope(node, in, &out))
        return mixed_by(node);
    out.degree += degree;
    out.is_filler = !m.reads_samples;
    if (out.kind == FLOW_POOLED && out.is_filler) /* such as the sum of a mask of ones */
        out.kind = FLOW_SHARED;
    return out;
}

static bool are_twins(const Node *node, const Node *twin) {
    return twin && twin->op == node->op && twin->n_in == node->n_in;
}

void follow_samples(const Follower *f) {
    SCOPED_ARENA(scratch);
    ARRAY(Flow) in = {0};
    const Node *twin = f->twin ? f->twin->first : NULL, *parted = NULL;
    for (const Node *node = f->graph->first; node; node = node->next, twin = twin ? twin->next : NULL) {
        if (!parted && f->twin && !are_twins(node, twin))
            parted = node; /* the graph itself depends on the size, as when it loops over the samples */
        in.count = 0;
        for (int i = 0; i < node->n_in && !parted; i++)
            if (!ARRAY_PUSH(&scratch, &in, input_flow(f, node, twin, i)))
                parted = node;
        for (int i = 0; i < node->n_out; i++)
            if (value_elements(node->out[i]))
                f->flows[node->out[i]->id] =
                    parted ? lost_at(parted) : output_flow(f, node, twin, in.items, i);
    }
}
