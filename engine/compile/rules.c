/* The driver of rewrite rules, and the removal of what they leave dead. */
#include "compile/pass.h"

enum { MOST_SWEEPS = 100 };

/* The input whose bytes an output of the node is, or shares, if any. */
static const Value *aliased_input(const Node *node, int output) {
    if (node->op->is_view || node->op->is_window)
        return node->in[0];
    for (int i = 0; i < MIN(node->n_in, 32); i++)
        if (node->op->overwrites & INPUT_BIT(i) && output-- == 0)
            return node->in[i];
    return NULL;
}

static bool updates_variable(const Node *node) {
    for (int i = 0; i < __builtin_popcount(node->op->overwrites); i++) {
        const Value *value = aliased_input(node, i);
        while (value && value->producer)
            value = aliased_input(value->producer, value->output_index);
        if (value && value->kind == VALUE_VARIABLE)
            return true;
    }
    return false;
}

static bool outputs_are_unused(const Node *node) {
    for (int i = 0; i < node->n_out; i++)
        if (value_is_used(node->out[i]))
            return false;
    return true;
}

static bool is_dead(const Node *node) {
    return outputs_are_unused(node) && !node->op->has_effect && !updates_variable(node);
}

void remove_dead_nodes(Graph *graph) {
    EACH_NODE_REVERSED (node, graph)
        if (is_dead(node))
            graph_remove(graph, node);
}

/* Removes the node, and what only it kept alive. Whatever lies deeper waits for remove_dead_nodes(). */
static void remove_with_sources(Graph *graph, Node *node, int depth) {
    graph_remove(graph, node);
    for (int i = 0; i < node->n_in && depth < 32; i++) {
        Node *source = node->in[i] ? node->in[i]->producer : NULL;
        if (source && !source->is_removed && is_dead(source))
            remove_with_sources(graph, source, depth + 1);
    }
}

static bool excludes(const Node *node, const char *rule) {
    const Attr *excluded = node->origins.count
                               ? attrs_find(node->origins.items[0]->attrs, "__exclude_patterns", ATTR_TEXTS)
                               : NULL;
    for (int i = 0; excluded && i < excluded->count; i++)
        if (same_text(excluded->texts[i], rule))
            return true;
    return false;
}

static bool try_rule(Builder *b, const Rule *rule, Node *node) {
    int first_new = b->graph->n_nodes;
    builder_replace(b, node);
    b->made_by = rule->name;
    Value *replacement = rule->rewrite(b, node), *old = node->out[0];
    if (build_failed(b))
        return false;
    if (!replacement) { /* it may have built something before it gave up */
        for (Node *made = node_preceding(node); made && made->id >= first_new; made = node_preceding(made))
            if (is_dead(made))
                graph_remove(b->graph, made);
        return false;
    }
    if (!build_require(b, replacement->type == old->type && shape_equal(&replacement->shape, &old->shape),
                       "the rule %s turned %s%s into %s%s", rule->name, weft_type_name(old->type),
                       shape_text(&old->shape).text, weft_type_name(replacement->type),
                       shape_text(&replacement->shape).text))
        return false;
    value_replace(b->graph, old, replacement);
    if (outputs_are_unused(node))
        remove_with_sources(b->graph, node, 0);
    return true;
}

static bool sweep(Builder *b, const Rule rules[]) {
    bool changed = false;
    EACH_NODE (node, b->graph) {
        if (node->is_ordered)
            continue;
        for (const Rule *rule = rules; rule->name && !node->is_removed; rule++) {
            if ((rule->type && (*rule->type != *node->type || !node_is(node, rule->type))))
                continue;
            if (node->n_out == 0 || node_is_constant(node) || excludes(node, rule->name))
                continue;
            bool applied = try_rule(b, rule, node);
            if (build_failed(b))
                return false;
            changed |= applied;
            if (applied)
                break;
        }
    }
    return changed;
}

bool apply_rules(Builder *b, const Rule rules[]) {
    const char *pass = b->made_by;
    int sweeps = 0;
    while (sweeps < MOST_SWEEPS && !build_failed(b) && sweep(b, rules))
        sweeps++;
    builder_append(b, ROLE_FORWARD);
    b->made_by = pass;
    return sweeps > 0;
}
