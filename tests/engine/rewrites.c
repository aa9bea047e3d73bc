/* Rewrites never change results: random graphs give the same with every pass as with none, and so do
 * their gradients, whichever weights are frozen. */
#include "base/array.h"
#include "ir/types.h"
#include "support/text_model.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/train.h>

enum { N_GRAPHS = 150, MOST_VALUES = 96 };

/* Writes a model as text, and follows its shapes by rules of its own. Values stay tame: every operator here
 * is continuous, and what could grow is squashed. */
typedef struct {
    uint64_t seed;
    FILE *text;
    Shape shapes[MOST_VALUES];
    int n_values, n_weights;
} Author;

static int below(Author *a, int limit) {
    return test_random_below(&a->seed, limit);
}

static int64_t some_length(Author *a) {
    static const int64_t lengths[] = {1, 1, 2, 3, 4, 5, 8, 16, 17, 33};
    return below(a, 40) ? lengths[below(a, COUNT(lengths))] : 0;
}

static int declare(Author *a, const char *kind, Shape shape) {
    fprintf(a->text, "%s v%d f32%s\n", kind, a->n_values, shape_text(&shape).text);
    a->shapes[a->n_values] = shape;
    return a->n_values++;
}

static int integers(Author *a, Ints ints) {
    fprintf(a->text, "weight k%d i64[%d] =", a->n_weights, ints.count);
    for (int i = 0; i < ints.count; i++)
        fprintf(a->text, " %lld", (long long)ints.items[i]);
    fputc('\n', a->text);
    return a->n_weights++;
}

PRINTF_LIKE(3, 4) static int node(Author *a, Shape shape, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fprintf(a->text, "v%d = ", a->n_values);
    vfprintf(a->text, format, args);
    fputc('\n', a->text);
    va_end(args);
    a->shapes[a->n_values] = shape;
    return a->n_values++;
}

static int operand(Author *a, Shape shape) {
    return declare(a, below(a, 3) ? "weight" : "input", shape);
}

static void add_unary(Author *a, int x) {
    static const char *const ops[] = {"Relu", "Neg",  "Tanh",      "Sigmoid",   "Abs",      "Identity",
                                      "Erf",  "Gelu", "HardSwish", "LeakyRelu", "Softsign", "Dropout"};
    node(a, a->shapes[x], "%s(v%d)", ops[below(a, COUNT(ops))], x);
}

static void add_binary(Author *a, int x) {
    static const char *const ops[] = {"Add", "Add", "Sub", "Mul", "Mul", "Max", "Min", "Sum"};
    Shape shape = a->shapes[x], joint;
    int y = below(a, a->n_values);
    if (below(a, 2) || !shape_broadcast(&shape, &a->shapes[y], &joint) || shape_elements(&joint) > 20000) {
        Shape part = {below(a, shape.rank + 1)};
        for (int axis = 0; axis < part.rank; axis++)
            part.dims[axis] = below(a, 2) ? 1 : shape.dims[shape.rank - part.rank + axis];
        y = operand(a, part);
        joint = shape;
    }
    if (below(a, 2))
        SWAP(x, y);
    node(a, joint, "%s(v%d, v%d)", ops[below(a, COUNT(ops))], x, y);
}

static void add_transpose(Author *a, int x) {
    Shape order = {a->shapes[x].rank}, shape = order;
    for (int axis = 0; axis < order.rank; axis++) {
        int other = below(a, axis + 1);
        order.dims[axis] = order.dims[other];
        order.dims[other] = axis;
    }
    for (int axis = 0; axis < order.rank; axis++)
        shape.dims[axis] = a->shapes[x].dims[order.dims[axis]];
    node(a, shape, "Transpose(v%d) perm=%s", x, shape_text(&order).text);
}

static void add_reshape(Author *a, int x) {
    const Shape *old = &a->shapes[x];
    int cut = below(a, old->rank + 1);
    int64_t outer = shape_product(old, 0, cut), inner = shape_product(old, cut, old->rank);
    Shape shape = below(a, 2) ? SHAPE(outer, inner)
                  : inner % 2 ? SHAPE(1, outer, inner)
                              : SHAPE(1, outer, 2, inner / 2);
    node(a, shape, "Reshape(v%d, k%d) allowzero=1", x, integers(a, shape_dims(&shape)));
}

