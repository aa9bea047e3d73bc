/* The first seven tests assert what PopART's tests of collectives do,
 * both in one process and across ranks. */
#include "ir/numbers.h"
#include "ops/collective/collective.h"
#include "replicas/cluster.h"
#include "runtime/request.h"
#include <math.h>
#include <stdio.h>

static const Split pairs[] = {{1, 2}, {2, 1}}, fours[] = {{1, 4}, {2, 2}, {4, 1}};

PRINTF_LIKE(1, 2) static const char *model_of(const char *format, ...) {
    static char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return text;
}

static WeftTensor table_of(int rows, int columns, int (*at)(int row, int column)) {
    WeftTensor tensor = random_tensor(WEFT_FLOAT32, SHAPE(rows, columns), &(uint64_t){1});
    for (int i = 0; i < rows * columns; i++)
        ((float *)tensor.data)[i] = (float)at(i / columns, i % columns);
    return tensor;
}

static int column_itself(int row, int column) {
    return column;
}

/* Each column holds 2j and 2j + 1, in turns. */
static int alternating(int row, int j) {
    return 2 * j + (j % 2 == row);
}

static int alternating_reduced(Operator op, int member, int j) {
    return op == OPERATOR_ADD   ? 4 * j + 1
           : op == OPERATOR_MUL ? (2 * j + 1) * 2 * j
           : op == OPERATOR_MAX ? 2 * j + 1
           : op == OPERATOR_MIN ? 2 * j
                                : alternating(member, j);
}

static void assert_grouping_of(const Runs *runs, const char *type, WeftReplicaGrouping wanted) {
    Arena arena = {0};
    Graph *graph;
    int found = 0;
    MUST(request_trace_stages(runs->ranks[0].request, &(StageObserver){.last = STAGE_EXPANDED}, &arena,
                              &graph, &test_error));
    EACH_NODE (node, graph)
        found += node_is(node, type) && weft_grouping_equal(collective_of(node)->grouping, wanted);
    ck_assert_int_eq(found, 1);
    arena_free(&arena);
}

TEST_EACH(all_reduce_in_place, pairs) {
    Runs runs;
    MUST(run_split(&runs, pairs[row],
                   "opset 9; input A f32[10]; B = ai.graphcore:ReplicatedAllReduceInplace(A); output B", NULL,
                   table_of(2, 10, column_itself)));
    assert_output(&runs, "B", "f32[2,10] = 0 2 4 6 8 10 12 14 16 18 0 2 4 6 8 10 12 14 16 18");
    runs_free(&runs);
}

TEST_EACH(all_reduce, pairs) {
    static const Operator ops[] = {OPERATOR_ADD, OPERATOR_MUL, OPERATOR_MAX, OPERATOR_MIN};
    for (const Operator *op = ops; op < ops + COUNT(ops); op++) {
        Runs runs;
        MUST(run_split(
            &runs, pairs[row],
            model_of(
                "opset 9; input A f32[10]; B = ai.graphcore:ReplicatedAllReduce(A) __collectiveOperator=%d; output B",
                *op),
            NULL, table_of(2, 10, alternating)));
        const float *got = output_of(&runs, "B").data;
        for (int k = 0; k < 20; k++)
            ck_assert_float_eq(got[k], (float)alternating_reduced(*op, k / 10, k % 10));
        runs_free(&runs);
    }
}

