#include "train/survey.h"

#include "compile/samples/flow.h"
#include "ir/numbers.h"
#include "runtime/trial.h"
#include <stdio.h>

enum { MOST_MADE_UP_ELEMENTS = 16 }; /* of a sample: enough for lengths and sizes */

typedef struct {
    const WeftProgram *program;
    TrainOptions options;
    const WeftFeed *feeds;
    size_t n_feeds;
    Arena *arena;
    int *output_axes;
    Survey *survey;
} Surveyor;

/* ---- Binding ---- */

static const WeftFeed *feed_named(const Surveyor *s, const char *name) {
    for (size_t i = 0; i < s->n_feeds; i++)
        if (same_text(s->feeds[i].name, name))
            return &s->feeds[i];
    return NULL;
}

static int axis_of_feed(const Surveyor *s, const WeftFeed *feed) {
    int axis = feed ? sample_axis_of(&s->options, feed->name) : WEFT_NO_SAMPLE_AXIS;
    return feed && axis < feed->tensor.shape.rank ? axis : WEFT_NO_SAMPLE_AXIS;
}

/* Shapes may depend on small integers, so those get contents: the first that the data has, or else ones. */
static bool resize_input(const Surveyor *s, const Tensor *given, int axis, int64_t n, Tensor *out) {
    *out = (Tensor){given->type, given->shape};
    out->shape.dims[axis] = n;
    size_t count = weft_tensor_elements(out);
    if (!type_in(out->type, TYPES_INTEGER | TYPE_BIT(WEFT_BOOL)) || count > MOST_MADE_UP_ELEMENTS * (size_t)n)
        return true;
    size_t known = given->data ? weft_tensor_elements(given) / (size_t)MAX(given->shape.dims[axis], 1) : 0;
    out->data = arena_alloc(s->arena, count, weft_type_size(out->type));
    for (size_t i = 0; out->data && i < count; i++)
        store_double(out->type, out->data, i, known ? load_double(given->type, given->data, i % known) : 1);
    return out->data;
}

static WeftStatus bind_for(const Surveyor *s, int64_t n, Graph **graph, WeftError *error) {
    Tensor *inputs = ARENA_NEW(s->arena, Tensor, s->program->inputs.count);
    if (!inputs)
        return arena_error(s->arena, error);
    EACH (port, s->program->inputs) {
        Tensor *input = &inputs[port - s->program->inputs.items];
        const WeftFeed *feed = feed_named(s, port->name);
        int axis = axis_of_feed(s, feed);
        if (!feed && !port->has_default) /* one of the trainer's own */
            *input = (Tensor){port->type, port->shape.rank > 0 ? SHAPE(0) : SCALAR_SHAPE};
        else if (feed && axis == WEFT_NO_SAMPLE_AXIS)
            *input = feed->tensor;
        else if (feed && !resize_input(s, &feed->tensor, axis, n, input))
            return arena_error(s->arena, error);
    }
    return bind_on_trial(s->program, &s->options, inputs, s->arena, graph, error);
}

static bool divides_some_axis(const Surveyor *s, int64_t prime) {
    for (const WeftFeed *feed = s->feeds; feed < s->feeds + s->n_feeds; feed++)
        for (int axis = 0; axis < feed->tensor.shape.rank; axis++)
            if (axis != axis_of_feed(s, feed) && feed->tensor.shape.dims[axis] &&
                feed->tensor.shape.dims[axis] % prime == 0)
                return true;
    EACH (initializer, s->program->model->graph->initializers)
        if (value_elements(*initializer) && value_elements(*initializer) % prime == 0)
            return true;
    return false;
}

/* Above LITERAL_ELEMENTS. The twin's size is far enough away to tell n from n - 1. */
static WeftStatus bind_twins(const Surveyor *s, Follower *f, WeftError *error) {
    static const int64_t primes[] = {1031, 1033, 1039, 1049, 1051, 1061, 1063, 1069};
    size_t choice = 0;
    while (choice + 1 < COUNT(primes) && divides_some_axis(s, primes[choice]))
        choice++;
    Graph *graph, *twin;
    f->n = primes[choice];
    f->twin_n = 2063;
    TRY(bind_for(s, f->n, &graph, error));
    TRY(bind_for(s, f->twin_n, &twin, error));
    f->graph = graph;
    f->twin = twin;
    return WEFT_OK;
}

/* ---- Judging ---- */

