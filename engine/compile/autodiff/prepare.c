/* Shapes a program for training: its mode, inputs, results and variables. */
#include "compile/autodiff/quotients.h"
#include "compile/training.h"

/* An update below half of a 16-bit weight's last place would be lost, as most are in fine-tuning. */
static bool keeps_master_copy(const WeftProgram *program, const char *name, WeftType type) {
    return type_in(type, TYPES_HALF) && has_optimizer(&program->options) && program->train &&
           program->options.train.optimizer.state_type == WEFT_FLOAT32 &&
           is_trained(find_weight(program->train, name));
}

WeftStatus declare_stored(WeftProgram *program, const char *name, const Stored *stored, Variable **out,
                          WeftError *error) {
    WeftType type = keeps_master_copy(program, name, stored->type) ? WEFT_FLOAT32 : stored->type;
    Variable like = {.name = name, .type = type, .shape = stored->shape, .initial = stored};
    return variables_declare(program->variables, &like, out, error);
}

WeftStatus keep_unfolded(WeftProgram *program, const char *name, WeftError *error) {
    const Value *value = graph_find(program->model->graph, name);
    Variable *variable;
    return value && value->stored ? declare_stored(program, value->name, value->stored, &variable, error)
                                  : WEFT_OK;
}

static void free_declared_batch(WeftProgram *program) {
    EACH (port, program->inputs)
        if (declared_samples(&program->options.train, port))
            port->shape.dims[sample_axis_of(&program->options.train, port->name)] = -1;
}

/* An initializer that the model itself overwrites keeps its new contents, with or without a loss. */
static WeftStatus declare_overwritten(WeftProgram *program, WeftError *error) {
    EACH_NODE (node, program->model->graph) {
        if (node_is(node, "CopyVarUpdate"))
            TRY(keep_unfolded(program, node->in[0]->name, error));
        Ints modified = node_is(node, "Call") ? attr_ints(node, "modifiedInputs") : (Ints){0};
        for (const int64_t *index = modified.items; index && index < modified.items + modified.count;
             index++) {
            if (*index < 0 || *index >= node->n_in - node->n_captured || !node->in[*index])
                return node_blame(node,
                                  error_set(error, WEFT_INVALID,
                                            "modifiedInputs has %lld, which is none of its inputs",
                                            (long long)*index),
                                  error);
            TRY(keep_unfolded(program, node->in[*index]->name, error));
        }
    }
    return WEFT_OK;
}

/* ONNX's Gradient operator needs the same as a loss does. */
static WeftStatus prepare_gradient_nodes(WeftProgram *program, WeftError *error) {
    EACH_NODE (node, program->model->graph) {
        const Attr *xs = node_is(node, "Gradient") ? attrs_find(node->attrs, "xs", ATTR_TEXTS) : NULL;
        program->needs_one_graph |= xs != NULL;
        for (int i = 0; xs && i < xs->count; i++)
            TRY(keep_unfolded(program, xs->texts[i], error));
    }
    return WEFT_OK;
}

static WeftStatus refuse_reserved_name(const char *name, WeftError *error) {
    static const char *const prefixes[] = {GRADIENT_PREFIX, UPDATED_PREFIX, LOSS_PREFIX, "Accum___",
                                           "Accl___",       "Accl1___",     "Accl2___",  "Accl3___",
                                           "Step___",       "GlobalNorm___"};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (strstr(name, prefixes[i]))
            return error_set(error, WEFT_INVALID, "the name '%s' contains '%s', which training reserves",
                             name, prefixes[i]);
    return WEFT_OK;
}

static WeftStatus refuse_reserved_names(const WeftModel *model, WeftError *error) {
    EACH (port, model->inputs)
        if (!port->has_default)
            TRY(refuse_reserved_name(port->name, error));
    EACH (port, model->outputs)
        TRY(refuse_reserved_name(port->name, error));
    return WEFT_OK;
}

static WeftStatus find_watched(WeftProgram *program, WeftError *error) {
    EACH (anchor, program->options.anchors)
        if (starts_with(*anchor, GRADIENT_PREFIX) &&
            !ARRAY_PUSH(&program->arena, &program->train->watched, *anchor + strlen(GRADIENT_PREFIX)))
            return arena_error(&program->arena, error);
    return WEFT_OK;
}

