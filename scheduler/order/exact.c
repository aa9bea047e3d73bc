/* Where every earlier task must precede every later one, the graph falls into stages that are ordered apart.
 * Only the stage that holds the peak is ever worked on: first by postponing tasks, then with cuts, then with
 * ever wider beams. */
#include "order/exact.h"

#include "order/beam.h"
#include "order/cut.h"
#include "order/prefix.h"

enum {
    WIDEST_BEAM = 1 << 18,
    LARGEST_SEARCH = 2048, /* tasks; of a larger stage, only those around the peak are reordered */
};

/* ---- Postponing. A beam forgets the order that it has, and in a wide graph loses its way among many small
 * tasks. Often all that the peak needs is that a side branch, such as a weight's gradient, waits. ---- */

static bool run_if_ready(Stepper *stepper, Prefix *prefix, uint32_t task) {
    stepper->work++;
    return prefix_is_ready(stepper, prefix, task) && prefix_run(stepper, prefix, task);
}

/* Follows `guide`, but a task that would pass the ceiling waits until it fits, and so do those after it. */
static bool order_by_postponing(Stepper *stepper, Prefix *prefix, const uint32_t *guide) {
    enum { MOST_WAITING = 128 };
    uint32_t waiting[MOST_WAITING], count = 0;
    prefix_start(stepper, prefix);
    for (uint32_t step = 0; step < stepper->problem->n_tasks && count < MOST_WAITING; step++) {
        if (!run_if_ready(stepper, prefix, guide[step])) {
            waiting[count++] = guide[step];
            continue;
        }
        for (uint32_t before = NO_ID; count != before;) {
            before = count;
            count = 0;
            for (uint32_t i = 0; i < before; i++)
                if (!run_if_ready(stepper, prefix, waiting[i]))
                    waiting[count++] = waiting[i];
        }
    }
    return count == 0;
}

/* A higher ceiling can fail where a lower one works, so it takes them from the bound up, and does not bisect.
 */
static bool postpone_tasks(const Problem *problem, Budget *budget, Ordering *best) {
    enum { CEILINGS = 8 };
    SCOPED_ARENA(scratch);
    Stepper stepper = {problem, CEIL_DIV(problem->n_tasks, 64),
                       .order = ARENA_NEW(&scratch, uint32_t, problem->n_tasks)};
    Prefix *prefix = arena_alloc(&scratch, 1, prefix_size(&stepper));
    if (scratch.refused)
        return false;
    for (size_t i = 0; i < CEILINGS && best->peak > best->bound && !problem->priorities; i++) {
        stepper.ceiling = best->bound + (best->peak - best->bound) * i / CEILINGS;
        stepper.work = problem->n_tasks;
        if (order_by_postponing(&stepper, prefix, best->tasks)) {
            if (order_greedily(problem, stepper.order, RULE_AS_GUIDED, best) == NO_ID ||
                !order_improve_quickly(problem, best))
                return false;
            i = 0;
        }
        if (!budget_spend(budget, stepper.work))
            break;
    }
    return true;
}

/* ---- Beams ---- */

/* Two ways to read a problem. One is often far easier, so each gets the same work, not the same width. */
typedef struct {
    const Problem *problem;
    uint32_t width;
    uint64_t spent;
} Direction;

typedef struct {
    Direction forwards, backwards;
    Ordering *best;
    uint32_t *found;
    Budget *budget;
} Search;

static BeamOutcome probe(Search *search, Direction *direction, size_t ceiling) {
    const Problem *problem = search->forwards.problem;
    Ordering *best = search->best;
    Budget budget = budget_part(search->budget, 2);
    uint64_t before = search->budget->work;
    size_t bound;
    BeamOutcome outcome =
        beam_search(direction->problem, ceiling, direction->width, &budget, search->found, &bound);
    budget_spend(search->budget, 8 * problem->n_tasks);
    direction->spent += before - search->budget->work;
    if (outcome == BEAM_IMPOSSIBLE)
        best->bound = MAX(best->bound, bound);
    if (outcome != BEAM_FOUND)
        return outcome;
    if (direction == &search->backwards)
        order_reverse(search->found, problem->n_tasks);
    bool measured = order_greedily(problem, search->found, RULE_AS_GUIDED, best) != NO_ID;
    return measured && order_improve_quickly(problem, best) ? BEAM_FOUND : BEAM_NO_MEMORY;
}

