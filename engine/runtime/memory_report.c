/* What a plan keeps resident, and what it does to keep that low. */
#include "compile/memory/memory.h"

#include "ir/variables/staging.h"
#include "ops/collective/crossing.h"
#include "ops/transfer/transfers.h"
#include "runtime/memory_report.h"
#include "runtime/request.h"

/* While a constant is derived, its sources are resident too, and each thread keeps a spare block or two. */
static size_t loading_bytes(const Value *value, unsigned threads) {
    enum { LARGEST_SHARED = 32 << 20 };
    size_t sources = value->stored ? 0 : source_bytes(value);
    return 2 * sources + MIN(sources, LARGEST_SHARED) * 2 * (threads - 1);
}

static size_t resident_variable_bytes(const Variables *variables) {
    size_t bytes = 0;
    EACH (variable, variables->all)
        bytes += (*variable)->spill || (*variable)->is_sharded || !variable_is_here(*variable)
                     ? 0
                     : variable_local_bytes(*variable);
    return bytes;
}

static size_t resident_constant_bytes(const TaskList *list) {
    size_t bytes = 0;
    EACH (region, list->regions)
        if ((*region)->kind == REGION_CONSTANT && (*region)->is_read && !(*region)->value->data)
            bytes += (*region)->bytes;
    return bytes;
}

/* What a stage of a pipeline sends waits in a copy, as does a piece of a tied weight. And its plans still
 * hold the nodes of the other stages. */
static size_t stage_bytes(const TaskList *list) {
    enum { BOOKKEEPING_PER_NODE = 1 << 10 };
    size_t bytes = 1 << 20, exchange = 0;
    EACH (task, list->tasks)
        if (exchange_of(task->node) && exchange++ <= SECTION_UPDATE)
            bytes = MAX(bytes, leaving_bytes(task->node, list->n_replicas));
    return exchange ? bytes + BOOKKEEPING_PER_NODE * (size_t)list->tasks.items[0].node->graph->n_nodes : 0;
}

/* A plan's graph keeps every node that a pass has made. */
enum { PER_NODE = 1 << 10, PER_TASK = 3 << 9 };

static size_t plan_bytes(const TaskList *list) {
    const Node *node = list->tasks.count ? list->tasks.items[0].node : NULL;
    return PER_NODE * (size_t)(node ? node->graph->n_nodes : 0) + PER_TASK * list->tasks.count;
}

size_t planning_bytes(const WeftProgram *program, const Graph *graph) {
    size_t bytes = PER_NODE * (size_t)graph->n_nodes;
    EACH_NODE (node, graph)
        if (!node->op->is_view && !node->op->is_window && !node_is_constant(node))
            bytes += PER_TASK * (size_t)program->replicas;
    return program->options.memory_use.reserved + 2 * bytes;
}

/* Its rings, and its snapshots of the plan and the stages, as they are made and as they wait to be written.
 */
static size_t recorder_bytes(const TaskList *list, unsigned threads) {
    enum { PER_THREAD = 256 << 10 };
    return (size_t)(threads + 2) * PER_THREAD + plan_bytes(list) / 2;
}

size_t lasting_bytes(const TaskList *list) {
    return resident_constant_bytes(list) + plan_bytes(list);
}

size_t needed_bytes(const WeftProgram *program, const TaskList *list, const WeftSchedule *schedule) {
    enum { BOOKKEEPING = 1 << 20 };
    const WeftOptions *options = &program->options;
    unsigned threads = weft_pool_threads(program->pool);
    size_t bytes = options->memory_use.reserved + BOOKKEEPING + threads * list->scratch_bytes;
    bytes += has_optimizer(options) ? plan_bytes(list) / 2 : 0; /* the plan that evaluates stays too */
    bytes += options->inspect.recorder ? recorder_bytes(list, threads) : 0;
    const Staging *staging = options->replicas.staging;
    size_t runs = staging && has_optimizer(options) ? batches_under_way(staging, staging->own) : 1,
           loading = plan_bytes(list); /* the search for it, which is over before the arena is taken */
    EACH (item, list->regions) {
        const Region *region = *item;
        bytes += region->kind == REGION_INPUT || region->kind == REGION_RESULT ? runs * region->bytes : 0;
        if (region->kind == REGION_CONSTANT && region->is_read)
            loading = MAX(loading, loading_bytes(region->value, threads));
    }
    bytes += lasting_bytes(list) + resident_variable_bytes(program->variables);
    bytes += options->train.is_scoring ? program->variables->lasting_bytes : 0;
    bytes += options->memory_use.spill_folder ? 0 : runs * list->spill_bytes;
    return bytes + stage_bytes(list) + MAX(loading, runs * weft_schedule_summary(schedule)->arena_bytes);
}

WeftMemoryReport weft_request_memory_report(const WeftRequest *request) {
    const Plan *plan = request_first_plan(request);
    return plan ? plan_memory_report(plan) : (WeftMemoryReport){0};
}

WeftMemoryReport plan_memory_report(const Plan *plan) {
    WeftMemoryReport report = {0};
    const WeftProgram *program = plan->program;
    report.needed_bytes = needed_bytes(program, &plan->tasks, plan->schedule);
    report.spilled_activation_bytes = plan->tasks.spill_bytes;
    EACH (variable, program->variables->all)
        report.spilled_variable_bytes += (*variable)->is_remote ? variable_local_bytes(*variable) : 0;
    EACH_NODE (node, plan->graph) {
        bool is_clone = node->placement.recompute == RECOMPUTE_CLONE && !node->op->is_view;
        report.recomputed_nodes += is_clone;
        report.recomputed_bytes += is_clone ? value_bytes(node->out[0]) : 0;
        report.moved_bytes += transferred_bytes(node);
        report.streamed_weight_bytes +=
            node_is(node, "SpillLoad") && !node_input(node, 1) ? transferred_bytes(node) : 0;
    }
    double plain = 0, extra = NS_PER_MOVED_BYTE * (double)report.moved_bytes;
    for (size_t id = 0; id < plan->tasks.tasks.count; id++) {
        const Node *node = plan->tasks.tasks.items[id].node;
        double cost = (double)weft_task_graph_task(plan->tasks.task_graph, (WeftTaskId)id)->cost;
        if (node && node->placement.role != ROLE_TRANSFER)
            *(node->placement.recompute == RECOMPUTE_CLONE ? &extra : &plain) += cost;
    }
    report.extra_time = plain > 0 ? extra / plain : 0;
    if (report.spilled_activation_bytes || report.spilled_variable_bytes)
        report.spill_folder = program->options.memory_use.spill_folder;
    return report;
}
