/* Plans for many workers: tiles keep to the bytes that they declare, and neither a finer cut nor any legal
 * order of the tiles changes a bit of the results. */
#include "ir/isa.h"
#include "ir/lowering/target.h"
#include "runtime/request.h"
#include "support/step_order.h"
#include "support/text_model.h"
#include <stdio.h>
#include <weft/plan.h>

#define LEVELS "weight s f32[] = 0.03125; weight z u8[] = 120; weight t f32[] = 0.25; weight o u8[] = 0\n"

/* `%d` stands for a size that the seed chooses, the same each time. */
static const struct {
    const char *model;
    int least, most;
    bool trains;
} models[] = {
    {"input x f32[%1$d,80]; weight v f32[80,200]; weight w f32[200,80]; weight g f32[80]; weight b f32[200]\n"
     "n = LayerNormalization(x, g); p = MatMul(n, v); q = Add(p, b); h = Gelu(q); r = MatMul(h, w); s = Add(r, x)\n"
     "t = Softmax(s); u = Mul(t, s); y = Add(u, g)",
     1, 90, true},
    {"input x f32[%1$d,200]; weight v f32[200,300]; weight w f32[300,300]; p = MatMul(x, v); y = MatMul(p, w)",
     40, 90, true},
    {"input x f32[3,%1$d,40]; input z f32[3,40,72]; input w f32[800,%1$d]; input v f32[800,72]; p = MatMul(x, z)\n"
     "t = Transpose(w); q = MatMul(t, v); r = Add(p, q); y = Tanh(r)",
     1, 60},
    {"input x f32[2,%1$d,64]; weight w f32[64,64]; weight s i64[4] = 2 -1 4 16; weight f i64[3] = 2 -1 64\n"
     "p = MatMul(x, w); h = Reshape(p, s); q = Transpose(h) perm=[0,2,1,3]; k = Transpose(h) perm=[0,2,3,1]\n"
     "a = MatMul(q, k); b = Softmax(a); c = MatMul(b, q); d = Transpose(c) perm=[0,2,1,3]; e = Reshape(d, f)\n"
     "y = MatMul(e, w)",
     40, 110, true},
    {"input x f32[2,8,%1$d,13]; weight a f32[40,8,3,3]; weight b f32[80,40,3,3]; weight c f32[80,40,1,1]\n"
     "p = Conv(x, a) pads=[2,1,0,1] strides=[2,1] dilations=[2,1]; r = Relu(p); q = Conv(r, b) pads=[1,1,1,1]\n"
     "s = Conv(r, c); t = Add(q, s); y = MaxPool(t) kernel_shape=[3,2] strides=[2,2] pads=[1,0,1,0]",
     9, 24, true},
    {"input x f32[1,16,%1$d,14]; weight a f32[84,16,1,1]; weight b f32[84,1,3,3]; weight c f32[16,84,1,1]\n"
     "p = Conv(x, a); r = Relu(p); q = Conv(r, b) pads=[1,1,1,1] group=84; d = Conv(q, b) pads=[1,1,1,1] group=84\n"
     "s = Conv(d, c); t = Add(s, x); y = AveragePool(t) kernel_shape=[3,3] pads=[1,1,1,1]",
     8, 30},
    {"input x f32[2,24,%1$d,9]; weight a f32[24,20,3,3]; weight b f32[32,20,1,1]; weight c f32[20,20,5,5]\n"
     "weight g f32[52]; weight m f32[52] = 0; weight v f32[52] = 1\n"
     "p = ConvTranspose(x, a) strides=[2,2] pads=[1,0,0,1]; q = Conv(p, b); r = Conv(p, c) pads=[2,2,2,2]\n"
     "j = Concat(q, r) axis=1; n, e, f = BatchNormalization(j, g, g, m, v) training_mode=1; y = Relu(n)",
     3, 9, true},
    {"input x f32[2,112,%1$d,3]; input w f32[136,112,3,3]; p = Conv(x, w) pads=[1,1,1,1]; y = Relu(p)", 2, 5},
    {"input x f32[1,40,%1$d,12]; input w f32[100,40,3,3]; p = Conv(x, w) pads=[1,1,1,1]; y = Relu(p)", 10,
     20},
    {"input x f32[2,64,%1$d,12]; weight w f32[80,64,3,3]; p = Conv(x, w) pads=[1,1,1,1]; y = Relu(p)", 8, 14,
     true},
    {"input x f32[1,12,%1$d]; weight w f32[24,12,5]; weight v f32[24,24,3]; p = Conv(x, w) pads=[4,0]\n"
     "y = Conv(p, v) strides=[3]",
     200, 700},
    {LEVELS
     "input x f32[2,5,%1$d,21]; weight a u8[128,5,3,3]; weight b u8[128,1,3,3]; weight c u8[128,128,1,1]\n"
     "q = QuantizeLinear(x, s, z); p = QLinearConv(q, s, z, a, t, o, s, z) pads=[2,1,0,1] dilations=[2,1]\n"
     "d = QLinearConv(p, s, z, b, t, o, s, z) pads=[1,1,1,1] group=128\n"
     "e = DequantizeLinear(d, s, z); f = Tanh(e); g = QuantizeLinear(f, s, z)\n"
     "h = QLinearConv(g, s, z, c, t, o, s, z); i = DequantizeLinear(h, s, z); j = DequantizeLinear(p, s, z)\n"
     "k = Add(i, j); l = QuantizeLinear(k, s, z)\n"
     "m = MaxPool(l) kernel_shape=[3,2] strides=[2,2] pads=[1,0,1,0]; y = DequantizeLinear(m, s, z)",
     20, 40},
    {LEVELS
     "input x f32[%1$d,200]; weight g f32[200]; weight w0 f32[200,200]; w = QuantizeLinear(w0, s, z)\n"
     "n = LayerNormalization(x, g); a, as, az = DynamicQuantizeLinear(n); i = MatMulInteger(a, w, az, z)\n"
     "f = Cast(i) to=1; p = Mul(f, as); b, bs, bz = DynamicQuantizeLinear(p); j = MatMulInteger(b, w, bz, z)\n"
     "y = Cast(j) to=1",
     100, 300},
};

