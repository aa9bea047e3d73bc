/* Every tuned kernel, forward and backward, on hard inputs and against float64. A result may depend only on
 * what its operator reads, and its error must be small beside its own terms. */
#include "hard_inputs.h"
#include "ir/numbers.h"
#include "ops/vision/packed_conv.h"
#include "runtime/request.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/train.h>

enum { OPERANDS = 4, X = 0, W, B, DY, RESULTS = 3, NUDGES = 4 };

static const char *const operand_names[OPERANDS] = {"x", "w", "b", "dy"};

/* The nodes take x, w and b to y. With a shape for dy, the gradients of x and w are checked too. */
typedef struct {
    const char *name, *nodes;
    const char *shapes[OPERANDS];
    const char *planned; /* a node that shows that the kernel in question ran */
    bool is_curved;      /* not a sum of products */
    bool w_is_constant, is_bfloat16;
    int patch; /* Winograd's, which some instruction set must choose */
} Kernel;

#define SAME " pads=[1,1,1,1]"
#define CONV(attributes) "y = Conv(x, w, b)" attributes
#define CURVED .is_curved = true

/* clang-format off */
static const Kernel kernels[] = {
    {"a product", "p = MatMul(x, w); y = Add(p, b)", {"13,100", "100,99", "99", "13,99"}, "FusedMatMul"},
    {"a packed product", "y = MatMul(x, w)", {"7,800", "800,19"}, "FusedMatMul", .w_is_constant = true},
    {"transposed factors", "y = Gemm(x, w) transA=1 transB=1", {"37,9", "21,37", NULL, "9,21"}, "FusedMatMul"},
    {"a batch of products", "y = MatMul(x, w)", {"3,1,21", "3,21,5", NULL, "3,1,5"}, "FusedMatMul"},
    {"a product in bfloat16", "y = MatMul(x, w)", {"9,45", "45,21", NULL, "9,21"}, "FusedMatMul", .is_bfloat16 = true},
    {"unfolded windows", CONV(" strides=[2,2]"), {"1,5,9,9", "18,5,3,3", "18"}, "PackedConv", .is_bfloat16 = true},
    {"direct", CONV(" strides=[2,2]" SAME), {"2,5,9,9", "19,5,3,3", "19", "2,19,5,5"}, "PackedConv"},
    {"transposed", "y = ConvTranspose(x, w, b) strides=[2,2]" SAME, {"1,5,4,5", "5,7,4,4", "7", "1,7,8,10"}, "PackedConv"},
    {"depthwise", CONV(" group=19" SAME), {"1,19,5,15", "19,1,3,3", "19", "1,19,5,15"}, "PackedConv"},
    {"expanded", "e = Conv(x, b); y = Conv(e, w) group=20" SAME, {"1,1,8,8", "20,1,3,3", "20,1,1,1"}, "PackedConv"},
    {"joined groups", CONV(" group=8 pads=[1,1]"), {"2,24,9", "16,3,3", "16", "2,16,9"}, "PackedConv"},
    {"groups joined into one", CONV(" group=2 pads=[1,1]"), {"1,20,9", "4,10,3", "4"}, "PackedConv", .is_bfloat16 = true},
    {"joined groups before a depthwise one", "e = Conv(x, b) group=2; y = Conv(e, w) group=4" SAME,
     {"1,2,8,8", "4,1,3,3", "4,1,1,1"}, "PackedConv"},
    {"streamed joined groups", CONV(" group=2"), {"1,8192,1,16", "2,4096,1,16", "2"}, "PackedConv"},
    {"patches of 4", CONV(SAME), {"1,18,11,12", "16,18,3,3", "16", "1,16,11,12"}, "PartialWeightGradient", .patch = 4},
    {"patches of 4, stored", CONV(" pads=[2,0,1,1]"), {"1,14,7,12", "31,14,3,3", "31"}, "PackedConv",
     .w_is_constant = true, .patch = 4},
    {"patches of 3", CONV(SAME), {"3,16,6,6", "16,16,3,3", "16", "3,16,6,6"}, "PartialWeightGradient", .patch = 3},
    {"patches of 2", CONV(""), {"10,32,4,4", "16,32,3,3", "16", "10,16,2,2"}, "PackedConv", .patch = 2},
    {"patches of joined groups", CONV(" group=8" SAME), {"1,32,12,12", "16,4,3,3", "16", "1,16,12,12"}, "PackedConv", .patch = 4},
    {"an average pool", "y = AveragePool(x) kernel_shape=[3,3]" SAME, {"1,19,5,7", NULL, NULL, "1,19,5,7"}, "Pool"},
    {"a max pool", "y = MaxPool(x) kernel_shape=[3,3] strides=[2,2]" SAME, {"1,19,7,7", NULL, NULL, "1,19,4,4"}, "Pool", CURVED},
    {"a max pool of many channels", "y = MaxPool(x) kernel_shape=[3,3] strides=[2,2]" SAME, {"1,70,7,7", NULL, NULL, "1,70,4,4"}, "Pool", CURVED},
    {"a blend", "weight s f32[4] = 1 1 2 2; y = Resize(x, , s) mode=\"linear\"", {"1,3,4,9", NULL, NULL, "1,3,8,18"}},
    {"sums of rows", "weight a i64[1] = 1; y = ReduceSum(x, a)", {"5,131"}, "ReduceSum"},
    {"means of columns", "weight a i64[1] = 0; y = ReduceMean(x, a)", {"21,19"}, "ReduceMean"},
    {"maxima", "weight a i64[1] = 1; y = ReduceMax(x, a)", {"5,131"}, "ReduceMax", CURVED},
    {"softmax", "y = Softmax(x)", {"11,37", NULL, NULL, "11,37"}, "SoftmaxBackward", CURVED},
    {"log-softmax", "y = LogSoftmax(x)", {"11,37", NULL, NULL, "11,37"}, "LogSoftmaxBackward", CURVED},
    {"softmax of columns", "y = Softmax(x) axis=0", {"11,37"}, "Softmax", CURVED},
    {"cross-entropy", "weight t i64[6] = 0 5 20 1 2 3; y = SoftmaxCrossEntropyLoss(x, t) reduction=\"none\"",
     {"6,37", NULL, NULL, "6"}, CURVED},
    {"layer norm", "y = LayerNormalization(x, w, b)", {"7,75", "75", "75", "7,75"}, "LayerNormalizationBackward", CURVED},
    {"a long layer norm", "y = LayerNormalization(x, w, b)", {"1,9001", "9001", "9001"}, "LayerNormalization", CURVED},
    {"RMS norm", "y = RMSNormalization(x, w)", {"7,75", "75", NULL, "7,75"}, "RMSNormalizationBackward", CURVED},
    {"instance norm", "y = InstanceNormalization(x, w, b)", {"1,3,45,51", "3", "3", "1,3,45,51"}, "ChannelMoments", CURVED},
    {"group norm, channels last", "p = MaxPool(x) kernel_shape=[1,1]; y = GroupNormalization(p, w, b) num_groups=3",
     {"2,6,33,35", "6", "6", "2,6,33,35"}, "ChannelMoments", CURVED},
    {"batch norm", "y = BatchNormalization(x, w, b, b, b) training_mode=1", {"3,5,301", "5", "5", "3,5,301"}, "ChannelMoments", CURVED},
    {"masked attention", "k = Transpose(w) perm=[0,2,1]; s = MatMul(w, k); m = Add(s, x); p = Softmax(m); y = MatMul(p, w)",
     {"2,21,21", "2,21,6"}, "FusedAttention", CURVED},
    {"attention", "s = MatMul(x, w); p = Softmax(s); y = MatMul(p, b)", {"2,9,6", "2,6,21", "2,21,5", "2,9,5"}, CURVED},
    {"an LSTM", "y = LSTM(x, w, b) hidden_size=5", {"3,4,6", "1,20,6", "1,20,5", "3,1,4,5"}, "Recurrence", CURVED},
    {"a GRU", "y = GRU(x, w, b) hidden_size=5 linear_before_reset=1", {"3,4,6", "1,15,6", "1,15,5", "3,1,4,5"}, "Recurrence", CURVED},
};
/* clang-format on */

