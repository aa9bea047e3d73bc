#include "pack/pack.h"

/* The unplaced buffers that start within one span of `by_start`. */
typedef struct {
    uint32_t earliest_end; /* NO_ID if there are none */
    uint32_t longest;
} Summary;

/* The skyline is cut into level ledges, each kept at the index of its first step. */
typedef struct {
    size_t height;
    uint32_t end;      /* one past its last step */
    uint32_t previous; /* the ledge to its left */
} Ledge;

typedef struct {
    const PackProblem *problem;
    Keyed *by_start;    /* the larger first, where they start together */
    uint32_t *starting; /* by step: the first place in `by_start` that starts there or later */
    Summary *tree;      /* node i has children 2i and 2i + 1; the leaves are `by_start` */
    uint32_t n_leaves;
    Ledge *ledges;
} Skyline;

typedef struct {
    uint32_t from, to; /* places in `by_start` */
    uint32_t end;      /* the step by which a life must be over */
    uint32_t found, length;
} Query;

static void summarise(Summary *tree, uint32_t node) {
    Summary left = tree[2 * node], right = tree[2 * node + 1];
    tree[node] = (Summary){MIN(left.earliest_end, right.earliest_end), MAX(left.longest, right.longest)};
}

/* `node` covers `width` leaves from `leaf`. */
static void find_longest(const Skyline *sky, uint32_t node, uint32_t leaf, uint32_t width, Query *query) {
    Summary summary = sky->tree[node];
    if (leaf >= query->to || leaf + width <= query->from || summary.earliest_end > query->end ||
        summary.longest <= query->length || query->end - sky->by_start[leaf].key <= query->length)
        return;
    if (width == 1) {
        query->found = leaf;
        query->length = summary.longest;
        return;
    }
    uint32_t half = width / 2, right_first = sky->tree[2 * node + 1].longest > sky->tree[2 * node].longest;
    find_longest(sky, 2 * node + right_first, leaf + right_first * half, half, query);
    find_longest(sky, 2 * node + !right_first, leaf + !right_first * half, half, query);
}

/* Takes out the longest life within steps [first, end); NO_ID if there is none. */
static uint32_t take_longest(Skyline *sky, uint32_t first, uint32_t end) {
    Query query = {sky->starting[first], sky->starting[end], end, NO_ID};
    if (query.from == query.to)
        return NO_ID;
    uint32_t width = 1;
    while (width <= (query.from ^ (query.to - 1)))
        width *= 2;
    find_longest(sky, (sky->n_leaves + query.from) / width, query.from & -width, width, &query);
    if (query.found == NO_ID)
        return NO_ID;
    sky->tree[sky->n_leaves + query.found] = (Summary){NO_ID, 0};
    for (uint32_t node = (sky->n_leaves + query.found) / 2; node > 0; node /= 2)
        summarise(sky->tree, node);
    return sky->by_start[query.found].id;
}

static void set_ledge(Skyline *sky, uint32_t first, uint32_t end, size_t height) {
    sky->ledges[first].height = height;
    sky->ledges[first].end = end;
    sky->ledges[end].previous = first;
}

/* Lifts steps [first, end), which begin a ledge, and joins them to neighbours of the same height. */
static void lift(Skyline *sky, uint32_t first, uint32_t end, size_t height) {
    Ledge *ledges = sky->ledges;
    if (ledges[end].height == height)
        end = ledges[end].end;
    if (first > 0 && ledges[ledges[first].previous].height == height)
        first = ledges[first].previous;
    set_ledge(sky, first, end, height);
}

static bool start_skyline(Arena *arena, Skyline *sky, uint32_t *count) {
    const PackProblem *problem = sky->problem;
    for (sky->n_leaves = 1; sky->n_leaves < problem->n_lives;)
        sky->n_leaves *= 2;
    sky->by_start = ARENA_NEW(arena, Keyed, 2 * problem->n_lives);
    sky->starting = ARENA_NEW(arena, uint32_t, problem->n_steps + 1);
    sky->tree = ARENA_NEW(arena, Summary, 2 * sky->n_leaves);
    sky->ledges = ARENA_NEW(arena, Ledge, problem->n_steps + 1);
    if (arena->refused)
        return false;
    for (uint32_t b = 0; b < problem->n_lives; b++)
        if (problem->lives[b].bytes)
            sky->by_start[(*count)++] = (Keyed){~problem->lives[b].bytes, b};
    keyed_sort(sky->by_start, sky->by_start + *count, *count);
    for (uint32_t i = 0; i < *count; i++)
        sky->by_start[i].key = problem->lives[sky->by_start[i].id].first;
    keyed_sort(sky->by_start, sky->by_start + *count, *count);
    for (uint32_t i = 0; i < sky->n_leaves; i++)
        sky->tree[sky->n_leaves + i] = (Summary){NO_ID, 0};
    for (uint32_t i = 0; i < *count; i++) {
        Life life = problem->lives[sky->by_start[i].id];
        sky->tree[sky->n_leaves + i] = (Summary){life.last + 1, life.last + 1 - life.first};
        sky->starting[life.first + 1]++;
    }
    for (uint32_t node = sky->n_leaves - 1; node > 0; node--)
        summarise(sky->tree, node);
    for (uint32_t step = 0; step < problem->n_steps; step++)
        sky->starting[step + 1] += sky->starting[step];
    sky->ledges[problem->n_steps].height = SIZE_MAX;
    set_ledge(sky, 0, problem->n_steps, 0);
    return true;
}

bool pack_skyline(const PackProblem *problem, Placement *out) {
    SCOPED_ARENA(scratch);
    Skyline sky = {problem};
    uint32_t unplaced = 0;
    if (!start_skyline(&scratch, &sky, &unplaced))
        return false;
    out->arena = 0;
    /* Valleys are independent, so the leftmost will do: all that lies before `at` leads down to it. */
    for (uint32_t at = 0; unplaced;) {
        while (sky.ledges[sky.ledges[at].end].height < sky.ledges[at].height)
            at = sky.ledges[at].end;
        uint32_t first = at;
        Ledge ledge = sky.ledges[first];
        at = ledge.previous;
        uint32_t buffer = take_longest(&sky, first, ledge.end);
        if (buffer == NO_ID) {
            size_t left = first > 0 ? sky.ledges[ledge.previous].height : SIZE_MAX;
            lift(&sky, first, ledge.end, MIN(left, sky.ledges[ledge.end].height));
            continue;
        }
        Life life = problem->lives[buffer];
        if (life.first > first)
            set_ledge(&sky, first, life.first, ledge.height);
        if (life.last + 1 < ledge.end)
            set_ledge(&sky, life.last + 1, ledge.end, ledge.height);
        lift(&sky, life.first, life.last + 1, ledge.height + life.bytes);
        out->offsets[buffer] = ledge.height;
        out->arena = MAX(out->arena, ledge.height + life.bytes);
        unplaced--;
    }
    return true;
}
