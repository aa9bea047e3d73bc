#include "order/greedy.h"

#include <limits.h>

typedef struct {
    int64_t growth;   /* of the live bytes, were it to run now */
    uint32_t waiting; /* for this many tasks; NO_ID once it has run */
    uint32_t rank;    /* the rule's preference, least first */
} Candidate;

typedef struct {
    const Problem *problem;
    GreedyRule rule;
    Candidate *tasks;
    uint32_t *users_left; /* by buffer */
    KeyedHeap ready;      /* a task enters again when it turns thrifty */
    size_t live, peak;
} Greedy;

static void offer(Greedy *greedy, uint32_t task) {
    const int *priorities = greedy->problem->priorities;
    uint64_t urgency = priorities ? (uint64_t)((int64_t)INT_MAX - priorities[task]) : 0;
    uint64_t grows = greedy->rule != RULE_AS_GUIDED && greedy->tasks[task].growth > 0;
    keyed_push(&greedy->ready, urgency << 32 | grows << 31 | greedy->tasks[task].rank, task);
}

/* The buffer's remaining users no longer have to allocate it, or the last of them will free it. */
static void credit_users(Greedy *greedy, uint32_t buffer) {
    int64_t bytes = (int64_t)greedy->problem->demands[buffer].bytes;
    EACH (user, greedy->problem->users[buffer]) {
        Candidate *task = &greedy->tasks[*user];
        task->growth -= bytes;
        if (task->waiting == 0 && task->growth <= 0 && task->growth + bytes > 0)
            offer(greedy, *user);
    }
}

static void use_buffers(Greedy *greedy, uint32_t task) {
    const Problem *problem = greedy->problem;
    size_t freed = 0;
    EACH (b, problem->uses[task]) {
        Demand demand = problem->demands[*b];
        bool opens = !demand.from_start && greedy->users_left[*b] == problem->users[*b].count;
        uint32_t left = --greedy->users_left[*b];
        greedy->live += opens ? demand.bytes : 0;
        freed += left == 0 && !demand.to_end ? demand.bytes : 0;
        if (greedy->rule == RULE_AS_GUIDED)
            continue;
        if (opens)
            credit_users(greedy, *b);
        if (left == 1 && !demand.to_end)
            credit_users(greedy, *b);
    }
    greedy->peak = MAX(greedy->peak, greedy->live);
    greedy->live -= freed;
}

static void start_greedy(Greedy *greedy, const uint32_t *guide) {
    const Problem *problem = greedy->problem;
    greedy->live = greedy->peak = problem_initial_bytes(problem);
    for (uint32_t b = 0; b < problem->n_buffers; b++)
        greedy->users_left[b] = problem->users[b].count;
    for (uint32_t i = 0; i < problem->n_tasks; i++) {
        Candidate task = {.waiting = problem->preds[guide[i]].count, .rank = problem->n_tasks + i};
        EACH (b, problem->uses[guide[i]]) {
            Demand demand = problem->demands[*b];
            bool closes = !demand.to_end && problem->users[*b].count == 1;
            task.growth += (int64_t)demand.bytes * (!demand.from_start - closes);
        }
        greedy->tasks[guide[i]] = task;
        if (task.waiting == 0)
            offer(greedy, guide[i]);
    }
}

uint32_t order_greedily(const Problem *problem, const uint32_t *guide, GreedyRule rule, Ordering *out) {
    SCOPED_ARENA(scratch);
    uint32_t n = problem->n_tasks, count = 0;
    Greedy greedy = {problem,
                     rule,
                     ARENA_NEW(&scratch, Candidate, n),
                     ARENA_NEW(&scratch, uint32_t, problem->n_buffers),
                     {ARENA_NEW(&scratch, Keyed, 2 * n)}};
    if (scratch.refused)
        return NO_ID;
    start_greedy(&greedy, guide);
    while (greedy.ready.count) {
        uint32_t task = keyed_pop(&greedy.ready).id;
        if (greedy.tasks[task].waiting == NO_ID)
            continue;
        greedy.tasks[task].waiting = NO_ID;
        out->tasks[count++] = task;
        use_buffers(&greedy, task);
        EACH (succ, problem->succs[task]) {
            if (--greedy.tasks[*succ].waiting)
                continue;
            if (rule == RULE_DEPTH_FIRST)
                greedy.tasks[*succ].rank = n - count;
            offer(&greedy, *succ);
        }
    }
    out->peak = greedy.peak;
    return count;
}

void order_reverse(uint32_t *tasks, uint32_t count) {
    for (uint32_t i = 0; i < count / 2; i++)
        SWAP(tasks[i], tasks[count - 1 - i]);
}

/* Forwards, a thrifty pass frees buffers as early as it can; backwards, it allocates them as late. */
static const struct {
    GreedyRule rule;
    bool backwards;
} passes[] = {
    {RULE_THRIFTY, false}, {RULE_THRIFTY, true}, {RULE_DEPTH_FIRST, true}, {RULE_DEPTH_FIRST, false}};

bool order_improve_quickly(const Problem *problem, Ordering *best) {
    if (best->peak <= best->bound)
        return true;
    SCOPED_ARENA(scratch);
    uint32_t n = problem->n_tasks, *guide = ARENA_NEW(&scratch, uint32_t, n);
    Ordering trial = {ARENA_NEW(&scratch, uint32_t, n)};
    Problem reversed;
    if (!problem_reversed(&scratch, problem, &reversed) || scratch.refused)
        return false;
    reversed.priorities = NULL; /* they bind only forwards */
    for (size_t i = 0; i < COUNT(passes) && best->peak > best->bound; i++) {
        bool backwards = passes[i].backwards;
        copy_bytes(guide, best->tasks, n * sizeof *guide);
        if (backwards)
            order_reverse(guide, n);
        if (order_greedily(backwards ? &reversed : problem, guide, passes[i].rule, &trial) == NO_ID)
            return false;
        if (backwards)
            order_reverse(trial.tasks, n);
        if (backwards && problem->priorities) {
            SWAP(guide, trial.tasks);
            if (order_greedily(problem, guide, RULE_AS_GUIDED, &trial) == NO_ID)
                return false;
        }
        if (trial.peak < best->peak) {
            copy_bytes(best->tasks, trial.tasks, n * sizeof *guide);
            best->peak = trial.peak;
        }
    }
    return true;
}