/* ---- Tiles run by hand, in place of the pool ---- */

typedef struct {
    Watcher watcher;
    uint64_t seed;
    const Execution *execution;
    void *scratch;
    Hash results;
    size_t n_banded; /* tiles that touch less than all of their first output */
} Driver;

enum { MOST_OPERANDS = 64 };

static void call_tile(const Driver *driver, const Task *task, uint32_t index, void *operands[]) {
    TileFailure failure = {0};
    task->function(&(Tile){task->args, (const void *const *)operands, operands + task->in.count, index,
                           driver->scratch, .failure = &failure});
    if (failure.happened)
        ck_abort_msg("%s", failure.error.message);
}

static const Slot *slot_at(const Task *task, int i) {
    return i < task->in.count ? task->in.items[i] : task->out.items[i - task->in.count];
}

/* Runs the tile on copies that hold rubbish wherever it has said that it does not go, and then in earnest. */
static void check_touches(Driver *driver, const LoweredTask *lowered, uint32_t index, void *operands[]) {
    enum { RUBBISH = 0x7f };
    const Task *task = &lowered->task;
    int count = task->in.count + task->out.count;
    Range ranges[MOST_OPERANDS];
    char *copies[MOST_OPERANDS];
    for (int i = 0; i < count; i++)
        ranges[i] = (Range){0, operands[i] ? slot_at(task, i)->bytes : 0};
    task->touches(task->args, index, ranges, ranges + task->in.count);
    for (int i = 0; i < count; i++) {
        size_t bytes = operands[i] ? slot_at(task, i)->bytes : 0, end = MIN(ranges[i].end, bytes);
        ranges[i] = (Range){MIN(ranges[i].first, end), end};
        driver->n_banded += i == task->in.count && end - ranges[i].first < bytes;
        copies[i] = operands[i] ? memset(malloc(bytes + 1), RUBBISH, bytes) : NULL;
        if (operands[i])
            memcpy(copies[i] + ranges[i].first, (char *)operands[i] + ranges[i].first, end - ranges[i].first);
    }
    call_tile(driver, task, index, (void **)copies);
    call_tile(driver, task, index, operands);
    for (int i = task->in.count; i < count; i++) {
        Range r = ranges[i];
        bool agrees = !memcmp(copies[i] + r.first, (char *)operands[i] + r.first, r.end - r.first);
        memset(copies[i] + r.first, RUBBISH, r.end - r.first + (r.end == slot_at(task, i)->bytes));
        copies[i][slot_at(task, i)->bytes] = RUBBISH;
        if (!agrees || memcmp(copies[i], copies[i] + 1, slot_at(task, i)->bytes) != 0)
            ck_abort_msg("tile %u of %s %s beyond its ranges", index,
                         lowered->node ? lowered->node->type : "a copy", agrees ? "writes" : "reads");
    }
    for (int i = 0; i < count; i++)
        free(copies[i]);
}

