/* Tiles that wait for tiles. Programs of real bytes must give, in the arena and in any legal order, what they
 * give as listed with memory of their own. */
#include "graphs.h"

#include "pool/pool.h"
#include "schedule/bands.h"
#include "support/step_order.h"
#include <unistd.h>

enum { N_TASKS = 40, MOST_BYTES = 256, N_INPUTS = 2 };

/* Tile t writes its own part of `out`, from that part of each input and `reach` bytes to both sides. */
typedef struct {
    WeftBufferId in[N_INPUTS], out;
    uint32_t tiles, tiles_per_band;
    size_t reach, slack; /* bands claim to write `slack` more bytes than they do */
    bool updates, is_reversed;
} Operation;

typedef struct {
    Operation operations[N_TASKS];
    size_t bytes[N_TASKS + 1];
    bool is_outside[N_TASKS + 1]; /* the scheduler is told of 0 bytes */
    WeftBufferId n_buffers;
    uint8_t *data[N_TASKS + 1];
    uint32_t seen[N_TASKS][MOST_BYTES]; /* a digest of what each tile has read */
} Program;

static WeftTouch part_of(const Program *p, const Operation *op, WeftBufferId buffer, uint32_t first,
                         uint32_t end, size_t margin) {
    size_t bytes = p->bytes[buffer];
    if (op->is_reversed && buffer != op->out)
        return (WeftTouch){buffer, false, bytes * (op->tiles - end) / op->tiles,
                           bytes * (op->tiles - first) / op->tiles};
    size_t start = bytes * first / op->tiles, stop = bytes * end / op->tiles;
    return (WeftTouch){buffer, buffer == op->out, start - MIN(start, margin), MIN(stop + margin, bytes)};
}

static void compute(void *context, WeftTaskId task, uint32_t tile) {
    Program *p = context;
    const Operation *op = &p->operations[task];
    uint32_t digest = task;
    for (int i = 0; i < N_INPUTS; i++) {
        WeftTouch read = part_of(p, op, op->in[i], tile, tile + 1, op->in[i] == op->out ? 0 : op->reach);
        for (size_t at = read.first; at < read.end; at++)
            digest = digest * 31 + p->data[read.buffer][at];
    }
    p->seen[task][tile] = digest;
    WeftTouch written = part_of(p, op, op->out, tile, tile + 1, 0);
    for (size_t at = written.first; at < written.end; at++)
        p->data[op->out][at] = (uint8_t)((digest + at) * 2654435761u >> 24);
}

static WeftStatus compute_tile(void *context, WeftTaskId task, uint32_t tile, void *scratch,
                               unsigned worker) {
    compute(context, task, tile);
    return WEFT_OK;
}

static void add_operation(WeftTaskGraph *graph, const Program *p, WeftTaskId id) {
    const Operation *op = &p->operations[id];
    weft_task_graph_add_task(graph, &(WeftTask){NULL, op->in, &op->out, N_INPUTS, !op->updates, op->tiles});
    for (uint32_t first = 0, end; op->tiles_per_band && first < op->tiles; first = end) {
        end = MIN(first + op->tiles_per_band, op->tiles);
        WeftTouch touches[] = {part_of(p, op, op->in[0], first, end, op->reach),
                               part_of(p, op, op->in[1], first, end, op->reach),
                               part_of(p, op, op->out, first, end, op->slack)};
        weft_task_graph_add_band(graph, end - first, touches, COUNT(touches));
    }
    for (WeftTaskId earlier = 0; earlier < id; earlier++) {
        const Operation *other = &p->operations[earlier];
        if ((other->updates && (other->out == op->in[0] || other->out == op->in[1])) ||
            (op->updates && (other->in[0] == op->out || other->in[1] == op->out)))
            weft_task_graph_add_after_bytes(graph, id, earlier);
    }
}

static WeftBufferId add_buffer(WeftTaskGraph *graph, Program *p, uint64_t *seed) {
    size_t bytes = p->bytes[p->n_buffers] = 64 << test_random_below(seed, 3);
    bool is_outside = p->is_outside[p->n_buffers++] = test_random_below(seed, 6) == 0;
    return graph_buffer(graph, NULL, is_outside ? 0 : bytes);
}

