#include "order/prefix.h"

/* How many tasks to try in looking for a forced chain from one ready task. */
enum { MOST_CHAIN_TRIES = 48 };

static bool has(const uint64_t *set, uint32_t task) {
    return set[task / 64] >> task % 64 & 1;
}

static void flip(uint64_t *set, uint32_t task) {
    set[task / 64] ^= 1ull << task % 64;
}

static bool all_done(const Prefix *prefix, Ids tasks) {
    EACH (task, tasks)
        if (!has(prefix->bits, *task))
            return false;
    return true;
}

void prefix_start(const Stepper *stepper, Prefix *prefix) {
    memset(prefix, 0, prefix_size(stepper));
    prefix->live = problem_initial_bytes(stepper->problem);
    for (uint32_t t = 0; t < stepper->problem->n_tasks; t++)
        if (stepper->problem->preds[t].count == 0)
            flip(prefix->bits + stepper->n_words, t);
}

bool prefix_is_ready(const Stepper *stepper, const Prefix *prefix, uint32_t task) {
    return has(prefix->bits + stepper->n_words, task);
}

uint32_t prefix_next_ready(const Stepper *stepper, const Prefix *prefix, uint32_t task) {
    const uint64_t *ready = prefix->bits + stepper->n_words;
    uint64_t mask = UINT64_MAX << task % 64;
    for (uint32_t word = task / 64; word < stepper->n_words; word++, mask = UINT64_MAX)
        if (ready[word] & mask)
            return word * 64 + __builtin_ctzll(ready[word] & mask);
    return NO_ID;
}

/* If the task fits beside `*live` bytes, changes that to what it leaves live. */
static bool try_task(Stepper *stepper, const Prefix *prefix, uint32_t task, size_t *live) {
    const Problem *problem = stepper->problem;
    size_t during = *live, freed = 0;
    EACH (b, problem->uses[task]) {
        Demand demand = problem->demands[*b];
        uint32_t n_users = problem->users[*b].count, n_done = 0;
        EACH (user, problem->users[*b])
            n_done += has(prefix->bits, *user);
        during += n_done == 0 && !demand.from_start ? demand.bytes : 0;
        freed += n_done == n_users - 1 && !demand.to_end ? demand.bytes : 0;
        stepper->work += n_users;
    }
    stepper->work += 4;
    if (during > stepper->ceiling) {
        stepper->least_refused = MIN(stepper->least_refused, during);
        return false;
    }
    *live = during - freed;
    return true;
}

bool prefix_run(Stepper *stepper, Prefix *prefix, uint32_t task) {
    if (!try_task(stepper, prefix, task, &prefix->live))
        return false;
    uint64_t *ready = prefix->bits + stepper->n_words;
    flip(prefix->bits, task);
    flip(ready, task);
    EACH (succ, stepper->problem->succs[task])
        if (all_done(prefix, stepper->problem->preds[*succ]))
            flip(ready, *succ);
    stepper->work += stepper->problem->succs[task].count;
    if (stepper->order)
        stepper->order[prefix->n_done] = task;
    prefix->n_done++;
    return true;
}

typedef struct {
    uint32_t tasks[MOST_CHAIN_TRIES];
    uint32_t length, tries;
} Chain;

/* A chain ends as soon as it breaks even, so that every part of it leaves more live than the whole. */
static bool extend_chain(Stepper *stepper, Prefix *prefix, uint32_t task, size_t live, Chain *chain) {
    if (chain->tries == MOST_CHAIN_TRIES)
        return false;
    chain->tries++;
    if (!try_task(stepper, prefix, task, &live))
        return false;
    chain->tasks[chain->length++] = task;
    bool found = live <= prefix->live;
    flip(prefix->bits, task);
    Ids succs = stepper->problem->succs[task];
    for (uint32_t i = 0; i < succs.count && !found; i++)
        found = all_done(prefix, stepper->problem->preds[succs.items[i]]) &&
                extend_chain(stepper, prefix, succs.items[i], live, chain);
    stepper->work += succs.count;
    flip(prefix->bits, task);
    chain->length -= !found;
    return found;
}

void prefix_run_forced(Stepper *stepper, Prefix *prefix) {
    if (stepper->problem->priorities) /* running a task early could bring on an urgent one */
        return;
    for (uint32_t before = NO_ID; before != prefix->n_done;) {
        before = prefix->n_done;
        for (uint32_t t = 0; (t = prefix_next_ready(stepper, prefix, t)) != NO_ID; t++) {
            Chain chain;
            chain.length = chain.tries = 0;
            extend_chain(stepper, prefix, t, prefix->live, &chain);
            for (uint32_t i = 0; i < chain.length; i++)
                prefix_run(stepper, prefix, chain.tasks[i]);
        }
    }
}
