/* The variables that an optimizer keeps. */
#include "compile/autodiff/optimizer/update.h"
#include "compile/spreading.h"
#include "ir/numbers.h"
#include "ir/variables/storage.h"

static const char *const prefixes[N_STATES] = {"Accum___", "Accl___",  "Accl1___",
                                               "Accl2___", "Accl3___", "Step___"};

const Method *method_of(const WeftOptions *options) {
    Family family = family_of(options->train.optimizer.kind);
    return family == FAMILY_SGD ? &sgd_method : family == FAMILY_ADAM ? &adam_method : &adaptive_method;
}

static unsigned state_kept(const WeftOptions *options, const char *weight) {
    bool needs_sum = !is_sgd1(options, weight) || hyper_is_used(options, weight, WEFT_NESTEROV);
    return method_of(options)->state_kept(options, weight) | (micro_batches(options) > 1 && needs_sum)
                                                                 << ACCUM;
}

Variable *find_state(Builder *b, const WeftProgram *program, const char *weight, StateKind kind) {
    if (!(state_kept(&program->options, weight) >> kind & 1))
        return NULL;
    const char *name = arena_printf(b->graph->arena, "%s%s", prefixes[kind], weight);
    return build_check_memory(b, name) ? variables_find(program->variables, name) : NULL;
}

/* SGD1 adds the decay to its velocity a step ahead, so the velocity starts as that of the initial weight. */
static WeftStatus start_velocity(const WeftOptions *options, Variable *velocity, Variable *weight,
                                 WeftError *error) {
    double factor = (1 - hyper_setting(options, weight->name, WEFT_DAMPENING).value) *
                    hyper_setting(options, weight->name, WEFT_WEIGHT_DECAY).value *
                    hyper_setting(options, weight->name, WEFT_VELOCITY_SCALING).value;
    size_t from = weft_type_size(weight->type), to = weft_type_size(velocity->type);
    size_t total = variable_whole_bytes(weight) / from;
    double raw[1024], numbers[COUNT(raw)];
    for (size_t first = 0; factor != 0 && first < total; first += COUNT(raw)) {
        size_t count = MIN(COUNT(raw), total - first);
        TRY(variable_read_stored(weight, first * from, count * from, raw, error));
        load_doubles(weight->type, raw, 0, count, numbers);
        for (size_t i = 0; i < count; i++)
            numbers[i] *= factor;
        store_doubles(velocity->type, raw, 0, count, numbers);
        TRY(variable_write(velocity, first * to, count * to, raw, error));
    }
    return WEFT_OK;
}

/* Each replica sums its own micro batches. */
static bool give_each_replica_a_copy(WeftProgram *program, Variable *like) {
    int *copies = ARENA_NEW(&program->variables->arena, int, program->replicas);
    for (int i = 0; copies && i < program->replicas; i++)
        copies[i] = i;
    like->copies = program->replicas;
    like->copy_of_replica = copies;
    return copies;
}

/* An initializer of the state's name is where an earlier job stopped. */
static WeftStatus take_initializer(const WeftModel *model, Variable *like, const Variable *weight,
                                   WeftError *error) {
    const Value *given = graph_find(model->graph, like->name);
    Shape shape = variable_whole_shape(&(Variable){.shape = like->shape, .spread = weight->spread});
    if (given && (like->initial = given->stored) &&
        (given->stored->type != like->type || !shape_equal(&given->stored->shape, &shape)))
        return error_set(error, WEFT_INVALID, "the initializer '%s' should be %s%s", like->name,
                         weft_type_name(like->type), shape_text(&shape).text);
    return WEFT_OK;
}

static WeftStatus spread_like_weight(WeftProgram *program, Variable *state, const Variable *weight,
                                     WeftError *error) {
    const Spread *like = weight->spread;
    if (like && weft_grouping_values_returned(like->groups, like->retrieval) > 1)
        TRY(variable_group(program, state, like->groups, like->retrieval, error));
    return variable_shard(program, state, true, error);
}

static WeftStatus declare_state(WeftProgram *program, Variable *weight, StateKind kind, WeftError *error) {
    const WeftOptions *options = &program->options;
    const WeftOptimizer *optimizer = &options->train.optimizer;
    Variable like = {arena_printf(&program->arena, "%s%s", prefixes[kind], weight->name),
                     optimizer->state_type ? optimizer->state_type : weight->type, weight->shape,
                     .fill = kind == ACCL1 && optimizer->as_tensorflow};
    if (kind == STEP_COUNT)
        like = (Variable){like.name, WEFT_FLOAT32};
    if (kind == ACCL && weight->spread && weft_grouping_count(weight->spread->groups) > 1)
        return error_set(error, WEFT_UNSUPPORTED, "'%s' is grouped, so SGD's velocity must be separate",
                         weight->name);
    bool sums_micro_batches = kind == ACCUM || (kind == ACCL && micro_batches(options) > 1);
    if (!like.name || (sums_micro_batches && !give_each_replica_a_copy(program, &like)))
        return error_no_memory(error, 0);
    TRY(take_initializer(program->model, &like, weight, error));

    bool is_new = !variables_find(program->variables, like.name);
    Variable *state;
    TRY(variables_declare(program->variables, &like, &state, error));
    if (is_new && !sums_micro_batches)
        TRY(spread_like_weight(program, state, weight, error));
    if (kind != ACCUM && !ARRAY_PUSH(&program->arena, &program->train->state, state))
        return arena_error(&program->arena, error);
    return kind == ACCL && is_new && !like.initial ? start_velocity(options, state, weight, error) : WEFT_OK;
}

WeftStatus prepare_state(WeftProgram *program, WeftError *error) {
    const WeftOptions *options = &program->options;
    EACH (weight, program->train->weights) {
        if (is_trained(weight))
            TRY(variable_shard(program, weight->variable, false, error));
        for (StateKind kind = 0; is_trained(weight) && kind < N_STATES; kind++)
            if (state_kept(options, weight->about.name) >> kind & 1)
                TRY(declare_state(program, weight->variable, kind, error));
    }
    Variable *counter;
    if (options->train.optimizer.reduction == WEFT_RUNNING_MEAN && micro_batches(options) > 1)
        TRY(variables_declare(program->variables, &(Variable){MICRO_BATCH_COUNTER, WEFT_FLOAT32}, &counter,
                              error));
    return WEFT_OK;
}
