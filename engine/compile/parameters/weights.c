/* Gives a program with a loss its weights, and a variable for each that changes. */
#include "compile/parameters/parameters.h"
#include "compile/training.h"

/* From here on the program is of the model in which each parameter is one initializer. That model keeps the
 * given one alive. A trainer compiles it again for further programs, which share its variables. */
static WeftStatus analyse(WeftProgram *program, WeftError *error) {
    TrainState *train = program->train;
    const WeftModel *given = model_as_given(program->model);
    Objective objective = {train->terms.items, train->terms.count};
    TRY(analyse_parameters(&program->arena, given, &program->options.train, objective, &train->analysis,
                           error));
    if (given != program->model)
        return WEFT_OK;
    WeftModel *model;
    TRY(model_for_training(train->analysis, &model, error));
    weft_model_free(program->model);
    program->model = model;
    return WEFT_OK;
}

static WeftStatus list_weights(WeftProgram *program, WeftError *error) {
    TrainState *train = program->train;
    const WeftWeight *about;
    for (size_t i = 0; (about = analysis_weight(train->analysis, i)); i++)
        if (!ARRAY_PUSH(&program->arena, &train->weights, (Weight){*about}))
            return arena_error(&program->arena, error);
    /* Graphs may use a name again, and only the main graph's can be a variable's. */
    EACH (weight, train->weights)
        if (!is_trained(find_weight(train, weight->about.name)) &&
            !map_put(&program->arena, &train->weight_by_name, weight->about.name, weight))
            return arena_error(&program->arena, error);
    return WEFT_OK;
}

static WeftStatus declare_weights(WeftProgram *program, WeftError *error) {
    TrainState *train = program->train;
    EACH (weight, train->weights) {
        if (!is_trained(weight) && weight->about.role != WEFT_WEIGHT_STATISTIC)
            continue;
        const Value *value = graph_find(program->model->graph, weight->about.name);
        TRY(declare_stored(program, value->name, value->stored, &weight->variable, error));
    }
    EACH (name, train->watched)
        TRY(keep_unfolded(program, *name, error));
    return WEFT_OK;
}

WeftStatus prepare_weights(WeftProgram *program, WeftError *error) {
    TRY(analyse(program, error));
    TRY(list_weights(program, error));
    return declare_weights(program, error);
}

const WeftWeight *weft_program_weight(const WeftProgram *program, size_t index) {
    const TrainState *train = program->train;
    return train && index < train->weights.count ? &train->weights.items[index].about : NULL;
}

const char *weft_program_export_note(const WeftProgram *program, size_t index) {
    return program->train && program->train->analysis ? analysis_note(program->train->analysis, index) : NULL;
}

WeftStatus weft_program_check_weights(const WeftProgram *program, WeftError *error) {
    int64_t moving = 0, most_fixed = 0, quantized = 0;
    const WeftWeight *weight, *fixed = NULL;
    bool any_trains = false;
    for (size_t i = 0; (weight = weft_program_weight(program, i)); i++) {
        int64_t elements = weight->shape.rank >= 2 ? shape_elements(&weight->shape) : 0;
        any_trains |= weight->role == WEFT_WEIGHT_TRAINED;
        moving += weight->role == WEFT_WEIGHT_TRAINED ? elements : 0;
        quantized += weight->role == WEFT_WEIGHT_QUANTIZED ? elements : 0;
        if ((weight->role == WEFT_WEIGHT_QUANTIZED || weight->role == WEFT_WEIGHT_UNREACHED) &&
            elements > most_fixed) {
            most_fixed = elements;
            fixed = weight;
        }
    }
    if (fixed && (!moving || quantized > moving))
        return error_set(error, WEFT_UNSUPPORTED, "its %smatrices would not move, such as '%s': %s",
                         fixed->role == WEFT_WEIGHT_QUANTIZED ? "quantized " : "", fixed->label,
                         fixed->reason);
    return any_trains ? WEFT_OK
                      : error_set(error, WEFT_UNSUPPORTED,
                                  "there is nothing to train: the loss depends on no parameter");
}
