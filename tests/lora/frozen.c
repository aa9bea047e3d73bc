/* A frozen weight is held once and as it is stored, and passes on the right gradient. */
#include "base/common.h"
#include "support/text_model.h"
#include <stdio.h>
#include <weft/plan.h>

static const struct {
    const char *layer; /* from h [n,800] to y [n,70]: more than one block of depth, and ragged panels */
    int levels;        /* bytes of packed levels, or 0 */
    size_t bytes;      /* that it is stored in */
} layers[] = {
    {"weight w f32[800,70]; y = MatMul(h, w)", 0, 224000},
    {"weight w f16[70,800]; n = Cast(h) to=10; p = Gemm(n, w) transB=1; y = Cast(p) to=1", 0, 112000},
    {"weight w bf16[800,70]; v = Cast(w) to=1; y = MatMul(h, v)", 0, 112000},
    {"weight s f32[70,25]; y = com.microsoft:MatMulNBits(h, q, s) K=800 N=70 bits=4 block_size=32", 400,
     35000},
    {"weight s f32[70,7]; weight z f32[70,7]\n"
     "y = com.microsoft:MatMulNBits(h, q, s, z) K=800 N=70 bits=8 block_size=128",
     896, 66640},
    {"weight s f32[70,50]; y = com.microsoft:MatMulNBits(h, q, s) K=800 N=70 bits=2 block_size=16", 200,
     28000},
};

/* With a trained scale, the weights go through ordinary operators, and so give the numbers to compare with.
 */
static WeftModel *model_of(int row) {
    static char levels[70 * 896 * 4 + 100];
    char *end = levels;
    uint64_t seed = 3;
    *end = '\0';
    if (layers[row].levels)
        end += sprintf(end, "weight q u8[70,%d] =", layers[row].levels);
    for (int i = 0; i < 70 * layers[row].levels; i++)
        end += sprintf(end, " %d", test_random_below(&seed, 256));
    return text_model("input x f32[9,800]; weight g f32[800]; h = Mul(x, g)\n%s\n%s\n"
                      "e = Mul(y, y); loss = ReduceMean(e) keepdims=0; output loss",
                      levels, layers[row].layer);
}

static void run_with(TestRun *run, WeftModel *model, bool is_frozen, const char *isa) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 1);
    weft_options_set_loss(options, "loss", NULL);
    weft_options_add_anchor(options, "Gradient___g");
    if (isa)
        weft_options_set_instruction_set(options, isa);
    if (is_frozen)
        weft_options_train_only(options, "g");
    MUST(test_run(run, weft_model_retain(model), options, NULL));
    weft_options_free(options);
}

TEST_EACH(it_stays_as_stored_and_passes_the_gradient_on, layers) {
    WeftModel *model = model_of(row);
    TestRun trained, frozen;
    run_with(&trained, model, false, NULL);
    ck_assert_int_eq(count_planned(&trained, "DecodeBlocks"), 0);
    for (int is_best = 0; is_best < 2; is_best++) {
        run_with(&frozen, model, true, is_best ? NULL : "baseline");
        assert_close("the loss", test_output(&frozen, 0), test_output(&trained, 0), 1e-5);
        assert_close("the gradient", test_output(&frozen, 1), test_output(&trained, 1), 1e-5);
        ck_assert_uint_le(weft_request_footprint(frozen.request).constant_bytes,
                          layers[row].bytes + 4096); /* and the loss */
        test_run_free(&frozen);
    }
    test_run_free(&trained);
    weft_model_free(model);
}
