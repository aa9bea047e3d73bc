/* Makes a copy of the model in which each parameter is one initializer of the main graph. For training, nodes
 * compute what is tied to it. For saving, that stays an initializer too, so that the file keeps its names. */
#include "compile/parameters/analysis.h"

#include "onnx/tensors.h"

typedef struct {
    const Analysis *a;
    Arena *scratch;
    Document *document;
    GraphList graphs;
    bool is_for_saving;
    Map leaving; /* by graph and name: the initializers and nodes that go */
    size_t n_made;
    WeftError *error;
} Rewriter;

/* ---- What must change ---- */

static bool changes(Parameter *parameter) {
    WeftWeightRole role = root_of(parameter)->about.role;
    return role == WEFT_WEIGHT_TRAINED || role == WEFT_WEIGHT_STATISTIC || root_of(parameter)->has_user_tie;
}

static bool any_changes(const StoredTensor *tensor) {
    EACH (parameter, tensor->parameters)
        if (changes(*parameter))
            return true;
    return false;
}

static bool keeps_name(const Parameter *parameter) {
    return parameter->about.name == parameter->tensor->name;
}

/* A twin that is tied to its original is right as it is. Any other must not follow an original that changes.
 */
static bool must_rewrite(const StoredTensor *tensor) {
    const Parameter *first = tensor->parameters.items[0];
    bool is_single = tensor->parameters.count == 1;
    if (tensor->holder == HELD_AS_TWIN) {
        bool is_plain_copy =
            first->leader == tensor->original->parameters.items[0] && !first->view.is_transposed;
        return !(is_single && is_plain_copy) && (any_changes(tensor) || any_changes(tensor->original));
    }
    bool is_plain =
        tensor->holder == HELD_AS_INITIALIZER && tensor->graph == 0 && is_single && !first->leader;
    return !is_plain && any_changes(tensor);
}

/* ---- Adding ---- */

static WeftStatus out_of_room(const Rewriter *r) {
    return arena_error(r->scratch->refused ? r->scratch : r->document->arena, r->error);
}

static char *made_name(Rewriter *r, const char *of) {
    return arena_printf(r->document->arena, "%s___%zu", of, ++r->n_made);
}

static WeftStatus add_initializer(Rewriter *r, const char *name, Stored stored) {
    Document *document = r->document;
    Onnx__Graph *graph = document->model->graph;
    Onnx__Tensor *tensor = document_message(document, &onnx__tensor__descriptor);
    if (!name || !document_append(document, &graph->initializer, &graph->n_initializer, tensor) ||
        !(tensor->name = arena_text(document->arena, name)))
        return out_of_room(r);
    document->model->ir_version = MAX(document->model->ir_version, IR_WITH_FREE_INITIALIZERS);
    return tensor_encode(document, &stored, tensor, r->error);
}

/* The importer sorts the nodes. `second` may be NULL. */
static bool add_node(Rewriter *r, const Parameter *parameter, const char *type, const char *first,
                     const char *second, const char *out) {
    Document *document = r->document;
    Onnx__Graph *graph = document->model->graph;
    Onnx__Node *node = document_message(document, &onnx__node__descriptor);
    if (!first || !out || !document_append(document, &graph->node, &graph->n_node, node))
        return false;
    node->op_type = (char *)type;
    node->name = arena_text(document->arena, parameter->about.label);
    return node->name &&
           document_append(document, &node->input, &node->n_input, arena_text(document->arena, first)) &&
           (!second || document_append(document, &node->input, &node->n_input, second)) &&
           document_append(document, &node->output, &node->n_output, arena_text(document->arena, out));
}

/* What stands for the parameter in the model for training. An input of the graph cannot be computed. */
static const char *name_in_training(Rewriter *r, const Parameter *parameter) {
    bool is_taken = parameter->leader && keeps_name(parameter) && parameter->tensor->is_input;
    return is_taken ? arena_printf(r->document->arena, "%s___tied", parameter->about.name)
                    : parameter->about.name;
}

