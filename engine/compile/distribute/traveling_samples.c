/* Where sharded filters are larger than the images that they meet, the filters stay and the samples
 * travel. Each replica convolves everyone's samples with its own slice, which is as much arithmetic as its
 * own samples with all the filters, but reads and writes only that slice of the weights and their gradient:
 *
 *     Conv(x, AllGather(w))               = own samples of AllGather(Conv(AllGather(x), w))
 *     ConvTranspose(y, AllGather(w))      = ReduceScatter(ConvTranspose(own channels of AllGather(y), w))
 *     ReduceScatter(WeightGradient(x, y)) = WeightGradient(AllGather(x), own channels of AllGather(y))
 *
 * Images travel with their channels last, as the kernels will want them. */
#include "compile/distribute/distribute.h"
#include "compile/layout/channels_last.h"
#include "compile/passes.h"
#include "ir/formulas.h"
#include "ops/collective/collective.h"
#include "ops/vision/conv.h"

#define RULE "traveling-samples"

/* Nothing overlaps with the samples' journey, so it must be clearly the shorter one. */
enum { LEAST_WEIGHTS_PER_ACTIVATION = 2 };

typedef struct {
    Builder *b;
    WeftReplicaGrouping group;
    Convolution conv; /* of all samples with one slice */
} Slicer;

/* ---- Moving images ---- */

static Value *gather(const Slicer *s, Value *x, Shape shape) {
    Collective how = {.op = OPERATOR_LOCAL, s->group};
    return op_collective(s->b, "ReplicatedAllGather", x, how, &shape);
}

static Value *scatter(const Slicer *s, Value *x, Operator op, Shape shape) {
    Collective how = {.op = op, s->group};
    return op_reshape(s->b, op_collective(s->b, "ReplicatedReduceScatter", x, how, NULL), shape);
}

static Value *everyones_samples(const Slicer *s, Value *image) {
    Value *own = op_channels_last(s->b, image);
    Shape shape = own->shape;
    shape.dims[0] *= s->group.size;
    return gather(s, own, shape);
}

static Value *all_channels(const Slicer *s, Value *image) {
    return op_channels_first(s->b, everyones_samples(s, image));
}

static Value *own_channels(const Slicer *s, Value *image) {
    Value *all = everyones_samples(s, image);
    if (build_failed(s->b))
        return all;
    Shape shape = all->shape;
    int64_t channels = shape.dims[shape.rank - 1] /= s->group.size;
    Value *by_owner = op_swap_axes(s->b, op_reshape(s->b, all, SHAPE(-1, s->group.size, channels)), 0, 1);
    return op_channels_first(s->b, scatter(s, by_owner, OPERATOR_LOCAL, shape));
}

/* `part` has some of the channels of everyone's samples. */
static Value *join_own_samples(const Slicer *s, Value *part, Shape shape) {
    int64_t channels = s->conv.outputs, pixels = shape_elements(&shape) / channels;
    Value *all = gather(s, part, SHAPE(s->group.size, pixels, channels));
    return scatter(s, op_swap_axes(s->b, all, 0, 1), OPERATOR_LOCAL, shape);
}

/* ---- The rules ---- */

/* Fills in `out`, and says whether it can be used and is worth it. */
static bool slicing_pays(Builder *b, const Convolution *conv, const Collective *how, Slicer *out) {
    int64_t members = how->grouping.size;
    *out = (Slicer){b, how->grouping, *conv};
    const Window *window = &out->conv.window;
    int64_t *sliced = window->is_transposed ? &out->conv.inputs : &out->conv.outputs;
    if (members == 1 || conv->groups > 1 || *sliced % members)
        return false;
    *sliced /= members;
    out->conv.window.batch *= members;
    double activations = (double)window->batch * ((double)window_inputs(window) * conv->inputs +
                                                  (double)window_outputs(window) * conv->outputs);
    double weights = (double)conv->inputs * conv->outputs * window_size(window);
    return activations > 0 && activations * LEAST_WEIGHTS_PER_ACTIVATION <= weights;
}

static Value *convolve_with_slice(Builder *b, const Node *node) {
    const Convolution *conv = convolution_of(node);
    Value *shard = conv ? gathered_shard(node->in[1]) : NULL;
    Slicer s;
    if (!shard || !slicing_pays(b, conv, collective_of(node->in[1]->producer), &s))
        return NULL;
    bool sums_slices = conv->window.is_transposed;
    Value *x = (sums_slices ? own_channels : all_channels)(&s, node->in[0]);
    Value *slice = op_reshape(b, shard, conv_weights_shape(&s.conv));
    Value *part = op_channels_last(b, op_convolve(b, &s.conv, x, slice, NULL));
    Shape shape = window_output_shape(&conv->window, conv->outputs, true);
    Value *y = sums_slices ? scatter(&s, part, OPERATOR_ADD, shape) : join_own_samples(&s, part, shape);
    return op_channels_first(b, node_input(node, 2) ? op_add(b, y, node->in[2]) : y);
}

static Value *gradient_of_slice(Builder *b, const Node *node) {
    const Collective *how = collective_of(node);
    Node *whole = producer_if(node->in[0], "ConvWeightGradient");
    Slicer s;
    if (!whole || !sole_consumer(node->in[0]) || how->op > OPERATOR_MEAN ||
        !slicing_pays(b, attr_bytes(whole, "conv"), how, &s))
        return NULL;
    builder_replace(b, whole);
    Value *x = all_channels(&s, whole->in[0]), *dy = own_channels(&s, whole->in[1]);
    if (how->op == OPERATOR_MEAN)
        dy = op_times(b, dy, 1.0 / s.group.size);
    return op_reshape(b, op_conv_weight_gradient(b, &s.conv, x, dy), node->out[0]->shape);
}

bool carries_samples(const Node *collective) {
    return same_text(collective->made_by, RULE);
}

void send_samples_to_filters(Compilation *c) {
    static const Rule rules[] = {
        {RULE, NULL, convolve_with_slice},
        {RULE, "ReplicatedReduceScatter", gradient_of_slice},
        {0},
    };
    if (c->options->replicas.sharding.least_filter_elements && apply_rules(&c->builder, rules))
        merge_duplicates(c);
}
