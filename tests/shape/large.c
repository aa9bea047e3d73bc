/* Random moves that span many blocks and tiles, against a definition of where each element comes from. */
#include "ir/options/options.h"
#include "ir/types.h"
#include "kernels/isa.h"
#include "support/text_model.h"
#include <stdio.h>

enum { TRIALS = 40 };

typedef struct {
    char text[4 * 22 * 2];
} ListText;

static ListText list_text(const int64_t numbers[], int count, char separator) {
    ListText list = {""};
    for (int i = 0, at = 0; i < count; i++)
        at += sprintf(list.text + at, "%.*s%lld", i > 0, &separator, (long long)numbers[i]);
    return list;
}

/* Along each axis of the output, position i shows position sources[i] of input axis `from`; -1 is zero. */
typedef struct {
    Shape input, output;
    struct {
        int from;
        int64_t sources[1200];
    } axes[4];
    char statements[1024];
} Move;

static void set_axis(Move *move, int axis, int from, int64_t size, int64_t start, int64_t step) {
    move->output.dims[axis] = size;
    move->axes[axis].from = from;
    for (int64_t i = 0; i < size; i++)
        move->axes[axis].sources[i] = start + i * step;
}

static void start_move(Move *move, uint64_t *seed) {
    static const int64_t sizes[] = {1, 2, 3, 7, 16, 17, 33, 64, 70, 150, 290};
    Shape *shape = &move->input;
    do {
        *shape = (Shape){1 + test_random_below(seed, 4)};
        for (int i = 0; i < shape->rank; i++)
            shape->dims[i] = sizes[test_random_below(seed, COUNT(sizes))];
    } while (shape_elements(shape) > 100000 || (shape->rank > 1 && shape_elements(shape) < 2000));
    move->output = *shape;
    for (int i = 0; i < shape->rank; i++)
        set_axis(move, i, i, shape->dims[i], 0, 1);
}

static void assert_moved(const Move *move, const Tensor *x, const Tensor *y) {
    static const char zero[8];
    ck_assert_msg(shape_equal(&y->shape, &move->output), "%s", move->statements);
    int64_t strides[MAX_RANK], size = (int64_t)weft_type_size(x->type), wrong = 0;
    shape_strides(&x->shape, strides);
    for (int64_t i = 0, count = shape_elements(&y->shape); i < count; i++) {
        int64_t at = 0, rest = i;
        for (int axis = y->shape.rank - 1; axis >= 0 && at >= 0; rest /= y->shape.dims[axis--]) {
            int64_t source = move->axes[axis].sources[rest % y->shape.dims[axis]];
            at = source < 0 ? -1 : at + source * strides[move->axes[axis].from];
        }
        wrong += memcmp((char *)y->data + i * size, at < 0 ? zero : (char *)x->data + at * size, size) != 0;
    }
    ck_assert_msg(!wrong, "%s on %s%s", move->statements, weft_type_name(x->type),
                  shape_text(&x->shape).text);
}

static void check_move(const Move *move, int trial) {
    static const WeftType types[] = {WEFT_FLOAT32, WEFT_INT8, WEFT_FLOAT32, WEFT_INT16, WEFT_FLOAT64};
    WeftModel *model =
        text_model("input r f32%s; weight k f32[] = 127; h = Mul(r, k); x = Cast(h) to=%d; %s; output x y",
                   shape_text(&move->input).text, types[trial % COUNT(types)], move->statements);
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    if (isa_available(trial % ISA_COUNT))
        options->isa = trial % ISA_COUNT;
    TestRun run;
    MUST(test_run(&run, model, options, NULL));
    assert_moved(move, test_output(&run, 0), test_output(&run, 1));
    test_run_free(&run);
    weft_options_free(options);
}

static void random_transpose(Move *move, uint64_t *seed) {
    int rank = move->input.rank;
    int64_t order[4] = {0, 1, 2, 3};
    for (int i = 0; i < rank; i++) {
        int other = i + test_random_below(seed, rank - i);
        SWAP(order[i], order[other]);
        set_axis(move, i, (int)order[i], move->input.dims[order[i]], 0, 1);
    }
    sprintf(move->statements, "y = Transpose(x) perm=[%s]", list_text(order, rank, ',').text);
}