static void describe(char to[sizeof((WeftSampleReport *)0)->mixing], const Node *node, const char *deed) {
    const Node *own = node->origins.count ? node->origins.items[0] : node;
    snprintf(to, sizeof((WeftSampleReport *)0)->mixing, "node '%.160s' (%.40s) %s", node_label(node),
             own->type, deed);
}

static void note_mixing(const Surveyor *s, const Follower *f, const Flow *flow) {
    Survey *survey = s->survey;
    /* A model of one size means what it says for that size, so only plain mixing stands against it. */
    if (*survey->report.mixing || (flow->is_doubtful && !f->twin))
        return;
    describe(survey->report.mixing, flow->culprit,
             flow->is_doubtful ? "may mix the samples" : "mixes the samples");
    survey->report.is_seen_to_mix = !flow->is_doubtful;
    survey->crosses_replicas = flow->culprit->op->spans_replicas;
}

static void judge_loss(const Surveyor *s, const Follower *f, const Value *loss) {
    Flow flow = f->flows[loss->id];
    if (flow.kind != FLOW_MIXED && f->twin && flow.degree != 0 &&
        (flow.degree != 1 || flow.kind != FLOW_POOLED))
        flow = mixed_by(loss->producer);
    if (flow.kind == FLOW_MIXED)
        note_mixing(s, f, &flow);
    s->survey->loss_is_sum = flow.kind == FLOW_POOLED && f->twin && flow.degree == 1;
}

static void judge_output(const Surveyor *s, const Follower *f, const Value *value, int *axis) {
    Flow flow = f->flows[value->id];
    int64_t run = 0;
    *axis = flow.kind == FLOW_PER_SAMPLE ? samples_axis(&value->shape, flow.stride, f->n, &run)
                                         : WEFT_NO_SAMPLE_AXIS;
    bool is_plain = *axis >= 0 && value->shape.dims[*axis] == run * f->n;
    if (flow.kind != FLOW_MIXED &&
        (flow.degree || flow.slope != 0 || (flow.kind != FLOW_SHARED && !is_plain)))
        flow = mixed_by(value->producer);
    if (flow.kind != FLOW_MIXED)
        return;
    *axis = WEFT_NO_SAMPLE_AXIS;
    note_mixing(s, f, &flow);
}

static WeftStatus follow(const Surveyor *s, Follower *f, WeftError *error) {
    const WeftProgram *program = s->program;
    Value *loss = program->train ? graph_find(f->graph, program->train->loss) : NULL;
    Quotients quotients = {0};
    f->quotients = &quotients;
    f->flows = ARENA_NEW(s->arena, Flow, (size_t)f->graph->n_values);
    if (!f->flows || (loss && !find_quotients(f->graph, &s->options, loss, &quotients)))
        return error_no_memory(error, 0);
    for (int i = 0; i < quotients.count; i++)
        s->survey->divisors[i] = quotients.items[i].divisor;
    s->survey->n_divisors = quotients.count;

    for (const WeftFeed *feed = s->feeds; feed < s->feeds + s->n_feeds; feed++) {
        const Value *input = graph_find(f->graph, feed->name);
        int axis = axis_of_feed(s, feed);
        if (input && axis >= 0 && value_elements(input) && f->n > 1) /* one sample has none to mix with */
            f->flows[input->id] =
                (Flow){FLOW_PER_SAMPLE, .stride = shape_product(&input->shape, axis + 1, input->shape.rank)};
    }
    follow_samples(f);
    f->quotients = NULL;
    if (loss)
        judge_loss(s, f, loss);
    for (size_t i = 0; !loss && i < program->results.count; i++) {
        const Value *value = graph_find(f->graph, program->results.items[i]);
        int axis = WEFT_NO_SAMPLE_AXIS;
        if (value && f->n > 1)
            judge_output(s, f, value, &axis);
        else if (value && value->shape.rank > 0 && value->shape.dims[0] == 1) /* one sample leaves no trail */
            axis = 0;
        if (s->output_axes)
            s->output_axes[i] = axis;
    }
    return WEFT_OK;
}

/* The first node that does that to the first axis of its data, or NULL. */
static const Node *find_fate(const Graph *graph, int fate) {
    EACH_NODE (node, graph)
        if (node->op->carry_axis && node->in[0]->shape.rank > 1 && !value_is_constant(node->in[0]) &&
            node->op->carry_axis(node, &(AxisQuestion){.period = 1}) == fate)
            return node;
    return NULL;
}

