#include "runtime/plan.h"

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

static WeftStatus fill_plan(Plan *plan, const Frame *frame, WeftError *error) {
    const WeftProgram *program = plan->program;
    const WeftOptions *options = &program->options;
    const Segment *previous = plan->parent ? &plan->parent->segment : NULL;
    TRY(compile_segment(frame, previous, options->inspect.observer, STAGE_FINAL, &plan->arena, &plan->segment,
                        &plan->graph, error));
    Lowering lowering = {options->isa, options, .n_replicas = program->replicas, .error = error,
                         .arena = &plan->arena};
    TRY(lower_graph(&lowering, plan->graph, &plan->tasks));
    return weft_schedule_new(plan->tasks.task_graph, &options->schedule, &plan->schedule, error);
}

WeftStatus plan_new(const Frame *frame, Plan *parent, Plan **out, WeftError *error) {
    Plan *plan = calloc(1, sizeof *plan);
    if (!plan)
        return error_no_memory(error, sizeof *plan);
    plan->program = frame->request->program;
    plan->parent = plan_retain(parent);
    atomic_init(&plan->references, 1);
    WeftStatus status = fill_plan(plan, frame, error);
#ifdef __GLIBC__
    if (plan->program->options.memory_use.limit) /* or what the search has freed would stay resident */
        malloc_trim(0);
#endif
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
        free(plan);
        plan = parent;
    }
}

WeftStatus plan_load(Plan *plan, WeftError *error) {
    if (plan->is_loaded)
        return WEFT_OK;
    return store_load(plan->program, &plan->tasks, &plan->arena, &plan->constants, &plan->is_loaded, error);
}