TEST(all_reduce_on_io_tiles) {
    Runs runs;
    MUST(run_split(
        &runs, (Split){1, 2},
        "opset 9; input A f32[10]; A2 = Add(A, A); B = ai.graphcore:ReplicatedAllReduce(A2) __tile_set=1; output B",
        NULL, table_of(2, 10, column_itself)));
    const Plan *plan = request_first_plan(runs.ranks[0].request);
    const WeftScheduleSummary *schedule = weft_schedule_summary(plan->schedule);
    static const char *const expected[] = {"Add", "IoTileCopy", "ReplicatedAllReduce"};
    for (int replica = 0; replica < 2; replica++) {
        size_t next = 0;
        for (size_t step = 0; step < schedule->n_tasks; step++) {
            const LoweredTask *task = &plan->tasks.tasks.items[schedule->order[step]];
            if (!task->node || (task->replica != replica && !task->node->op->spans_replicas))
                continue;
            ck_assert_uint_lt(next, COUNT(expected));
            ck_assert_str_eq(task->node->type, expected[next]);
            WeftLane lane = weft_task_graph_task(plan->tasks.task_graph, schedule->order[step])->lane;
            ck_assert((lane == WEFT_LANE_COMMUNICATION) == (next > 0));
            if (next++ == 1)
                ck_assert_str_eq(task->node->out[0]->name, "A2_tioc");
        }
        ck_assert_uint_eq(next, COUNT(expected));
    }
    assert_output(&runs, "B", "f32[2,10] = 0 4 8 12 16 20 24 28 32 36 0 4 8 12 16 20 24 28 32 36");
    runs_free(&runs);
}

TEST_EACH(reduce_scatter, pairs) {
    static const Operator ops[] = {OPERATOR_ADD, OPERATOR_LOCAL, OPERATOR_MUL, OPERATOR_MAX, OPERATOR_MIN};
    for (const Operator *op = ops; op < ops + COUNT(ops); op++) {
        Runs runs;
        MUST(run_split(
            &runs, pairs[row],
            model_of(
                "opset 9; input A f32[11]; B = ai.graphcore:ReplicatedReduceScatter(A) __collectiveOperator=%d; output B",
                *op),
            NULL, table_of(2, 11, alternating)));
        WeftTensor got = output_of(&runs, "B");
        ck_assert(shape_equal(&got.shape, &SHAPE(2, 6)));
        for (int k = 0; k < 12; k++)
            ck_assert_float_eq(((float *)got.data)[k],
                               k < 11 ? (float)alternating_reduced(*op, k / 6, k) : 0);
        runs_free(&runs);
    }
}

static int counting(int row, int column) {
    return row * 11 + column;
}

TEST_EACH(all_gather, pairs) {
    Runs runs;
    MUST(run_split(&runs, pairs[row],
                   "opset 9; input A f32[11]; B = ai.graphcore:ReplicatedAllGather(A); output B", NULL,
                   table_of(2, 11, counting)));
    WeftTensor got = output_of(&runs, "B"), want = table_of(2, 22, column_itself);
    assert_close("B", &got, &want, 0);
    runs_free(&runs);
}

TEST_EACH(all_gather_ignores_the_size_of_the_group_all, pairs) {
    Runs runs;
    MUST(run_split(
        &runs, pairs[row],
        "opset 9; input A f32[11]; B = ai.graphcore:ReplicatedAllGather(A) __collectiveCommGroup=[0,2]; output B",
        NULL, table_of(2, 11, counting)));
    assert_grouping_of(&runs, "ReplicatedAllGather", (WeftReplicaGrouping){2, 1, 2});
    runs_free(&runs);
}

static int far_apart(int row, int column) {
    return row * 10000 + column;
}

