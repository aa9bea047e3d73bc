/* The commands and flags that look inside a model. */
#include "cli/files.h"

#include <string.h>

static void write_inputs(void) {
    write_model(
        "m.onnx",
        "input x f32[64,64]; weight w f32[64,64]; h = MatMul(x, w) name=\"/net/fc/MatMul\"\n"
        "a = Log(h) name=\"/net/fc/Log\"; y = Softmax(a) name=\"soft\"; l = ReduceMean(y) keepdims=0; output l");
    write_npy("x.npy", "f32[64,64]");
}

static const struct {
    const char *line;
    int status;
    const char *words; /* on standard output if it succeeds, else on standard error */
} lines[] = {
    {"weft dot m.onnx -o g.dot && cat g.dot", 0, "f32[64,64]"},
    {"weft dot m.onnx -o g.dot --stage final --dark && cat g.dot", 0, "FusedMatMul"},
    {"weft dot m.onnx -o g.dot --depth 0 && cat g.dot", 0, "2 nodes"},
    {"weft dot m.onnx -o g.dot --around y --radius 1 && grep -c MatMul g.dot; true", 0, "0"},
    {"weft dot m.onnx -o g.dot --colour time && cat g.dot", 0, "s · "},
    {"weft dot m.onnx -o g.dot --loss l && cat g.dot", 0, "SoftmaxGrad"},
    {"weft dot m.onnx -o g.dot --diff bound && cat g.dot", 0, "was MatMul"},
    {"weft dot m.onnx -o g.dot --loss l --replicas 2 && cat g.dot", 0, "distributed"},
    {"weft train m.onnx --input x.npy --loss l --batch 64 --record r; weft events r", 0,
     "\"event\": \"loss\""},
    {"weft dot m.onnx m.onnx -o g.dot", 0, "0 added, 0 removed, 0 changed"},
    {"weft dot m.onnx -o g.svg --page 2x1.5in --sideways --no-legend && cat g.svg", 0,
     "<svg width=\"144pt\""},
    {"weft dot m.onnx -o g.svg --title 'Figure 1' --page A4-landscape && cat g.svg", 0, ">Figure 1<"},
    {"weft dot m.onnx -o g.svg --no-title --no-legend && grep -c 'imported\\|forward' g.svg; true", 0, "0"},
    {"weft dot m.onnx -o g.svg --page 10x10", 2, "170x110mm"},
    {"weft dot m.onnx -o g.svg --page 5x5pt", 2, "too small"},
    {"weft dot m.onnx", 2, "-o"},
    {"weft dot m.onnx -o g.gif", 2, ".svg"},
    {"weft dot m.onnx -o g.svg --stage late", 2, "imported, bound"},
    {"weft dot m.onnx -o g.svg --colour blue", 2, "role, time"},
    {"weft dot m.onnx -o g.svg --expand absent", 2, "no group 'absent'"},
    {"weft dot m.onnx -o g.svg --around absent", 2, "no node 'absent'"},
    {"weft run m.onnx --input x.npy --dot-checks all --dot-dir d >/dev/null && ls d", 0, "laid-out_"},
    {"weft run m.onnx --input x.npy --check-finite", 1, "node \"/net/fc/Log\""},
    {"weft run m.onnx --input x.npy --check-finite --record r; weft events r", 0,
     "\"failure\": \"\\\"l\\\" is not finite"},
    {"weft run m.onnx --input x.npy --watch h --record r && weft events r", 0, "\"name\": \"h\""},
    {"weft run m.onnx --input x.npy --watch absent --record r", 2, "no tensor 'absent'"},
    {"weft run m.onnx --input x.npy --watch h", 2, "--watch needs"},
    {"weft run m.onnx --input x.npy --wait", 2, "--wait needs --serve"},
    {"weft run m.onnx --input x.npy --record m.onnx", 2, "would overwrite"},
    {"weft run m.onnx --input x.npy --record r && weft events r --profile", 0, "/net/fc/MatMul"},
    {"weft run m.onnx --input x.npy --record r && weft dot r -o g.dot --colour worker && cat g.dot", 0,
     "worker 0"},
    {"weft run m.onnx --input x.npy --record r && head -c -9 r > cut && weft report cut -o r.html && cat r.html",
     0, "stops short"},
    {"weft bench m.onnx --seconds 0 --json > b.json && weft report m.onnx --seconds 0 --results b.json -o r.html && cat r.html",
     0, "median_ms"},
    {"weft report $SOURCE/tests/inspect/format-1.weft -o r.html && cat r.html", 0, "Loss by step"},
    {"weft report m.onnx -o r.html --results x.npy", 2, "x.npy"},
    {"weft report $SOURCE/tests/inspect/format-1.weft -o r.html --threads 2", 2, "--threads is for a model"},
    {"weft train m.onnx --input x.npy --loss l --check-finite", 1, "NaN in node \"/net/fc/Log\""},
    {"weft train m.onnx --input x.npy --loss l --check-finite --record r; weft events r", 0,
     "\"failure\": \"step 1: \\\"l\\\" is not finite"},
    {"weft events m.onnx", 2, "not a weft recording"},
    {"weft check-passes m.onnx --input x.npy --tolerance 0.1", 1, "cannot be judged"},
};