static WeftTaskGraph *random_program(Program *p, uint64_t seed) {
    WeftTaskGraph *graph = graph_empty(1);
    add_buffer(graph, p, &seed);
    for (WeftTaskId id = 0; id < N_TASKS; id++) {
        Operation *op = &p->operations[id];
        for (int i = 0; i < N_INPUTS; i++)
            op->in[i] = p->n_buffers - 1 - test_random_below(&seed, MIN(p->n_buffers, 2 + 3u * i));
        op->tiles = 1 + test_random_below(&seed, test_random_below(&seed, 4) ? 20 : 200);
        op->tiles_per_band =
            test_random_below(&seed, 8) ? 1 + test_random_below(&seed, 3) * op->tiles / 16 : 0;
        op->reach = test_random_below(&seed, 8) ? test_random_below(&seed, 5) : MOST_BYTES;
        op->slack = test_random_below(&seed, 2) * test_random_below(&seed, 9);
        op->is_reversed = test_random_below(&seed, 6) == 0;
        op->updates = test_random_below(&seed, 4) == 0;
        op->out = op->updates ? op->in[0] : add_buffer(graph, p, &seed);
        add_operation(graph, p, id);
    }
    return graph;
}

/* Without a schedule, no buffer is in the arena. */
static void lay_out(Program *p, const WeftSchedule *schedule, uint8_t memory[2][N_TASKS + 1][MOST_BYTES]) {
    memset(memory, 0xa5, 2 * sizeof *memory);
    memset(p->seen, 0, sizeof p->seen);
    for (WeftBufferId b = 0; b < p->n_buffers; b++)
        p->data[b] = schedule && !p->is_outside[b]
                         ? (uint8_t *)memory[0] + weft_schedule_summary(schedule)->offsets[b]
                         : memory[1][b];
    for (size_t i = 0; i < p->bytes[0]; i++)
        p->data[0][i] = (uint8_t)i;
}

/* Two packages with two caches each, of unequal sizes. All are the one processor that every machine has. */
static WeftPool *pool_with_caches(unsigned threads) {
    Cpu cpus[64];
    for (unsigned i = 0; i < threads; i++)
        cpus[i] = (Cpu){sched_getcpu(), .cache = (i + 3) * 4 / (threads + 3),
                        .package = (i + 3) * 2 / (threads + 3)};
    WeftPool *pool;
    MUST(pool_new_on(cpus, threads, &pool, &test_error));
    return pool;
}

static const struct {
    unsigned threads;
    bool has_caches;
} pools[] = {{2}, {5}, {64}, {64, true}};

TEST_EACH(any_legal_order_gives_the_same_bytes, pools) {
    static Program program, expected;
    static uint8_t memory[2][N_TASKS + 1][MOST_BYTES];
    WeftPool *pool = pools[row].has_caches ? pool_with_caches(pools[row].threads) : NULL;
    WeftJob *job;
    if (!pool)
        MUST(weft_pool_new(pools[row].threads, &pool, &test_error));
    MUST(weft_job_new(pool, &job, &test_error));
    for (uint64_t seed = 1 + 100 * row, last = seed + (pools[row].threads < 64 ? 8 : 3); seed < last;
         seed++) {
        expected = (Program){0};
        WeftTaskGraph *graph = random_program(&expected, seed);
        lay_out(&expected, NULL, memory);
        for (WeftTaskId task = 0; task < N_TASKS; task++)
            for (uint32_t tile = 0; tile < expected.operations[task].tiles; tile++)
                compute(&expected, task, tile);
        WeftSchedule *schedule = schedule_verified(
            graph, (WeftScheduleOptions){.spare_arena = seed % 2, .workers = pools[row].threads});
        program = expected;
        for (uint64_t order = 0; order < 6; order++) {
            lay_out(&program, schedule, memory);
            if (order < 4)
                visit_tiles_out_of_order(schedule, order, compute, &program);
            else
                MUST(weft_job_run(job, &(WeftRun){schedule, compute_tile, &program}, &test_error));
            ck_assert_msg(!memcmp(program.seen, expected.seen, sizeof program.seen), "seed %d, order %d",
                          (int)seed, (int)order);
        }
        for (uint32_t s = 0; s < schedule->steps.count; s++)
            ck_assert(schedule->steps.steps[s].n_preds <= MOST_JOINED + 1);
        WeftMakespan makespan;
        MUST(weft_schedule_makespan(schedule, pools[row].threads, &makespan, &test_error));
        ck_assert_uint_le(makespan.lower_bound, makespan.predicted);
        schedule_free_with(schedule, graph);
    }
    weft_job_free(job);
    weft_pool_free(pool);
}

