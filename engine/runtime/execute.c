/* Runs plans: their tasks on the pool, and the host nodes between them. */
#include "base/clock.h"
#include "ir/lowering/host.h"
#include "ir/lowering/target.h"
#include "runtime/memory_report.h"
#include "runtime/request_state.h"

typedef struct {
    Execution execution;
    const LoweredTask *tasks;
    void **operands;
    RunPosition position;
    uint64_t seed;
    Watcher *watcher;
    TileFailure failure;
} Run;

void *execution_data(const Execution *execution, const Value *value, int replica) {
    const Slot *slot = tasks_slot(&execution->plan->tasks, value, replica);
    char *region = slot ? execution->regions[slot_region(slot)->id] : NULL;
    return region ? region + slot->offset : NULL;
}

static bool updates_tensor(const Node *node) {
    for (int i = 0; node->placement.role == ROLE_OPTIMIZER && i < node->n_out; i++)
        if (node->out[i] && value_elements(node->out[i]) > 1)
            return true;
    return false;
}

static bool is_in_other_section(const RunPosition *position, WeftTaskId id) {
    return position->end_task && (id < position->first_task || id >= position->end_task);
}

static WeftStatus run_tile(void *context, WeftTaskId id, uint32_t index, void *scratch, unsigned worker) {
    Run *run = context;
    const LoweredTask *lowered = &run->tasks[id];
    if (is_in_other_section(&run->position, id))
        return WEFT_OK;
    if (run->position.skips_update && lowered->node && lowered->node->placement.once_per_update)
        return WEFT_OK;
    if (lowered->node && !run->execution.request->began_update && updates_tensor(lowered->node))
        atomic_store_explicit(&run->execution.request->began_update, true, memory_order_relaxed);
    void **operands = run->operands + lowered->first_operand;
    TileFailure failure;
    atomic_init(&failure.happened, false);
    Tile tile = {
        .args = lowered->task.args,
        .in = (const void *const *)operands,
        .out = operands + lowered->task.in.count,
        .index = index,
        .scratch = scratch,
        .seed = run->seed,
        .part = run->position.first_part + (uint64_t)lowered->replica * run->position.part_stride,
        .failure = &failure,
        .spill = &run->execution.request->spill,
    };
    lowered->task.function(&tile);
    if (!atomic_load_explicit(&failure.happened, memory_order_relaxed))
        return WEFT_OK;
    if (lowered->node)
        node_blame(lowered->node, failure.error.status, &failure.error);
    tile_fail_with(&(Tile){.failure = &run->failure}, &failure.error);
    return failure.error.status;
}

/* Tasks run in order on one thread here, so the first and last tile bracket a task. */
static WeftStatus run_watched_tile(void *context, WeftTaskId id, uint32_t index, void *scratch,
                                   unsigned worker) {
    Run *run = context;
    Watcher *watcher = run->watcher;
    WeftError *error = &run->failure.error;
    WeftStatus status = WEFT_OK;
    if (is_in_other_section(&run->position, id))
        return WEFT_OK;
    if (index == 0 && watcher->before_task)
        status = watcher->before_task(watcher, &run->execution, id, error);
    if (status == WEFT_OK)
        TRY(run_tile(context, id, index, scratch, worker));
    if (status == WEFT_OK && index + 1 == run->tasks[id].task.tiles && watcher->after_task)
        status = watcher->after_task(watcher, &run->execution, id, error);
    run->failure.happened = status != WEFT_OK;
    return status;
}

static void observe_span(void *context, const WeftSpan *span) {
    Run *run = context;
    if (!is_in_other_section(&run->position, span->task))
        run->watcher->span(run->watcher, &run->execution, span);
}

static const Cell *cell_of_input(const Frame *frame, const Plan *plan, const Value *input) {
    const Slot *slot = tasks_slot(&plan->tasks, input, 0);
    return &frame->cells[plan->segment.input_cells.items[slot_region(slot)->port]];
}

/* A body lends a sequence that one of its host nodes has made, so that a loop can append to it in place. */
static WeftStatus pass_sequence(const Frame *frame, const Cell *from, Cell *to, int replicas,
                                WeftError *error) {
    if (frame->is_body && from->outlasts_a_run) {
        to->tensor = from->tensor;
        return WEFT_OK;
    }
    TRY(cell_prepare(to, WEFT_SEQUENCE, &from->tensor.shape, replicas, error));
    copy_bytes(to->tensor.data, from->tensor.data, weft_tensor_bytes(&to->tensor) * (size_t)replicas);
    return WEFT_OK;
}

