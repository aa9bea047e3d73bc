/* Decides, on the model's own graph, which initializers train. */
#include "compile/training.h"
#include <fnmatch.h>

bool only_moves_data(const Node *node) {
    static const char *const types[] = {"Identity",  "Cast",  "Reshape", "Squeeze", "Unsqueeze", "Flatten",
                                        "Transpose", "Slice", "Gather",  "Expand",  "Tile"};
    for (size_t i = 0; i < COUNT(types); i++)
        if (node_is(node, types[i]))
            return true;
    return false;
}

/* ---- Finding the weights ---- */

static bool ends_gradients(const Node *node) {
    static const char *const types[] = {"Shape",  "Size",    "Equal",       "Less",           "ArgMax",
                                        "ArgMin", "Greater", "LessOrEqual", "GreaterOrEqual", "NonZero"};
    for (size_t i = 0; i < COUNT(types); i++)
        if (node_is(node, types[i]))
            return true;
    if (!node_is(node, "Cast"))
        return false;
    int64_t to = attr_int(node, "to", WEFT_FLOAT32);
    return to < 0 || to > WEFT_NOTHING || !type_in((WeftType)to, TYPES_FLOAT);
}

/* An exporter keeps one of several equal initializers, and makes the others Identity nodes of it. */
static const Value *merged_original(const Value *value) {
    const Node *identity = producer_if(value, "Identity");
    return identity && identity->in[0]->stored && identity->in[0]->n_uses > 1 ? identity->in[0] : NULL;
}

/* By value id: whether the loss's gradient gets there. */
static void mark_reached(const Graph *graph, const Value *loss, bool *reached) {
    reached[loss->id] = true;
    EACH_NODE_REVERSED (node, graph) {
        bool is_reached = false;
        for (int i = 0; i < node->n_out; i++)
            is_reached |= node->out[i] && reached[node->out[i]->id] && !merged_original(node->out[i]);
        for (int i = 0; is_reached && !ends_gradients(node) && i < node->n_in; i++)
            if (input_takes_gradient(node, i))
                reached[node->in[i]->id] = true;
    }
}

static bool is_statistic(const Value *value) {
    EACH_USE (use, value)
        if (node_is(use->node, "BatchNormalization") && use->index >= 3)
            return true;
    return false;
}

static const Node *first_consumer(const Value *value) {
    const Node *first = NULL;
    EACH_USE (use, value)
        if (!node_is(use->node, "Identity") && (!first || use->node->id < first->id))
            first = use->node;
    const Node *behind =
        node_is(first, "Transpose") || node_is(first, "Cast") ? first_consumer(first->out[0]) : NULL;
    return behind ? behind : first;
}

static WeftStatus add_weight(WeftProgram *program, const Value *value, const bool *reached,
                             WeftError *error) {
    const Value *original = merged_original(value);
    const Stored *stored = original ? original->stored : value->stored;
    if (!stored || !type_in(stored->type, TYPES_FLOAT) || stored->shape.rank == 0 || !value->n_uses)
        return WEFT_OK;
    const Node *consumer = first_consumer(value);
    Weight weight = {{value->name, consumer ? node_label(consumer) : NULL, original ? original->name : NULL,
                      stored->type, stored->shape},
                     value,
                     stored};
    if (is_statistic(value))
        weight.about.role = WEFT_WEIGHT_STATISTIC;
    else if (!reached[value->id] || !shape_elements(&stored->shape))
        weight.about.role = WEFT_WEIGHT_UNREACHED;
    else
        TRY(recognise_constant(&weight, &weight.about.role, error));
    return ARRAY_PUSH(&program->arena, &program->train->weights, weight)
               ? WEFT_OK
               : arena_error(&program->arena, error);
}

static WeftStatus find_weights(WeftProgram *program, WeftError *error) {
    SCOPED_ARENA(scratch);
    const Graph *graph = program->model->graph;
    TrainState *train = program->train;
    bool *reached = ARENA_NEW(&scratch, bool, graph->n_values);
    if (!reached)
        return arena_error(&scratch, error);
    mark_reached(graph, graph_find(graph, train->prediction ? train->prediction : train->loss), reached);
    EACH (initializer, graph->initializers)
        TRY(add_weight(program, *initializer, reached, error));
    EACH_NODE (node, graph)
        if (node_is(node, "Identity") && node->out[0])
            TRY(add_weight(program, node->out[0], reached, error));
    EACH (weight, train->weights)
        if (!map_put(&program->arena, &train->weight_by_name, weight->about.name, weight))
            return arena_error(&program->arena, error);
    return WEFT_OK;
}

