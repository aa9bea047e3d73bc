/* Typical layers, each repeated so that the transposes around them do not count. Rates are those of a direct
 * convolution that took as long, so Winograd's can exceed the CPU's peak.
 *
 *     THREADS=2 LAYERS=3x3 bench-layers     the default is one thread and every layer */
#include "base/clock.h"
#include "base/common.h"
#include "support/text_model.h"
#include <stdio.h>
#include <stdlib.h>
#include <weft/train.h>

enum { REPEATS = 8, NANOSECONDS = 150000000 };

static const struct {
    const char *name;
    int batch, channels, side, size, groups;
    bool trains;
} layers[] = {
    {"3x3", 1, 64, 56, 3, 1},
    {"3x3", 1, 128, 28, 3, 1},
    {"3x3", 1, 256, 14, 3, 1},
    {"3x3", 1, 512, 7, 3, 1},
    {"3x3", 8, 64, 56, 3, 1},
    {"3x3", 8, 128, 28, 3, 1},
    {"3x3", 8, 256, 14, 3, 1},
    {"3x3", 8, 512, 7, 3, 1},
    {"1x1", 1, 32, 112, 1, 1},
    {"1x1", 1, 128, 56, 1, 1},
    {"1x1", 1, 512, 14, 1, 1},
    {"1x1", 1, 1024, 7, 1, 1},
    {"5x5", 1, 64, 28, 5, 1},
    {"grouped", 1, 128, 56, 3, 32},
    {"depthwise", 1, 144, 56, 3, 144},
    {"depthwise", 1, 576, 14, 3, 576},
    {"depthwise", 1, 192, 28, 7, 192},
    {"training", 16, 64, 24, 3, 1, true},
    {"training", 16, 128, 12, 3, 1, true},
    {"training", 16, 256, 6, 3, 1, true},
    {"training", 16, 512, 3, 3, 1, true},
    {"training", 16, 256, 14, 1, 1, true},
};

static WeftModel *stack_of(int row) {
    int channels = layers[row].channels, size = layers[row].size, pad = size / 2, side = layers[row].side;
    char text[4096];
    int length = sprintf(text, "input x0 f32[%d,%d,%d,%d];", layers[row].batch, channels, side, side);
    for (int i = 0; i < REPEATS; i++)
        length += sprintf(text + length,
                          "weight w%d f32[%d,%d,%d,%d]; c%d = Conv(x%d, w%d) group=%d pads=[%d,%d,%d,%d];"
                          "x%d = Relu(c%d);",
                          i, channels, channels / layers[row].groups, size, size, i, i, i, layers[row].groups,
                          pad, pad, pad, pad, i + 1, i);
    return text_model("%s y = ReduceMean(x%d) keepdims=0; output y", text, REPEATS);
}

static void measure(int row, const char *label, unsigned threads) {
    WeftOptions *options;
    TestRun run;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, threads);
    for (int i = 0; layers[row].trains && i < REPEATS; i++) {
        char name[32];
        sprintf(name, "Gradient___w%d", i);
        weft_options_set_loss(options, "y", NULL);
        weft_options_add_anchor(options, name);
    }
    MUST(test_run(&run, stack_of(row), options, NULL));
    uint64_t best = UINT64_MAX;
    for (uint64_t start = clock_ns(), last = start, now; last - start < NANOSECONDS; last = now) {
        MUST(weft_request_run(run.request, &test_error));
        now = clock_ns();
        best = MIN(best, now - last);
    }
    double taps = layers[row].channels * layers[row].side * layers[row].size;
    double flops = 2 * taps * taps * layers[row].batch / layers[row].groups *
                   (layers[row].trains ? 3 * REPEATS - 1 : REPEATS);
    printf("%s: %8.3f ms %5.0f GFLOP/s\n", label, best * 1e-6 / REPEATS, flops / best);
    test_run_free(&run);
    weft_options_free(options);
}

TEST_EACH(layers_are_timed, layers) {
    const char *threads = getenv("THREADS"), *word = getenv("LAYERS");
    char label[80];
    snprintf(label, sizeof label, "%-10s batch %2d, %4d channels, side %3d, kernel %d", layers[row].name,
             layers[row].batch, layers[row].channels, layers[row].side, layers[row].size);
    if (!word || strstr(label, word))
        measure(row, label, threads ? strtoul(threads, NULL, 10) : 1);
}
