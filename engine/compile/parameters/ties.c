/* Finds the tensors that are copies of one parameter. An exporter makes one whenever it folds the transpose
 * of a weight that is read elsewhere too: by a second call of its module, or as a table of embeddings. */
#include "compile/parameters/analysis.h"

typedef ARRAY(Parameter *) Parameters;

void tie(Analysis *a, Parameter *follower, Parameter *leader, View view, const char *reason) {
    follower->leader = leader;
    follower->view = view;
    follower->about.tied_to = leader->about.name;
    follower->about.untied_from = NULL;
    give_role(follower, WEFT_WEIGHT_TIED, analysis_text(a, "%s '%s'", reason, leader->about.label));
}

static bool is_named(Analysis *a, const Parameter *parameter) {
    return is_module_name(a, parameter->tensor->name) && !folded_from(a, parameter->tensor).count;
}

/* "layers.0.fc" and "layers.11.fc" */
static bool differ_only_in_numbers(const char *one, const char *other) {
    for (;; one++, other++) {
        one += strspn(one, "0123456789");
        other += strspn(other, "0123456789");
        if (*one != *other || !*one)
            return *one == *other;
    }
}

/* Whether a parameter that the module names is a twin, which shows that the module began as a deep copy. */
static bool has_copied_part(const Analysis *a, const char *module) {
    EACH (item, a->tensors) {
        const StoredTensor *tensor = *item;
        if (tensor->original && tensor->pattern == PATTERN_IRREGULAR && lies_in(tensor->name, module))
            return true;
    }
    return false;
}

/* The scope in the name of the first node that reads it, which tells the calls of a module apart. */
static const char *scope_text(Analysis *a, const Parameter *parameter) {
    const char *name = node_label(parameter->reads.items[0]->node), *end = strrchr(name, '/');
    return analysis_text(a, "%.*s", end ? (int)(end - name) : 0, name);
}

typedef enum { KIN_NONE, KIN_GUESSED_APART, KIN_GUESSED, KIN_CERTAIN } Kinship;

/* Whether two tensors would be one parameter, if they held the same numbers. */
static Kinship kinship_of(Analysis *a, const Parameter *one, const Parameter *other) {
    if (one->is_recorded || other->is_recorded) {
        bool is_same = one->targets.count && other->targets.count &&
                       same_text(one->targets.items[0], other->targets.items[0]);
        return is_same ? KIN_CERTAIN : KIN_NONE;
    }
    if (one->tensor == other->tensor ||
        (is_named(a, one) && is_named(a, other) && a->writer == WRITTEN_BY_PYTORCH))
        return KIN_NONE;
    bool has_modules = one->module && other->module && *one->module && *other->module;
    bool is_irregular = one->tensor->pattern == PATTERN_IRREGULAR;
    if (has_modules && same_text(one->module, other->module)) {
        /* One call of a module may read several fresh tensors, such as the biases of a recurrence's layers.
         */
        bool is_other_call = !same_text(scope_text(a, one), scope_text(a, other));
        bool is_same_operand = one->reads.items[0]->index == other->reads.items[0]->index;
        return is_irregular || (is_other_call && is_same_operand) ? KIN_CERTAIN : KIN_NONE;
    }
    if (!is_irregular ||
        (has_modules && (has_copied_part(a, one->module) || has_copied_part(a, other->module))))
        return KIN_NONE;
    bool are_alike = has_modules && differ_only_in_numbers(one->module, other->module);
    return are_alike && a->writer == WRITTEN_BY_PYTORCH ? KIN_GUESSED_APART : KIN_GUESSED;
}

/* A square tensor of one number is both; then the copy that the exporter made of a named one is transposed.
 */
static bool find_view(Analysis *a, const Parameter *copy, const Parameter *of, View *view) {
    bool first = is_named(a, of) && !is_named(a, copy) && copy->tensor->holder != HELD_AS_TWIN;
    for (int i = 0; i < 2; i++) {
        *view = (View){.is_transposed = first != i};
        if (is_copy(a, copy->tensor->stored, of->tensor->stored, view->is_transposed))
            return true;
    }
    return false;
}

static bool tie_to_any(Analysis *a, Parameter *parameter, Parameters earlier, Kinship wanted) {
    EACH (other, earlier) {
        View view;
        if (kinship_of(a, parameter, *other) != wanted || !find_view(a, parameter, *other, &view) ||
            ((*other)->leader && wanted != KIN_CERTAIN))
            continue;
        if (wanted == KIN_GUESSED_APART) {
            guess_role(parameter, WEFT_WEIGHT_TRAINED,
                       "it equals the weight of a like module, which it may share");
            return true;
        }
        tie(a, parameter, *other, view,
            view.is_transposed ? "it is a transposed copy of" : "it is a copy of");
        parameter->about.is_guess = wanted == KIN_GUESSED;
        return true;
    }
    return false;
}

static void tie_parameter(Analysis *a, Map *by_likeness, Parameter *parameter) {
    Hash likeness = likeness_of(a, parameter->tensor->stored);
    if (parameter->targets
            .count) /* which keeps the many fresh tensors of a large model from being compared */
        likeness = hash_text(likeness, parameter->targets.items[0]);
    Parameters *earlier = map_find(by_likeness, likeness);
    if (!earlier && (!(earlier = analysis_copy(a, &(Parameters){0}, sizeof *earlier)) ||
                     !has_room(a, map_store(a->arena, by_likeness, likeness, earlier))))
        return;
    for (Kinship kinship = KIN_CERTAIN; kinship > KIN_NONE; kinship--)
        if (tie_to_any(a, parameter, *earlier, kinship))
            break;
    KEEP(a, earlier, parameter);
}

void tie_copies(Analysis *a) {
    Map by_likeness = {0};
    if (a->writer == WRITTEN_BY_BUILDER || a->options->listed.count)
        return;
    /* What bears its module's name comes first, and so leads. */
    for (int pass = 0; pass < 2; pass++)
        EACH (parameter, a->parameters)
            if ((*parameter)->about.role == WEFT_WEIGHT_TRAINED && !(*parameter)->is_untied &&
                is_named(a, *parameter) == (pass == 0))
                tie_parameter(a, &by_likeness, *parameter);
}