static WeftStatus add_view(Rewriter *r, const Parameter *parameter, const char *name) {
    const View *view = &parameter->view;
    const char *from = name_in_training(r, parameter->leader), *shape = NULL;
    for (size_t i = 0; i < COUNT(view->functions) && view->functions[i]; i++) {
        const char *result = made_name(r, name);
        if (!add_node(r, parameter, view->functions[i]->type, from, NULL, result))
            return out_of_room(r);
        from = result;
    }
    if (view->is_repeated) {
        const Shape *dims = &parameter->about.shape;
        Stored stored = {.type = WEFT_INT64, .shape = SHAPE(dims->rank)};
        if (!(stored.data = arena_copy(r->document->arena, dims->dims, sizeof dims->dims)))
            return out_of_room(r);
        TRY(add_initializer(r, shape = made_name(r, name), stored));
    }
    const char *type = view->is_repeated ? "Expand" : view->is_transposed ? "Transpose" : "Identity";
    return add_node(r, parameter, type, from, shape, name) ? WEFT_OK : out_of_room(r);
}

/* The saved file must read as the original did: a new part of a folded tensor says what it was folded from.
 */
static bool record_part(Rewriter *r, const Parameter *parameter) {
    Document *document = r->document;
    Onnx__Graph *graph = document->model->graph;
    const Onnx__ValueInfo *original = map_get(&r->a->record.declarations, parameter->tensor->name);
    if (!original || !parameter->targets.count || keeps_name(parameter) ||
        same_text(parameter->about.name, parameter->about.label))
        return true;
    const char *list = "";
    EACH (target, parameter->targets)
        list = list ? arena_printf(r->scratch, "%s%s'%s'", list, *list ? ", " : "", *target) : NULL;
    Onnx__ValueInfo *info = document_message(document, &onnx__value_info__descriptor);
    if (!list || !(list = arena_printf(r->scratch, "[%s]", list)) ||
        !document_append(document, &graph->value_info, &graph->n_value_info, info))
        return false;
    info->name = (char *)parameter->about.name;
    info->type = original->type;
    return document_set_entry(document, &info->metadata_props, &info->n_metadata_props, FOLDED_FROM_KEY,
                              list);
}

static bool rewire(Rewriter *r, const Parameter *parameter, const char *name) {
    char *copy = arena_text(r->document->arena, name);
    EACH (item, parameter->reads) {
        const Read *read = *item;
        Onnx__Node *node = read->proto ? r->graphs.items[read->graph]->node[read->position] : NULL;
        if (node && (size_t)read->index < node->n_input)
            node->input[read->index] = copy;
        else if (node && !document_append(r->document, &node->input, &node->n_input, copy))
            return false;
    }
    return copy;
}

/* ---- Removing ---- */

static Hash place_key(size_t graph, const char *name) {
    return hash_text(hash_word((Hash){0}, graph), name);
}

/* Whether the tensor's initializer or node goes, because the name is made anew or no longer read. */
static bool leaves(const Rewriter *r, const StoredTensor *tensor) {
    const Parameter *first = tensor->parameters.items[0];
    if (tensor->holder == HELD_NOWHERE || tensor->is_input)
        return false;
    if (!keeps_name(first))
        return !tensor->is_pinned;
    return tensor->holder != HELD_AS_INITIALIZER || tensor->graph > 0 || (first->leader && !r->is_for_saving);
}

static void remove_leaving(Rewriter *r, size_t number) {
    Onnx__Graph *graph = r->graphs.items[number];
    size_t nodes = 0, dense = 0, sparse = 0;
    for (size_t i = 0; i < graph->n_node; i++)
        if (!graph->node[i]->n_output || !map_find(&r->leaving, place_key(number, graph->node[i]->output[0])))
            graph->node[nodes++] = graph->node[i];
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (!map_find(&r->leaving, place_key(number, graph->initializer[i]->name)))
            graph->initializer[dense++] = graph->initializer[i];
    for (size_t i = 0; i < graph->n_sparse_initializer; i++) {
        Onnx__SparseTensor *tensor = graph->sparse_initializer[i];
        if (!tensor->values || !map_find(&r->leaving, place_key(number, tensor->values->name)))
            graph->sparse_initializer[sparse++] = tensor;
    }
    graph->n_node = nodes;
    graph->n_initializer = dense;
    graph->n_sparse_initializer = sparse;
}

/* ---- The whole ---- */

static const char *name_of(Rewriter *r, const Parameter *parameter) {
    return r->is_for_saving ? parameter->about.name : name_in_training(r, parameter);
}

/* What stands behind a fold is in the saved file only as that fold. */
static bool is_behind_fold(const Parameter *parameter) {
    return parameter->tensor->holder == HELD_NOWHERE && !parameter->reads.count;
}

