/* A program's loss is a weighted sum of terms: tensors of the model, and built-in losses on its predictions.
 */
#include "compile/losses/losses.h"
#include "compile/passes.h"
#include "ir/widening.h"

/* ---- Targets ---- */

static WeftPort *input_named(const WeftProgram *program, const char *name) {
    EACH (port, program->inputs)
        if (same_text(port->name, name))
            return port;
    return NULL;
}

/* The first term's target is always an input of its own. Others may share that, or take a tensor of the
 * model. */
static WeftStatus declare_target(WeftProgram *program, const char *named, WeftType type, LossTerm *term,
                                 WeftError *error) {
    term->target = !program->train->terms.count ? weft_model_target_name(program->model)
                   : named                      ? named
                           : arena_printf(&program->arena, "target_%s", term->prediction);
    if (!term->target)
        return arena_error(&program->arena, error);
    term->is_fed = !graph_find(program->model->graph, term->target);
    if (!term->is_fed || input_named(program, term->target))
        return WEFT_OK;
    bool takes_labels = term->def->kind == WEFT_LOSS_OF_CLASSES;
    WeftPort port = {
        term->target, takes_labels ? WEFT_INT64 : type, {.rank = -1}, .takes_floats = takes_labels};
    return ARRAY_PUSH(&program->arena, &program->inputs, port) ? WEFT_OK
                                                               : arena_error(&program->arena, error);
}

/* ---- Pairs. Each input of the program is [pairs, 2, ...], and the model gets it as [2 pairs, ...]. ---- */

static bool is_paired(const WeftPort *port) {
    return !port->has_default && !port->is_sequence && !port->is_optional && port->shape.rank != 0;
}

static WeftStatus pair_port(WeftPort *port, WeftError *error) {
    Shape *shape = &port->shape;
    if (shape->rank < 0)
        return WEFT_OK;
    if (shape->rank == MAX_RANK || (shape->dims[0] > 0 && shape->dims[0] % 2))
        return error_set(error, WEFT_UNSUPPORTED,
                         "input '%s' is %s, which cannot hold pairs: export the model with a free first axis",
                         port->name, shape_text(shape).text);
    for (int axis = shape->rank++; axis > 1; axis--) {
        shape->dims[axis] = shape->dims[axis - 1];
        port->dim_names[axis] = port->dim_names[axis - 1];
    }
    shape->dims[0] = shape->dims[0] < 0 ? -1 : shape->dims[0] / 2;
    shape->dims[1] = 2;
    port->dim_names[1] = NULL;
    return WEFT_OK;
}

static WeftStatus pair_inputs(WeftProgram *program, WeftError *error) {
    if (program->train->terms.count)
        return error_set(error, WEFT_INVALID, "a loss of pairs must be the first term");
    EACH (port, program->inputs)
        if (is_paired(port))
            TRY(pair_port(port, error));
    return WEFT_OK;
}

static bool holds_pairs(const WeftProgram *program, const char *name) {
    bool has_pairs = program->train && loss_kind_of(program->train->terms.items) == WEFT_LOSS_OF_PAIRS;
    const WeftPort *port = has_pairs ? input_named(program, name) : NULL;
    return port && is_paired(port);
}

void refuse_pairs_on_host(Builder *b, const WeftProgram *program, const Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && holds_pairs(program, node->in[i]->name))
            build_unsupported(b, "node '%s' (%s) cannot take pairs straight from an input", node_label(node),
                              node->type);
}

Value *pair_rows(Builder *b, const WeftProgram *program, const char *name, Value *input) {
    if (!holds_pairs(program, name) || build_failed(b))
        return input;
    Shape shape = input->shape;
    if (shape.rank < 2 || shape.dims[1] != 2)
        return build_fail(b, "input '%s' is %s, but pairs need a second axis of 2", name,
                          shape_text(&shape).text);
    shape.dims[1] *= shape.dims[0];
    memmove(shape.dims, shape.dims + 1, (size_t)--shape.rank * sizeof *shape.dims);
    return op_reshape(b, input, shape);
}

/* ---- Preparing ---- */