TEST_EACH(scatter_then_reduce_over_orthogonal_groups, fours) {
    for (int variant = 0; variant < 4; variant++) {
        const char *type = variant % 2 ? "ReplicatedAllReduceInplace" : "ReplicatedAllReduce";
        bool adds = variant < 2;
        Runs runs;
        MUST(run_split(
            &runs, fours[row],
            model_of(
                "opset 9; input A f32[4];"
                "B = ai.graphcore:ReplicatedReduceScatter(A) __collectiveCommGroup=[1,2] __collectiveOperator=%d;"
                "C = ai.graphcore:%s(B) __collectiveCommGroup=[2,2]; output B C",
                adds ? OPERATOR_ADD : OPERATOR_LOCAL, type),
            NULL, table_of(4, 4, far_apart)));
        assert_grouping_of(&runs, "ReplicatedReduceScatter", (WeftReplicaGrouping){4, 1, 2});
        assert_grouping_of(&runs, type, (WeftReplicaGrouping){4, 2, 2});
        assert_output(&runs, "B",
                      adds ? "f32[4,2] = 10000 10002 10004 10006 50000 50002 50004 50006"
                           : "f32[4,2] = 0 1 10002 10003 20000 20001 30002 30003");
        assert_output(&runs, "C",
                      adds ? "f32[4,2] = 60000 60004 60008 60012 60000 60004 60008 60012"
                           : "f32[4,2] = 20000 20002 40004 40006 20000 20002 40004 40006");
        runs_free(&runs);
    }
}

/* ---- Every operator and grouping, however the replicas are dealt out ---- */

static const struct {
    Split split;
    const char *attribute, *groups; /* a letter for each replica */
} layouts[] = {
    {{1, 8}, "", "aaaaaaaa"},
    {{1, 8}, "__collectiveCommGroup=[2,2]", "abcdabcd"},
    {{1, 8}, "__collectiveCommGroup=[2,4]", "abababab"},
    {{1, 8}, "__collectiveReplicaGrouping=[8,2,2]", "ababcdcd"},
    {{2, 4}, "", "aaaaaaaa"},
    {{2, 4}, "__collectiveCommGroup=[2,2]", "abcdabcd"},
    {{2, 4}, "__collectiveCommGroup=[1,4]", "aaaabbbb"},
    {{4, 2}, "__collectiveReplicaGrouping=[8,2,2]", "ababcdcd"},
    {{8, 1}, "__collectiveCommGroup=[2,4]", "abababab"},
    {{2, 3}, "__collectiveCommGroup=[1,2]", "aabbcc"},
    {{2, 3}, "__collectiveCommGroup=[2,3]", "ababab"},
    {{3, 2}, "__collectiveCommGroup=[1,3]", "aaabbb"},
    {{1, 1}, "", "a"},
};

typedef struct {
    int replicas[8], count, own;
} Group;

static Group group_around(const char *groups, int replica) {
    Group group = {0};
    for (int other = 0; groups[other]; other++) {
        group.own = other == replica ? group.count : group.own;
        if (groups[other] == groups[replica])
            group.replicas[group.count++] = other;
    }
    return group;
}

static double element_of(const WeftTensor *x, int replica, int64_t index) {
    return load_double(x->type, x->data, (size_t)(replica * x->shape.dims[1] + index));
}

static double reduced(const WeftTensor *x, const Group *group, Operator op, int64_t index) {
    double sum = 0, product = 1, least = INFINITY, most = -INFINITY, squares = 0, nonzero = 0;
    for (int i = 0; i < group->count; i++) {
        double number = element_of(x, group->replicas[i], index);
        sum += number, product *= number, squares += number * number, nonzero += number != 0;
        least = fmin(least, number), most = fmax(most, number);
    }
    double mean = type_is_float(x->type) ? sum / group->count : trunc(sum / group->count);
    return (double[]){sum,         mean,    product,
                      least,       most,    nonzero == group->count,
                      nonzero > 0, squares, element_of(x, group->replicas[group->own], index)}[op];
}

static void assert_collective(const Runs *runs, const char *name, const char *groups, const WeftTensor *x,
                              Operator op) {
    WeftTensor got = output_of(runs, name), want = random_tensor(got.type, got.shape, &(uint64_t){1});
    int64_t n = x->shape.dims[1];
    size_t at = 0;
    for (int replica = 0; groups[replica]; replica++) {
        Group group = group_around(groups, replica);
        int64_t length = *name == 'r' ? n : *name == 's' ? CEIL_DIV(n, group.count) : n * group.count;
        ck_assert_int_eq(got.shape.dims[1], length);
        for (int64_t i = 0; i < length; i++) {
            int64_t index = *name == 's' ? group.own * length + i : i;
            store_double(want.type, want.data, at++,
                         *name == 'g' ? element_of(x, group.replicas[i / n], i % n)
                         : index < n  ? reduced(x, &group, op, index)
                                      : 0);
        }
    }
    assert_close(name, &got, &want, 0);
}