static void add_reduction(Author *a, int x) {
    Shape shape = a->shapes[x];
    int axis = below(a, shape.rank);
    shape.dims[axis] = 1;
    node(a, shape, "%s(v%d, k%d)", a->shapes[x].dims[axis] ? "ReduceMean" : "ReduceSum", x,
         integers(a, INTS(axis)));
}

static void add_slice(Author *a, int x) {
    Shape shape = a->shapes[x];
    int axis = below(a, shape.rank), start = below(a, (int)shape.dims[axis] / 2 + 1);
    int starts = integers(a, INTS(start)), ends = integers(a, INTS(1000000));
    shape.dims[axis] -= start;
    node(a, shape, "Slice(v%d, k%d, k%d, k%d)", x, starts, ends, integers(a, INTS(axis)));
}

static void add_concat(Author *a, int x) {
    Shape shape = a->shapes[x];
    int axis = below(a, shape.rank), y = below(a, a->n_values);
    shape.dims[axis] *= 2;
    node(a, shape, "Concat(v%d, v%d) axis=%d", x, shape_equal(&a->shapes[x], &a->shapes[y]) ? y : x, axis);
}

static void add_softmax(Author *a, int x) {
    node(a, a->shapes[x], "Softmax(v%d) axis=%d", x, below(a, 2) ? -1 : below(a, a->shapes[x].rank));
}

static void add_product(Author *a, int x) {
    Shape shape = a->shapes[x];
    int64_t *last = &shape.dims[shape.rank - 1], columns = some_length(a);
    x = node(a, shape, "Tanh(v%d)", x);
    int w = operand(a, SHAPE(*last, columns));
    bool is_small = *last <= 64;
    *last = columns;
    int y = node(a, shape, "MatMul(v%d, v%d)", x, w);
    if (!is_small)
        node(a, shape, "Softsign(v%d)", y);
}

static void add_convolution(Author *a, int x) {
    Shape shape = a->shapes[x];
    if (shape.rank != 4 || !shape_elements(&shape) || shape.dims[1] > 64)
        return;
    if (below(a, 4) == 0) {
        node(a, shape, "%s(v%d) kernel_shape=[3,3] pads=[1,1,1,1]", below(a, 2) ? "MaxPool" : "AveragePool",
             x);
        return;
    }
    int64_t groups = below(a, 3) ? 1 : shape.dims[1], size = below(a, 2) ? 1 : 3, pad = size / 2;
    int64_t in_channels = shape.dims[1] / groups;
    shape.dims[1] = groups > 1 ? groups : MAX(some_length(a), 1);
    int w = operand(a, SHAPE(shape.dims[1], in_channels, size, size)),
        bias = operand(a, SHAPE(shape.dims[1]));
    node(a, shape, "Conv(v%d, v%d, v%d) group=%d pads=%s", x, w, bias, (int)groups,
         shape_text(&SHAPE(pad, pad, pad, pad)).text);
}

static void add_normalization(Author *a, int x) {
    Shape shape = a->shapes[x], last = SHAPE(shape.dims[shape.rank - 1]), channels = SHAPE(shape.dims[1]);
    if (!shape_elements(&shape))
        return;
    bool is_batch = shape.rank > 1 && below(a, 2);
    int scale = operand(a, is_batch ? channels : last), bias = operand(a, is_batch ? channels : last);
    if (!is_batch) {
        node(a, shape, "LayerNormalization(v%d, v%d, v%d) epsilon=0.5", x, scale, bias);
        return;
    }
    fprintf(a->text, "weight s%d f32%s = 0.5\n", x + MOST_VALUES * scale, shape_text(&channels).text);
    node(a, shape, "BatchNormalization(v%d, v%d, v%d, s%d, s%d)", x, scale, bias, x + MOST_VALUES * scale,
         x + MOST_VALUES * scale);
}

/* As PyTorch exports it. The mask hides all keys from the first query. */
static void add_attention(Author *a, int x) {
    Shape shape = a->shapes[x], scores = shape, keys = shape;
    if (shape.rank < 2 || !shape_elements(&shape) || shape.dims[shape.rank - 2] > 33)
        return;
    int64_t length = scores.dims[shape.rank - 1] = shape.dims[shape.rank - 2];
    SWAP(keys.dims[shape.rank - 1], keys.dims[shape.rank - 2]);
    int q = node(a, shape, "Tanh(v%d)", x), k = operand(a, keys), v = operand(a, shape);
    fprintf(a->text, "weight zero%d f32[] = 0\nweight mask%d f32[%d,%d] =", q, q, (int)length, (int)length);
    for (int64_t i = 0; i < length * length; i++)
        fputs(i % length < i / length ? " 0" : " -inf", a->text);
    fprintf(a->text,
            "\nscores%d = MatMul(v%d, v%d); masked%d = Add(scores%d, mask%d); p%d = Softmax(masked%d);"
            "bad%d = IsNaN(p%d); safe%d = Where(bad%d, zero%d, p%d)\n",
            q, q, k, q, q, q, q, q, q, q, q, q, q, q);
    node(a, shape, "MatMul(safe%d, v%d)", q, v);
}

