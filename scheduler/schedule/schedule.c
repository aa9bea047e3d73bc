/* The road from a task graph to a schedule: order, pack, link. */
#include "order/exact.h"
#include "schedule/bands.h"
#include "schedule/layout.h"
#include "schedule/timing.h"

#include <stdlib.h>

enum { DEFAULT_WORK = 400000000 };

/* For WEFT_EFFORT_AUTO. Networks give up nearly all that there is to gain within the first millisecond. With
 * less work than this for each task, setting the search up would take longer than the search. */
enum { COST_PER_WORK = 200, LEAST_WORK_PER_TASK = 200 };

typedef struct {
    Arena *scratch;
    const WeftTaskGraph *graph;
    const WeftScheduleOptions *options;
    Problem problem;
    Spine spine;
    Ordering ordering;
    Ordered ordered;
    ArenaLayout layout;
} Planner;

static WeftStatus out_of_memory(const WeftTaskGraph *graph, WeftError *error) {
    return error_context(error, error_no_memory(error, 0), "scheduling %zu tasks", graph->tasks.count);
}

static WeftStatus order_as_listed(Planner *planner, WeftError *error) {
    const WeftTaskGraph *graph = planner->graph;
    if (!problem_from_graph(planner->scratch, graph, &planner->problem))
        return out_of_memory(graph, error);
    uint32_t n = planner->problem.n_tasks, *guide = ARENA_NEW(planner->scratch, uint32_t, n);
    planner->ordering.tasks = ARENA_NEW(planner->scratch, uint32_t, n);
    if (planner->scratch->refused)
        return out_of_memory(graph, error);
    for (uint32_t i = 0; i < n; i++) /* joins first, so that they hold nothing back */
        guide[i] = (i + graph->tasks.count) % n;
    uint32_t n_ordered = order_greedily(&planner->problem, guide, RULE_AS_GUIDED, &planner->ordering);
    if (n_ordered == NO_ID)
        return out_of_memory(graph, error);
    if (n_ordered < n)
        return report_task_cycle(graph, &planner->problem, planner->ordering.tasks, n_ordered, error);
    return WEFT_OK;
}

static bool lay_out(Planner *planner, const uint32_t *order, Budget *budget) {
    Life *lives = ARENA_NEW(planner->scratch, Life, planner->problem.n_buffers);
    if (!lives)
        return false;
    problem_lives(&planner->problem, order, lives);
    planner->ordered = (Ordered){planner->graph, &planner->problem, &planner->spine, order, lives};
    return lay_out_arena(planner->scratch, &planner->ordered, budget, planner->options, &planner->layout);
}

/* Other orders with the same peak reuse other bytes, and so have other reuse edges. The likeliest to be
 * better runs the most urgent tasks first. */
static bool try_urgent_order(Planner *planner, Budget *budget) {
    const Problem *problem = &planner->problem;
    if (planner->layout.critical_path == planner->layout.critical_path_without_reuse)
        return true;
    uint32_t n = problem->n_tasks, *guide = ARENA_NEW(planner->scratch, uint32_t, n);
    Leeway *leeways = ARENA_NEW(planner->scratch, Leeway, n);
    Keyed *urgent = ARENA_NEW(planner->scratch, Keyed, 2 * n);
    Ordering ordering = {ARENA_NEW(planner->scratch, uint32_t, n), .bound = planner->ordering.peak};
    if (planner->scratch->refused)
        return false;
    find_leeways(&planner->ordered, leeways);
    for (uint32_t i = 0; i < n; i++)
        urgent[i] = (Keyed){leeways[planner->ordered.order[i]].latest_start, planner->ordered.order[i]};
    keyed_sort(urgent, urgent + n, n);
    for (uint32_t i = 0; i < n; i++)
        guide[i] = urgent[i].id;
    if (order_greedily(problem, guide, RULE_AS_GUIDED, &ordering) == NO_ID ||
        !order_improve_quickly(problem, &ordering))
        return false;
    if (ordering.peak != planner->ordering.peak)
        return true;
    Planner before = *planner;
    if (!lay_out(planner, ordering.tasks, budget))
        return false;
    if (planner->layout.critical_path >= before.layout.critical_path ||
        planner->layout.placement.arena > before.layout.placement.arena)
        *planner = before;
    return true;
}

static Budget budget_of(const WeftScheduleOptions *options) {
    if (options->time_limit == 0)
        return (Budget){options->work ? options->work : DEFAULT_WORK};
    return (Budget){options->work ? options->work : UINT64_MAX,
                    clock_ns() + (uint64_t)(MIN(options->time_limit, 1e9) * 1e9)};
}

static WeftScheduleOptions settle_effort(const WeftTaskGraph *graph, WeftScheduleOptions options) {
    if (options.effort != WEFT_EFFORT_AUTO)
        return options;
    options.work = MIN(total_task_cost(graph) / COST_PER_WORK, options.work ? options.work : DEFAULT_WORK);
    options.effort =
        options.work > LEAST_WORK_PER_TASK * graph->tasks.count ? WEFT_EFFORT_EXACT : WEFT_EFFORT_QUICK;
    return options;
}

static bool plan(Planner *planner) {
    const Problem *problem = &planner->problem;
    Ordering *ordering = &planner->ordering;
    if (!spine_find(planner->scratch, problem, ordering->tasks, &planner->spine) ||
        !spine_bound(&planner->spine, problem, &ordering->bound) || !order_improve_quickly(problem, ordering))
        return false;
    if (planner->options->effort == WEFT_EFFORT_QUICK)
        return lay_out(planner, ordering->tasks, NULL);
    Budget budget = budget_of(planner->options), for_order = budget_part(&budget, 2);
    if (!order_exactly(problem, &for_order, ordering) || !lay_out(planner, ordering->tasks, &budget))
        return false;
    Budget for_tie = budget_part(&budget, 16);
    return try_urgent_order(planner, &for_tie);
}

