/* Fits a graph into a memory limit, in as little time as it can find. A search proposes what to recompute and
 * to spill, on a model of the graph. Each proposal is tried by really lowering and scheduling it, greedy
 * measures make up for what the model has missed, and the next proposal allows for that. The greedy measures
 * alone compete too. If they cannot fit the graph at all, its large operands are first cut into slices. */
#include "compile/memory/round.h"
#include "compile/memory/trial.h"

#include <math.h>

enum { MOST_ROUNDS = 400, MOST_PROPOSALS = 4, REORDERING_WORK = 20000000, PROPOSAL_WORK = 20000000 };

/* A share of a run's time that is not worth a search. */
static const double NEGLIGIBLE_TIME = 0.01;

typedef struct {
    double ns;                  /* of a run; infinite if it does not fit */
    size_t first_needed, least; /* before any greedy measure, and on the way */
    size_t arena_at_least;
    size_t lasting_bytes;
    bool gave_up; /* since planning would itself have passed the limit */
} Fit;

static bool plan_outgrows_limit(const Compilation *c) {
    return planning_bytes(c->program, c->graph) > c->options->memory_use.limit;
}

static WeftStatus fit_greedily(Compilation *c, bool may_give_up, Fit *fit, WeftError *error) {
    *fit = (Fit){.ns = INFINITY, .least = SIZE_MAX};
    bool goes_on = true;
    for (int count = 0; count < MOST_ROUNDS && goes_on; count++) {
        if ((fit->gave_up = may_give_up && plan_outgrows_limit(c)))
            return WEFT_OK;
        SCOPED_ROUND(round, c);
        TRY(round_measure(&round, NULL, error));
        fit->first_needed = count ? fit->first_needed : round.needed;
        if (round.needed < fit->least) {
            fit->least = round.needed;
            fit->arena_at_least = weft_schedule_summary(round.schedule)->arena_bytes;
        }
        if (round.needed <= c->options->memory_use.limit) {
            fit->ns = round_ns(&round);
            fit->lasting_bytes = lasting_bytes(&round.list);
            return WEFT_OK;
        }
        TRY(take_greedy_measures(&round, &goes_on, error));
    }
    return WEFT_OK;
}

/* `choices` may be NULL. */
static WeftStatus fit_with(Compilation *c, const Menu *menu, const Choice *choices, Fit *fit,
                           WeftError *error) {
    if (choices)
        TRY(apply_tradeoff(c, menu, choices));
    return fit_greedily(c, false, fit, error);
}

static WeftStatus try_choices(Compilation *c, const Menu *menu, const Choice *choices, Fit *fit,
                              WeftError *error) {
    __attribute__((cleanup(trial_end))) Trial trial = {0};
    TRY(trial_begin(&trial, c, error));
    return fit_with(c, menu, choices, fit, error);
}

/* Another shape of a training job has settled where its variables live. That leaves less to choose, and
 * batches of changing lengths cannot wait for a long search. */
static bool is_further_plan(Compilation *c) {
    SCOPED_ARENA(scratch);
    ValueList weights = list_weights(&c->builder, &scratch);
    EACH (weight, weights)
        if ((*weight)->variable && (*weight)->variable->is_settled)
            return true;
    return false;
}

/* Leaves in `*best` the choices that beat `*fit`, if any do. */
static WeftStatus propose(Round *round, const Menu *menu, Fit *fit, const Choice **best, WeftError *error) {
    int64_t limit = (int64_t)round->c->options->memory_use.limit, missed = 0;
    int proposals = is_further_plan(round->c) ? 1 : MOST_PROPOSALS;
    for (int count = 0; count < (isinf(fit->ns) ? MOST_PROPOSALS : proposals); count++) {
        Choice *choices = ARENA_NEW(&round->arena, Choice, (size_t)menu->problem.n_items);
        int64_t target = limit - (int64_t)menu->fixed_bytes - missed;
        Price price;
        if (!choices || !search_choices(&menu->problem, target, PROPOSAL_WORK, choices, &price))
            return error_no_memory(error, 0);
        Fit tried;
        TRY(try_choices(round->c, menu, choices, &tried, error));
        if (tried.ns < fit->ns) {
            *fit = tried;
            *best = choices;
        }
        if (price.peak_bytes > target)
            break;
        missed += ((int64_t)tried.first_needed - price.peak_bytes - (int64_t)menu->fixed_bytes - missed) /
                  (count + 1);
    }
    return WEFT_OK;
}

static WeftStatus refuse(Compilation *c, size_t least, WeftError *error) {
    enum { MIB = 1 << 20, SLACK_MIB = 2 }; /* what the caller reserves may differ a little next time */
    c->program->least_limit = (CEIL_DIV(least, MIB) + SLACK_MIB) * MIB;
    return error_set(error, WEFT_CHECK_FAILED,
                     "the job does not fit into the memory limit; the least that would do is %zuM",
                     c->program->least_limit / MIB);
}

static WeftStatus reorder(Round *round, WeftError *error) {
    TRY(round_measure(round, &(WeftScheduleOptions){WEFT_EFFORT_EXACT, REORDERING_WORK}, error));
    return round_adopt_order(round, error);
}

/* `slice_bytes` is 0 for no slices. */
static WeftStatus prepare(Compilation *c, size_t slice_bytes) {
    if (slice_bytes)
        slice_large_operands(c, slice_bytes);
    spill_wishes(c);
    return c->builder.error.status;
}

