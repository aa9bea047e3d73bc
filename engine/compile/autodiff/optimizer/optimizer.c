/* Replaces each OptimizerStep with the small operators of its optimizer: reduction, the method, clipping. */
#include "compile/autodiff/optimizer/loss_scale.h"
#include "compile/autodiff/optimizer/replicas.h"
#include "compile/autodiff/optimizer/update.h"
#include "compile/passes.h"
#include "ops/collective/collective.h"
#include <weft/events.h>

/* ---- Checking ---- */

static WeftStatus check_modes(const WeftOptimizer *optimizer, WeftError *error) {
    WeftOptimizerKind kind = optimizer->kind;
    if (optimizer->as_tensorflow && kind != WEFT_RMSPROP && kind != WEFT_CENTERED_RMSPROP)
        return error_set(error, WEFT_INVALID, "only RMSProp has a TensorFlow variant");
    if (optimizer->as_pytorch && kind != WEFT_ADAMAX && kind != WEFT_LAMB)
        return error_set(error, WEFT_INVALID, "only AdaMax and Lamb have a PyTorch variant");
    if (optimizer->scales_state && family_of(kind) != FAMILY_ADAM)
        return error_set(error, WEFT_INVALID, "only the Adam family can keep the loss scale in its state");
    if (optimizer->separates_velocity && kind != WEFT_SGD)
        return error_set(error, WEFT_INVALID, "only SGD has a velocity");
    return WEFT_OK;
}

/* The first group that has the weight, or -1. */
static int clip_group_of(const TrainOptions *options, const char *weight) {
    EACH (group, options->clipping) {
        bool is_member = !group->weights;
        for (size_t i = 0; i < group->count; i++)
            is_member |= same_text(group->weights[i], weight);
        if (is_member)
            return (int)(group - options->clipping.items);
    }
    return -1;
}

static WeftStatus check_clipping(const WeftProgram *program, WeftError *error) {
    const TrainOptions *options = &program->options.train;
    EACH (group, options->clipping) {
        if (!group->weights && options->clipping.count > 1)
            return error_set(error, WEFT_INVALID, "a clipping group of all weights must be the only one");
        for (size_t i = 0; i < group->count; i++) {
            const char *name = group->weights[i];
            if (!is_trained(find_weight(program->train, name)))
                return error_set(error, WEFT_INVALID, "'%s' is to be clipped, but is no trained weight",
                                 name);
            if (clip_group_of(options, name) != group - options->clipping.items)
                return error_set(error, WEFT_INVALID, "'%s' is in two clipping groups", name);
        }
    }
    EACH (weight, program->train->weights)
        if (options->optimizer.clips_gradients && is_sgd1(&program->options, weight->about.name))
            return error_set(error, WEFT_INVALID, "clipping SGD's gradients needs a separate velocity");
    return WEFT_OK;
}

/* timm's Lamb clips unasked. */
static WeftStatus add_usual_clipping(WeftProgram *program, WeftError *error) {
    TrainOptions *options = &program->options.train;
    if (options->optimizer.kind != WEFT_LAMB || !options->optimizer.as_pytorch || options->clipping.count)
        return WEFT_OK;
    return ARRAY_PUSH(&program->arena, &options->clipping, (ClipGroup){.max_norm = 1})
               ? WEFT_OK
               : arena_error(&program->arena, error);
}

WeftStatus prepare_optimizer(WeftProgram *program, WeftError *error) {
    TRY(check_modes(&program->options.train.optimizer, error));
    TRY(add_usual_clipping(program, error));
    TRY(prepare_hypers(program, error));
    TRY(check_clipping(program, error));
    TRY(prepare_loss_scale(program, error));
    return prepare_state(program, error);
}

/* ---- What the methods share ---- */

Value *overwrite(const Update *u, const char *type, Values inputs, Attrs attrs) {
    Value *in[MOST_MEMBER_INPUTS] = {[GATE_INPUT] = u->gate};
    copy_bytes(in, inputs.items, (size_t)inputs.count * sizeof(Value *));
    return build(u->b, type, (Values){in, u->gate ? MOST_MEMBER_INPUTS : inputs.count}, attrs);
}

Value *accumulate(Update *u, StateKind state, Value *x, AccumulateKind kind, Value *factor) {
    return u->state[state] =
               overwrite(u, "Accumulate", INPUTS(u->state[state], x, factor), ATTRS(int_attr("kind", kind)));
}

static bool keeps_running_mean(const Update *u) {
    return u->optimizer->reduction == WEFT_RUNNING_MEAN && !is_sgd1(&u->program->options, u->name);
}

static Value *micro_batch_counter(Builder *b, const WeftProgram *program) {
    return variable_value(b, variables_find(program->variables, MICRO_BATCH_COUNTER));
}

