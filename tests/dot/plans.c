/* What the commands say of a schedule and of training, and what becomes of a recording that is named again.
 */
#include "cli/files.h"

#define TRAIN "weft train m.onnx -i x.npy --loss l --threads 1 "
#define BENCH "weft bench m.onnx --seconds 0 --threads 1 "
#define REPORT(file) " && weft report " file " -o r.html && cat r.html"

static const struct {
    const char *line;
    int status;
    const char *words; /* on standard output if it succeeds, else on standard error */
} lines[] = {
    {"weft plan m.onnx --memory-limit 1G --save-plan p" REPORT("p"), 0, "under a limit of 1.0 GiB"},
    {TRAIN "--recompute all --dry-run --save-plan p" REPORT("p"), 0, "<th>Recomputed</th>"},
    {"weft plan m.onnx --save-plan p && weft dot p --stage planned -o g.dot && cat g.dot", 0, "FusedMatMul"},
    {BENCH "--record r" REPORT("r"), 0, "class=\"critical\""},
    {BENCH "--record r && weft dot r --colour critical-path -o g.dot && cat g.dot", 0,
     "on the critical path"},
    {TRAIN "--gradient-norm --record r" REPORT("r"), 0, "Gradient norm by step"},
    {TRAIN "--clip-norm 1 --record r && weft events r", 0, "\"gradient_norm\""},
    {TRAIN "--gradient-norm", 2, "needs --record"},
    {BENCH "--gradient-norm --record r", 2, "is for training"},
    {TRAIN "--record a && " TRAIN "--record other" REPORT("a --compare other"), 0, "</i>other</span>"},
    {BENCH "--record r && weft report r --compare r -o r.html", 2, "r has no losses"},

    {TRAIN "--record r.weft && cp r.weft was && ! " TRAIN "--target no --record r.weft && cmp was r.1.weft",
     0, ""},
    {"for i in 1 2 3; do " TRAIN "--record r.weft; done; ls r*", 0, "r.1.weft\nr.2.weft\nr.weft\n"},
    {BENCH "--record r && cp r was && for i in 1 2; do " BENCH "-i no --record r; done; cmp was r~", 0, ""},
    {TRAIN "--record r && cp r was && " TRAIN "--dry-run --record r --profile && cmp was r && ls r*", 0,
     "\nr\n"},
    {BENCH "--record r && " BENCH "--record r 2>&1", 0, "the earlier recording is kept as r~"},
};

static const struct {
    const char *model, *words;
} algorithms[] = {
    {"input x f32[1,64,28,28]; weight w f32[64,64,3,3]; y = Conv(x, w) pads=[1,1,1,1]; output y",
     "Winograd F("},
    {"input x f32[1,32,8,8]; weight w f32[32,1,3,3]; c = Conv(x, w) group=32; y = Relu(c); output y",
     "depthwise convolution, a vector of channels at a time; the same pass activates"},
    {"input x f32[4,8]; weight w f32[8,16]; weight b f32[16]; h = Gemm(x, w, b); y = Relu(h); output y",
     "4×8 by 8×16 in float32, whose right side is packed ahead; the same pass adds the bias and activates"},
    {"input x f64[4,4]; y = MatMul(x, x); output y", "plain loops"},
};

TEST_EACH(a_plan_names_each_algorithm, algorithms) {
    write_model("m.onnx", algorithms[row].model);
    ASSERT_CONTAINS(succeeds("weft plan m.onnx --list"), algorithms[row].words);
}

TEST_EACH(plans_and_recordings_are_explained_and_kept, lines) {
    write_model("m.onnx", "input x f32[n,8]; weight w f32[8,8]; weight v f32[8,8]\n"
                          "h = MatMul(x, w); a = Tanh(h); g = MatMul(a, v); y = Mul(g, g)\n"
                          "l = ReduceMean(y) keepdims=0; output l");
    write_npy("x.npy", "f32[64,8]");
    if (lines[row].status)
        exits_with(lines[row].status, lines[row].line, lines[row].words);
    else
        ASSERT_CONTAINS(succeeds(lines[row].line), lines[row].words);
}
