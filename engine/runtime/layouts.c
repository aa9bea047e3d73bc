/* Which of the tensors that no computation lays out get their layout from a consumer, in the plan that runs.
 */
#include "runtime/request.h"
#include <weft/plan.h>

/* What is derived from a weight is laid out once, so the weight has the layout that it ends in. */
static bool passes_layout_on(const Use *use) {
    return node_is_constant(use->node) || (use->node->op->is_view && use->index == 0);
}

static bool is_rearranged(const Value *value) {
    EACH_USE (use, value) {
        const Node *node = use->node;
        if (node->tags.layout == LAYOUT_ENTERED ||
            (use->index < 32 && node->op->packs & INPUT_BIT(use->index)))
            return true;
        if (passes_layout_on(use) && is_rearranged(node->out[0]))
            return true;
    }
    return false;
}

/* Whether a task works in its very bytes, and so cuts them into its own tiles. */
static bool is_taken_over(const TaskList *tasks, const Value *value) {
    const Slot *slot = tasks_slot(tasks, value, 0);
    return slot && slot->contents->later && slot_region(slot)->kind == REGION_ARENA;
}

WeftStatus weft_request_visit_layouts(WeftRequest *request, WeftLayoutVisitor *visit, void *context,
                                      WeftError *error) {
    SCOPED_ARENA(arena);
    TRY(weft_request_plan(request, error));
    const Plan *plan = request_first_plan(request);
    bool *is_visited = ARENA_NEW(&arena, bool, (size_t)plan->graph->n_values);
    if (!is_visited)
        return arena_error(&arena, error);
    EACH_NODE (node, plan->graph) {
        for (int i = 0; i < node->n_in; i++) {
            const Value *value = node->in[i];
            bool is_source = value && (value->kind == VALUE_INPUT || value->variable || value->stored ||
                                       producer_if(value, "Init"));
            if (!is_source || !value->name || is_visited[value->id])
                continue;
            is_visited[value->id] = true;
            visit(context, value->name, is_rearranged(value) || is_taken_over(&plan->tasks, value));
        }
    }
    return WEFT_OK;
}
