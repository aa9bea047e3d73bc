/* Random windows against their definition, evaluated by brute force. */
#include "ir/numbers.h"
#include "kernels/isa.h"
#include "support/text_model.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { AXES = 3, CASES = 60 };

typedef struct {
    int in, out, size, stride, dilation, pad, pad_end, extra;
} Axis;

typedef struct {
    int rank, batch, groups, inputs, outputs;
    bool transposed;
    Axis axes[AXES];
} Geometry;

static Geometry random_geometry(uint64_t *seed, bool transposed) {
    Geometry g = {1 + test_random_below(seed, AXES), 1 + test_random_below(seed, 2),
                  .transposed = transposed};
    for (int i = 0; i < AXES; i++)
        g.axes[i] = (Axis){1, 1, 1, 1, 1};
    for (Axis *a = g.axes; a < g.axes + g.rank; a++) {
        a->size = 1 + test_random_below(seed, g.rank == 3 ? 3 : 4);
        a->stride = 1 + test_random_below(seed, 3);
        a->dilation = 1 + test_random_below(seed, 3) / 2 * (1 + test_random_below(seed, 2));
        int extent = (a->size - 1) * a->dilation + 1;
        a->pad = test_random_below(seed, extent / 2 + 1);
        a->pad_end = test_random_below(seed, (extent + 1) / 2);
        a->extra = transposed ? test_random_below(seed, a->stride) : 0;
        a->in = (transposed ? 1 : extent - a->pad) + test_random_below(seed, g.rank == 1 ? 90 : 16 / g.rank);
        a->out = transposed ? (a->in - 1) * a->stride + extent + a->extra - a->pad - a->pad_end
                            : (a->in + a->pad + a->pad_end - extent) / a->stride + 1;
    }
    return g;
}

typedef struct {
    char text[256];
} Text;

/* One member of each axis, with commas between. */
static Text listed(const Geometry *g, size_t member) {
    Text list = {""};
    for (int i = 0, length = 0; i < g->rank; i++)
        length += sprintf(list.text + length, "%s%d", i ? "," : "",
                          *(const int *)((const char *)&g->axes[i] + member));
    return list;
}

#define LIST(g, member) listed(g, offsetof(Axis, member)).text

static Text window_attributes(const Geometry *g) {
    Text all;
    snprintf(all.text, sizeof all.text,
             "kernel_shape=[%.30s] strides=[%.30s] dilations=[%.30s] pads=[%.30s,%.30s]", LIST(g, size),
             LIST(g, stride), LIST(g, dilation), LIST(g, pad), LIST(g, pad_end));
    return all;
}

#define PRODUCT(g, member) ((g)->axes[0].member * (g)->axes[1].member * (g)->axes[2].member)

/* The input pixel that joins an output pixel through a tap, or -1. */
static int source(const Geometry *g, int pixel, int tap) {
    int input = 0, stride = 1;
    for (const Axis *a = g->axes + AXES - 1; a >= g->axes; pixel /= a->out, tap /= a->size, a--) {
        int reach = tap % a->size * a->dilation - a->pad, out = pixel % a->out;
        int at = g->transposed ? (out - reach) / a->stride : out * a->stride + reach;
        if (at < 0 || at >= a->in || (g->transposed && at * a->stride + reach != out))
            return -1;
        input += at * stride;
        stride *= a->in;
    }
    return input;
}

static double element(const WeftTensor *tensor, int index) {
    return load_double(tensor->type, tensor->data, index);
}

/* What one channel of one image should hold at a pixel. The run's outputs are y, then its operands. */
typedef double Definition(const Geometry *g, const TestRun *run, int image, int channel, int pixel);

static void check_definition(const char *model, const Geometry *g, Definition *definition) {
    int pixels = PRODUCT(g, out), channels = g->groups * g->outputs, count = g->batch * channels * pixels;
    double *want = malloc(count * sizeof *want);
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_available(isa))
            continue;
        TestRun run;
        WeftOptions *options;
        MUST(weft_options_new(&options, &test_error));
        weft_options_set_instruction_set(options, isa_name(isa));
        MUST(test_run(&run, text_model("%s", model), options, NULL));
        const WeftTensor *y = test_output(&run, 0);
        ck_assert_int_eq(weft_tensor_elements(y), count);
        for (int i = 0; i < count; i++) {
            if (isa == 0)
                want[i] = definition(g, &run, i / pixels / channels, i / pixels % channels, i % pixels);
            if (!(element(y, i) == want[i] || fabs(element(y, i) - want[i]) < 1e-4))
                ck_abort_msg("%s: element %d is %g, not %g in %s", isa_name(isa), i, element(y, i), want[i],
                             model);
        }
        test_run_free(&run);
        weft_options_free(options);
    }
    free(want);
}

