#include "compile/memory/tradeoff.h"

#include "base/hash.h"
#include <limits.h>
#include <math.h>

/* An activation can leave after its producer or after any reader. After the last, only recomputations want
 * it. */
int count_choices(const TradeItem *item) {
    return item->producer == NO_STEP ? 2 + item->can_hold
                                     : 1 + (int)(item->reads.count + 1) * (1 + item->can_recompute);
}

Choice choice_at(const TradeItem *item, int index) {
    if (index == 0 || item->producer == NO_STEP)
        return (Choice){index == 2 ? WAY_HOLD : index ? WAY_SPILL : WAY_KEEP};
    int cuts = (int)item->reads.count + 1, reads_before = (index - 1) % cuts;
    return (Choice){index <= cuts ? WAY_SPILL : WAY_RECOMPUTE,
                    reads_before ? item->reads.items[reads_before - 1] : item->producer};
}

/* ---- What choices cost. A turn is a step or a recomputation, counted in the order in which they run. ----
 */

typedef struct {
    int first, last;
} Turns;

static const Turns NO_TURNS = {INT_MAX, -1};

typedef struct {
    int next_step;        /* before which it must be back; INT_MAX if it need not */
    int turn;             /* at which it is recomputed */
    Turns recomputations; /* that read it: for an activation, those after its cut */
    int last_early;       /* the last turn that reads an activation up to its cut */
} Whereabouts;

typedef struct {
    const Tradeoff *problem;
    Whereabouts *items;
    int *turn_of_step;
    int64_t *changes, *others; /* by turn: of the items' live bytes, and the bytes beside them */
    int n_turns;
} Pricer;

static bool start_pricer(Pricer *p, const Tradeoff *problem, Arena *arena) {
    size_t turns = (size_t)problem->n_steps + (size_t)problem->n_items + 2;
    *p = (Pricer){problem, ARENA_NEW(arena, Whereabouts, (size_t)problem->n_items),
                  ARENA_NEW(arena, int, (size_t)problem->n_steps), ARENA_NEW(arena, int64_t, turns),
                  ARENA_NEW(arena, int64_t, turns)};
    return !arena->refused;
}

static bool is_recomputed(const Pricer *p, const Choice choices[], int item) {
    return choices[item].way == WAY_RECOMPUTE && p->items[item].next_step != INT_MAX;
}

static const TradeStep *maker_of(const Pricer *p, int item) {
    return &p->problem->steps[p->problem->items[item].producer];
}

/* From the last item back, since a recomputation is one more reader of earlier items. Counts in
 * `turn_of_step` the recomputations before each step. */
static void find_returns(Pricer *p, const Choice choices[]) {
    const Tradeoff *problem = p->problem;
    memset(p->turn_of_step, 0, (size_t)problem->n_steps * sizeof(int));
    for (int i = 0; i < problem->n_items; i++)
        p->items[i] = (Whereabouts){.next_step = INT_MAX, .recomputations = NO_TURNS};
    for (int i = problem->n_items; i-- > 0;) {
        if (choices[i].way != WAY_RECOMPUTE)
            continue;
        int next = p->items[i].next_step;
        EACH (read, problem->items[i].reads)
            next = *read > choices[i].cut ? MIN(next, *read) : next;
        p->items[i].next_step = next;
        if (next == INT_MAX)
            continue;
        p->turn_of_step[next]++;
        EACH (input, maker_of(p, i)->inputs)
            if (next > choices[*input].cut)
                p->items[*input].next_step = MIN(p->items[*input].next_step, next);
    }
}

static void include_turn(Turns *turns, int turn) {
    *turns = (Turns){MIN(turns->first, turn), MAX(turns->last, turn)};
}

/* Returns the time of the recomputations. */
static double number_turns(Pricer *p, const Choice choices[]) {
    const Tradeoff *problem = p->problem;
    p->n_turns = 0;
    for (int step = 0; step < problem->n_steps; step++) {
        int first = p->n_turns;
        p->n_turns += p->turn_of_step[step] + 1;
        p->turn_of_step[step] = first; /* the recomputations below move it on to the step's own */
        p->others[p->n_turns - 1] = problem->steps[step].other_bytes;
    }
    double ns = 0;
    for (int i = 0; i < problem->n_items; i++) {
        if (!is_recomputed(p, choices, i))
            continue;
        const TradeStep *maker = maker_of(p, i);
        int next = p->items[i].next_step, turn = p->items[i].turn = p->turn_of_step[next]++;
        p->others[turn] = MAX(problem->steps[next].other_bytes, 0) + MIN(maker->other_bytes, 0);
        ns += maker->ns;
        EACH (input, maker->inputs) {
            Whereabouts *read = &p->items[*input];
            if (next > choices[*input].cut)
                include_turn(&read->recomputations, turn);
            else
                read->last_early = MAX(read->last_early, turn);
        }
    }
    return ns;
}