/* ---- The user's choice ---- */

typedef struct {
    char text[1024];
} Path;

/* Exporters write one scope in two ways: "encoder.layer.0" in a weight's name, "/encoder/layer.0" in a
 * node's. */
static Path as_path(const char *name) {
    Path path = {""};
    name += name[0] == '/';
    for (size_t i = 0; name[i] && i + 1 < sizeof path.text; i++)
        path.text[i] = (char)(name[i] == '.' ? '/' : name[i]);
    return path;
}

/* "/net/layer1/conv/Conv" is matched by itself and by its scopes, such as "net/layer1". */
static bool name_matches(const char *glob, const char *name) {
    return same_text(glob, name) || !fnmatch(as_path(glob).text, as_path(name).text, FNM_LEADING_DIR);
}

static bool weight_matches(const char *glob, const Weight *weight) {
    EACH_USE (use, weight->value)
        if (!node_is(use->node, "Identity") && name_matches(glob, node_label(use->node)))
            return true;
    return name_matches(glob, weight->about.name) ||
           (weight->about.consumer && name_matches(glob, weight->about.consumer));
}

static bool any_matches(const char *const *globs, size_t count, const Weight *weight) {
    for (size_t i = 0; i < count; i++)
        if (weight_matches(globs[i], weight))
            return true;
    return false;
}

static WeftStatus require_matches(const TrainState *train, const char *const *globs, size_t count,
                                  WeftError *error) {
    for (size_t i = 0; i < count; i++) {
        bool is_matched = false;
        EACH (weight, train->weights)
            is_matched |= weight_matches(globs[i], weight);
        if (is_matched)
            continue;
        const WeftWeight *first = train->weights.count ? &train->weights.items[0].about : NULL;
        if (!first || !first->consumer)
            return error_set(error, WEFT_INVALID, "'%s' matches no weight", globs[i]);
        return error_set(
            error, WEFT_INVALID,
            "'%s' matches no weight, and no node or scope that reads one; the first is '%s', of '%s'",
            globs[i], first->name, first->consumer);
    }
    return WEFT_OK;
}

static WeftWeightRole chosen_role(const TrainOptions *options, const Weight *weight) {
    WeftWeightRole role = weight->about.role;
    if (role == WEFT_WEIGHT_STATISTIC || role == WEFT_WEIGHT_UNREACHED)
        return role;
    EACH (glob, options->chosen)
        if (same_text(*glob, weight->about.name))
            role = WEFT_WEIGHT_TRAINED;
    bool is_left_out =
        options->chosen.count && !any_matches(options->chosen.items, options->chosen.count, weight);
    bool is_frozen = is_left_out || any_matches(options->frozen.items, options->frozen.count, weight);
    return role == WEFT_WEIGHT_TRAINED && is_frozen ? WEFT_WEIGHT_FROZEN : role;
}

/* ---- Variables ---- */

static WeftStatus declare_weights(WeftProgram *program, WeftError *error) {
    TrainState *train = program->train;
    EACH (weight, train->weights)
        if (is_trained(weight) || weight->about.role == WEFT_WEIGHT_STATISTIC ||
            is_watched(train, weight->about.name))
            TRY(declare_stored(program, weight->about.name, weight->stored, &weight->variable, error));

    EACH (name, train->watched)
        TRY(keep_unfolded(program, *name, error));
    return WEFT_OK;
}

/* An untied twin that stays constant would otherwise go on reading its original, as that trains. */
static WeftStatus pin_untied_twins(WeftProgram *program, WeftError *error) {
    EACH (weight, program->train->weights)
        if (weight->about.untied_from && variables_find(program->variables, weight->about.untied_from))
            TRY(declare_stored(program, weight->about.name, weight->stored, &weight->variable, error));
    return WEFT_OK;
}

WeftStatus prepare_weights(WeftProgram *program, WeftError *error) {
    const TrainOptions *options = &program->options.train;
    TRY(find_weights(program, error));
    TRY(require_matches(program->train, options->frozen.items, options->frozen.count, error));
    TRY(require_matches(program->train, options->chosen.items, options->chosen.count, error));
    EACH (weight, program->train->weights)
        weight->about.role = chosen_role(options, weight);
    TRY(declare_weights(program, error));
    return pin_untied_twins(program, error);
}

const WeftWeight *weft_program_weight(const WeftProgram *program, size_t index) {
    const TrainState *train = program->train;
    return train && index < train->weights.count ? &train->weights.items[index].about : NULL;
}
