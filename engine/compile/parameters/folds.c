/* An exporter computes ahead whatever depends on parameters alone, and stores the result in their place.
 * Training that is another thing: each sample of a fixed batch would get a class token of its own, and a
 * temperature would take steps that were meant for its logarithm. Where the fold can be undone, it is. */
#include "compile/parameters/analysis.h"

#include "ir/numbers.h"
#include "onnx/tensors.h"
#include <math.h>

static double negate(double x) {
    return -x;
}

static double invert(double x) {
    return 1 / x;
}

static double square(double x) {
    return x * x;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double logit(double y) {
    return log(y / (1 - y));
}

static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double undo_softplus(double y) {
    return y + log(-expm1(-y));
}

static const Function functions[] = {
    {"exp", "Exp", exp, log},
    {"log", "Log", log, exp},
    {"neg", "Neg", negate, negate},
    {"reciprocal", "Reciprocal", invert, invert},
    {"sqrt", "Sqrt", sqrt, square},
    {"tanh", "Tanh", tanh, atanh},
    {"sigmoid", "Sigmoid", sigmoid, logit},
    {"softplus", "Softplus", softplus, undo_softplus},
};

/* Steps after which a result takes the same gradient as the parameter, and those that only make indices. */
static const char *const harmless[] = {
    "val",          "t",
    "transpose",    "permute",
    "view",         "_unsafe_view",
    "reshape",      "flatten",
    "squeeze",      "unsqueeze",
    "slice",        "select",
    "split",        "split_with_sizes",
    "chunk",        "getitem",
    "cat",          "stack",
    "clone",        "alias",
    "_to_copy",     "to",
    "type_as",      "convert_element_type_default",
    "add",          "arange",
    "zeros",        "scalar_tensor_default",
    "sym_size_int",
};

/* These may give one element several times. */
static const char *const repeating[] = {"expand", "repeat", "embedding", "index", "gather", "index_select"};

static bool has_any_stem(const char *name, const char *const *stems, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (has_stem(name, stems[i]))
            return true;
    return false;
}

/* What the record says was folded into a tensor. */
typedef struct {
    View view;
    bool may_repeat, is_opaque;
} Fold;

static void add_step(Fold *fold, const char *step) {
    const Function **slots = fold->view.functions;
    for (const Function *function = functions; function < functions + COUNT(functions); function++)
        if (has_stem(step, function->stem)) {
            fold->is_opaque |= slots[1] != NULL;
            slots[slots[0] != NULL] = function;
            return;
        }
    bool repeats = has_any_stem(step, repeating, COUNT(repeating));
    fold->may_repeat |= repeats;
    fold->is_opaque |= !repeats && !has_any_stem(step, harmless, COUNT(harmless));
}

/* The record lists the steps by the alphabet, and the tensor bears the name of the last. */
static Fold fold_of(Analysis *a, const Parameter *parameter) {
    Fold fold = {0};
    Names steps = folded_from(a, parameter->tensor);
    EACH (step, steps)
        if (!map_get(&a->record.by_target, *step))
            add_step(&fold, *step);
    fold.is_opaque |= fold.view.functions[1] != NULL; /* in unknown order */
    if (steps.count)
        add_step(&fold, parameter->tensor->name);
    return fold;
}

/* ---- Repeats ---- */

static bool repeats_along(const Stored *stored, int axis) {
    size_t slice =
        (size_t)shape_product(&stored->shape, axis + 1, stored->shape.rank) * weft_type_size(stored->type);
    size_t length = (size_t)stored->shape.dims[axis];
    for (const char *at = stored->data; at < (const char *)stored->data + stored_bytes(stored);
         at += length * slice)
        if (memcmp(at, at + slice, (length - 1) * slice) != 0)
            return false;
    return length > 1;
}

static bool keep_first_along(Analysis *a, Stored *stored, int axis) {
    size_t slice =
        (size_t)shape_product(&stored->shape, axis + 1, stored->shape.rank) * weft_type_size(stored->type);
    size_t length = (size_t)stored->shape.dims[axis], count = (size_t)shape_product(&stored->shape, 0, axis);
    char *data = arena_alloc(a->arena, count, slice);
    if (!has_room(a, data))
        return false;
    for (size_t i = 0; i < count; i++)
        memcpy(data + i * slice, (const char *)stored->data + i * length * slice, slice);
    stored->data = data;
    stored->shape.dims[axis] = 1;
    return true;
}

static bool is_fixed_batch(const WeftModel *model, int64_t length) {
    EACH (input, model->inputs)
        if (!input->has_default && input->shape.rank > 0 && input->shape.dims[0] == length)
            return length > 1;
    return false;
}

/* A tensor of one number repeats along every axis, and only the batch's can be told from its own. */
static bool remove_repeats(Analysis *a, Stored *stored, bool only_batch) {
    bool is_removed = false;
    for (int axis = 0; axis < stored->shape.rank && !(only_batch && is_removed); axis++)
        if ((!only_batch || is_fixed_batch(a->model, stored->shape.dims[axis])) &&
            repeats_along(stored, axis))
            is_removed |= keep_first_along(a, stored, axis);
    return is_removed;
}

bool may_span_batch(Analysis *a, const Parameter *parameter) {
    enum { FIRST_WITH_EXPAND = 8 };
    const Read *read = parameter->reads.items[0];
    Stored first = *parameter->tensor->stored;
    if (parameter->is_recorded || a->writer == WRITTEN_BY_BUILDER || first.shape.rank < 2 ||
        is_layer_read(read) || !is_fixed_batch(a->model, first.shape.dims[0]) ||
        read->node->version < FIRST_WITH_EXPAND)
        return false;
    first.shape.dims[0] = 1;
    return pattern_of(a, &first) == PATTERN_IRREGULAR;
}

/* ---- Undoing ---- */

/* False if a number lies outside a function's range, as where it had saturated. */
static bool undo_functions(Analysis *a, Stored *stored, View view) {
    void *data = analysis_copy(a, stored->data, stored_bytes(stored));
    for (size_t i = 0; data && i < (size_t)shape_elements(&stored->shape); i++) {
        double number = load_double(stored->type, data, i);
        for (size_t k = COUNT(view.functions); k-- > 0;)
            number = view.functions[k] ? view.functions[k]->undo(number) : number;
        if (!isfinite(number))
            return false;
        store_double(stored->type, data, i, number);
    }
    stored->data = data;
    return data;
}

static void restore(Analysis *a, Parameter *folded, Stored stored, View view) {
    StoredTensor *tensor = restore_tensor(a, folded->about.label, stored);
    Parameter *parameter = tensor ? add_parameter(a, tensor) : NULL;
    if (!parameter)
        return;
    parameter->about.label = folded->about.label;
    parameter->about.consumer = folded->about.consumer;
    parameter->targets = folded->targets;
    parameter->has_user_tie = folded->has_user_tie;
    give_role(
        parameter, WEFT_WEIGHT_TRAINED,
        analysis_text(a, "the exporter stored '%s' in its place, and it is put back", folded->tensor->name));
    tie(a, folded, parameter, view, view.functions[0] ? "it is a function of" : "it repeats");
}

static void undo_fold(Analysis *a, Parameter *parameter) {
    Fold fold = fold_of(a, parameter);
    bool is_unrecorded = may_span_batch(a, parameter),
         is_uniform = parameter->tensor->pattern == PATTERN_UNIFORM;
    Stored stored = *parameter->tensor->stored;
    parameter->is_stand_in = fold.is_opaque;
    if (!(fold.may_repeat || fold.view.functions[0] || is_unrecorded) || !stored_bytes(&stored) ||
        make_resident(a->arena, &stored, &a->failure) != WEFT_OK)
        return;
    View view = {.is_repeated = (fold.may_repeat || is_unrecorded) &&
                                remove_repeats(a, &stored, is_uniform || is_unrecorded)};
    parameter->is_stand_in |= fold.may_repeat && !is_uniform && has_repeats(a, &stored);
    if (fold.view.functions[0] && !parameter->is_stand_in) {
        Stored undone = stored;
        parameter->is_stand_in = !undo_functions(a, &undone, fold.view);
        if (!parameter->is_stand_in) {
            memcpy(view.functions, fold.view.functions, sizeof view.functions);
            stored = undone;
        }
    }
    if (view.is_repeated || view.functions[0])
        restore(a, parameter, stored, view);
}

void undo_folds(Analysis *a) {
    for (size_t i = 0, count = a->options->listed.count ? 0 : a->parameters.count;
         i < count && !has_failed(a); i++) {
        Parameter *parameter = a->parameters.items[i];
        if (parameter->about.role == WEFT_WEIGHT_TRAINED && !parameter->is_untied)
            undo_fold(a, parameter);
    }
}
