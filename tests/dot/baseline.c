/* A recording against an earlier one. */
#include "cli/files.h"

#include <string.h>

/* The new model has a thousand times the weights and the work, another slope, and one more node. */
static void record_both(void) {
    write_model("old.onnx", "input x f32[n,16]; weight w f32[16,16]; h = MatMul(x, w) name=\"/fc/product\";"
                            "y = LeakyRelu(h) alpha=0.25 name=\"a|b<i>@me\"; output y");
    write_model("new.onnx",
                "input x f32[n,16]; weight w f32[16,16384]; h = MatMul(x, w) name=\"/fc/product\";"
                "g = LeakyRelu(h) alpha=0.5 name=\"a|b<i>@me\"; y = Softmax(g) name=\"soft\"; output y");
    succeeds(
        "for m in old new; do weft bench $m.onnx --dim n=64 --threads 1 --seconds 0 --record $m.weft; done");
}

static const struct {
    const char *line;
    int status;
    const char *words; /* in what it prints */
} lines[] = {
    {"weft report new.weft --baseline old.weft --summary s.md && cat s.md", 0,
     "| Weights | 1.0 KiB | 1.0 MiB | +102300.0% |"},
    {"weft report new.weft --baseline old.weft --summary s.md && cat s.md", 0,
     "| a\\|b\\<i\\>@&#8288;me | LeakyRelu | alpha 0.25 → 0.5"},
    {"weft report new.weft --baseline old.weft -o r.html && cat r.html", 0, "1 added, 0 removed, 2 changed"},
    {"weft report new.weft --summary s.md && cat s.md", 0, "| fc | "},
    {"weft report old.weft --baseline old.weft --summary s.md --max-slowdown 0 --max-memory-growth 0 --max-changes 0 && cat s.md",
     0, "Passed"},
    {"weft report old.weft --baseline new.weft --summary s.md --max-memory-growth 0 && cat s.md", 0,
     "Passed"},
    {"weft report new.weft --baseline old.weft --summary s.md --max-memory-growth 50", 1, "Weights grew"},
    {"weft report new.weft --baseline old.weft --summary s.md --max-changes 2", 1, "3 nodes differ"},
    {"weft report new.weft --baseline old.weft --summary s.md --max-slowdown 0", 1, "Median run grew"},
    {"weft report new.weft --baseline old.weft --summary s.md --max-changes 0; cat s.md", 0,
     "**Failed:** 3 nodes"},
    {"head -c 200 old.weft > cut; weft report cut --baseline old.weft --summary s.md --max-memory-growth 5",
     1, "cut short"},
    {"weft bench old.onnx --seconds 0 --threads 1 --record r; weft report r --baseline old.weft --summary s.md; cat s.md",
     0, "the baseline has n = 64, and this job n = 1"},
    {"weft report new.weft --summary s.md --max-changes 0", 2, "needs a --baseline"},
    {"weft report new.weft --baseline old.onnx --summary s.md", 2, "old.onnx is none"},
    {"weft report new.weft --baseline old.weft --summary old.weft", 2, "old.weft"},
};

TEST_EACH(a_report_holds_a_job_against_its_baseline, lines) {
    record_both();
    Outcome outcome = shell("%s", lines[row].line);
    ck_assert_msg(outcome.status == lines[row].status, "status %d: %.1500s", outcome.status, outcome.err);
    ASSERT_CONTAINS(outcome.status ? outcome.err : outcome.out, lines[row].words);
}
