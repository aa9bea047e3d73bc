/* The user's word, which overrules all other evidence. */
#include "compile/parameters/analysis.h"
#include <fnmatch.h>

/* ---- Globs ---- */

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

bool name_matches(const char *glob, const char *name) {
    return name && *name &&
           (same_text(glob, name) || !fnmatch(as_path(glob).text, as_path(name).text, FNM_LEADING_DIR));
}

static bool reader_matches(const char *glob, const Read *read) {
    return name_matches(glob, read->module) || name_matches(glob, node_label(read->use->node)) ||
           (!node_is(read->node, "Identity") && name_matches(glob, node_label(read->node)));
}

static bool is_called(const char *name, const Parameter *parameter) {
    return same_text(name, parameter->about.name) || same_text(name, parameter->about.label);
}

static bool matches(const char *glob, const Parameter *parameter) {
    EACH (read, parameter->reads)
        if (reader_matches(glob, *read))
            return true;
    EACH (target, parameter->targets)
        if (name_matches(glob, *target))
            return true;
    /* What was parted from a merged tensor may have a name after that one, which lies in another module. */
    bool is_own_name = parameter == parameter->tensor->parameters.items[0];
    return is_called(glob, parameter) || name_matches(glob, parameter->about.label) ||
           (is_own_name && name_matches(glob, parameter->about.name));
}

static void refuse_unmatched(Analysis *a, const char *glob) {
    const WeftWeight *first = analysis_weight(a, 0);
    if (has_failed(a))
        return;
    if (!first || !first->consumer)
        error_set(&a->failure, WEFT_INVALID, "'%s' matches no weight", glob);
    else
        error_set(&a->failure, WEFT_INVALID,
                  "'%s' matches no weight, and no node or scope that reads one; the first is '%s', of '%s'",
                  glob, first->label, first->consumer);
}

/* ---- Ties ---- */

bool user_unties(Analysis *a, const Read *read, const char *label) {
    if (a->options->listed.count)
        return false;
    EACH (glob, a->options->untied)
        if (name_matches(*glob, label) || name_matches(*glob, read->tensor->name) ||
            reader_matches(*glob, read))
            return true;
    return false;
}

/* A name goes before a label, which several may have. */
static Parameter *find_called(Analysis *a, const char *name) {
    Parameter *found = NULL;
    EACH (parameter, a->parameters)
        if (same_text(name, (*parameter)->about.name) || (!found && is_called(name, *parameter)))
            found = *parameter;
    if (!found)
        refuse_unmatched(a, name);
    return found;
}

static void tie_pair(Analysis *a, const WeightTie *wish) {
    Parameter *follower = find_called(a, wish->weight), *leader = find_called(a, wish->to);
    if (!follower || !leader)
        return;
    if (root_of(follower) == root_of(leader)) {
        follower->about.is_guess = leader->about.is_guess = false;
        return;
    }
    const Stored *ours = follower->tensor->stored, *theirs = leader->tensor->stored;
    bool is_transposed = !fits_view(&ours->shape, &theirs->shape, false) ||
                         (!is_copy(a, ours, theirs, false) && is_copy(a, ours, theirs, true));
    if (has_failed(a))
        return;
    if (ours->type != theirs->type || !type_in(ours->type, TYPES_FLOAT) ||
        !fits_view(&ours->shape, &theirs->shape, is_transposed))
        error_set(&a->failure, WEFT_INVALID, "'%s' (%s%s) cannot be tied to '%s' (%s%s)", wish->weight,
                  weft_type_name(ours->type), shape_text(&ours->shape).text, wish->to,
                  weft_type_name(theirs->type), shape_text(&theirs->shape).text);
    else if (follower->about.role == WEFT_WEIGHT_STATISTIC || leader->about.role == WEFT_WEIGHT_STATISTIC ||
             follower->tensor->is_in_function || leader->tensor->is_in_function)
        error_set(&a->failure, WEFT_INVALID,
                  "'%s' cannot be tied to '%s': one is a running statistic, or a part of a local function",
                  wish->weight, wish->to);
    else
        tie(a, follower, leader, (View){.is_transposed = is_transposed}, "it was tied to");
    root_of(leader)->has_user_tie = true;
}