static WeftStatus define(Rewriter *r, const Parameter *parameter) {
    const StoredTensor *tensor = parameter->tensor;
    const char *name = name_of(r, parameter);
    Stored stored = *tensor->stored;
    if (!name || (r->is_for_saving && !record_part(r, parameter)))
        return out_of_room(r);
    if (parameter->leader && !r->is_for_saving)
        return add_view(r, parameter, name);
    if ((r->is_for_saving && is_behind_fold(parameter)) ||
        (keeps_name(parameter) && tensor->holder != HELD_NOWHERE && !leaves(r, tensor)))
        return WEFT_OK;
    /* The analysis may have made the contents, and the model may outlive it. */
    bool is_made =
        tensor->holder == HELD_NOWHERE || (tensor->holder == HELD_IN_CONSTANT && stored.shape.rank < 2);
    if (is_made && stored.data &&
        !(stored.data = arena_copy(r->document->arena, stored.data, stored_bytes(&stored))))
        return out_of_room(r);
    return add_initializer(r, name, stored);
}

/* Reads are found by their position, so nodes go only after those are rewired, and come only after that. */
static WeftStatus rewrite(Rewriter *r) {
    if (!list_graphs(r->scratch, r->document->model->graph, &r->graphs))
        return out_of_room(r);
    EACH (item, r->a->parameters) {
        const StoredTensor *tensor = (*item)->tensor;
        if (!must_rewrite(tensor))
            continue;
        const char *name = name_of(r, *item);
        if (!name || !rewire(r, *item, name) ||
            (leaves(r, tensor) &&
             !map_store(r->scratch, &r->leaving, place_key(tensor->graph, tensor->name), tensor)))
            return out_of_room(r);
    }
    for (size_t i = 0; i < r->graphs.count; i++)
        remove_leaving(r, i);
    EACH (parameter, r->a->parameters)
        if (must_rewrite((*parameter)->tensor))
            TRY(define(r, *parameter));
    return WEFT_OK;
}

static WeftStatus rewritten(const Analysis *a, bool is_for_saving, WeftModel **out, WeftError *error) {
    bool is_needed = false;
    EACH (tensor, a->tensors)
        is_needed |= must_rewrite(*tensor);
    if (!is_needed) {
        *out = model_retain(a->model);
        return WEFT_OK;
    }
    SCOPED_ARENA(scratch);
    TRY(model_copy(a->model, out, error));
    Rewriter r = {.a = a,
                  .scratch = &scratch,
                  .document = (*out)->document,
                  .is_for_saving = is_for_saving,
                  .error = error};
    r.document->is_for_training = !is_for_saving;
    TRY(keep_model_if(rewrite(&r), out));
    TRY(keep_model_if(import_model(*out, error), out));
    return keep_model_if(error_copy(error, &(*out)->obstacles), out);
}

WeftStatus model_for_training(const Analysis *analysis, WeftModel **out, WeftError *error) {
    return rewritten(analysis, false, out, error);
}

const WeftModel *model_as_given(const WeftModel *model) {
    return model->document->is_for_training ? model->document->original : model;
}

/* ---- Saving ---- */

static WeftStatus contents_of(const Parameter *parameter, const Map *trained, Arena *arena, Stored *out,
                              WeftError *error) {
    if (!parameter->leader) {
        const NewWeight *weight = map_get(trained, parameter->about.name);
        *out = weight ? weight->data : *parameter->tensor->stored;
        return WEFT_OK;
    }
    Stored from;
    TRY(contents_of(parameter->leader, trained, arena, &from, error));
    return apply_view(arena, parameter->view, &from, parameter->about.shape, out, error);
}

WeftStatus model_for_saving(const Analysis *analysis, Arena *arena, NewWeights *weights, WeftModel **out,
                            WeftError *error) {
    Map trained = {0}, elsewhere = {0};
    NewWeights saved = {0};
    EACH (weight, *weights)
        if (!map_put(arena, &trained, weight->name, weight))
            return arena_error(arena, error);
    EACH (item, analysis->parameters) {
        const Parameter *parameter = *item;
        NewWeight weight = {parameter->about.name};
        bool is_tied = parameter->leader && must_rewrite(parameter->tensor);
        if (is_tied)
            TRY(contents_of(parameter, &trained, arena, &weight.data, error));
        if ((is_tied && !ARRAY_PUSH(arena, &saved, weight)) ||
            ((is_tied || is_behind_fold(parameter)) && !map_put(arena, &elsewhere, weight.name, parameter)))
            return arena_error(arena, error);
    }
    EACH (weight, *weights)
        if (!map_get(&elsewhere, weight->name) && !ARRAY_PUSH(arena, &saved, *weight))
            return arena_error(arena, error);
    *weights = saved;
    return rewritten(analysis, true, out, error);
}