void reduce_gradient(Update *u) {
    Builder *b = u->b;
    bool is_running = keeps_running_mean(u);
    if (!u->state[ACCUM]) {
        u->x = over_replicas(b, u->x, u->weight, is_running ? OVER_MEAN : OVER_SUM);
        return;
    }
    b->placement.once_per_update = false;
    if (is_running)
        accumulate(u, ACCUM, u->x, ACCUMULATE_MEAN, micro_batch_counter(b, u->program));
    else
        accumulate(u, ACCUM, u->x, ACCUMULATE_ADD, NULL);
    b->placement.once_per_update = true;
    u->x = over_replicas(b, u->state[ACCUM], u->weight, is_running ? OVER_MEAN : OVER_SUM);
}

Value *unscaled_gradient(Update *u, Value *factor, Value *decay) {
    Builder *b = u->b;
    Value *x = op_cast(b, u->x, u->state[ACCL1]->type);
    double number;
    if (is_uniform(factor, &number))
        x = build(b, "ai.graphcore:Scale", INPUTS(x), ATTRS(float_attr("scale", number)));
    else
        x = op_mul(b, x, op_cast(b, factor, x->type));
    if (!u->optimizer->adds_decay_to_gradient || !uses(u, WEFT_WEIGHT_DECAY))
        return x;
    Value *weight = op_cast(b, u->weight, x->type);
    if (is_uniform(decay, &number))
        return build(b, "ai.graphcore:ScaledAdd", INPUTS(x, weight), ATTRS(float_attr("scale1", number)));
    return build(b, "ai.graphcore:ScaledAdd", INPUTS(x, weight, NULL, op_cast(b, decay, x->type)), NO_ATTRS);
}

/* ---- One weight ---- */

static void stand_at(Builder *b, Node *step) {
    builder_replace(b, step);
    b->tags.updated = step->in[0]->variable;
}

static Update start_update(Compilation *c, Node *step) {
    Builder *b = &c->builder;
    Update u = {.b = b,
                .program = c->program,
                .optimizer = &c->options->train.optimizer,
                .name = step->in[0]->variable->name,
                .step = step,
                .weight = step->in[0],
                .x = step->in[1]};
    stand_at(b, step);
    for (StateKind kind = 0; kind < N_STATES; kind++) {
        Variable *state = find_state(b, c->program, u.name, kind);
        u.state[kind] = state ? variable_value(b, state) : NULL;
    }
    bool divides = u.optimizer->reduction != WEFT_SUM && !keeps_running_mean(&u);
    double parts = divides ? (double)micro_batches(c->options) * b->replicas : 1;
    u.unscale = op_div(b, scalar(b, WEFT_FLOAT64, 1 / parts), hyper(&u, WEFT_LOSS_SCALE));
    if (!is_sgd1(c->options, u.name))
        reduce_gradient(&u);
    return u;
}

/* Goes on with an update at the end of the graph, after something that all weights contribute to. */
static void return_to(const Update *u) {
    stand_at(u->b, u->step);
    u->b->before = NULL;
    u->b->placement.once_per_update = micro_batches(&u->program->options) > 1;
}

static void finish_update(Update *u, const Method *method) {
    Builder *b = u->b;
    name_value(b, as_model_has_it(b, method->finish(u), u->weight),
               arena_printf(b->graph->arena, UPDATED_PREFIX "%s", u->name));
    /* Each replica clears its own accumulator, so that must not be fused with the update that they share. */
    if (b->replicas > 1)
        b->tags.updated = NULL;
    if (u->state[ACCUM])
        op_unary(b, "AccumulatorZero", u->state[ACCUM]);
    graph_remove(b->graph, u->step);
}

/* ---- Clipping: x * max_norm / max(norm, max_norm) ---- */

typedef struct {
    ARRAY(Update) updates;
    ARRAY(Value *) squares;
} Group;

static bool clips_gradients(const WeftOptimizer *optimizer) {
    return optimizer->clips_gradients || family_of(optimizer->kind) == FAMILY_ADAPTIVE;
}

static void join_group(Update *u, Group *group) {
    Builder *b = u->b;
    Value *x = type_in(u->x->type, TYPES_HALF) ? op_cast(b, u->x, WEFT_FLOAT32) : u->x;
    Value *square = op_cast(b, op_reduce_all(b, "ReduceSumSquare", x), WEFT_FLOAT64);
    build_check_memory(b, ARRAY_PUSH(b->graph->arena, &group->updates, *u) &&
                              ARRAY_PUSH(b->graph->arena, &group->squares, square));
}

static Value *sum_of_squares(Compilation *c, const Group *group) {
    builder_append(&c->builder, ROLE_OPTIMIZER);
    c->builder.placement.once_per_update = micro_batches(c->options) > 1;
    return build(&c->builder, "Sum", (Values){group->squares.items, (int)group->squares.count}, NO_ATTRS);
}