void tie_as_told(Analysis *a) {
    EACH (wish, a->options->ties)
        if (!has_failed(a) && !a->options->listed.count)
            tie_pair(a, wish);
}

/* ---- What trains ---- */

/* Has each parameter that a glob matches hear of it, through whichever of its copies. */
static void for_matches(Analysis *a, const char *glob, void hear(Analysis *, Parameter *, bool is_exact)) {
    bool is_matched = false;
    EACH (parameter, a->parameters)
        if (matches(glob, *parameter)) {
            is_matched = true;
            hear(a, root_of(*parameter), is_called(glob, *parameter));
        }
    if (!is_matched)
        refuse_unmatched(a, glob);
}

static bool could_train(const Parameter *parameter) {
    WeftWeightRole role = parameter->about.role;
    return (role == WEFT_WEIGHT_TRAINED || is_constant_role(role)) && parameter->is_reached &&
           !parameter->tensor->is_in_function;
}

static void hear_added(Analysis *a, Parameter *parameter, bool is_exact) {
    if (could_train(parameter))
        give_role(parameter, WEFT_WEIGHT_TRAINED, "it was chosen");
    else if (is_exact && !has_failed(a))
        error_set(&a->failure, WEFT_INVALID, "'%s' cannot be trained: %s", parameter->about.label,
                  is_constant_role(parameter->about.role) && !parameter->is_reached
                      ? "the loss has no gradient by it"
                      : parameter->about.reason);
    parameter->is_chosen = true;
}

static void hear_chosen(Analysis *a, Parameter *parameter, bool is_exact) {
    if (is_exact && could_train(parameter))
        hear_added(a, parameter, true);
    parameter->is_chosen = true;
}

static void hear_frozen(UNUSED Analysis *a, Parameter *parameter, bool is_exact) {
    WeftWeightRole role = parameter->about.role;
    if (role == WEFT_WEIGHT_TRAINED || (role == WEFT_WEIGHT_STATISTIC && is_exact))
        give_role(parameter, WEFT_WEIGHT_FROZEN, "it was frozen");
    parameter->about.is_guess &= !is_exact;
}

static void freeze_base(Analysis *a) {
    EACH (item, a->parameters) {
        WeftWeightRole role = (*item)->about.role;
        if ((*item)->is_chosen || is_adapter_weight(a->model, (*item)->about.name))
            continue;
        (*item)->about.is_guess = false;
        if (role == WEFT_WEIGHT_TRAINED || role == WEFT_WEIGHT_STATISTIC)
            give_role(*item, WEFT_WEIGHT_FROZEN, "only the adapters train");
    }
}

void apply_choices(Analysis *a) {
    const TrainOptions *options = a->options;
    if (options->listed.count)
        return;
    EACH (glob, options->untied) {
        bool is_matched = false;
        EACH (parameter, a->parameters)
            is_matched |= (*parameter)->is_untied &&
                          (matches(*glob, *parameter) || name_matches(*glob, (*parameter)->tensor->name));
        if (!is_matched)
            refuse_unmatched(a, *glob);
    }
    EACH (glob, options->added)
        for_matches(a, *glob, hear_added);
    EACH (glob, options->chosen)
        for_matches(a, *glob, hear_chosen);
    EACH (parameter, a->parameters)
        if (options->chosen.count && !(*parameter)->is_chosen &&
            (*parameter)->about.role == WEFT_WEIGHT_TRAINED)
            give_role(*parameter, WEFT_WEIGHT_FROZEN, "only others were chosen");
    if (adaptation_of(a->model->document))
        freeze_base(a);
    EACH (glob, options->frozen)
        for_matches(a, *glob, hear_frozen);
    /* A guess about what does not move, and could not, is of no interest. */
    EACH (parameter, a->parameters) {
        const Parameter *root = root_of(*parameter);
        (*parameter)->about.is_guess &= root->is_reached && root->about.role != WEFT_WEIGHT_FROZEN;
    }
}