static void random_slice(Move *move, uint64_t *seed) {
    static const int64_t choices[] = {1, 1, 1, 2, -1, -3};
    int rank = move->input.rank;
    int64_t starts[4], ends[4], steps[4];
    for (int i = 0; i < rank; i++) {
        int64_t size = move->input.dims[i], skipped = test_random_below(seed, 2) * size / 4;
        steps[i] = choices[test_random_below(seed, COUNT(choices))];
        starts[i] = steps[i] > 0 ? skipped : size - 1 - skipped;
        ends[i] = steps[i] * 1000;
        set_axis(move, i, i, CEIL_DIV(size - skipped, MAX(steps[i], -steps[i])), starts[i], steps[i]);
    }
    sprintf(move->statements,
            "weight s i64[%d] = %s; weight e i64[%d] = %s; weight t i64[%d] = %s; y = Slice(x, s, e, , t)",
            rank, list_text(starts, rank, ' ').text, rank, list_text(ends, rank, ' ').text, rank,
            list_text(steps, rank, ' ').text);
}

static void random_tile(Move *move, uint64_t *seed) {
    int rank = move->input.rank;
    int64_t repeats[4];
    for (int i = 0; i < rank; i++) {
        int64_t size = move->input.dims[i];
        repeats[i] = test_random_below(seed, 2) ? 1 : size == 1 && i == rank - 1 ? 40 : 2;
        set_axis(move, i, i, size * repeats[i], 0, 1);
        for (int64_t j = 0; j < size * repeats[i]; j++)
            move->axes[i].sources[j] %= size;
    }
    sprintf(move->statements, "weight n i64[%d] = %s; y = Tile(x, n)", rank,
            list_text(repeats, rank, ' ').text);
}

static void random_pad(Move *move, uint64_t *seed) {
    int rank = move->input.rank, is_edge = test_random_below(seed, 2);
    int64_t pads[8] = {0};
    for (int i = 0; i < rank; i++) {
        int64_t size = move->input.dims[i];
        if (test_random_below(seed, 3)) {
            pads[i] = test_random_below(seed, 4) - (size > 2);
            pads[rank + i] = test_random_below(seed, 4) - (size > 2);
        }
        set_axis(move, i, i, size + pads[i] + pads[rank + i], -pads[i], 1);
        for (int64_t *at = move->axes[i].sources; at < move->axes[i].sources + move->output.dims[i]; at++)
            if (*at < 0 || *at >= size)
                *at = !is_edge ? -1 : *at < 0 ? 0 : size - 1;
    }
    sprintf(move->statements, "weight p i64[%d] = %s; y = Pad(x, p) mode=\"%s\"", 2 * rank,
            list_text(pads, 2 * rank, ' ').text, is_edge ? "edge" : "constant");
}

/* Rotates one axis, by cutting and joining it, by gathering from it or by scattering into it. */
static void random_rotation(Move *move, uint64_t *seed) {
    static const char *const ways[] = {
        "y = Concat(b, a) axis=%d",
        "y = Gather(x, order) axis=%d",
        "y = GatherElements(x, spread) axis=%d",
        "y = ScatterElements(x, spread, twice) axis=%d",
    };
    int axis = test_random_below(seed, move->input.rank), size = (int)move->input.dims[axis], cut = size / 3;
    for (int i = 0; i < size; i++)
        move->axes[axis].sources[i] = (i + cut) % size;
    int length = sprintf(move->statements,
                         "weight n i64[2] = %d %d; a, b = Split(x, n) axis=%d; weight first i64[] = %d;"
                         "weight end i64[] = %d; weight one i64[] = 1; order = Range(first, end, one);"
                         "weight along i64[%d] = %d %.*s; line = Reshape(order, along); all = Shape(x);"
                         "spread = Expand(line, all); once = Gather(x, order) axis=%d;"
                         "twice = Gather(once, order) axis=%d;",
                         cut, size - cut, axis, cut - size, cut, move->input.rank - axis, size,
                         2 * (move->input.rank - axis - 1), "1 1 1 ", axis, axis);
    sprintf(move->statements + length, ways[test_random_below(seed, COUNT(ways))], axis);
}

static void (*const makers[])(Move *, uint64_t *) = {
    random_transpose, random_transpose, random_slice, random_tile, random_pad, random_rotation,
};

TEST_EACH(moves_every_element, makers) {
    static Move move;
    uint64_t seed = row + 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        start_move(&move, &seed);
        makers[row](&move, &seed);
        check_move(&move, trial);
    }
}

TEST(adds_rows_in_one_order) {
    check_variants_agree(
        "input x f32[3000,70]; input u f32[40,70]; input r f32[40,1]; weight k f32[] = 30;"
        "h = Mul(r, k); i = Cast(h) to=7; y = ScatterND(x, i, u) reduction=\"add\"; output y",
        0);
}