static WeftStatus refuse_name(WeftProgram *program, const char *name, WeftError *error) {
    const char *names = weft_loss_name(0);
    for (size_t i = 1; names && weft_loss_name(i); i++)
        names = arena_printf(&program->arena, "%s, %s", names, weft_loss_name(i));
    if (!names)
        return arena_error(&program->arena, error);
    return error_set(error, WEFT_INVALID, "the loss '%s' is neither a tensor of the model nor one of %s",
                     name, names);
}

static WeftStatus prepare_built_in(WeftProgram *program, const LossWish *wish, LossTerm *term,
                                   WeftError *error) {
    const Graph *graph = program->model->graph;
    if (!wish->prediction && !graph->results.count)
        return error_set(error, WEFT_INVALID,
                         "the model has no output, so the loss needs a named prediction");
    term->prediction = wish->prediction ? wish->prediction : graph->results.items[0].name;
    const Value *prediction = graph_find(graph, term->prediction);
    if (!prediction)
        return error_set(error, WEFT_INVALID, "the prediction '%s' is no tensor of the model",
                         term->prediction);
    term->activation = hidden_activation(term->def, prediction);
    return term->def->kind == WEFT_LOSS_OF_PAIRS
               ? pair_inputs(program, error)
               : declare_target(program, wish->target, prediction->type, term, error);
}

static WeftStatus add_term(WeftProgram *program, const LossWish *wish, WeftError *error) {
    bool is_in_model = graph_find(program->model->graph, wish->loss),
         compares = wish->prediction || wish->target;
    LossTerm term = {
        .def = is_in_model && !compares ? NULL : find_loss(wish->loss),
        .prediction = wish->loss,
        .weight = wish->weight,
    };
    if (term.def)
        TRY(prepare_built_in(program, wish, &term, error));
    else if (!is_in_model)
        return refuse_name(program, wish->loss, error);
    else if (compares)
        return error_set(error, WEFT_INVALID, "only a built-in loss takes a prediction");
    return ARRAY_PUSH(&program->arena, &program->train->terms, term) ? WEFT_OK
                                                                     : arena_error(&program->arena, error);
}

static WeftStatus refuse_idle_settings(const TrainState *train, const TrainOptions *options,
                                       WeftError *error) {
    const WeftLossSettings *given = &options->loss_settings;
    const unsigned of_first_only = TAKES_CLASS_WEIGHTS | TAKES_POSITIVE_WEIGHTS;
    const struct {
        unsigned bit;
        bool is_given;
        const char *what;
    } settings[] = {
        {TAKES_IGNORE_INDEX, options->has_ignore_index, "index to ignore"},
        {TAKES_CLASS_WEIGHTS, given->class_weights.count > 0, "class weights"},
        {TAKES_POSITIVE_WEIGHTS, given->positive_weights.count > 0, "positive weights"},
        {TAKES_SMOOTHING, given->label_smoothing != 0, "label smoothing"},
        {TAKES_DELTA, given->huber_delta != 0, "delta"},
        {TAKES_TEMPERATURE, given->temperature != 0, "temperature"},
    };
    unsigned taken = 0;
    EACH (term, train->terms)
        if (term->def)
            taken |= term == train->terms.items ? term->def->takes : term->def->takes & ~of_first_only;
    for (size_t i = 0; i < COUNT(settings); i++)
        if (settings[i].is_given && !(taken & settings[i].bit))
            return error_set(error, WEFT_INVALID, "the loss '%s' takes no %s", options->loss,
                             settings[i].what);
    return WEFT_OK;
}

WeftStatus prepare_loss(WeftProgram *program, WeftError *error) {
    const TrainOptions *options = &program->options.train;
    TrainState *train = program->train;
    TRY(add_term(program, &(LossWish){.loss = options->loss, .prediction = options->prediction, .weight = 1},
                 error));
    EACH (wish, options->added_losses)
        TRY(add_term(program, wish, error));
    train->ignore_index = options->has_ignore_index ? options->ignore_index : -100;
    train->loss = train->terms.count == 1 && !train->terms.items[0].def ? options->loss
                  : graph_find(program->model->graph, "loss")           ? LOSS_PREFIX "loss"
                                                                        : "loss";
    return refuse_idle_settings(train, options, error);
}

WeftLossKind loss_kind_of(const LossTerm *term) {
    return term->def ? term->def->kind : WEFT_LOSS_OF_MODEL;
}