static WeftStatus prepare_results(Frame *frame, const Plan *plan, WeftError *error) {
    int replicas = plan->tasks.n_replicas;
    EACH (result, plan->graph->results) {
        if (!result->cell)
            continue;
        const Value *value = result->value;
        Cell *cell = &frame->cells[result->cell - 1];
        WeftStatus status =
            is_passed_sequence(value)
                ? pass_sequence(frame, cell_of_input(frame, plan, value), cell, replicas, error)
                : cell_prepare(cell, value->type, &value->shape, replicas, error);
        TRY(error_context(error, status, "output '%.200s'", result->name));
    }
    return WEFT_OK;
}

static char *region_address(const Frame *frame, const Plan *plan, const Region *region,
                            const size_t *offsets) {
    char *base = NULL;
    switch (region->kind) {
    case REGION_ARENA:
        return frame->request->memory.data + offsets[region->id];
    case REGION_CONSTANT:
        return region->address;
    case REGION_VARIABLE:
        base = region->value->variable->data;
        break;
    case REGION_INPUT:
        base = frame->cells[plan->segment.input_cells.items[region->port]].tensor.data;
        break;
    case REGION_RESULT:
        base = frame->cells[plan->graph->results.items[region->port].cell - 1].tensor.data;
        break;
    }
    /* An empty input may have no data, but kernels take NULL for an operand that is left out. */
    return base ? base + region->start : frame->request->memory.data;
}

static WeftStatus find_addresses(Frame *frame, const Plan *plan, Run *run, WeftError *error) {
    WeftRequest *request = frame->request;
    const TaskList *list = &plan->tasks;
    const WeftScheduleSummary *summary = weft_schedule_summary(plan->schedule);
    TRY(spill_reserve(&request->spill, list->spill_bytes, error));
    TRY(block_reserve(&request->memory, summary->arena_bytes, error));
    TRY(block_reserve(&request->addresses, (list->regions.count + list->n_operands) * sizeof(void *), error));
    char **regions = (char **)request->addresses.data;
    for (size_t i = 0; i < list->regions.count; i++)
        regions[i] = region_address(frame, plan, list->regions.items[i], summary->offsets);
    run->execution.regions = regions;
    run->operands = (void **)(regions + list->regions.count);
    for (size_t i = 0; i < list->n_operands; i++) {
        const Operand *operand = &list->operands[i];
        run->operands[i] = operand->region < 0 ? NULL : regions[operand->region] + operand->offset;
    }
    return WEFT_OK;
}

static WeftStatus run_tasks(Run *run, WeftError *error) {
    const Plan *plan = run->execution.plan;
    const Watcher *watcher = run->watcher;
    bool is_stepped = watcher && (watcher->before_task || watcher->after_task);
    WeftRun job = {
        .schedule = plan->schedule,
        .tile = is_stepped ? run_watched_tile : run_tile,
        .context = run,
        .scratch_bytes = plan->tasks.scratch_bytes,
        .in_order = is_stepped,
        .observer = watcher && watcher->span ? observe_span : NULL,
        .observer_context = run,
    };
    TRY(tile_times_for(&run->execution, &job.least_ns, error));
    WeftStatus status = weft_job_run(run->execution.request->job, &job, error);
    tile_times_end(&run->execution.request->tile_times);
    if (status == WEFT_CANCELLED) {
        run->execution.request->is_cancelled = false;
        return error_set(error, status, "the run was cancelled");
    }
    return run->failure.happened ? error_copy(error, &run->failure.error) : status;
}

WeftStatus execute_plan(Frame *frame, Plan *plan, WeftError *error) {
    WeftRequest *request = frame->request;
    Run run;
    run.execution = (Execution){request, plan, .is_first = !frame->is_body && !plan->parent};
    run.tasks = plan->tasks.tasks.items;
    run.position = request->position;
    run.watcher = request->watcher;
    atomic_init(&run.failure.happened, false);
    const Reseeding *reseeding = &run.position.reseeding;
    Hash seed = hash_word((Hash){0}, reseeding->is_set ? reseeding->seed : request->program->options.seed);
    seed = hash_word(seed, run.position.step - reseeding->step);
    run.seed = hash_word(seed, frame->is_body ? ++request->n_bodies_run : 0).low;
    TRY(plan_load(plan, error));
    TRY(prepare_results(frame, plan, error));
    TRY(find_addresses(frame, plan, &run, error));
    if (run.watcher && run.watcher->begin)
        TRY(run.watcher->begin(run.watcher, &run.execution, error));
    WeftStatus status = run_tasks(&run, error);
    if (!run.watcher || !run.watcher->end)
        return status;
    WeftStatus ending = run.watcher->end(run.watcher, &run.execution, status == WEFT_OK ? error : NULL);
    return status == WEFT_OK ? ending : status;
}