/* The bound is usually the optimum, and a low ceiling prunes best, so that is tried first. Then the gap is
 * halved from above for as long as this width finds orders. */
static bool probe_at_width(Search *search, Direction *direction) {
    size_t low = search->best->bound, ceiling = low;
    while (low < search->best->peak && search->budget->work) {
        BeamOutcome outcome = probe(search, direction, ceiling);
        if (outcome == BEAM_NO_MEMORY)
            return false;
        if (outcome == BEAM_UNDECIDED)
            low = ceiling + 1;
        low = MAX(low, search->best->bound);
        size_t peak = search->best->peak;
        ceiling = outcome == BEAM_UNDECIDED ? peak - 1 : low + (peak - low) / 2;
    }
    direction->width *= 2;
    return true;
}

/* Stops early once the peak is below `rival`, the highest point of the rest of the graph. */
static bool search_orders(const Problem *problem, size_t rival, Budget *budget, Ordering *best) {
    SCOPED_ARENA(scratch);
    Problem reversed;
    Search search = {{problem, 1},
                     {&reversed, 1},
                     best,
                     .found = ARENA_NEW(&scratch, uint32_t, problem->n_tasks),
                     .budget = budget};
    if (!search.found || !problem_reversed(&scratch, problem, &reversed))
        return false;
    while (best->peak > best->bound && best->peak >= rival && budget->work) {
        bool backwards = !problem->priorities && search.backwards.spent < search.forwards.spent;
        Direction *direction = backwards ? &search.backwards : &search.forwards;
        if (direction->width > WIDEST_BEAM)
            break;
        if (!probe_at_width(&search, direction))
            return false;
    }
    return true;
}

typedef struct {
    const Problem *problem;
    Ordering *best;
    Budget *budget;
    bool *starts_stage; /* by step, and one more */
    Life *lives;
    size_t *profile;
} Stages;

/* A task that follows all earlier ones and precedes all later ones is a stage by itself, and parts the
 * others. */
static bool find_stages(Stages *stages) {
    SCOPED_ARENA(scratch);
    const Problem *problem = stages->problem;
    uint32_t n = problem->n_tasks, *step_of = ARENA_NEW(&scratch, uint32_t, n);
    const uint32_t *order = stages->best->tasks;
    if (!step_of)
        return false;
    for (uint32_t step = 0; step < n; step++)
        step_of[order[step]] = step;
    /* All earlier tasks lead to the one at `step` if none of them has its first successor beyond it. */
    bool *follows_all = ARENA_NEW(&scratch, bool, n);
    if (!follows_all)
        return false;
    for (uint32_t step = 0, furthest = 0; step < n; step++) {
        follows_all[step] = furthest <= step;
        uint32_t next = n;
        EACH (succ, problem->succs[order[step]])
            next = MIN(next, step_of[*succ]);
        furthest = MAX(furthest, next);
    }
    for (uint32_t step = n, earliest = n; step-- > 0;) {
        if (follows_all[step] && earliest > step)
            stages->starts_stage[step] = stages->starts_stage[step + 1] = true;
        uint32_t after_preds = 0;
        EACH (pred, problem->preds[order[step]])
            after_preds = MAX(after_preds, step_of[*pred] + 1);
        earliest = MIN(earliest, after_preds);
    }
    stages->starts_stage[0] = stages->starts_stage[n] = true;
    return true;
}

static size_t highest_outside(const Stages *stages, uint32_t first, uint32_t end) {
    size_t highest = 0;
    for (uint32_t step = 0; step < stages->problem->n_tasks; step++)
        if (step < first || step >= end)
            highest = MAX(highest, stages->profile[step]);
    return highest;
}

