/* What became of a node, in words: each difference with its old and its new value. */
#include "drawing.h"

#include <math.h>

enum { LONGEST_VALUE = 22 };

/* Every text that these functions return is "" for no difference, and NULL if memory ran out. */
typedef struct {
    WeftView *view;
    Map *known; /* by pair of values */
    const char *notes;
} Comparer;

static const char *old_and_new(Comparer *c, const char *was, const char *is) {
    return arena_printf(&c->view->arena, "%s → %s", shorten(was, LONGEST_VALUE).text,
                        shorten(is, LONGEST_VALUE).text);
}

static const char *unless_same(Comparer *c, const char *was, const char *is) {
    return same_text(was, is) ? "" : old_and_new(c, was, is);
}

static void add_note(Comparer *c, const char *subject, const char *difference) {
    if (!c->notes || !difference)
        c->notes = NULL;
    else if (*difference)
        c->notes = arena_printf(&c->view->arena, "%s%s%s%s%s", c->notes, *c->notes ? "; " : "",
                                shorten(subject, LONGEST_VALUE).text, *subject ? " " : "", difference);
}

/* ---- Attributes ---- */

static const WeftGraphAttribute *find_attribute(const WeftGraphNode *node, const char *name) {
    for (int i = 0; i < node->n_attributes; i++)
        if (same_text(node->attributes[i].name, name))
            return &node->attributes[i];
    return NULL;
}

static void compare_attributes(Comparer *c, const WeftGraphNode *was, const WeftGraphNode *is) {
    for (int i = 0; i < is->n_attributes; i++) {
        const WeftGraphAttribute *now = &is->attributes[i], *old = find_attribute(was, now->name);
        if (!old || !same_text(old->text, now->text))
            add_note(c, now->name, old_and_new(c, old ? old->text : "unset", now->text));
        else if (old->digest && now->digest && old->digest != now->digest)
            add_note(c, now->name, "has other values");
    }
    for (int i = 0; i < was->n_attributes; i++)
        if (!find_attribute(is, was->attributes[i].name))
            add_note(c, was->attributes[i].name, old_and_new(c, was->attributes[i].text, "unset"));
}

/* ---- Constants, and the hidden nodes that compute them ---- */

/* Exporters store equal weights once, and give them their other names through Identity. NULL for what is
 * stored. */
static const WeftGraphNode *maker_of(const WeftGraph *graph, int *value) {
    for (;;) {
        int producer = graph->values[*value].producer;
        const WeftGraphNode *node = producer < 0 ? NULL : &graph->nodes[producer];
        if (!node || (same_text(node->type, "Constant") && find_attribute(node, "value")))
            return NULL;
        if (!same_text(node->type, "Identity") || !node->n_inputs || node->inputs[0] < 0)
            return node;
        *value = node->inputs[0];
    }
}

static const char *compare_weights(Comparer *c, const WeftGraphValue *was, const WeftGraphValue *is) {
    const WeftViewOptions *options = &c->view->options;
    bool are_listed = *was->literal && *is->literal;
    double difference;
    if (!same_text(was->type_text, is->type_text))
        return old_and_new(c, was->type_text, is->type_text);
    if (are_listed && !same_text(was->literal, is->literal))
        return old_and_new(c, was->literal, is->literal);
    if (!options->model || !options->model_before ||
        weft_model_compare_weights(options->model_before, was->name, options->model, is->name, &difference,
                                   NULL) != WEFT_OK) {
        c->view->n_uncompared += !are_listed;
        return "";
    }
    if (difference == 0 || !isfinite(difference))
        return difference == 0 ? "" : "has other values";
    return arena_printf(&c->view->arena, "moved by %.3g%%", 100 * difference);
}

static const char *compare_constants(Comparer *c, int was, int is);

static const char *compare_makers(Comparer *c, const WeftGraphNode *was, const WeftGraphNode *is) {
    if (!was || !is || !same_text(was->type, is->type))
        return old_and_new(c, was ? was->type : "stored", is ? is->type : "stored");
    Comparer inner = {c->view, c->known, ""};
    compare_attributes(&inner, was, is);
    if (was->n_inputs != is->n_inputs)
        add_note(&inner, is->type, "has other inputs");
    for (int i = 0; inner.notes && !*inner.notes && i < is->n_inputs; i++)
        if (was->inputs[i] >= 0 && is->inputs[i] >= 0 &&
            is_inline(c->view, c->view->before, was->inputs[i]) &&
            is_inline(c->view, c->view->graph, is->inputs[i]))
            inner.notes = compare_constants(c, was->inputs[i], is->inputs[i]);
    return inner.notes;
}