static void add_step(Author *a) {
    static void (*const steps[])(Author *, int) = {
        add_unary,     add_unary,       add_binary,      add_binary,        add_binary,
        add_reshape, /* these take
                        scalars too */
        add_transpose, add_reduction,   add_slice,       add_concat,        add_softmax,
        add_product,   add_convolution, add_convolution, add_normalization, add_attention,
    };
    int x = below(a, 3) ? a->n_values - 1 : below(a, a->n_values);
    if (shape_elements(&a->shapes[x]) > 20000)
        add_reduction(a, x);
    else
        steps[below(a, a->shapes[x].rank ? COUNT(steps) : 6)](a, x);
}

static char *write_model(int row) {
    const char *first = getenv("WEFT_TEST_SEED"); /* for a longer hunt */
    uint64_t seed = (first ? strtoull(first, NULL, 10) * N_GRAPHS : 0) + (uint64_t)row;
    char *text;
    size_t size;
    Author author = {seed, open_memstream(&text, &size)}, *a = &author;
    Shape shape = {below(a, 2) ? 4 : below(a, 4)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axis == 0 && shape.rank == 4 ? 1 + below(a, 2) : some_length(a);
    declare(a, "input", shape);
    for (int steps = 2 + below(a, 14); steps > 0; steps--)
        add_step(a);
    fprintf(a->text, "output v%d", a->n_values - 1);
    for (int value = 1; value < a->n_values - 1; value++)
        if (below(a, 7) == 0)
            fprintf(a->text, " v%d", value);
    fclose(a->text);
    return text;
}

TEST_ROWS(passes_keep_the_results_of_random_graphs, N_GRAPHS) {
    char *model = write_model(row);
    check_variants_agree(model, 1e-3);
    free(model);
}

/* ---- Gradients ---- */

/* Without `plain`, every weight trains and no pass optimizes. With it, the bits of `frozen` choose among its
 * weights. */
static TestRun run_backward(const char *model, const TestRun *plain, int frozen) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 1);
    weft_options_set_optimize(options, plain);
    weft_options_set_loss(options, "loss", NULL);
    weft_options_anchor_gradients(options, true);
    const WeftWeight *weight;
    for (size_t i = 0; plain && (weight = weft_program_weight(plain->program, i)); i++)
        if (weight->role == WEFT_WEIGHT_TRAINED && frozen >> i % 30 & 1)
            weft_options_freeze(options, weight->name);
    if (frozen % 2 == 0)
        weft_options_add_anchor(options, "Gradient___v0");
    int last = (int)strtol(strstr(model, "output v") + strlen("output v"), NULL, 10);
    TestRun run;
    WeftModel *with_loss = text_model("%s\nbent = Sin(v%d); loss = ReduceSum(bent)", model, last);
    ck_assert_msg(test_run(&run, with_loss, options, NULL) == WEFT_OK, "%s\n%s", test_error.message, model);
    weft_options_free(options);
    return run;
}

TEST_ROWS(gradients_do_not_depend_on_passes_or_on_what_is_frozen, N_GRAPHS) {
    char *model = write_model(row);
    uint64_t seed = (uint64_t)row;
    TestRun plain = run_backward(model, NULL, 0);
    for (int round = 0; round < 3; round++) {
        TestRun run = run_backward(model, &plain, round ? test_random_below(&seed, 1 << 30) : 0);
        const char *name;
        for (size_t i = 0; (name = weft_program_output_name(run.program, i)); i++) {
            char what[3000];
            snprintf(what, sizeof what, "%s in round %d of\n%s", name, round, model);
            const WeftTensor *want = weft_request_output(plain.request, name);
            for (size_t k = 0; k < weft_tensor_elements(want); k++)
                if (!isfinite(((const float *)want->data)[k]))
                    ck_abort_msg("not finite: %s", what);
            assert_close(what, test_output(&run, i), want, 2e-3);
        }
        test_run_free(&run);
    }
    test_run_free(&plain);
    free(model);
}