static void note_what_nodes_do(Survey *survey, const Graph *graph) {
    const Node *normalizer = find_fate(graph, AXIS_NORMALIZED);
    if (normalizer)
        describe(survey->report.normalizing, normalizer, "normalises over the batch");
    EACH_NODE (node, graph)
        survey->is_random |= node->op->varies && !node->op->spans_replicas && !node->op->has_effect;
}

/* Whether each of the model's tensors has, but for the number of samples, the shape that it has at the
 * declared size. A Squeeze of a batch of one, say, does not. */
static bool keeps_shapes(const Surveyor *s, const Follower *f, const Graph *declared, int64_t n) {
    EACH_NODE (node, s->program->model->graph) {
        for (int i = 0; i < node->n_out; i++) {
            const char *name = node->out[i] ? node->out[i]->name : NULL;
            const Value *freed = name ? graph_find(f->graph, name) : NULL,
                        *own = freed ? graph_find(declared, name) : NULL;
            if (!own)
                continue;
            Shape shape = freed->shape;
            for (int axis = 0; axis < shape.rank; axis++)
                if (shape.dims[axis] && shape.dims[axis] % f->n == 0)
                    shape.dims[axis] = shape.dims[axis] / f->n * n;
            if (!shape_equal(&shape, &own->shape))
                return false;
        }
    }
    return true;
}

/* A loss that seems a sum may be a mean with the declared size for its divisor, so that is not freed. */
static WeftStatus try_freeing(Surveyor s, const Graph *declared, int64_t n, bool *is_freed,
                              WeftError *error) {
    Follower f = {0};
    WeftError obstacle;
    s.options.frees_batch = true;
    *is_freed = false;
    if (bind_twins(&s, &f, &obstacle) != WEFT_OK)
        return obstacle.status == WEFT_NO_MEMORY ? error_copy(error, &obstacle) : WEFT_OK;
    if (!keeps_shapes(&s, &f, declared, n) || find_fate(declared, AXIS_RANGED))
        return WEFT_OK;
    TRY(follow(&s, &f, error));
    *is_freed = !*s.survey->report.mixing && !s.survey->loss_is_sum;
    return WEFT_OK;
}

static WeftStatus survey_declared(const Surveyor *s, int64_t n, WeftError *error) {
    Survey *survey = s->survey, start = *survey;
    Graph *graph;
    TRY(bind_for(s, n, &graph, error));
    bool is_freed;
    TRY(try_freeing(*s, graph, n, &is_freed, error));
    if (!is_freed) {
        *survey = start;
        TRY(follow(s, &(Follower){.graph = graph, .n = n}, error));
    }
    survey->report.takes_any_batch = is_freed;
    note_what_nodes_do(survey, graph);
    return WEFT_OK;
}

static WeftStatus survey_free(const Surveyor *s, WeftError *error) {
    Follower f = {0};
    TRY(bind_twins(s, &f, error));
    note_what_nodes_do(s->survey, f.graph);
    return follow(s, &f, error);
}

WeftStatus survey_samples(const WeftProgram *program, const TrainOptions *options, const WeftFeed feeds[],
                          size_t n_feeds, int output_axes[], Survey *out, WeftError *error) {
    SCOPED_ARENA(arena);
    Surveyor s = {.program = program,
                  .options = *options,
                  .feeds = feeds,
                  .n_feeds = n_feeds,
                  .arena = &arena,
                  .output_axes = output_axes,
                  .survey = out};
    int64_t declared = 0;
    EACH (port, program->inputs)
        if (!declared && feed_named(&s, port->name))
            declared = declared_samples(options, port);
    *out = (Survey){.report = {.declared_batch = (size_t)declared, .takes_any_batch = !declared}};
    for (size_t i = 0; output_axes && i < program->results.count; i++)
        output_axes[i] = WEFT_NO_SAMPLE_AXIS;

    WeftError obstacle;
    WeftStatus status = declared ? survey_declared(&s, declared, &obstacle) : survey_free(&s, &obstacle);
    out->is_followed = status == WEFT_OK;
    if (status == WEFT_NO_MEMORY)
        return error_copy(error, &obstacle);
    if (status != WEFT_OK && !declared)
        snprintf(out->report.mixing, sizeof out->report.mixing, "its samples cannot be followed (%.250s)",
                 obstacle.message);
    return WEFT_OK;
}