typedef struct {
    const Kernel *kernel;
    Arena *arena;
    WeftTensor operands[OPERANDS]; /* float64; without data if the kernel has none */
} Trial;

typedef struct {
    WeftTensor tensors[RESULTS]; /* float64 */
    size_t count;
    bool has_planned_node, has_patch;
} Results;

static WeftTensor converted(Arena *arena, const WeftTensor *from, WeftType type) {
    WeftTensor to = {type, from->shape};
    to.data = arena_alloc(arena, weft_tensor_bytes(&to), 1);
    MUST(weft_tensor_convert(from, &to, &test_error));
    return to;
}

static bool is_constant(const Trial *t, int operand) {
    return operand == W && t->kernel->w_is_constant;
}

static WeftModel *model_of(const Trial *t, WeftType type) {
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (int i = 0; i < OPERANDS; i++) {
        if (!t->operands[i].data)
            continue;
        fprintf(stream, "%s %s %s[%s]%s", is_constant(t, i) ? "weight" : "input", operand_names[i],
                weft_type_name(type), t->kernel->shapes[i], is_constant(t, i) ? " =" : "");
        for (size_t k = 0; is_constant(t, i) && k < weft_tensor_elements(&t->operands[i]); k++)
            fprintf(stream, " %.17g", ((const double *)t->operands[i].data)[k]);
        fputs(";", stream);
    }
    fprintf(stream, "%s; %s", t->kernel->nodes,
            t->operands[DY].data ? "z = Mul(y, dy); loss = ReduceSum(z) keepdims=0; output y loss"
                                 : "output y");
    fclose(stream);
    WeftModel *model = text_model("%s", text);
    free(text);
    return model;
}