typedef enum {
    SOLVE_IT,   /* a stage that can be searched whole */
    BOUND_IT,   /* a larger one, for its cuts */
    IMPROVE_IT, /* the part of a larger one around its peak */
} Aim;

/* What is proved of a window holds for the graph only if it is a whole stage. */
static bool work_on_window(Stages *stages, uint32_t first, uint32_t end, Aim aim) {
    SCOPED_ARENA(scratch);
    Ordering *best = stages->best,
             local = {ARENA_NEW(&scratch, uint32_t, end - first), best->peak, best->bound};
    Problem window;
    if (!local.tasks ||
        !problem_window(&scratch, stages->problem, best->tasks, stages->lives, first, end, &window))
        return false;
    for (uint32_t i = 0; i < window.n_tasks; i++)
        local.tasks[i] = i;
    Budget for_cuts = budget_part(stages->budget, 4),
           for_beams = budget_part(stages->budget, aim == SOLVE_IT ? 1 : 8);
    Budget for_postponing = budget_part(stages->budget, 4);
    if (!order_improve_quickly(&window, &local) || !postpone_tasks(&window, &for_postponing, &local) ||
        !raise_bound_by_cuts(&window, &for_cuts, &local) ||
        (aim != BOUND_IT && !search_orders(&window, highest_outside(stages, first, end), &for_beams, &local)))
        return false;
    for (uint32_t i = 0; i < window.n_tasks; i++)
        local.tasks[i] = best->tasks[first + local.tasks[i]];
    memcpy(best->tasks + first, local.tasks, window.n_tasks * sizeof *local.tasks);
    if (aim != IMPROVE_IT)
        best->bound = local.bound;
    return true;
}

/* Returns the first step of the peak. */
static uint32_t measure(Stages *stages) {
    const Problem *problem = stages->problem;
    problem_lives(problem, stages->best->tasks, stages->lives);
    stages->best->peak = lives_profile(stages->lives, problem->n_buffers, problem->n_tasks, stages->profile);
    budget_spend(stages->budget, 4 * ((uint64_t)problem->n_tasks + problem->n_buffers));
    uint32_t step = 0;
    while (stages->profile[step] < stages->best->peak)
        step++;
    return step;
}

bool order_exactly(const Problem *problem, Budget *budget, Ordering *best) {
    if (best->peak == best->bound)
        return true;
    SCOPED_ARENA(scratch);
    uint32_t n = problem->n_tasks;
    Stages stages = {
        .problem = problem,
        .best = best,
        .budget = budget,
        .starts_stage = ARENA_NEW(&scratch, bool, n + 1),
        .lives = ARENA_NEW(&scratch, Life, problem->n_buffers),
        .profile = ARENA_NEW(&scratch, size_t, n + 1),
    };
    if (scratch.refused || !find_stages(&stages))
        return false;
    uint32_t bounded = NO_ID; /* the large stage whose cuts have been taken */
    for (uint32_t step = measure(&stages); best->peak > best->bound && budget->work;) {
        uint32_t first = step, end = step + 1;
        while (!stages.starts_stage[first])
            first--;
        while (!stages.starts_stage[end])
            end++;
        /* A task outside a window might outrank one within, so with priorities only whole stages are
         * searched. */
        Aim aim = end - first <= LARGEST_SEARCH || problem->priorities ? SOLVE_IT
                  : bounded == first                                   ? IMPROVE_IT
                                                                       : BOUND_IT;
        if (aim == BOUND_IT)
            bounded = first;
        if (aim == IMPROVE_IT) {
            first = step - MIN(step - first, LARGEST_SEARCH / 8);
            end = MIN(end, step + LARGEST_SEARCH / 8);
        }
        size_t peak_before = best->peak;
        if (!work_on_window(&stages, first, end, aim))
            return false;
        step = measure(&stages);
        if (aim != BOUND_IT && best->peak == peak_before && step < end)
            break;
    }
    return true;
}