/* With no further measure. */
static WeftStatus measure_plainly(Compilation *c, Fit *fit, WeftError *error) {
    SCOPED_ROUND(round, c);
    TRY(round_measure(&round, NULL, error));
    *fit = (Fit){.ns = round.needed <= c->options->memory_use.limit ? round_ns(&round) : INFINITY,
                 .lasting_bytes = lasting_bytes(&round.list)};
    return WEFT_OK;
}

static WeftStatus try_slices(Compilation *c, size_t slice_bytes, bool may_give_up, Fit *fit,
                             WeftError *error) {
    __attribute__((cleanup(trial_end))) Trial trial = {0};
    TRY(trial_begin(&trial, c, error));
    TRY(prepare(c, slice_bytes));
    if (may_give_up && plan_outgrows_limit(c)) {
        *fit = (Fit){.ns = INFINITY, .least = SIZE_MAX, .gave_up = true};
        return WEFT_OK;
    }
    TRY(measure_plainly(c, fit, error));
    if (!isinf(fit->ns))
        return WEFT_OK;
    {
        SCOPED_ROUND(round, c);
        TRY(reorder(&round, error));
    }
    return fit_greedily(c, may_give_up, fit, error);
}

/* The coarsest slices with which the greedy measures fit, or else those that come closest. The sizes that are
 * tried do not depend on the limit, so the least that is seen works as one.
 *
 * Many slices take more memory to plan than they save. Where smaller micro batches are still to be tried, the
 * search therefore ends before it passes the limit; unless no plan could stay under it, and all that remains
 * is to name the least. */
static WeftStatus choose_slices(Compilation *c, size_t *chosen, Fit *fit, WeftError *error) {
    enum { LEAST_SLICE_BYTES = 256 << 10, OPERANDS_AT_ONCE = 4, MOST_MISSES = 2 };
    *chosen = 0;
    bool may_give_up = c->program->has_finer_cut && !plan_outgrows_limit(c);
    TRY(try_slices(c, 0, false, fit, error));
    size_t bytes = SIZE_MAX;
    for (int misses = 0; isinf(fit->ns) && !fit->gave_up && misses < MOST_MISSES;) {
        bytes = MIN(bytes / 2, fit->arena_at_least / OPERANDS_AT_ONCE);
        if (bytes < LEAST_SLICE_BYTES)
            break;
        Fit tried;
        TRY(try_slices(c, bytes, may_give_up, &tried, error));
        misses = tried.least < fit->least ? 0 : misses + 1;
        if (!misses) {
            *fit = tried;
            *chosen = bytes;
        }
        fit->gave_up = tried.gave_up;
    }
    return WEFT_OK;
}

/* A further plan cannot move the variables, and the first left room for them only with its own slices. */
static WeftStatus try_first_slices(Compilation *c, size_t *chosen, Fit *fit, WeftError *error) {
    size_t bytes = c->program->variables->slice_bytes;
    Fit tried;
    TRY(try_slices(c, bytes, false, &tried, error));
    if (tried.least < fit->least) {
        *fit = tried;
        *chosen = bytes;
    }
    return WEFT_OK;
}

/* Finds a better way than `*fit`, which is that of the greedy measures, if there is one, and takes the best.
 */
static WeftStatus search(Compilation *c, Fit *fit, WeftError *error) {
    SCOPED_ROUND(round, c);
    TRY(reorder(&round, error));
    Menu menu;
    const Choice *best = NULL;
    if (fit->ns > round_ns(&round) * (1 + NEGLIGIBLE_TIME)) {
        TRY(describe_tradeoff(&round, &menu, error));
        TRY(propose(&round, &menu, fit, &best, error));
    }
    if (!isinf(fit->ns))
        TRY(fit_with(c, &menu, best, fit, error));
    return isinf(fit->ns) ? refuse(c, fit->least, error) : WEFT_OK;
}

static WeftStatus fit_graph(Compilation *c, WeftError *error) {
    size_t slice_bytes;
    Fit greedy, fit;
    TRY(choose_slices(c, &slice_bytes, &greedy, error));
    if (greedy.gave_up)
        return refuse(c, greedy.least, error);
    bool is_further = is_further_plan(c);
    if (isinf(greedy.ns) && is_further && c->program->variables->slice_bytes)
        TRY(try_first_slices(c, &slice_bytes, &greedy, error));
    TRY(prepare(c, slice_bytes));
    TRY(measure_plainly(c, &fit, error));
    if (isinf(fit.ns)) {
        fit = greedy;
        TRY(search(c, &fit, error));
    }
    if (!is_further && has_optimizer(c->options))
        c->program->variables->slice_bytes = slice_bytes;
    if (!c->options->train.is_scoring)
        c->program->variables->lasting_bytes = fit.lasting_bytes;
    return WEFT_OK;
}

void fit_limit(Compilation *c) {
    const MemoryOptions *options = &c->options->memory_use;
    if (options->limit && !c->is_whole)
        build_unsupported(
            &c->builder,
            "a memory limit cannot be kept, because this model's shapes or loops depend on data");
    else if (options->limit)
        fit_graph(c, &c->builder.error);
    if (!options->limit || build_failed(&c->builder))
        return;
    SCOPED_ARENA(scratch);
    ValueList weights = list_weights(&c->builder, &scratch);
    EACH (weight, weights)
        if ((*weight)->variable)
            (*weight)->variable->is_settled = true;
}