static bool plans_patch(const TestRun *run, int patch) {
    EACH_NODE (node, request_first_plan(run->request)->graph)
        if (node_is(node, "PackedConv") && conv_plan(node)->patch == patch)
            return true;
    return false;
}

static Results run_trial(const Trial *t, WeftType type, Isa isa, unsigned threads) {
    static const char *const result_names[RESULTS] = {"y", "Gradient___x", "Gradient___w"};
    Results results = {.count = !t->operands[DY].data ? 1 : t->operands[W].data ? 3 : 2};
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_instruction_set(options, isa_name(isa));
    weft_options_set_threads(options, threads);
    weft_options_set_optimize(options, type == WEFT_FLOAT32);
    if (t->kernel->is_bfloat16 && type == WEFT_FLOAT32)
        weft_options_set_precision(options, "bf16");
    if (results.count > 1)
        weft_options_set_loss(options, "loss", NULL);
    for (size_t i = 1; i < results.count; i++)
        weft_options_add_anchor(options, result_names[i]);

    TestRun run;
    WeftModel *model = model_of(t, type);
    MUST(weft_compile(model, options, &run.program, &test_error));
    MUST(weft_request_new(run.program, &run.request, &test_error));
    for (int i = 0; i < OPERANDS; i++) {
        if (!t->operands[i].data || is_constant(t, i))
            continue;
        WeftTensor input = converted(t->arena, &t->operands[i], type);
        MUST(weft_request_set_input(run.request, operand_names[i], &input, &test_error));
    }
    MUST(weft_request_run(run.request, &test_error));
    for (size_t i = 0; i < results.count; i++)
        results.tensors[i] =
            converted(t->arena, weft_request_output(run.request, result_names[i]), WEFT_FLOAT64);
    results.has_planned_node = !t->kernel->planned || count_planned(&run, t->kernel->planned);
    results.has_patch = !t->kernel->patch || plans_patch(&run, t->kernel->patch);
    test_run_free(&run);
    weft_model_free(model);
    weft_options_free(options);
    return results;
}

/* ---- The error that is allowed ---- */

static double *numbers_of(const WeftTensor *tensor) {
    return tensor->data;
}

#define EACH_NUMBER(k, tensor) for (size_t k = 0, count = weft_tensor_elements(tensor); k < count; k++)

/* In float64, on the magnitudes of the operands; or with a seed, on operands that are off by a rounding
 * error. */
static Results run_changed(Trial t, uint64_t *seed) {
    for (WeftTensor *operand = t.operands; operand < t.operands + OPERANDS; operand++) {
        if (!operand->data)
            continue;
        *operand = converted(t.arena, operand, WEFT_FLOAT64);
        double *x = operand->data;
        EACH_NUMBER(k, operand)
        x[k] = seed ? x[k] * (1 + test_random_between(seed, -1e-7, 1e-7)) : fabs(x[k]);
    }
    return run_trial(&t, WEFT_FLOAT64, ISA_BASELINE, 1);
}

