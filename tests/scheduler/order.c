/* Orders and bounds, against brute force and graphs whose optimum is known. */
#include "graphs.h"

#include "base/common.h"
#include "support/test.h"
#include <limits.h>
#include <stdlib.h>

static const WeftScheduleOptions exact = {WEFT_EFFORT_EXACT};

/* A small graph as bit masks, read back through the public interface. */
typedef struct {
    const WeftTaskGraph *graph;
    int n_tasks, n_buffers;
    uint32_t preds[16], writer[64], users[64];
} Masks;

static Masks masks_of(const WeftTaskGraph *graph) {
    Masks masks = {graph};
    while (weft_task_graph_buffer(graph, masks.n_buffers))
        masks.n_buffers++;
    for (const WeftTask *task; (task = weft_task_graph_task(graph, masks.n_tasks)); masks.n_tasks++) {
        int t = masks.n_tasks;
        for (size_t i = 0; i < task->n_writes; i++)
            masks.users[task->writes[i]] = masks.writer[task->writes[i]] = 1u << t;
        for (size_t i = 0; i < task->n_reads; i++) {
            masks.users[task->reads[i]] |= 1u << t;
            masks.preds[t] |= masks.writer[task->reads[i]];
        }
        for (int other = 0; other < t; other++) {
            uint32_t phase = weft_task_graph_task(graph, other)->phase;
            masks.preds[t] |= (uint32_t)(phase && phase < task->phase) << other;
        }
    }
    return masks;
}

static bool is_ready(const Masks *masks, uint32_t done, int task) {
    return !(done >> task & 1) && !(masks->preds[task] & ~done);
}

static bool may_come_next(const Masks *masks, uint32_t done, int task) {
    for (int other = 0; other < masks->n_tasks; other++)
        if (is_ready(masks, done, other) && weft_task_graph_task(masks->graph, other)->priority >
                                                weft_task_graph_task(masks->graph, task)->priority)
            return false;
    return is_ready(masks, done, task);
}

static size_t live_during(const Masks *masks, uint32_t done, int task) {
    size_t live = 0;
    for (int b = 0; b < masks->n_buffers; b++) {
        const WeftBuffer *buffer = weft_task_graph_buffer(masks->graph, b);
        bool begun = !(masks->writer[b] & ~(done | 1u << task));
        if (begun && (buffer->keep || !masks->users[b] || masks->users[b] & ~done))
            live += buffer->bytes;
    }
    return live;
}

static size_t least_peak(const Masks *masks) {
    uint32_t all = (1u << masks->n_tasks) - 1;
    size_t *least = malloc((all + 1) * sizeof *least); /* by the set that has run */
    memset(least, 0xff, (all + 1) * sizeof *least);
    least[0] = 0;
    for (uint32_t done = 0; done < all; done++)
        for (int t = 0; least[done] != SIZE_MAX && t < masks->n_tasks; t++)
            if (may_come_next(masks, done, t)) {
                size_t live = live_during(masks, done, t);
                least[done | 1u << t] = MIN(least[done | 1u << t], MAX(least[done], live));
            }
    size_t answer = least[all];
    free(least);
    return answer;
}

/* SIZE_MAX if the order is not allowed. NULL stands for the order as listed. */
static size_t peak_of(const Masks *masks, const WeftTaskId *order) {
    size_t peak = 0;
    for (uint32_t step = 0, done = 0; step < (uint32_t)masks->n_tasks; step++) {
        int task = order ? order[step] : step;
        size_t live = may_come_next(masks, done, task) ? live_during(masks, done, task) : SIZE_MAX;
        peak = MAX(peak, live);
        done |= 1u << task;
    }
    return peak;
}

static void check_against(const Masks *masks, size_t optimum, WeftScheduleOptions options) {
    WeftSchedule *schedule = schedule_verified(masks->graph, options);
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    size_t at_peak = 0;
    for (size_t i = 0; i < summary->n_at_peak; i++)
        at_peak += weft_task_graph_buffer(masks->graph, summary->at_peak[i])->bytes;
    uint32_t done = 0;
    for (size_t step = 0; step < summary->peak_step; step++)
        done |= 1u << summary->order[step];
    size_t peak = summary->peak_bytes;
    ck_assert_uint_eq(peak, peak_of(masks, summary->order));
    ck_assert(peak == at_peak && peak == live_during(masks, done, summary->order[summary->peak_step]));
    ck_assert(peak <= peak_of(masks, NULL) && peak <= summary->arena_bytes);
    ck_assert_uint_le(summary->lower_bound_bytes, optimum);
    ck_assert(summary->optimal == (summary->lower_bound_bytes == peak));
    ck_assert(summary->optimal || options.effort == WEFT_EFFORT_QUICK || options.work < 1000000);
    weft_schedule_free(schedule);
}

