/* Gives each node of the forward pass its stage, which its gradients and its weights' updates inherit. */
#include "compile/distribute/stages.h"

static void set_stage(Node *node, int stage) {
    node->placement.pipeline_stage = stage + 1;
}

/* A cast or a transpose of a weight is computed again by each stage that reads it. Sent, it would travel with
 * every micro batch. */
static bool only_forms_weights(const Node *node, const bool is_weight_form[]) {
    const OpDef *op = node->op;
    if (node_is_constant(node) || !node->n_out || op->varies || op->overwrites || op->has_effect ||
        op->spans_replicas || node->is_ordered)
        return false;
    for (int i = 0; i < node->n_in; i++) {
        const Value *input = node->in[i];
        if (input && !value_is_constant(input) &&
            (!(input->variable || (input->producer && is_weight_form[input->producer->id])) ||
             (value_elements(input) > value_elements(node->out[0]) && !op->only_moves)))
            return false;
    }
    return true;
}

static int first_reading_stage(const Node *node, int otherwise) {
    int first = otherwise;
    for (int i = 0; i < node->n_out; i++)
        EACH_USE (use, node->out[i])
            if (stage_of(use->node) != NO_STAGE)
                first = MIN(first, stage_of(use->node));
    return first;
}

/* What the model does not have, such as a built-in loss, comes as late as it can. */
static void follow_the_cut(Graph *graph, const Staging *staging, const bool is_weight_form[]) {
    int last = (int)staging->stage_of_piece[staging->n_pieces - 1];
    EACH_NODE_REVERSED (node, graph) {
        const unsigned *place = node->origins.count && !is_weight_form[node->id]
                                    ? map_find(&staging->place_of_node, node_key(node->origins.items[0]))
                                    : NULL;
        set_stage(node, place ? (int)*place : first_reading_stage(node, last));
    }
    EACH_NODE (node, graph)
        for (int i = 0; i < node->n_in; i++)
            if (node->in[i] && node->in[i]->producer && !is_weight_form[node->in[i]->producer->id])
                set_stage(node, MAX(stage_of(node), stage_of(node->in[i]->producer)));
}

static const Use *use_on_another_stage(const Node *node) {
    for (int i = 0; i < node->n_out; i++)
        EACH_USE (use, node->out[i])
            if (stage_of(use->node) != stage_of(node))
                return use;
    return NULL;
}

static void repeat_on_stage(Builder *b, Node *node, int stage) {
    Value **out = BUILD_NEW(b, Value *, (size_t)node->n_out);
    if (!out)
        return;
    builder_replace(b, node);
    b->placement.pipeline_stage = stage + 1;
    build_like(b, node, node_inputs(node), out);
    for (int i = 0; i < node->n_out && !build_failed(b); i++) {
        for (Use *use = node->out[i]->uses, *next; use; use = next) {
            next = use->next;
            if (stage_of(use->node) == stage)
                node_set_input(use->node, use->index, out[i]);
        }
    }
}

void assign_stages(Compilation *c) {
    const Staging *staging = staging_of(c);
    Builder *b = &c->builder;
    int n_nodes = c->graph->n_nodes;
    bool *is_weight_form = staging ? BUILD_NEW(b, bool, (size_t)n_nodes + 1) : NULL;
    if (!is_weight_form)
        return;
    EACH_NODE (node, c->graph)
        is_weight_form[node->id] = only_forms_weights(node, is_weight_form);
    follow_the_cut(c->graph, staging, is_weight_form);
    EACH_NODE_REVERSED (node, c->graph) {
        if (node->id >= n_nodes || !is_weight_form[node->id])
            continue;
        set_stage(node, first_reading_stage(node, (int)staging->stage_of_piece[staging->n_pieces - 1]));
        for (const Use *use; !build_failed(b) && (use = use_on_another_stage(node));)
            repeat_on_stage(b, node, stage_of(use->node));
    }
}