/* A share of the magnitudes of a result's own terms, and so none if they are all zero. */
static Results allowed_in_sums(const Trial *t) {
    double share = t->kernel->is_bfloat16 ? 1e-2 : t->kernel->patch ? 1e-3 : 1e-5;
    Results allowed = run_changed(*t, NULL);
    for (const WeftTensor *a = allowed.tensors; a < allowed.tensors + allowed.count; a++)
        EACH_NUMBER(k, a) numbers_of(a)[k] *= share;
    return allowed;
}

/* Some times what rounding the operands does to a result, and a little for the roundings on the way. */
static Results allowed_on_curves(const Trial *t, const Results *want, uint64_t *seed) {
    Results allowed = *want;
    for (WeftTensor *a = allowed.tensors; a < allowed.tensors + allowed.count; a++) {
        *a = converted(t->arena, a, WEFT_FLOAT64);
        EACH_NUMBER(k, a) numbers_of(a)[k] = 2e-5 * (1 + fabs(numbers_of(a)[k]));
    }
    for (int nudge = 0; nudge < NUDGES; nudge++) {
        Results nudged = run_changed(*t, seed);
        for (size_t i = 0; i < want->count; i++) {
            const double *moved = nudged.tensors[i].data, *exact = want->tensors[i].data;
            EACH_NUMBER(k, &want->tensors[i])
            numbers_of(&allowed.tensors[i])[k] += 100 * fabs(moved[k] - exact[k]);
        }
    }
    return allowed;
}

/* Which of NaN and the infinities comes out of a curve depends on how its formula is written. */
static bool agrees(const Kernel *kernel, double got, double want, double allowed) {
    if (isfinite(want))
        return fabs(got - want) <= allowed;
    return kernel->is_curved ? !isfinite(got) : got == want || (isnan(got) && isnan(want));
}

static void check_trial(const Trial *t, const char *what, uint64_t *seed) {
    Results want = run_trial(t, WEFT_FLOAT64, ISA_BASELINE, 1);
    Results allowed = t->kernel->is_curved ? allowed_on_curves(t, &want, seed) : allowed_in_sums(t);
    bool has_patch = false;
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_available(isa))
            continue;
        Results got = run_trial(t, WEFT_FLOAT32, isa, 1);
        Results threaded = isa == isa_best() ? run_trial(t, WEFT_FLOAT32, isa, 3) : got;
        ck_assert_msg(got.has_planned_node, "%s: the plan has no %s", what, t->kernel->planned);
        has_patch |= got.has_patch;
        for (size_t i = 0; i < want.count; i++) {
            const double *a = got.tensors[i].data, *b = want.tensors[i].data,
                         *error = allowed.tensors[i].data;
            assert_close(what, &threaded.tensors[i], &got.tensors[i], 0);
            EACH_NUMBER(k, &want.tensors[i]) {
                if (!agrees(t->kernel, a[k], b[k], error[k]))
                    ck_abort_msg("%s, on %s: element %zu of result %zu is %.9g, not %.9g within %.3g", what,
                                 isa_name(isa), k, i, a[k], b[k], error[k]);
            }
        }
    }
    ck_assert_msg(has_patch, "%s: no plan has such patches", what);
}

/* `hard` has a bit for each operand that is of that kind; the others are even. */
static void try_inputs(const Kernel *kernel, InputKind kind, unsigned hard, uint64_t seed) {
    SCOPED_ARENA(arena);
    Trial trial = {kernel, &arena};
    for (int i = 0; i < OPERANDS; i++) {
        if (!kernel->shapes[i])
            continue;
        WeftTensor *operand = &trial.operands[i];
        *operand = text_tensor(arena_printf(&arena, "f64[%s] = 0", kernel->shapes[i]));
        fill_hard_input(operand->data, &operand->shape, hard >> i & 1 ? kind : INPUT_EVEN, &seed);
    }
    check_trial(&trial,
                arena_printf(&arena, "%s, %s (operands %#x)", kernel->name, input_kind_name(kind), hard),
                &seed);
}

TEST_EACH(errors_are_relative_to_own_terms, kernels) {
    const Kernel *kernel = &kernels[row];
    for (InputKind kind = 0; kind < INPUT_KINDS; kind++) {
        uint64_t seed = row * INPUT_KINDS + kind;
        try_inputs(kernel, kind, 1 << X, seed);
        if (kernel->is_curved || kind == INPUT_EVEN)
            continue;
        if (kernel->shapes[W])
            try_inputs(kernel, kind, 1 << W | 1 << DY, seed);
        try_inputs(kernel, kind, ~0u, seed);
    }
}
