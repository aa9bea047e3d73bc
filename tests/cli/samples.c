/* Where the samples of a data file lie, and when its batches may be cut. */
#include "cli/files.h"

static double loss_of(const char *line) {
    return json_number_value(json_object_get(prints_json(line), "loss"));
}

/* Running sums over time: the last step of sample i is the sum of column i. */
#define TIME_FIRST(batch)                                                                                    \
    "input x f32[2," batch "]; input rate f32[]; weight w f32[1] = 1; weight time i64[] = 0;"                \
    "s = CumSum(x, time); p = Mul(s, w); y = Mul(p, rate);"

static void write_time_first(const char *model) {
    write_model("m.onnx", model);
    write_npy("x.npy", "f32[2,5] = 1 2 3 4 5 10 20 30 40 50");
    write_npy("rate.npy", "f32[] = 2");
}

TEST(samples_may_lie_along_another_axis_beside_a_rate) {
    write_time_first(TIME_FIRST("n") "loss = ReduceMean(y); output loss");
    ck_assert_double_eq_tol(
        loss_of("weft train m.onnx -i x.npy -i rate.npy --loss loss --batch 2 --steps 1 --no-shuffle "
                "--accumulate 2 --json"),
        2 * (1 + 2 + 11 + 22) / 4.0, 1e-5);
    ck_assert_double_eq_tol(loss_of("weft eval m.onnx -i x.npy -i rate.npy --loss loss --batch 2 --json"),
                            2 * (15 + 165) / 10.0, 1e-5);
}

TEST(run_puts_such_samples_together_again) {
    write_time_first(TIME_FIRST("2") "weight each f32[1,2] = 0; z = Add(y, each); output z");
    succeeds("weft run m.onnx -i x.npy -i rate.npy -o out");
    assert_pb("out/output_0.pb", "f32[2,5] = 2 4 6 8 10 22 44 66 88 110");
}

#define PAIRS(batch)                                                                                         \
    "input x f32[" batch ",1]; weight w f32[1] = 1; h = Mul(x, w); t = Transpose(h); pairs = MatMul(h, t);"  \
    "loss = ReduceMean(pairs); output loss"

TEST(a_loss_that_mixes_samples_runs_whole_or_is_refused) {
    write_npy("x.npy", "f32[8,1] = 1 2 3 6 1 1 1 1");
    write_model("free.onnx", PAIRS("n"));
    write_model("four.onnx", PAIRS("4"));
    exits_with(2, "weft train free.onnx -i x.npy --loss loss --accumulate 2",
               "'pairs' (MatMul) mixes the samples");
    exits_with(2, "weft train free.onnx -i x.npy --loss loss --replicas 2",
               "'pairs' (MatMul) mixes the samples");
    exits_with(2, "weft train four.onnx -i x.npy --loss loss --batch 8",
               "'pairs' (MatMul) mixes the samples");
    ck_assert_double_eq(loss_of("weft train four.onnx -i x.npy --loss loss --steps 1 --no-shuffle --json"),
                        3 * 3);
    write_npy("x.npy", "f32[6,1]");
    exits_with(2, "weft eval four.onnx -i x.npy --loss loss", "the last 2 cannot be judged");
}

TEST(batch_normalisation_is_cut_only_on_request) {
    write_model("m.onnx",
                "input x f32[2,1]; weight g f32[1]; weight b f32[1]; weight m f32[1]; weight v f32[1] = 1;"
                "weight each f32[2,1]; h = Add(x, each); y = BatchNormalization(h, g, b, m, v); output y");
    write_npy("x.npy", "f32[8,1]");
    exits_with(2, "weft train m.onnx -i x.npy --loss mse --target x.npy --batch 4",
               "'y' (BatchNormalization)");
    succeeds("weft train m.onnx -i x.npy --loss mse --target x.npy --batch 4 --accumulate 2");
    succeeds("weft train m.onnx -i x.npy --loss mse --target x.npy");
}

/* Shuffling the nodes would lead the edges to others. */
TEST(a_graph_is_taken_whole) {
    write_model(
        "m.onnx",
        "input x f32[n]; input from i64[e]; weight w f32[1] = 1; h = Mul(x, w); sent = Gather(h, from);"
        "loss = ReduceMean(sent); total = ReduceMean(h); both = Mul(loss, total); output both");
    write_npy("x.npy", "f32[4] = 1 2 3 10");
    write_npy("from.npy", "i64[3] = 3 3 0");
    ck_assert_double_eq_tol(loss_of("weft train m.onnx -i x.npy -i from.npy --loss both --steps 1 --json"),
                            7 * 4, 1e-5);
}

TEST(rows_that_the_model_has_constants_for_are_not_shuffled) {
    write_model(
        "m.onnx",
        "input x f32[4,1]; weight w f32[1] = 1; weight adjacent f32[1,4] = 1 10 100 1000; h = Mul(x, w);"
        "loss = MatMul(adjacent, h); output loss");
    write_npy("x.npy", "f32[4,1] = 1 2 3 4");
    ck_assert_double_eq(loss_of("weft train m.onnx -i x.npy --loss loss --steps 1 --json"), 4321);
}

/* The models differ only in the last step of the last sample, which is alone in its batch. */
TEST(compare_drops_repeats_along_the_samples_axis) {
    write_time_first(TIME_FIRST("2") "output y");
    write_model("new.onnx", TIME_FIRST("2") "weight most f32[] = 100; z = Min(y, most); output z");
    exits_with(1, "weft compare m.onnx new.onnx -i x.npy -i rate.npy", "is 100, not 110");
    succeeds("weft compare m.onnx m.onnx -i x.npy -i rate.npy --min-cosine 1");
}

TEST(compare_takes_models_that_declare_different_batches) {
    write_model("one.onnx", "input x f32[1,2]; y = Abs(x); output y");
    write_model("two.onnx", "input x f32[2,2]; y = Relu(x); output y");
    write_npy("x.npy", "f32[3,2] = 1 2 3 4 -6 5");
    exits_with(1, "weft compare one.onnx two.onnx -i x.npy --min-agreement 1", "2 of 3");
    exits_with(1, "weft compare two.onnx one.onnx -i x.npy --min-agreement 1 --batch 5", "2 of 3");
    write_model("three.onnx", PAIRS("3"));
    write_model("four.onnx", PAIRS("4"));
    write_npy("x.npy", "f32[12,1]");
    exits_with(2, "weft compare three.onnx four.onnx -i x.npy",
               "only batches of 3, and the new one only of 4");
}

TEST(results_that_depend_on_the_batch_say_so) {
    write_npy("x.npy", "f32[4,1] = 1 2 3 4");
    write_model("centred.onnx", "input x f32[n,1]; mean = ReduceMean(x); y = Sub(x, mean); output y");
    exits_with(0, "weft run centred.onnx -i x.npy --batch 2 -o y.npy", "the results are for batches of 2");
    write_model("first.onnx", "input x f32[n,1]; weight w f32[1] = 1; h = Mul(x, w);"
                              "at = ArgMax(w) keepdims=0; loss = Gather(h, at); output loss");
    exits_with(0, "weft eval first.onnx -i x.npy --loss loss --batch 2",
               "the figures may depend on the batch");
}