TEST_ROWS(the_search_agrees_with_brute_force, 2) {
    for (int seed = 0; seed < 500; seed++) {
        WeftTaskGraph *graph =
            graph_random(seed, (RandomShape){1 + seed % 13, 3 + seed % 11, .priorities = row});
        Masks masks = masks_of(graph);
        size_t optimum = least_peak(&masks);
        check_against(&masks, optimum, (WeftScheduleOptions){.spare_arena = seed % 2});
        check_against(&masks, optimum, (WeftScheduleOptions){WEFT_EFFORT_EXACT, 1 + 20 * seed});
        check_against(&masks, optimum, (WeftScheduleOptions){WEFT_EFFORT_EXACT, 2000000});
        weft_task_graph_free(graph);
    }
}

/* A full binary tree of one-byte results, listed leaves first, needs as many bytes as a stack machine. */
TEST_ROWS(a_binary_tree_needs_its_depth_plus_two, 2) {
    enum { DEPTH = 7, LEAVES = 1 << DEPTH };
    WeftTaskGraph *graph = graph_empty(1);
    for (WeftBufferId b = 0; b < 2 * LEAVES - 1; b++) {
        WeftTask task = {READS(2 * (b - LEAVES), 2 * (b - LEAVES) + 1), WRITES(b)};
        task.n_reads = b < LEAVES ? 0 : 2;
        graph_buffer(graph, NULL, 1);
        weft_task_graph_add_task(graph, &task);
    }
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){row});
    ck_assert_uint_eq(weft_schedule_summary(schedule)->peak_bytes, DEPTH + 2);
    ck_assert(weft_schedule_summary(schedule)->optimal || row == WEFT_EFFORT_QUICK);
    schedule_free_with(schedule, graph);
}

/* Adds two branches from `x` that must not be interleaved, and of which the second must go first: it swells
 * to 100 bytes and leaves 2; the other swells to 60 and leaves 50. Returns their joint result. */
static WeftBufferId add_trap(WeftTaskGraph *graph, WeftBufferId x) {
    static const size_t sizes[] = {60, 50, 100, 2, 1};
    WeftBufferId b[COUNT(sizes)];
    for (size_t i = 0; i < COUNT(sizes); i++)
        b[i] = graph_buffer(graph, NULL, sizes[i]);
    for (int i = 0; i < 4; i++)
        weft_task_graph_add_task(graph, &(WeftTask){READS(i % 2 ? b[i - 1] : x), WRITES(b[i])});
    weft_task_graph_add_task(graph, &(WeftTask){READS(b[1], b[3]), WRITES(b[4])});
    return b[4];
}

/* With a stray task that could run at any time, the graph is one large stage. */
TEST_ROWS(long_graphs_are_solved_piece_by_piece, 2) {
    WeftTaskGraph *graph = graph_empty(1);
    if (row)
        weft_task_graph_add_task(graph, &(WeftTask){0});
    WeftBufferId x = graph_buffer(graph, NULL, 1);
    for (int trap = 0; trap < 500; trap++)
        x = add_trap(graph, x);
    WeftSchedule *schedule = schedule_verified(graph, exact);
    ck_assert_uint_eq(weft_schedule_summary(schedule)->peak_bytes, 60 + 50 + 2);
    ck_assert(weft_schedule_summary(schedule)->optimal || row);
    schedule_free_with(schedule, graph);
}

/* A backward pass: each layer keeps 100 bytes and passes 1 on. The last layer's weight has a gradient of 250,
 * which must wait until three layers are gone, and holds its 10 bytes of input until then. The tasks that
 * need nothing would lead a beam astray. */