/* Two tensors of each kind, so that across ranks they share a bucket. */
static void check_layout(int row, WeftType type, int64_t length, Operator op) {
    const char *groups = layouts[row].groups;
    WeftTensor x = random_tensor(type, SHAPE((int64_t)strlen(groups), length), &(uint64_t){1});
    uint64_t seed = (uint64_t)op;
    for (size_t i = 0; i < weft_tensor_elements(&x); i++)
        store_double(type, x.data, i, test_random_below(&seed, 5) - (type == WEFT_UINT32 ? 0 : 2));
    char how[128];
    snprintf(how, sizeof how, "%s __collectiveOperator=%d", layouts[row].attribute, op);
    Runs runs;
    MUST(run_split(
        &runs, layouts[row].split,
        model_of(
            "input x %s[n]; r = ai.graphcore:ReplicatedAllReduce(x) %s;"
            "r2 = ai.graphcore:ReplicatedAllReduceInplace(x) %s;"
            "s = ai.graphcore:ReplicatedReduceScatter(x) %s; s2 = ai.graphcore:ReplicatedReduceScatter(x) %s;"
            "g = ai.graphcore:ReplicatedAllGather(x) %s; g2 = ai.graphcore:ReplicatedAllGather(x) %s;"
            "output r r2 s s2 g g2",
            weft_type_name(type), how, how, how, how, how, how),
        NULL, x));
    static const char *const names[] = {"r", "r2", "s", "s2", "g", "g2"};
    for (size_t i = 0; i < COUNT(names); i++)
        assert_collective(&runs, names[i], groups, &x, op);
    runs_free(&runs);
}

TEST_EACH(every_operator, layouts) {
    static const WeftType types[] = {WEFT_FLOAT32, WEFT_INT32, WEFT_FLOAT16, WEFT_UINT32};
    for (Operator op = 0; op <= OPERATOR_LOCAL; op++)
        for (size_t i = 0; i < COUNT(types); i++)
            check_layout(row, types[i], i % 2 ? 5 : 11, op);
    check_layout(row, WEFT_FLOAT32, 1200, OPERATOR_MEAN);
    check_layout(row, WEFT_FLOAT32, 0, OPERATOR_ADD);
}

TEST_EACH(a_large_tensor_takes_many_tiles_and_messages, pairs) {
    enum { LENGTH = 600001 };
    WeftTensor x = random_tensor(WEFT_FLOAT32, SHAPE(2, LENGTH), &(uint64_t){1});
    Runs runs;
    MUST(run_split(&runs, pairs[row],
                   "input x f32[n]; y = Neg(x); r = ai.graphcore:ReplicatedAllReduce(y);"
                   "s = ai.graphcore:ReplicatedReduceScatter(y) __replicatedTensorSharding=1;"
                   "g = ai.graphcore:ReplicatedAllGather(s); output r g",
                   NULL, x));
    WeftTensor r = output_of(&runs, "r"), g = output_of(&runs, "g");
    float *numbers = x.data;
    for (int i = 0; i < LENGTH; i++)
        numbers[i] = numbers[LENGTH + i] = -numbers[i] - numbers[LENGTH + i];
    assert_close("r", &r, &x, 0);
    assert_close("g", &g, &x, 0);
    runs_free(&runs);
}

TEST_EACH(members_add_up_in_their_order, fours) {
    Runs runs; /* each 1 is lost beside a large number */
    MUST(run_split(&runs, fours[row], "input x f32[1]; y = ai.graphcore:ReplicatedAllReduce(x); output y",
                   NULL, text_tensor("f32[4,1] = 100000000 1 1 -100000000")));
    assert_output(&runs, "y", "f32[4,1] = 0");
    runs_free(&runs);
}