/* By how they are made, since the names of such nodes are mere numbers that shift with every edit. */
static const char *compare_constants(Comparer *c, int was, int is) {
    const WeftGraph *before = c->view->before, *graph = c->view->graph;
    const WeftGraphValue *old = &before->values[was], *now = &graph->values[is];
    const WeftGraphNode *old_maker = maker_of(before, &was), *new_maker = maker_of(graph, &is);
    Hash key = hash_word(hash_word((Hash){0}, (uint64_t)was), (uint64_t)is);
    const char *difference = map_find(c->known, key);
    if (difference)
        return difference;
    if (!old_maker && !new_maker)
        difference = compare_weights(c, &before->values[was], &graph->values[is]);
    else if (*old->literal && *now->literal && !graph->names_free_axes)
        difference = unless_same(c, old->literal, now->literal);
    else
        difference = compare_makers(c, old_maker, new_maker);
    return map_store(&c->view->arena, c->known, key, difference) ? difference : NULL;
}

/* ---- Operands ---- */

static const char *source_name(const WeftGraph *graph, const WeftGraphValue *value) {
    const WeftGraphNode *node = value->producer < 0 ? NULL : &graph->nodes[value->producer];
    return node && node->n_outputs == 1 && *node->name ? node->name
           : *value->literal                           ? value->literal
                                                       : value->name;
}

static int output_index(const WeftGraph *graph, int value) {
    const int *outputs = graph->nodes[graph->values[value].producer].outputs;
    int index = 0;
    while (outputs[index] != value)
        index++;
    return index;
}

/* Not if a node was put in between or taken out, which shows as it is. */
static bool is_rewired(const WeftView *view, int was, int is) {
    const WeftGraphValue *old = &view->before->values[was], *now = &view->graph->values[is];
    int heir = old->producer < 0 ? -1 : view->entry_of_before[old->producer];
    bool is_gone = old->producer >= 0
                       ? heir < 0 || heir >= view->graph->n_nodes
                       : old->kind == WEFT_VALUE_INPUT && weft_graph_find_value(view->graph, old->name) < 0;
    if (is_gone || (now->producer >= 0 && view->entries.items[now->producer].change == WEFT_ADDED))
        return false;
    if (heir != now->producer)
        return true;
    return heir < 0 ? !same_text(old->name, now->name)
                    : output_index(view->before, was) != output_index(view->graph, is);
}

static const char *compare_types(Comparer *c, const WeftGraphValue *was, const WeftGraphValue *is) {
    return *was->type_text && *is->type_text ? unless_same(c, was->type_text, is->type_text) : "";
}

/* Passes rewire and repack as a matter of course, so between stages only types and small constants count. */
static const char *compare_input(Comparer *c, int was, int is) {
    const WeftGraph *before = c->view->before, *graph = c->view->graph;
    if (was < 0 || is < 0)
        return unless_same(c, was < 0 ? "none" : before->values[was].type_text,
                           is < 0 ? "none" : graph->values[is].type_text);
    const WeftGraphValue *old = &before->values[was], *now = &graph->values[is];
    bool was_constant = is_inline(c->view, before, was), is_constant = is_inline(c->view, graph, is);
    if (!same_text(before->stage, graph->stage))
        return *old->literal && *now->literal && !same_text(old->literal, now->literal)
                   ? old_and_new(c, old->literal, now->literal)
                   : compare_types(c, old, now);
    if (was_constant && is_constant)
        return compare_constants(c, was, is);
    if (was_constant || is_constant || is_rewired(c->view, was, is))
        return old_and_new(c, source_name(before, old), source_name(graph, now));
    return compare_types(c, old, now);
}

static WeftShortName operand_title(const WeftGraphNode *node, bool is_output, int index) {
    WeftShortName name = weft_operand_name(node, is_output, index);
    if (!*name.text)
        snprintf(name.text, sizeof name.text, "%s %d", is_output ? "output" : "input", index + 1);
    return name;
}

static int operand_at(const int *operands, int count, int index) {
    return index < count ? operands[index] : -1;
}

const char *describe_difference(WeftView *view, Map *known, const WeftGraphNode *was,
                                const WeftGraphNode *is) {
    Comparer c = {view, known, ""};
    if (!same_text(was->type, is->type))
        return arena_printf(&view->arena, "was %.60s", was->type);
    compare_attributes(&c, was, is);
    for (int i = 0; i < MAX(was->n_inputs, is->n_inputs); i++)
        add_note(&c, operand_title(is, false, i).text,
                 compare_input(&c, operand_at(was->inputs, was->n_inputs, i),
                               operand_at(is->inputs, is->n_inputs, i)));
    for (int i = 0; i < MAX(was->n_outputs, is->n_outputs); i++) {
        int old = operand_at(was->outputs, was->n_outputs, i),
            now = operand_at(is->outputs, is->n_outputs, i);
        add_note(&c, operand_title(is, true, i).text,
                 old >= 0 && now >= 0
                     ? compare_types(&c, &view->before->values[old], &view->graph->values[now])
                     : unless_same(&c, old < 0 ? "none" : "given", now < 0 ? "none" : "given"));
    }
    return c.notes;
}