TEST(a_large_side_branch_waits_and_that_is_proved_best) {
    enum { LAYERS = 60 };
    WeftTaskGraph *graph = graph_empty(1);
    WeftBufferId kept[LAYERS + 1] = {graph_buffer(graph, NULL, 0)};
    for (int i = 1; i <= LAYERS; i++) {
        kept[i] = graph_buffer(graph, NULL, 100);
        weft_task_graph_add_task(graph, &(WeftTask){READS(kept[i - 1]), WRITES(kept[i])});
    }
    WeftBufferId dy = graph_buffer(graph, NULL, 10), gradient = graph_buffer(graph, NULL, 250);
    weft_task_graph_add_task(graph, &(WeftTask){READS(kept[LAYERS]), WRITES(dy)});
    weft_task_graph_add_task(graph, &(WeftTask){READS(dy), WRITES(gradient)});
    weft_task_graph_add_task(graph, &(WeftTask){READS(gradient)});
    for (int i = LAYERS; i > 0; i--) {
        WeftBufferId packed = graph_buffer(graph, NULL, 20), dx = graph_buffer(graph, NULL, 1);
        weft_task_graph_add_task(graph, &(WeftTask){WRITES(packed)});
        weft_task_graph_add_task(graph, &(WeftTask){READS(dy, kept[i], packed), WRITES(dx)});
        dy = dx;
    }
    WeftSchedule *schedule = schedule_verified(graph, (WeftScheduleOptions){WEFT_EFFORT_EXACT, 1000000});
    ck_assert_uint_eq(weft_schedule_summary(schedule)->peak_bytes, LAYERS * 100 + 10 + 20 + 1);
    ck_assert(weft_schedule_summary(schedule)->optimal);
    schedule_free_with(schedule, graph);
}

TEST(a_budget_gives_the_same_plan_each_time) {
    WeftTaskGraph *graph = graph_random(3, (RandomShape){150, 60});
    WeftScheduleOptions options = {WEFT_EFFORT_EXACT, 3000000};
    WeftSchedule *first = schedule_verified(graph, options), *second = schedule_verified(graph, options);
    WeftSchedule *quick = schedule_verified(graph, (WeftScheduleOptions){0});
    const WeftScheduleSummary *a = weft_schedule_summary(first), *b = weft_schedule_summary(second);
    ck_assert_mem_eq(a->order, b->order, a->n_tasks * sizeof *a->order);
    ck_assert_mem_eq(a->offsets, b->offsets, a->n_buffers * sizeof *a->offsets);
    ck_assert_uint_lt(a->peak_bytes, weft_schedule_summary(quick)->peak_bytes);
    weft_schedule_free(quick);
    weft_schedule_free(second);
    schedule_free_with(first, graph);
}

TEST(a_time_limit_ends_a_hopeless_search) {
    WeftTaskGraph *graph = graph_random(4, (RandomShape){3000, 1000});
    WeftSchedule *schedule =
        schedule_verified(graph, (WeftScheduleOptions){WEFT_EFFORT_EXACT, .time_limit = 0.05});
    ck_assert_uint_lt(weft_schedule_summary(schedule)->lower_bound_bytes,
                      weft_schedule_summary(schedule)->peak_bytes);
    schedule_free_with(schedule, graph);
}

TEST(phases_outrank_priorities_which_outrank_the_list) {
    const WeftTask tasks[] = {{.phase = 9, .priority = INT_MAX},
                              {.phase = 2, .priority = INT_MIN},
                              {.phase = 2},
                              {.priority = 1},
                              {.phase = 9}};
    WeftTaskGraph *graph = graph_of(tasks, COUNT(tasks));
    WeftSchedule *schedule = schedule_verified(graph, exact);
    ck_assert_mem_eq(weft_schedule_summary(schedule)->order, ID_LIST(3, 2, 1, 0, 4), 5 * sizeof(WeftTaskId));
    schedule_free_with(schedule, graph);
}

TEST(tasks_may_be_listed_in_any_order) {
    WeftTaskGraph *graph = graph_empty(1);
    WeftBufferId a = graph_buffer(graph, "a", 4), b = graph_buffer(graph, "b", 8);
    weft_task_graph_add_task(graph, &(WeftTask){READS(b)});
    weft_task_graph_add_task(graph, &(WeftTask){READS(a, a), WRITES(b, b)});
    weft_task_graph_add_task(graph, &(WeftTask){WRITES(a)});
    WeftSchedule *schedule = schedule_verified(graph, exact);
    ck_assert_mem_eq(weft_schedule_summary(schedule)->order, ID_LIST(2, 1, 0), 3 * sizeof(WeftTaskId));
    ck_assert_uint_eq(weft_schedule_summary(schedule)->peak_bytes, 12);
    schedule_free_with(schedule, graph);
}