static const char *with_weights(Arena *arena, const char *text, const char *what, WeftLossWeights weights) {
    Hash hash = hash_bytes((Hash){0}, weights.values, weights.count * sizeof *weights.values);
    return text && weights.count ? arena_printf(arena, "%s, %s %08x", text, what, (unsigned)hash.low) : text;
}

static const char *with_number(Arena *arena, const char *text, const char *what, double number) {
    return text && number != 0 ? arena_printf(arena, "%s, %s %.9g", text, what, number) : text;
}

const char *describe_loss(const WeftProgram *program, Arena *arena) {
    const TrainState *train = program->train;
    const WeftLossSettings *settings = &program->options.train.loss_settings;
    const char *text = arena_printf(arena, "prediction %s, ignoring label %lld",
                                    train->terms.items[0].prediction, (long long)train->ignore_index);
    for (const LossTerm *term = train->terms.items + 1;
         text && term < train->terms.items + train->terms.count; term++)
        text = arena_printf(arena, "%s, plus %.9g*%s(%s,%s)", text, term->weight,
                            term->def ? term->def->name : "", term->prediction,
                            term->target ? term->target : "");
    text = with_weights(arena, text, "class weights", settings->class_weights);
    text = with_weights(arena, text, "positive weights", settings->positive_weights);
    text = with_number(arena, text, "smoothing", settings->label_smoothing);
    text = with_number(arena, text, "delta", settings->huber_delta);
    return with_number(arena, text, "temperature", settings->temperature);
}

const char *weft_model_target_name(const WeftModel *model) {
    return graph_find(model->graph, "target") ? LOSS_PREFIX "target" : "target";
}

const char *weft_program_loss_name(const WeftProgram *program) {
    return program->train ? program->train->loss : NULL;
}

const char *weft_program_target_name(const WeftProgram *program) {
    return program->train ? program->train->terms.items[0].target : NULL;
}

const char *weft_program_added_target(const WeftProgram *program, size_t index) {
    const WeftPort *port = program->inputs.items + program->model->inputs.count;
    for (; program->train && port < program->inputs.items + program->inputs.count; port++) {
        bool is_target = false;
        EACH (term, program->train->terms)
            is_target |= same_text(term->target, port->name);
        if (is_target && !same_text(port->name, weft_program_target_name(program)) && index-- == 0)
            return port->name;
    }
    return NULL;
}

const char *weft_program_hidden_logits(const WeftProgram *program) {
    const Node *activation = program->train ? program->train->terms.items[0].activation : NULL;
    return activation ? activation->in[0]->name : NULL;
}

/* ---- Attaching ---- */

static Value *build_term(Builder *b, const WeftProgram *program, const LossTerm *term, Operands *x) {
    if (term->def) {
        *x = bind_operands(b, program, term);
        return build_failed(b) ? build_nothing(b) : term->def->formula(b, x);
    }
    Value *loss = graph_find(b->graph, term->prediction);
    if (!loss || !type_in(loss->type, TYPES_FLOAT))
        return build_fail(b, "the loss '%s' is not a floating-point tensor", term->prediction);
    if (value_elements(loss) != 1)
        return build_fail(b, "the loss '%s' must have one element, but is %s", term->prediction,
                          shape_text(&loss->shape).text);
    return program->train->terms.count == 1 ? loss : op_reshape(b, op_widened(b, loss), SCALAR_SHAPE);
}

void attach_loss(Compilation *c) {
    const TrainState *train = c->program->train;
    Builder *b = &c->builder;
    if (!train || !c->is_whole)
        return;
    builder_append(b, ROLE_FORWARD);
    b->name = train->loss;
    Operands first = {0};
    Value *loss = build_term(b, c->program, train->terms.items, &first);
    if (c->options->train.is_scoring && !build_failed(b))
        add_scores(b, train->terms.items, &first);
    for (size_t i = 1; i < train->terms.count && !build_failed(b); i++) {
        Value *term = build_term(b, c->program, &train->terms.items[i], &(Operands){0});
        loss = op_add(b, loss, op_times(b, op_cast(b, term, loss->type), train->terms.items[i].weight));
    }
    name_value(b, loss, train->loss);
}