static double convolution(const Geometry *g, const TestRun *run, int image, int channel, int pixel) {
    const WeftTensor *x = test_output(run, 1), *w = test_output(run, 2);
    int group = channel / g->outputs, taps = PRODUCT(g, size);
    double sum = element(test_output(run, 3), channel);
    for (int tap = 0; tap < taps; tap++) {
        int at = source(g, pixel, tap);
        for (int c = 0; at >= 0 && c < g->inputs; c++) {
            int input = group * g->inputs + c;
            int filter = g->transposed ? input * g->outputs + channel % g->outputs : channel * g->inputs + c;
            sum += element(x, (image * g->groups * g->inputs + input) * PRODUCT(g, in) + at) *
                   element(w, filter * taps + tap);
        }
    }
    return sum;
}

TEST_ROWS(convolutions_follow_their_definition, 2 * CASES) {
    static const int channels[][3] = {{1, 3, 7}, {1, 2, 70}, {1, 5, 32}, {35, 1, 1},
                                      {6, 1, 2}, {4, 3, 4},  {2, 2, 19}};
    uint64_t seed = row;
    Geometry g = random_geometry(&seed, row >= CASES);
    const int *counts = channels[row % COUNT(channels)];
    g.groups = counts[0], g.inputs = counts[1], g.outputs = counts[2];
    const char *type = row % 5 ? "f32" : "f64";
    char model[1024];
    snprintf(model, sizeof model,
             "input x %s[%d,%d,%.30s]; input w %s[%d,%d,%.30s]; input b %s[%d];"
             "y = %s(x, w, b) group=%d %s %s%.30s%s; output y x w b",
             type, g.batch, g.groups * g.inputs, LIST(&g, in), type,
             g.groups * (g.transposed ? g.inputs : g.outputs), g.transposed ? g.outputs : g.inputs,
             LIST(&g, size), type, g.groups * g.outputs, g.transposed ? "ConvTranspose" : "Conv", g.groups,
             window_attributes(&g).text, g.transposed ? "output_padding=[" : "",
             g.transposed ? LIST(&g, extra) : "", g.transposed ? "]" : "");
    check_definition(model, &g, convolution);
}

typedef struct {
    double largest, sum;
    int count;
} Summary;

static Summary summarize(const Geometry *g, const TestRun *run, int plane, int pixel) {
    Summary summary = {-INFINITY};
    for (int tap = 0; tap < PRODUCT(g, size); tap++) {
        int at = source(g, pixel, tap);
        if (at < 0)
            continue;
        double x = element(test_output(run, 1), plane * PRODUCT(g, in) + at);
        summary = (Summary){fmax(summary.largest, x), summary.sum + x, summary.count + 1};
    }
    return summary;
}

static double maximum(const Geometry *g, const TestRun *run, int image, int channel, int pixel) {
    return summarize(g, run, image * g->groups + channel, pixel).largest;
}

static double mean(const Geometry *g, const TestRun *run, int image, int channel, int pixel) {
    Summary summary = summarize(g, run, image * g->groups + channel, pixel);
    return summary.sum / summary.count;
}

static double padded_mean(const Geometry *g, const TestRun *run, int image, int channel, int pixel) {
    return summarize(g, run, image * g->groups + channel, pixel).sum / PRODUCT(g, size);
}

TEST_ROWS(pools_follow_their_definition, CASES) {
    static const struct {
        const char *node;
        Definition *definition;
    } pools[] = {{"MaxPool(x)", maximum},
                 {"AveragePool(x)", mean},
                 {"AveragePool(x) count_include_pad=1", padded_mean}};
    uint64_t seed = 1000 + row;
    Geometry g = random_geometry(&seed, false);
    g.groups = 1 + test_random_below(&seed, 40), g.inputs = g.outputs = 1;
    char model[1024];
    snprintf(model, sizeof model, "input x %s[%d,%d,%.30s]; y = %s %s; output y x", row % 5 ? "f32" : "f64",
             g.batch, g.groups, LIST(&g, in), pools[row % COUNT(pools)].node, window_attributes(&g).text);
    check_definition(model, &g, pools[row % COUNT(pools)].definition);
}
