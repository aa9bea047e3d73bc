/* The order of the steps. Evidence counts in this order: the user's word, the exporter's record, a tensor's
 * place in its layer and module, and last its numbers. */
#include "compile/parameters/analysis.h"

bool has_room(Analysis *a, bool allocated) {
    if (!allocated && !has_failed(a))
        arena_error(a->arena, &a->failure);
    return allocated;
}

void *analysis_copy(Analysis *a, const void *data, size_t bytes) {
    void *copy = arena_copy(a->arena, data, bytes);
    has_room(a, copy);
    return copy;
}

const char *analysis_text(Analysis *a, const char *format, ...) {
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    char *text = arena_alloc(a->arena, size, 1);
    if (text)
        vsnprintf(text, size, format, again);
    va_end(again);
    va_end(args);
    return has_room(a, text) ? text : "";
}

const char *unused_name(Analysis *a, const char *wanted) {
    const char *name = wanted;
    for (size_t number = 1; !has_failed(a) && map_get(&a->definitions, name); number++)
        name = analysis_text(a, "%s_%zu", wanted, number);
    has_room(a, map_put(a->arena, &a->definitions, name, (void *)1));
    return name;
}

StoredTensor *restore_tensor(Analysis *a, const char *label, Stored stored) {
    StoredTensor like = {.name = unused_name(a, label),
                         .stored = analysis_copy(a, &stored, sizeof stored),
                         .holder = HELD_NOWHERE};
    StoredTensor *tensor = like.stored ? analysis_copy(a, &like, sizeof like) : NULL;
    return tensor && KEEP(a, &a->tensors, tensor) ? tensor : NULL;
}

Parameter *add_parameter(Analysis *a, StoredTensor *tensor) {
    WeftWeight about = {.name = tensor->name,
                        .label = tensor->name,
                        .type = tensor->stored->type,
                        .shape = tensor->stored->shape};
    Parameter *parameter =
        analysis_copy(a, &(Parameter){.about = about, .tensor = tensor}, sizeof *parameter);
    bool is_added =
        parameter && KEEP(a, &tensor->parameters, parameter) && KEEP(a, &a->parameters, parameter);
    return is_added ? parameter : NULL;
}

/* A parameter trains if the gradient gets to any of its copies. */
static void mark_unreached(Analysis *a) {
    EACH (parameter, a->parameters)
        EACH (read, (*parameter)->reads)
            root_of(*parameter)->is_reached |=
                (*read)->is_reached && shape_elements(&(*parameter)->about.shape);
    EACH (parameter, a->parameters)
        if ((*parameter)->about.role == WEFT_WEIGHT_TRAINED && !(*parameter)->is_reached)
            give_role(*parameter, WEFT_WEIGHT_UNREACHED, "the loss has no gradient by it");
}

static Writer writer_of(const WeftModel *model) {
    if (same_text(model->summary.producer, "pytorch"))
        return WRITTEN_BY_PYTORCH;
    return same_text(model->summary.producer, "weft") ? WRITTEN_BY_BUILDER : WRITTEN_BY_ANY;
}

void find_parameters(Analysis *a) {
    static void (*const steps[])(Analysis *) = {survey_tensors, find_modules, claim_by_record,
                                                share_out_reads};
    a->writer = writer_of(a->model);
    has_room(a, read_export_record(a->arena, a->model->document->model->graph, &a->record));
    for (size_t i = 0; i < COUNT(steps) && !has_failed(a); i++)
        steps[i](a);
}

WeftStatus analyse_parameters(Arena *arena, const WeftModel *model, const TrainOptions *options,
                              Objective objective, Analysis **out, WeftError *error) {
    static void (*const steps[])(Analysis *) = {
        find_parameters, judge_by_use,   tie_copies,    tie_as_told,
        undo_folds,      mark_unreached, apply_choices, note_losses,
    };
    Analysis *a = *out = ARENA_NEW(arena, Analysis, 1);
    if (!a)
        return arena_error(arena, error);
    *a = (Analysis){.arena = arena, .model = model, .options = options, .objective = objective};
    for (size_t i = 0; i < COUNT(steps) && !has_failed(a); i++)
        steps[i](a);
    return error_copy(error, &a->failure);
}

WeftStatus label_parameters(Arena *arena, const WeftModel *model, Map *labels, WeftError *error) {
    SCOPED_ARENA(scratch);
    Analysis a = {.arena = &scratch, .model = model, .options = &(TrainOptions){0}};
    if (model->obstacles.status == WEFT_OK) /* or else its nodes may lack their inputs */
        find_parameters(&a);
    EACH (parameter, a.parameters) {
        const WeftWeight *about = &(*parameter)->about;
        if (same_text(about->name, about->label))
            continue;
        const char *label = arena_text(arena, about->label);
        if (!label || !map_put(arena, labels, about->name, label))
            return arena_error(arena, error);
    }
    return error_copy(error, &a.failure);
}

const WeftWeight *analysis_weight(const Analysis *analysis, size_t index) {
    return index < analysis->parameters.count ? &analysis->parameters.items[index]->about : NULL;
}

const char *analysis_note(const Analysis *analysis, size_t index) {
    return index < analysis->notes.count ? analysis->notes.items[index] : NULL;
}