WeftStatus request_place(WeftRequest *request, Execution *out, WeftError *error) {
    TRY(weft_request_plan(request, error));
    Run run = {.execution = {request, request->first_plan}};
    TRY(plan_load(request->first_plan, error));
    TRY(prepare_results(request->frame, request->first_plan, error));
    TRY(find_addresses(request->frame, request->first_plan, &run, error));
    *out = run.execution;
    return WEFT_OK;
}

/* A trainer keeps it from step to step, since fresh pages are slow, and gives it back with
 * trainer_make_room(). */
void request_end_sections(WeftRequest *request) {
    const WeftOptions *options = &request->program->options;
    if (!options->train.is_in_trainer || !has_optimizer(options) || options->replicas.staging)
        request_make_room(request);
}

void request_make_room(WeftRequest *request) {
    if (request->program->options.memory_use.limit)
        block_free(&request->memory);
}

static WeftStatus run_host_node(Frame *frame, const Node *node, WeftError *error) {
    SCOPED_ARENA(scratch);
    const Tensor **in = ARENA_NEW(&scratch, const Tensor *, (size_t)node->n_in);
    if (!in)
        return arena_error(&scratch, error);
    for (int i = 0; i < node->n_in; i++)
        in[i] = node->in[i] ? &frame->cells[node->in[i]->id].tensor : NULL;
    const Tensor *first = node->n_in ? in[0] : NULL;
    if (first && node->op->types && !type_in(first->type, node->op->types))
        return error_set(error, WEFT_UNSUPPORTED, "%s does not take %s", node->type,
                         weft_type_name(first->type));
    for (int i = 0; i < node->n_out; i++)
        if (node->out[i])
            frame->cells[node->out[i]->id].tensor.type = WEFT_UNDEFINED;
    HostCall call = {.in = in,
                     .error = error,
                     .scratch = &scratch,
                     .lasting = &frame->request->lasting,
                     .node = node,
                     .frame = frame,
                     .enter = frame_enter,
                     .run = frame_run};
    TRY(node->op->host(&call, node));
    for (int i = 0; i < node->n_out; i++)
        if (node->out[i] && frame->cells[node->out[i]->id].tensor.type == WEFT_UNDEFINED)
            return error_set(error, WEFT_INVALID, "it does not give an output %d", i);
    return WEFT_OK;
}

static WeftStatus run_segment(Frame *frame, Plan *plan, WeftError *error) {
    if (!frame->is_body && !plan->parent) {
        plan_release(frame->request->first_plan);
        frame->request->first_plan = plan_retain(plan);
    }
    TRY(execute_plan(frame, plan, error));
    Watcher *watcher = frame->request->watcher;
    for (size_t i = 0; i < plan->segment.host_nodes.count; i++) {
        const Node *node = plan->segment.host_nodes.items[i];
        uint64_t start_ns = watcher && watcher->after_host ? clock_ns() : 0;
        TRY(node_blame(node, run_host_node(frame, node, error), error));
        if (start_ns)
            watcher->after_host(watcher, frame->request, plan, i, start_ns);
    }
    return WEFT_OK;
}

WeftStatus frame_run(Frame *frame, WeftError *error) {
    /* The arena is laid out for the plan of request_place(), whatever the cache has dropped or bettered
     * since. */
    if (!frame->is_body && frame->request->position.end_task && frame->request->first_plan)
        return execute_plan(frame, frame->request->first_plan, error);
    Plan *plan = NULL;
    WeftStatus status;
    do {
        Plan *next = NULL;
        status = plan_for(frame, plan, &next, error);
        plan_release(plan);
        plan = next;
        if (status == WEFT_OK)
            status = run_segment(frame, plan, error);
    } while (status == WEFT_OK && !plan->segment.is_last);
    plan_release(plan);
    return status;
}