/* A step that updates or scores has no use for the model's outputs, which may be large. */
static WeftStatus choose_results(WeftProgram *program, WeftError *error) {
    const TrainOptions *options = &program->options.train;
    if (options->is_scoring || has_optimizer(&program->options))
        program->results.count = 0;
    if (options->scores_terms || options->only_counts)
        TRY(program_add_result(program, QUOTIENT_COUNTS, error));
    if (options->only_counts)
        return WEFT_OK;
    if (options->scores_terms)
        TRY(program_add_result(program, QUOTIENT_TERMS, error));
    TRY(program_add_result(program, program->train->loss, error));
    if (options->is_scoring) {
        TRY(program_add_result(program, SCORED_VALUES, error));
        TRY(program_add_result(program, SCORED_TARGETS, error));
        TRY(program_add_result(program, SCORED_LABELS, error));
        return program_add_result(program, SCORED_PREDICTIONS, error);
    }
    EACH (anchor, program->options.anchors)
        TRY(program_add_result(program, *anchor, error));
    EACH (weight, program->train->weights) {
        if (!options->anchors_gradients || !is_trained(weight))
            continue;
        const char *name = arena_printf(&program->arena, GRADIENT_PREFIX "%s", weight->about.name);
        TRY(name ? program_add_result(program, name, error) : arena_error(&program->arena, error));
    }
    return WEFT_OK;
}

static bool add_part_inputs(WeftProgram *program) {
    const WeftOptions *options = &program->options;
    bool is_cut = micro_batches(options) > 1 || program->global_replicas > 1;
    if (!options->train.is_in_trainer || !has_optimizer(options) || !is_cut)
        return true;
    return ARRAY_PUSH(&program->arena, &program->inputs, (WeftPort){WEFT_SHARE_INPUT, WEFT_FLOAT64}) &&
           ARRAY_PUSH(&program->arena, &program->inputs,
                      (WeftPort){WEFT_DIVISORS_INPUT, WEFT_FLOAT64, {1, {-1}}});
}

static WeftStatus refuse_without_optimizer(const TrainOptions *options, WeftError *error) {
    const char *what = options->optimizer.accumulation > 1 ? "accumulating gradients"
                       : options->hypers.count             ? "a hyper-parameter"
                       : options->clipping.count           ? "clipping"
                                                           : NULL;
    return what ? error_set(error, WEFT_INVALID, "%s needs an optimizer", what) : WEFT_OK;
}

static WeftStatus refuse_without_loss(const TrainOptions *options, WeftError *error) {
    const WeftLossSettings *settings = &options->loss_settings;
    if (options->added_losses.count || settings->class_weights.count || settings->positive_weights.count ||
        settings->label_smoothing != 0 || settings->huber_delta != 0 || settings->temperature != 0)
        return error_set(error, WEFT_INVALID, "a loss's settings and further terms need a loss");
    const char *what = options->optimizer.kind ? "an optimizer"
                       : options->frozen.count || options->chosen.count || options->added.count ||
                               options->untied.count || options->ties.count
                           ? "choosing weights"
                       : options->anchors_gradients    ? "anchoring gradients"
                       : options->forces_training_mode ? "training mode"
                                                       : NULL;
    return what ? error_set(error, WEFT_INVALID, "%s needs a loss", what) : WEFT_OK;
}

WeftStatus train_prepare(WeftProgram *program, WeftError *error) {
    const TrainOptions *options = &program->options.train;
    if (options->variables) {
        variables_release(program->variables);
        program->variables = variables_retain(options->variables);
    }
    if (options->frees_batch)
        free_declared_batch(program);
    TRY(declare_overwritten(program, error));
    TRY(prepare_gradient_nodes(program, error));
    if (!options->optimizer.kind)
        TRY(refuse_without_optimizer(options, error));
    if (!options->loss)
        return refuse_without_loss(options, error);

    if (!(program->train = ARENA_NEW(&program->arena, TrainState, 1)))
        return arena_error(&program->arena, error);
    program->needs_one_graph = true;
    if (options->is_scoring)
        program->mode = MODE_INFERENCE;
    else if (options->forces_training_mode && options->keeps_modes)
        return error_set(error, WEFT_INVALID,
                         "training mode and keeping the model's modes exclude each other");
    else if (options->forces_training_mode || (options->optimizer.kind && !options->keeps_modes))
        program->mode = MODE_TRAINING;
    TRY(refuse_reserved_names(program->model, error));
    TRY(prepare_loss(program, error));
    if (!options->is_scoring) {
        TRY(find_watched(program, error));
        TRY(prepare_weights(program, error));
    }
    if (has_optimizer(&program->options))
        TRY(prepare_optimizer(program, error));
    TRY(choose_results(program, error));
    return add_part_inputs(program) ? WEFT_OK : arena_error(&program->arena, error);
}