static void clip_and_finish(Compilation *c, const Group *group, size_t index) {
    Builder *b = &c->builder;
    const Method *method = method_of(c->options);
    bool is_raw = clips_gradients(&c->options->train.optimizer);
    Value *norm = op_unary(b, "Sqrt", sum_of_squares(c, group));
    if (is_raw)
        norm = op_mul(b, norm, group->updates.items[0].unscale);
    name_value(b, norm, arena_printf(b->graph->arena, "GlobalNorm___%zu", index));
    Value *limit = scalar_like(b, norm, c->options->train.clipping.items[index].max_norm);
    Value *factor = op_div(b, limit, op_binary(b, "Max", norm, limit));
    EACH (u, group->updates) {
        return_to(u);
        u->x = op_mul(b, u->x, op_cast(b, factor, u->x->type));
        if (is_raw)
            method->begin(u);
        finish_update(u, method);
    }
}

/* ---- All weights ---- */

static void count_micro_batches(Compilation *c) {
    Builder *b = &c->builder;
    builder_append(b, ROLE_OPTIMIZER);
    Value *counter = micro_batch_counter(b, c->program);
    counter = build(b, "Accumulate", INPUTS(counter, scalar_like(b, counter, 1)),
                    ATTRS(int_attr("kind", ACCUMULATE_ADD)));
    b->placement.once_per_update = true;
    op_unary(b, "AccumulatorZero", counter);
}

/* From the reduced gradient to the end, or as far as clipping. */
static void go_on(Update *u, Group clipped[]) {
    const Method *method = method_of(&u->program->options);
    if (u->state[STEP_COUNT])
        accumulate(u, STEP_COUNT, scalar(u->b, WEFT_FLOAT32, 1), ACCUMULATE_ADD, NULL);
    int group = clip_group_of(&u->program->options.train, u->name);
    if (group < 0 || !clips_gradients(u->optimizer))
        method->begin(u);
    if (group < 0)
        finish_update(u, method);
    else
        join_group(u, &clipped[group]);
}

static void go_on_if_finite(Compilation *c, const Group *all, Group clipped[]) {
    Value *is_finite = judge_gradients(&c->builder, c->program, sum_of_squares(c, all));
    EACH (u, all->updates) {
        u->gate = is_finite;
        return_to(u);
        go_on(u, clipped);
    }
}

static bool wants_gradient_norm(const WeftOptions *options) {
    EACH (anchor, options->anchors)
        if (same_text(*anchor, WEFT_GRADIENT_NORM))
            return true;
    return false;
}

/* The group whose squares are those of all the gradients anyway, or NULL. */
static Group *group_of_all(const TrainOptions *options, Group *judged, Group clipped[]) {
    bool clips_all = options->clipping.count && !options->clipping.items[0].weights;
    return options->optimizer.adapts_loss_scale                ? judged
           : clips_all && clips_gradients(&options->optimizer) ? clipped
                                                               : NULL;
}

static void name_gradient_norm(Compilation *c, const Group *all) {
    Builder *b = &c->builder;
    EACH (u, all->updates)
        if (is_sgd1(c->options, u->name) && (b->replicas > 1 || micro_batches(c->options) > 1))
            build_fail(b, "the norm of SGD's gradients over several parts needs a separate velocity");
    Value *norm = op_unary(b, "Sqrt", sum_of_squares(c, all));
    name_value(b, op_mul(b, norm, all->updates.items[0].unscale), WEFT_GRADIENT_NORM);
}

void build_optimizer(Compilation *c) {
    if (!c->is_whole || !has_optimizer(c->options))
        return;
    Builder *b = &c->builder;
    const TrainOptions *options = &c->options->train;
    Group all = {0}, *groups = BUILD_NEW(b, Group, options->clipping.count);
    Group own = {0}, *measured = group_of_all(options, &all, groups);
    measured = !wants_gradient_norm(c->options) ? NULL : measured ? measured : &own;
    for (Node *node = c->graph->first; node && !build_failed(b); node = node_following(node)) {
        if (!node_is(node, "OptimizerStep"))
            continue;
        Update u = start_update(c, node);
        if (build_failed(b))
            return;
        if (measured == &own)
            join_group(&u, &own);
        if (options->optimizer.adapts_loss_scale)
            join_group(&u, &all);
        else
            go_on(&u, groups);
    }
    if (measured && measured->updates.count && !build_failed(b))
        name_gradient_norm(c, measured);
    if (all.updates.count && !build_failed(b))
        go_on_if_finite(c, &all, groups);
    for (size_t i = 0; i < options->clipping.count && !build_failed(b); i++)
        if (groups[i].updates.count)
            clip_and_finish(c, &groups[i], i);
    if (options->optimizer.reduction == WEFT_RUNNING_MEAN && micro_batches(c->options) > 1)
        count_micro_batches(c);
}