TEST_EACH(commands_answer, lines) {
    write_inputs();
    if (lines[row].status)
        exits_with(lines[row].status, lines[row].line, lines[row].words);
    else
        ASSERT_CONTAINS(succeeds(lines[row].line), lines[row].words);
}

static const char *const splits[] = {"", "--accumulate 2", "--replicas 2 --shard", "--replicas 3",
                                     "--spill weights --spill state"};

/* The loss stays finite: only the slope of the root at 0 is not. */
TEST_EACH(training_traces_a_gradient_and_passes_a_healthy_step, splits) {
    write_model("m.onnx",
                "input x f32[n,2]; weight w f32[2] = 1 2; h = Mul(x, w); a = Sqrt(h) name=\"root\"\n"
                "l = ReduceMean(a) keepdims=0; output l");
    write_npy("x.npy", "f32[8,2] = 1 2 3 4 5 6 7 8 9 1 2 0 4 5 6 7");
    Outcome outcome =
        shell("weft train m.onnx -i x.npy --loss l --batch 4 --no-shuffle --check-finite %s", splits[row]);
    ck_assert_int_eq(outcome.status, 1);
    ASSERT_CONTAINS(outcome.err, "step 2: \"Gradient___w\" is not finite");
    ASSERT_CONTAINS(outcome.err, "an infinity in the gradient of node \"root\"");
}

TEST(a_step_with_spilled_variables_is_recorded) {
    write_model("m.onnx",
                "input x f32[n,2]; weight w f32[2]; h = Mul(x, w); l = ReduceMean(h) keepdims=0; output l");
    write_npy("x.npy", "f32[8,2]");
    ASSERT_CONTAINS(
        succeeds("weft train m.onnx -i x.npy --loss l --spill state --record r && weft events r --profile"),
        "SpillLoad");
}

TEST(a_model_that_cannot_run_is_still_drawn) {
    write_model("m.onnx", "input x f32[n]; y = Mystery(x); output y");
    exits_with(0, "weft dot m.onnx -o g.svg && grep -q Mystery g.svg", "some shapes are missing");
    exits_with(2, "weft dot m.onnx -o g.svg --stage final", "Mystery");
}

TEST(a_profile_accounts_for_all_time_and_counts_operations) {
    write_inputs();
    json_t *nodes = json_object_get(
        json_object_get(prints_json("weft bench m.onnx --seconds 0 --profile --json"), "profile"), "nodes");
    double shares = 0, flops = 0;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const char *type;
        double ms, share, gflops;
        ck_assert(!json_unpack(json_array_get(nodes, i), "{ss sf sf sf}", "type", &type, "ms", &ms, "share",
                               &share, "gflops", &gflops));
        shares += share, flops += strcmp(type, "MatMul") ? 0 : gflops * ms * 1e6;
    }
    ck_assert_double_eq_tol(shares, 1, 1e-4);
    ck_assert_double_eq_tol(flops / (2 * 64 * 64 * 64), 1, 0.05);
}

TEST(a_trace_has_a_track_for_each_worker) {
    write_inputs();
    json_t *events = json_object_get(
        prints_json("weft run m.onnx --input x.npy --threads 3 --trace t.json >/dev/null; cat t.json"),
        "traceEvents");
    int tracks = 0, spans = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const char *name, *phase, *track = "";
        double duration = 0;
        ck_assert(!json_unpack(json_array_get(events, i), "{ss ss s?f s{s?s}}", "name", &name, "ph", &phase,
                               "dur", &duration, "args", "name", &track));
        tracks += strncmp(track, "worker ", 7) == 0;
        spans += *phase == 'X' && duration > 0 && strcmp(name, "soft") == 0;
    }
    ck_assert(tracks == 3 && spans >= 1);
}
