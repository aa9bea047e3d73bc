/* The search among recomputing and spilling: its prices against a run that is played through, and its choices
 * against all that there are. */
#include "compile/memory/tradeoff.h"
#include "support/test.h"
#include <math.h>

enum { LAYERS = 4, STEPS = 2 * LAYERS, ITEMS = LAYERS + 2, MOST_TURNS = STEPS + ITEMS, PROBLEMS = 30 };

static void add_read(Arena *arena, Tradeoff *p, int step, int item) {
    ck_assert(ARRAY_PUSH(arena, &p->items[item].reads, step) &&
              ARRAY_PUSH(arena, &p->steps[step].inputs, item));
}

/* Two weights and a chain of layers with some skips, whose backward steps read most of the activations again.
 */
static Tradeoff random_problem(Arena *arena, uint64_t seed) {
    Tradeoff p = {ARENA_NEW(arena, TradeStep, STEPS), ARENA_NEW(arena, TradeItem, ITEMS), STEPS, ITEMS};
    for (int i = 0; i < ITEMS; i++) {
        TradeItem *item = &p.items[i];
        *item = (TradeItem){.bytes = 10 + test_random_below(&seed, 90), .producer = MAX(i - 2, NO_STEP)};
        item->can_recompute = i >= 2 && test_random_below(&seed, 6);
        item->spill_ns = (double)item->bytes * (i >= 2);
        for (int stage = 0; i < 2 && stage < READ_STAGES; stage++) {
            item->loads[stage].bytes = item->bytes;
            item->loads[stage].ns = (double)item->bytes / 2;
        }
    }
    for (int step = 0; step < STEPS; step++) {
        int layer = MIN(step, STEPS - 1 - step);
        p.steps[step] = (TradeStep){.ns = test_random_below(&seed, 80),
                                    .stage = step < LAYERS ? READ_FORWARD : READ_BACKWARD,
                                    .other_bytes = test_random_below(&seed, 40)};
        if (layer % 2)
            add_read(arena, &p, step, layer / 2);
        if (step >= LAYERS ? test_random_below(&seed, 5) : step > 0)
            add_read(arena, &p, step, 2 + layer - (step < LAYERS));
        if (step >= 2 && step < LAYERS && !test_random_below(&seed, 3))
            add_read(arena, &p, step, step);
    }
    return p;
}

/* ---- Playing a run through ---- */

typedef struct {
    const Tradeoff *problem;
    const Choice *choices;
    int n_turns;
    int64_t others[MOST_TURNS];
    bool is_used[ITEMS][READ_STAGES][MOST_TURNS]; /* an activation's copies count as its stages 0 and 1 */
    bool is_back[ITEMS];
    double ns;
} Play;

static bool is_late(const Play *play, int item, int step) {
    return play->problem->items[item].producer != NO_STEP && play->choices[item].way != WAY_KEEP &&
           step > play->choices[item].cut;
}

static void want_inputs(const Play *play, const TradeStep *reader, int step, bool wanted[ITEMS]) {
    EACH (input, reader->inputs) {
        if (!is_late(play, *input, step) || play->choices[*input].way != WAY_RECOMPUTE ||
            play->is_back[*input])
            continue;
        wanted[*input] = true;
        want_inputs(play, &play->problem->steps[play->problem->items[*input].producer], step, wanted);
    }
}

static void take_turn(Play *play, const TradeStep *reader, int step, ReadStage stage) {
    EACH (input, reader->inputs)
        play->is_used[*input][*input < 2 ? stage : is_late(play, *input, step)][play->n_turns] = true;
    play->others[play->n_turns++] = play->problem->steps[step].other_bytes;
}

static void play_steps(Play *play) {
    const Tradeoff *p = play->problem;
    for (int step = 0; step < STEPS; step++) {
        bool wanted[ITEMS] = {0};
        want_inputs(play, &p->steps[step], step, wanted);
        for (int i = 0; i < ITEMS; i++) {
            if (!wanted[i])
                continue;
            play->is_back[i] = play->is_used[i][1][play->n_turns] = true;
            play->ns += p->steps[p->items[i].producer].ns;
            take_turn(play, &p->steps[p->items[i].producer], step, READ_TO_RECOMPUTE);
        }
        if (step < LAYERS)
            play->is_used[2 + step][0][play->n_turns] = true;
        take_turn(play, &p->steps[step], step, p->steps[step].stage);
    }
}

static bool used_between(const bool is_used[MOST_TURNS], int first, int last) {
    for (int turn = first; turn <= MIN(last, MOST_TURNS - 1); turn++)
        if (is_used[turn])
            return true;
    return false;
}