static void run_by_hand(void *context, WeftTaskId id, uint32_t index) {
    Driver *driver = context;
    const TaskList *list = &driver->execution->plan->tasks;
    const LoweredTask *lowered = &list->tasks.items[id];
    void *operands[MOST_OPERANDS];
    for (int i = 0; i < lowered->task.in.count + lowered->task.out.count; i++) {
        Operand operand = list->operands[lowered->first_operand + i];
        operands[i] = operand.region < 0 ? NULL : driver->execution->regions[operand.region] + operand.offset;
    }
    if (driver->seed == 0 && lowered->task.touches)
        check_touches(driver, lowered, index, operands);
    else
        call_tile(driver, &lowered->task, index, operands);
}

static WeftStatus take_over(Watcher *watcher, const Execution *execution, WeftError *error) {
    Driver *driver = (Driver *)watcher;
    const Plan *plan = execution->plan;
    driver->execution = execution;
    driver->scratch = aligned_alloc(CACHE_LINE, ROUND_UP(plan->tasks.scratch_bytes + 1, CACHE_LINE));
    EACH (region,
          plan->tasks.regions) /* what the last run left there would hide a tile that comes too early */
        if (((*region)->kind == REGION_ARENA && !(*region)->merged_into) || (*region)->kind == REGION_RESULT)
            memset(execution->regions[(*region)->id], 0xff, (*region)->bytes);
    visit_tiles_out_of_order(plan->schedule, driver->seed, run_by_hand, driver);
    free(driver->scratch);
    driver->results = (Hash){0};
    EACH (result, plan->graph->results)
        if (result->cell)
            driver->results = hash_bytes(driver->results, execution_data(execution, result->value, 0),
                                         value_bytes(result->value));
    return error_set(error, WEFT_CANCELLED, "the test has run it");
}

/* ---- The test ---- */

static void run_for(TestRun *run, int row, int size, Isa isa, unsigned workers) {
    char text[1500];
    snprintf(text, sizeof text, models[row].model, size);
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 1);
    weft_options_set_instruction_set(options, isa_name(isa));
    weft_options_set_schedule(options, &(WeftScheduleOptions){.spare_arena = size % 2, .workers = workers});
    if (models[row].trains) {
        weft_options_set_loss(options, "loss", NULL);
        weft_options_anchor_gradients(options, true);
    }
    MUST(test_run(run,
                  text_model("%s\nz2 = Mul(y, y); loss = ReduceMean(z2) keepdims=0; output y loss", text),
                  options, NULL));
    weft_options_free(options);
}

static Hash hash_of_outputs(const TestRun *run) {
    Hash hash = {0};
    for (size_t i = 0; weft_program_output_name(run->program, i); i++)
        hash = hash_bytes(hash, test_output(run, i)->data, weft_tensor_bytes(test_output(run, i)));
    return hash;
}

static size_t count_tiles(const TestRun *run) {
    return weft_schedule_tiles(weft_request_schedule(run->request, NULL));
}

TEST_EACH(many_workers_and_hostile_orders_change_no_bit, models) {
    static const unsigned crowds[] = {64, 7};
    uint64_t seed = 1 + (uint64_t)row;
    size_t n_finer = 0, n_banded = 0;
    for (int round = 0; round < 3; round++) {
        Isa isa = round % 2 && isa_available(ISA_AVX2) ? ISA_AVX2 : isa_best();
        int size = models[row].least + test_random_below(&seed, models[row].most + 1 - models[row].least);
        TestRun alone, two, many;
        run_for(&alone, row, size, isa, 1);
        run_for(&many, row, size, isa, crowds[round % 3 == 2]);
        Hash expected = hash_of_outputs(&alone);
        ck_assert_msg(hash_equal(hash_of_outputs(&many), expected), "size %d on %s", size, isa_name(isa));
        run_for(&two, row, size, isa, 2);
        ck_assert_msg(hash_equal(hash_of_outputs(&two), expected), "size %d on two", size);
        test_run_free(&two);
        n_finer += count_tiles(&many) > count_tiles(&alone);
        MUST(weft_schedule_verify(weft_request_schedule(many.request, NULL), &test_error));
        Driver driver = {{take_over}};
        request_watch(many.request, &driver.watcher);
        for (; driver.seed < 3; driver.seed++) {
            MUST_FAIL(weft_request_run(many.request, &test_error), WEFT_CANCELLED, "the test has run it");
            ck_assert_msg(hash_equal(driver.results, expected), "size %d, order %d", size, (int)driver.seed);
        }
        n_banded += driver.n_banded;
        request_watch(many.request, NULL);
        test_run_free(&alone);
        test_run_free(&many);
    }
    ck_assert(n_finer > 0 && n_banded > 0);
}