static void hold(Pricer *p, int64_t bytes, int first, int last) {
    p->changes[MAX(first, 0)] += bytes;
    p->changes[MIN(last + 1, p->n_turns)] -= bytes;
}

/* These two return the time of their transfers. */

static double place_weight(Pricer *p, int index, Choice choice) {
    const TradeItem *item = &p->problem->items[index];
    if (choice.way == WAY_KEEP) {
        hold(p, item->bytes, 0, p->n_turns);
        return 0;
    }
    Turns stages[READ_STAGES] = {NO_TURNS, NO_TURNS, NO_TURNS, p->items[index].recomputations};
    EACH (read, item->reads)
        include_turn(&stages[p->problem->steps[*read].stage], p->turn_of_step[*read]);
    if (choice.way == WAY_HOLD) {
        include_turn(&stages[READ_BACKWARD], stages[READ_TO_UPDATE].last + 1);
        stages[READ_TO_UPDATE] = NO_TURNS;
    }
    double ns = item->spill_ns;
    for (ReadStage stage = 0; stage < READ_STAGES; stage++) {
        if (stages[stage].last < 0)
            continue;
        hold(p, item->loads[stage].bytes, stages[stage].first - 1,
             stages[stage].last + (stage == READ_TO_UPDATE));
        ns += item->loads[stage].ns;
    }
    return ns;
}

static double place_activation(Pricer *p, int index, Choice choice) {
    const TradeItem *item = &p->problem->items[index];
    const Whereabouts *where = &p->items[index];
    int made = p->turn_of_step[item->producer], last_early = MAX(where->last_early, made);
    Turns late = where->recomputations;
    EACH (read, item->reads) {
        if (*read > choice.cut)
            include_turn(&late, p->turn_of_step[*read]);
        else
            last_early = MAX(last_early, p->turn_of_step[*read]);
    }
    if (choice.way == WAY_KEEP || late.last < 0) {
        hold(p, item->bytes, made, MAX(last_early, late.last));
        return 0;
    }
    bool spills = choice.way == WAY_SPILL;
    hold(p, item->bytes, made, MAX(last_early, made + spills));
    hold(p, item->bytes, spills ? late.first - 1 : where->turn, late.last);
    return spills ? item->spill_ns : 0;
}

/* `excess` gets the mean, over all turns, of the bytes above the limit. */
static Price find_price(Pricer *p, const Choice choices[], int64_t limit, double *excess) {
    find_returns(p, choices);
    Price price = {number_turns(p, choices)};
    memset(p->changes, 0, ((size_t)p->n_turns + 1) * sizeof *p->changes);
    for (int i = 0; i < p->problem->n_items; i++)
        price.ns += p->problem->items[i].producer == NO_STEP ? place_weight(p, i, choices[i])
                                                             : place_activation(p, i, choices[i]);
    int64_t live = 0, above = 0;
    for (int turn = 0; turn < p->n_turns; turn++) {
        live += p->changes[turn];
        price.peak_bytes = MAX(price.peak_bytes, live + p->others[turn]);
        above += MAX(live + p->others[turn], limit) - limit;
    }
    *excess = (double)above / MAX(p->problem->n_steps, 1);
    return price;
}

bool price_choices(const Tradeoff *problem, const Choice choices[], Price *price) {
    SCOPED_ARENA(scratch);
    Pricer pricer;
    double excess;
    if (!start_pricer(&pricer, problem, &scratch))
        return false;
    *price = find_price(&pricer, choices, INT64_MAX, &excess);
    return true;
}

/* ---- The search ---- */

enum { MOST_CHANGES = 3, MOST_TRIES_PER_ITEM = 400 };

typedef struct {
    Pricer pricer;
    int64_t limit;
    Choice *choices;
    double ns_per_byte; /* a typical item's, to spill it */
    uint64_t draws;
} Annealer;

