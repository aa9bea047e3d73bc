#include "runtime/plan.h"

#include "compile/memory/memory.h"
#include "ir/lowering/cutting.h"
#include "runtime/request_state.h"
#include <malloc.h>
#include <stdlib.h>

WeftStatus compile_segment(const Frame *frame, const Segment *previous, StageObserver *observer, Stage last,
                           Arena *arena, Segment *segment, Graph **graph, WeftError *error) {
    WeftProgram *program = frame->request->program;
    const WeftOptions *options = &program->options;
    *graph = graph_new(arena);
    if (!*graph)
        return arena_error(arena, error);
    (*graph)->name = frame->graph->name;
    Pipeline pipeline = {
        .compilation = {{*graph, options, options->isa, program->mode, program->global_replicas},
                        *graph,
                        options,
                        program},
        .observer = observer,
    };
    TRY(bind_segment(&pipeline, frame, previous, segment, error));
    const MemoryOptions *memory = &options->memory_use;
    if (!memory->limit && !memory->spilled_classes && !memory->locations.count)
        return pipeline_run(&pipeline, last, error);
    pthread_mutex_lock(&program->variables->placing);
    WeftStatus status = pipeline_run(&pipeline, last, error);
    pthread_mutex_unlock(&program->variables->placing);
    return status;
}

/* The work of the longer search: about the time of one run on one core, and a tenth of a second at most. It
 * is 0 if the plan is good as it is, or if that is too little to do better. */
static uint64_t work_to_improve(const WeftScheduleOptions *options, const WeftScheduleSummary *plan) {
    enum { COST_PER_WORK = 4, MOST_WORK = 30000000, LEAST_WORK_PER_TASK = 400, LEAST_GAIN = 64 << 10 };
    size_t good_peak = plan->lower_bound_bytes + plan->lower_bound_bytes / 50;
    size_t good_arena = plan->peak_bytes + plan->peak_bytes * (options->spare_arena ? 13 : 3) / 100;
    if (options->spare_arena && options->workers > FEW_WORKERS) /* it is meant to be loose */
        good_arena = SIZE_MAX;
    uint64_t work = MIN(plan->total_cost / COST_PER_WORK, MOST_WORK);
    bool has_gap = (plan->peak_bytes > good_peak || plan->arena_bytes > good_arena) &&
                   plan->arena_bytes - plan->lower_bound_bytes >= LEAST_GAIN;
    bool is_left_to_us = options->effort == WEFT_EFFORT_AUTO && !options->work && options->time_limit == 0;
    return is_left_to_us && has_gap && work > LEAST_WORK_PER_TASK * plan->n_tasks ? work : 0;
}

static WeftStatus schedule_plan(Plan *plan, bool is_for_many_runs, WeftError *error) {
    WeftScheduleOptions options = plan->program->options.schedule;
    options.spare_arena &= options.workers > 1; /* it only lets tasks run at once */
    TRY(weft_schedule_new(plan->tasks.task_graph, &options, &plan->schedule, error));
    options.work = work_to_improve(&options, weft_schedule_summary(plan->schedule));
    plan->may_improve = options.work && !is_for_many_runs &&
                        !plan->program->options.state.ports.count; /* a stream must not stall */
    if (!options.work || !is_for_many_runs)
        return WEFT_OK;
    options.effort = WEFT_EFFORT_EXACT;
    WeftSchedule *searched;
    TRY(weft_schedule_new(plan->tasks.task_graph, &options, &searched, error));
    if (weft_schedule_summary(searched)->arena_bytes <= weft_schedule_summary(plan->schedule)->arena_bytes)
        SWAP(searched, plan->schedule);
    weft_schedule_free(searched);
    return WEFT_OK;
}

static WeftStatus fill_plan(Plan *plan, const Frame *frame, bool is_for_many_runs, WeftError *error) {
    const WeftProgram *program = plan->program;
    const WeftOptions *options = &program->options;
    const Segment *previous = plan->parent ? &plan->parent->segment : NULL;
    TRY(compile_segment(frame, previous, options->inspect.observer, STAGE_FINAL, &plan->arena, &plan->segment,
                        &plan->graph, error));
    Lowering lowering = {options->isa, options, .n_replicas = program->replicas, .error = error,
                         .arena = &plan->arena};
    TRY(lower_graph(&lowering, plan->graph, &plan->tasks));
    TRY(schedule_plan(plan, is_for_many_runs, error));
    /* The plans that score would also stay while the trainer's run, which cannot know of them. */
    size_t limit = options->train.is_scoring ? 0 : options->memory_use.limit;
    if (limit)
        plan->spare_bytes = limit - MIN(needed_bytes(program, &plan->tasks, plan->schedule), limit);
    return WEFT_OK;
}

/* Or a search's garbage, and a plan that has gone, would stay resident and count against a limit. */
static void return_freed_memory(const WeftProgram *program) {
#ifdef __GLIBC__
    if (program->options.memory_use.limit)
        malloc_trim(0);
#endif
}

WeftStatus plan_new(const Frame *frame, Plan *parent, bool is_for_many_runs, Plan **out, WeftError *error) {
    Plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return error_no_memory(error, sizeof *plan);
    plan->program = frame->request->program;
    plan->parent = plan_retain(parent);
    atomic_init(&plan->references, 1);
    WeftStatus status = fill_plan(plan, frame, is_for_many_runs, error);
    return_freed_memory(plan->program);
    if (status == WEFT_OK)
        *out = plan;
    else
        plan_release(plan);
    return status;
}

Plan *plan_retain(Plan *plan) {
    if (plan)
        atomic_fetch_add(&plan->references, 1);
    return plan;
}

void plan_release(Plan *plan) {
    while (plan && atomic_fetch_sub(&plan->references, 1) == 1) {
        Plan *parent = plan->parent;
        store_release(plan->program->constants, plan->constants);
        weft_schedule_free(plan->schedule);
        weft_task_graph_free(plan->tasks.task_graph);
        arena_free(&plan->arena);
        return_freed_memory(plan->program);
        free(plan);
        plan = parent;
    }
}

WeftStatus plan_load(Plan *plan, WeftError *error) {
    if (plan->is_loaded)
        return WEFT_OK;
    return store_load(plan->program, &plan->tasks, &plan->arena, &plan->constants, &plan->is_loaded, error);
}