/* Each tile reads one byte, of the task before, and writes one. */
static WeftTaskGraph *banded_chain(int n_tasks, uint32_t tiles) {
    WeftTaskGraph *graph = graph_empty(1);
    for (WeftBufferId in = graph_buffer(graph, NULL, tiles); n_tasks--; in++) {
        WeftBufferId out = graph_buffer(graph, NULL, tiles);
        weft_task_graph_add_task(graph,
                                 &(WeftTask){READS(in), WRITES(out), .tiles = tiles, .cost = tiles * 10000});
        for (size_t i = 0; i < tiles; i++)
            weft_task_graph_add_band(graph, 1, (WeftTouch[]){{in, false, i, i + 1}, {out, true, i, i + 1}},
                                     2);
    }
    return graph;
}

TEST(bands_fill_the_gaps_that_joins_leave) {
    WeftTaskGraph *graph = banded_chain(4, 5);
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){0});
    WeftMakespan makespan;
    MUST(weft_schedule_makespan(schedule, 4, &makespan, &test_error));
    ck_assert_uint_eq(makespan.predicted, 50000); /* 20 tiles on 4 workers; with joins, 8 rounds */
    ck_assert_uint_eq(makespan.lower_bound, 50000);

    uint64_t tile_ns[20];
    for (size_t i = 0; i < COUNT(tile_ns); i++)
        tile_ns[i] = i % 5 ? 100 : 7000;
    MUST(weft_schedule_measured_makespan(schedule, 64, tile_ns, &makespan, &test_error));
    ck_assert_uint_eq(makespan.predicted, 4 * 7000 + 3 * 1000);
    ck_assert_uint_eq(makespan.lower_bound, 4 * 7000);
    schedule_free_with(schedule, graph);
}

enum { CHAIN_TASKS = 6, CHAIN_TILES = 128 };

/* The first tile is so slow that it sees out all those that do not wait for it. */
static WeftStatus crawl(void *done, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    while (task == 0 && tile == 0 && atomic_load((atomic_int *)done) < CHAIN_TASKS * (CHAIN_TILES - 1))
        usleep(100);
    atomic_fetch_add((atomic_int *)done, 1);
    return WEFT_OK;
}

TEST_EACH(a_slow_core_holds_back_only_its_own_tile, pools) {
    WeftTaskGraph *graph = banded_chain(CHAIN_TASKS, CHAIN_TILES);
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){0});
    WeftPool *pool = pools[row].has_caches ? pool_with_caches(pools[row].threads) : NULL;
    WeftJob *job;
    if (!pool)
        MUST(weft_pool_new(pools[row].threads, &pool, &test_error));
    MUST(weft_job_new(pool, &job, &test_error));
    atomic_int done = 0;
    MUST(weft_job_run(job, &(WeftRun){schedule, crawl, &done}, &test_error));
    ck_assert_int_eq(done, CHAIN_TASKS * CHAIN_TILES);
    weft_job_free(job);
    weft_pool_free(pool);
    schedule_free_with(schedule, graph);
}

TEST(the_verifier_sees_a_missing_edge_between_bands) {
    WeftTaskGraph *graph = banded_chain(2, 3);
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){0});
    schedule->steps.succs[1].count = 0;
    MUST_FAIL(weft_schedule_verify(schedule, &test_error), WEFT_CHECK_FAILED, "may start before");
    schedule_free_with(schedule, graph);
}

static const struct {
    uint32_t tiles;
    WeftTouch touch;
    const char *words;
} bad_bands[] = {
    {3, {0, true, 0, 8}, "hold 3 of its 4 tiles"},   {5, {0, true, 0, 8}, "larger than the task"},
    {4, {0, true, 0, 9}, "not within buffer 'y'"},   {4, {0, true, 5, 4}, "not within buffer 'y'"},
    {4, {1, false, 0, 8}, "the task does not list"}, {4, {7, false, 0, 8}, "the task does not list"},
};

TEST_EACH(bad_bands_are_refused, bad_bands) {
    WeftTaskGraph *graph = graph_empty(1);
    WeftBufferId y = graph_buffer(graph, "y", 8);
    graph_buffer(graph, "other", 8);
    weft_task_graph_add_task(graph, &(WeftTask){WRITES(y), .tiles = 4});
    weft_task_graph_add_band(graph, bad_bands[row].tiles, &bad_bands[row].touch, 1);
    WeftSchedule *schedule;
    MUST_FAIL(weft_schedule_new(graph, NULL, &schedule, &test_error), WEFT_INVALID, bad_bands[row].words);
    weft_task_graph_free(graph);
}