static Price played_price(const Tradeoff *p, const Choice choices[]) {
    Play play = {p, choices};
    play_steps(&play);
    Price price = {play.ns};
    for (int i = 0; i < ITEMS; i++) {
        const TradeItem *item = &p->items[i];
        bool spills = choices[i].way == WAY_SPILL,
             returns = spills && i >= 2 && used_between(play.is_used[i][1], 0, MOST_TURNS);
        price.ns += returns ? item->spill_ns : 0;
        for (int stage = 0; stage < READ_STAGES; stage++) {
            const bool *is_used = play.is_used[i][stage];
            price.ns += spills && used_between(is_used, 0, MOST_TURNS) ? item->loads[stage].ns : 0;
            for (int turn = 0; turn < play.n_turns; turn++) {
                bool is_loaded = spills && (i < 2 || stage == 1);
                bool is_stored = returns && stage == 0 && turn > 0 && is_used[turn - 1] &&
                                 !used_between(is_used, 0, turn - 2);
                bool is_live =
                    used_between(is_used, 0, turn + is_loaded) && used_between(is_used, turn, MOST_TURNS);
                play.others[turn] += (i < 2 && !spills ? stage == 0 : is_live || is_stored) ? item->bytes : 0;
            }
        }
    }
    for (int turn = 0; turn < play.n_turns; turn++)
        price.peak_bytes = MAX(price.peak_bytes, play.others[turn]);
    return price;
}

/* Four steps: forward, backward, something else that is large, and the update. */
TEST(a_weight_that_is_held_for_its_update_is_loaded_once_less) {
    int reads[] = {0, 1, 3};
    TradeStep steps[] = {{.stage = READ_FORWARD},
                         {.stage = READ_BACKWARD},
                         {.stage = READ_BACKWARD, .other_bytes = 50},
                         {.stage = READ_TO_UPDATE}};
    TradeItem weight = {.bytes = 100,
                        .producer = NO_STEP,
                        .reads = {reads, 3},
                        .can_hold = true,
                        .spill_ns = 1,
                        .loads = {{0, 10}, {100, 10}, {20, 10}}};
    Tradeoff problem = {steps, &weight, COUNT(steps), 1};
    Price spilled, held;
    ck_assert(price_choices(&problem, &(Choice){WAY_SPILL}, &spilled));
    ck_assert(price_choices(&problem, &(Choice){WAY_HOLD}, &held));
    ck_assert(spilled.ns == 31 && spilled.peak_bytes == 100);
    ck_assert(held.ns == 21 && held.peak_bytes == 150);
}

TEST_ROWS(prices_are_those_of_a_played_run, PROBLEMS) {
    SCOPED_ARENA(arena);
    Tradeoff p = random_problem(&arena, row);
    uint64_t seed = row;
    for (int count = 0; count < 100; count++) {
        Choice choices[ITEMS];
        for (int i = 0; i < ITEMS; i++)
            choices[i] = choice_at(&p.items[i], test_random_below(&seed, count_choices(&p.items[i])));
        Price got, want = played_price(&p, choices);
        if (!price_choices(&p, choices, &got) || got.ns != want.ns || got.peak_bytes != want.peak_bytes)
            ck_abort_msg("%g ns and %d bytes, not %g and %d", got.ns, (int)got.peak_bytes, want.ns,
                         (int)want.peak_bytes);
    }
}

/* ---- Brute force ---- */

enum { MOST_BYTES = 1200 };

/* Lowers quickest[peak] by every choice for the items from `first` on. */
static void try_all(const Tradeoff *p, Choice choices[], int first, double quickest[MOST_BYTES]) {
    Price price;
    if (first == ITEMS && price_choices(p, choices, &price))
        quickest[price.peak_bytes] = fmin(quickest[price.peak_bytes], price.ns);
    for (int index = 0; first < ITEMS && index < count_choices(&p->items[first]); index++) {
        choices[first] = choice_at(&p->items[first], index);
        try_all(p, choices, first + 1, quickest);
    }
}

TEST_ROWS(the_search_finds_the_optimum_of_small_problems, PROBLEMS) {
    SCOPED_ARENA(arena);
    Tradeoff p = random_problem(&arena, row);
    double quickest[MOST_BYTES], best = INFINITY;
    for (int peak = 0; peak < MOST_BYTES; peak++)
        quickest[peak] = INFINITY;
    try_all(&p, (Choice[ITEMS]){0}, 0, quickest);
    for (int limit = 0; limit < MOST_BYTES; limit++) {
        if (!(quickest[limit] < best))
            continue; /* so each limit is one that only just allows something quicker */
        best = quickest[limit];
        Choice choices[ITEMS] = {0};
        Price price;
        ck_assert(search_choices(&p, limit, UINT64_MAX, choices, &price));
        ck_assert_int_le(price.peak_bytes, limit);
        ck_assert_double_eq(played_price(&p, choices).ns, best);
    }
}