/* Fills in the order and the peak, leaving out the tasks that join phases. */
static bool describe_order(const Planner *planner, Arena *arena, WeftScheduleSummary *summary) {
    const Ordered *ordered = &planner->ordered;
    uint32_t n_steps = planner->problem.n_tasks, peak_step = 0;
    size_t *profile = ARENA_NEW(planner->scratch, size_t, n_steps + 2);
    WeftTaskId *order = ARENA_NEW(arena, WeftTaskId, summary->n_tasks);
    WeftBufferId *at_peak = ARENA_NEW(planner->scratch, WeftBufferId, summary->n_buffers);
    if (!profile || !order || !at_peak)
        return false;
    summary->peak_bytes = lives_profile(ordered->lives, summary->n_buffers, MAX(n_steps, 1), profile);
    while (profile[peak_step] < summary->peak_bytes)
        peak_step++;
    for (uint32_t step = 0, count = 0; step < n_steps; step++) {
        if (step == peak_step)
            summary->peak_step = count;
        if (ordered->order[step] < summary->n_tasks)
            order[count++] = ordered->order[step];
    }
    for (WeftBufferId b = 0; b < summary->n_buffers; b++)
        if (ordered->lives[b].bytes && lives_overlap(ordered->lives[b], (Life){peak_step, peak_step}))
            at_peak[summary->n_at_peak++] = b;
    summary->order = order;
    summary->at_peak = arena_copy(arena, at_peak, summary->n_at_peak * sizeof *at_peak);
    return summary->at_peak;
}

static bool copy_steps(Arena *arena, const Steps *from, Steps *to) {
    *to = *from;
    size_t n_edges = 0;
    for (uint32_t s = 0; s < from->count; s++)
        n_edges += from->succs[s].count;
    to->steps = arena_copy(arena, from->steps, from->count * sizeof *from->steps);
    to->succs = ARENA_NEW(arena, Ids, from->count);
    uint32_t *room = ARENA_NEW(arena, uint32_t, n_edges);
    if (arena->refused)
        return false;
    for (uint32_t s = 0; s < from->count; room += from->succs[s++].count) {
        to->succs[s] = (Ids){room, from->succs[s].count};
        copy_bytes(room, from->succs[s].items, from->succs[s].count * sizeof *room);
    }
    return true;
}

/* Copies the result out of the scratch arena. */
static bool keep_result(const Planner *planner, WeftSchedule *schedule) {
    const WeftTaskGraph *graph = schedule->graph = planner->graph;
    const ArenaLayout *layout = &planner->layout;
    schedule->summary = (WeftScheduleSummary){
        .n_tasks = graph->tasks.count,
        .n_buffers = graph->buffers.count,
        .offsets =
            arena_copy(&schedule->arena, layout->placement.offsets, graph->buffers.count * sizeof(size_t)),
        .lower_bound_bytes = planner->ordering.bound,
        .optimal = planner->ordering.bound == planner->ordering.peak,
        .arena_bytes = layout->placement.arena,
        .n_reuse_edges = layout->steps.n_reuse_edges,
        .total_cost = total_task_cost(graph),
        .critical_path = layout->critical_path,
        .critical_path_without_reuse = layout->critical_path_without_reuse,
    };
    if (!describe_order(planner, &schedule->arena, &schedule->summary) || schedule->arena.refused)
        return false;
    if (!graph->bands.count && planner->options->workers <= MOST_JOINED)
        return copy_steps(&schedule->arena, &layout->steps, &schedule->steps);
    Steps banded;
    return link_bands(planner->scratch, graph, &planner->problem, schedule->summary.order,
                      schedule->summary.offsets, &banded) &&
           copy_steps(&schedule->arena, &banded, &schedule->steps);
}

WeftStatus weft_schedule_new(const WeftTaskGraph *graph, const WeftScheduleOptions *options,
                             WeftSchedule **out, WeftError *error) {
    *out = NULL;
    TRY(task_graph_check(graph, error));
    SCOPED_ARENA(scratch);
    WeftScheduleOptions settled = settle_effort(graph, options ? *options : (WeftScheduleOptions){0});
    Planner planner = {&scratch, graph, &settled};
    if (!(planner.options->time_limit >= 0))
        return error_set(error, WEFT_INVALID, "a time limit cannot be %g seconds",
                         planner.options->time_limit);
    TRY(order_as_listed(&planner, error));
    WeftSchedule *schedule = calloc(1, sizeof *schedule);
    if (!schedule || !plan(&planner) || !keep_result(&planner, schedule)) {
        weft_schedule_free(schedule);
        return out_of_memory(graph, error);
    }
    *out = schedule;
    return WEFT_OK;
}

void weft_schedule_free(WeftSchedule *schedule) {
    if (schedule)
        arena_free(&schedule->arena);
    free(schedule);
}

const WeftScheduleSummary *weft_schedule_summary(const WeftSchedule *schedule) {
    return &schedule->summary;
}

const WeftTaskGraph *weft_schedule_graph(const WeftSchedule *schedule) {
    return schedule->graph;
}

bool weft_schedule_step(const WeftSchedule *schedule, size_t index, WeftStep *out) {
    if (index >= schedule->steps.count)
        return false;
    const Step *step = &schedule->steps.steps[index];
    Ids followers = schedule->steps.succs[index];
    *out = (WeftStep){step->task,           step->tiles_before, step->tiles,
                      step_is_serial(step), followers.items,    followers.count};
    return true;
}

size_t weft_schedule_tiles(const WeftSchedule *schedule) {
    return schedule->graph->total_tiles;
}