static uint64_t draw(Annealer *a, uint64_t below) {
    return hash_word((Hash){0}, a->draws++).high % below;
}

/* The time, and a fine for the bytes above the limit that is more than removing them would cost. Their mean
 * counts too, since no single change lowers a peak that is reached in several places. */
static double energy_of(Annealer *a, double strictness, Price *price) {
    double excess;
    *price = find_price(&a->pricer, a->choices, a->limit, &excess);
    return price->ns + strictness * a->ns_per_byte * ((double)MAX(price->peak_bytes - a->limit, 0) + excess);
}

static bool is_better(Price a, Price b, int64_t limit) {
    int64_t a_peak = MAX(a.peak_bytes, limit), b_peak = MAX(b.peak_bytes, limit);
    return a_peak < b_peak || (a_peak == b_peak && a.ns < b.ns);
}

typedef struct {
    int item;
    Choice before;
} Change;

/* A recomputation often pays only together with that of its inputs, and a swap needs two changes. */
static int change_some(Annealer *a, Change changes[MOST_CHANGES]) {
    const Tradeoff *problem = a->pricer.problem;
    int count = 0, index = (int)draw(a, (uint64_t)problem->n_items);
    do {
        const TradeItem *item = &problem->items[index];
        changes[count++] = (Change){index, a->choices[index]};
        bool keeps = a->choices[index].way != WAY_KEEP && draw(a, 2);
        a->choices[index] = choice_at(item, keeps ? 0 : 1 + (int)draw(a, (uint64_t)count_choices(item) - 1));
        const TradeStep *maker = item->producer == NO_STEP ? NULL : &problem->steps[item->producer];
        index = maker && maker->inputs.count && draw(a, 2) ? maker->inputs.items[draw(a, maker->inputs.count)]
                                                           : (int)draw(a, (uint64_t)problem->n_items);
    } while (count < MOST_CHANGES && draw(a, 2));
    return count;
}

/* The temperature falls from a third of an average item's time to a hundredth of that, while the fine rises
 * from what spilling costs. Within a factor of three, none of these numbers matters much. */
static void anneal(Annealer *a, uint64_t tries, double average_ns, Choice best[], Price *best_price) {
    enum { STAGES = 32 };
    size_t bytes = (size_t)a->pricer.problem->n_items * sizeof *best;
    for (int stage = 0; stage < STAGES; stage++) {
        double progress = (double)stage / (STAGES - 1);
        double temperature = 0.3 * average_ns * pow(0.01, progress), strictness = pow(24, progress);
        Price price;
        double energy = energy_of(a, strictness, &price);
        for (uint64_t i = 0; i < CEIL_DIV(tries, STAGES); i++) {
            Change changes[MOST_CHANGES];
            int count = change_some(a, changes);
            double changed = energy_of(a, strictness, &price),
                   luck = (double)(draw(a, 1 << 30) + 1) / (1 << 30);
            if (is_better(price, *best_price, a->limit)) {
                *best_price = price;
                memcpy(best, a->choices, bytes);
            }
            if (changed <= energy - temperature * log(luck))
                energy = changed;
            else
                while (count-- > 0)
                    a->choices[changes[count].item] = changes[count].before;
        }
    }
}

bool search_choices(const Tradeoff *problem, int64_t limit, uint64_t work, Choice choices[], Price *price) {
    SCOPED_ARENA(scratch);
    size_t count = (size_t)problem->n_items;
    Annealer a = {.limit = limit, .choices = arena_copy(&scratch, choices, count * sizeof *choices)};
    if (!start_pricer(&a.pricer, problem, &scratch))
        return false;
    energy_of(&a, 0, price);
    double bytes = 1, ns = 0;
    uint64_t size = (uint64_t)problem->n_steps;
    for (const TradeItem *item = problem->items; item < problem->items + count; item++) {
        bytes += (double)item->bytes;
        ns += item->spill_ns + item->loads[READ_FORWARD].ns + item->loads[READ_TO_UPDATE].ns;
        size += 1 + item->reads.count;
    }
    a.ns_per_byte = ns / bytes;
    if (count)
        anneal(&a, MIN(work / size, MOST_TRIES_PER_ITEM * MAX(count, 50)), ns / (double)count, choices,
               price);
    return true;
}