/* ---- Gradients. The loss is the sum of y k, where no gradient passes through k: so k is that of y. ---- */

static const struct {
    const char *node, *k, *gradient;
} gradients[] = {
    {"AllReduce(x)", "AllReduce(c) __collectiveOperator=8", "f32[2,3] = 11 22 33 11 22 33"},
    {"AllReduce(x) __collectiveOperator=1", "AllReduce(c) __collectiveOperator=8",
     "f32[2,3] = 5.5 11 16.5 5.5 11 16.5"},
    {"ReduceScatter(x)", "ReduceScatter(c)", "f32[2,3] = 11 22 33 11 22 33"},
    {"ReduceScatter(x) __collectiveOperator=1", "ReduceScatter(c)", "f32[2,3] = 5.5 11 16.5 5.5 11 16.5"},
    {"ReduceScatter(x) __collectiveOperator=8", "ReduceScatter(c) __collectiveOperator=8",
     "f32[2,3] = 1 2 30 1 2 30"},
    {"AllGather(x)", "AllGather(c)", "f32[2,3] = 1 2 3 10 20 30"},
};

TEST_EACH(gradient, gradients) {
    for (size_t i = 0; i < COUNT(pairs); i++) {
        WeftOptions *options = new_options();
        weft_options_set_loss(options, "loss", NULL);
        weft_options_add_anchor(options, "Gradient___x");
        Runs runs;
        MUST(run_split(
            &runs, pairs[i],
            model_of("input x f32[3]; y = ai.graphcore:Replicated%s; c = ai.graphcore:Detach(x);"
                     "k = ai.graphcore:Replicated%s; p = Mul(y, k); loss = ReduceSum(p); output loss",
                     gradients[row].node, gradients[row].k),
            options, text_tensor("f32[2,3] = 1 2 3 10 20 30")));
        assert_output(&runs, "Gradient___x", gradients[row].gradient);
        runs_free(&runs);
    }
}

/* ---- Refusals ---- */

static const struct {
    const char *node, *words;
} refusals[] = {
    {"AllReduce(x) __collectiveOperator=9", "no collective operator has the number 9"},
    {"AllReduce(x) __collectiveCommGroup=[3,0]", "takes a type (0, 1 or 2) and a size"},
    {"AllReduce(x) __collectiveCommGroup=[1]", "takes a type"},
    {"AllReduce(x) __collectiveCommGroup=[1,3]", "4 replicas do not make groups of 3"},
    {"AllReduce(x) __collectiveReplicaGrouping=[8,1,2]", "is for 8 replicas, but there are 4"},
    {"AllReduce(x) __collectiveReplicaGrouping=[4,-1,2]", "a stride and a size"},
    {"AllReduce(x) __collectiveCommGroup=[1,2] __collectiveReplicaGrouping=[4,1,2]", "it has both"},
    {"AllGather(x) __gatheredShape=[100]", "4 slices of 3 elements do not make [100]"},
    {"AllReduce(x) __collectiveOperator=4",
     "only the collective operators Add, Mean and Local have a gradient"},
};

TEST_EACH(refused, refusals) {
    WeftOptions *options = new_options();
    weft_options_set_loss(options, "loss", NULL);
    weft_options_add_anchor(options, "Gradient___x");
    Runs runs;
    ck_assert_int_ne(
        run_split(&runs, (Split){1, 4},
                  model_of("input x f32[3]; y = ai.graphcore:Replicated%s; loss = ReduceSum(y); output loss",
                           refusals[row].node),
                  options, text_tensor("f32[4,3]")),
        WEFT_OK);
    ASSERT_CONTAINS(test_error.message, refusals[row].words);
    runs_free(&runs);
}
