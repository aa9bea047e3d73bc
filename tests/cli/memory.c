/* What a command does beside computing keeps to --memory-limit too. */
#include "cli/files.h"

#include <sys/resource.h>

#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__ /* which take far more themselves */
static const char *const deliveries[] = {"", "-o y.npz", "-o y.npy"};

TEST_EACH(a_large_output_is_not_copied, deliveries) {
    enum { LIMIT_MIB = 32 };
    write_model("m.onnx", "input x f32[1]; weight shape i64[1] = 8000000; h = Cast(x) to=16;"
                          "y = Expand(h, shape); output y");
    write_npy("x.npy", "f32[1] = 3");
    ck_assert_int_eq(
        shell("weft run m.onnx -i x.npy --memory-limit %dM %s", LIMIT_MIB, deliveries[row]).status, 0);
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    ck_assert_int_le(children.ru_maxrss, LIMIT_MIB << 10);
}

static int64_t logged_peak(void) {
    return json_integer_value(json_object_get(prints_json("tail -n 1 log"), "peak_rss_bytes"));
}

/* Before it cuts the batch, weft tries ever more slices of the whole one, whose plans are large themselves.
 */
TEST(the_search_for_a_plan_keeps_to_the_limit) {
    enum { LIMIT_MIB = 22 };
    write_model("m.onnx",
                "input x i64[n,71]; weight e f32[9001,200]; weight w f32[200,9001]; weight b f32[9001];"
                "h = Gather(e, x); p = MatMul(h, w); y = Add(p, b); output y");
    write_npy("x.npy", "i64[24,71]");
    ck_assert_int_eq(shell("weft train m.onnx -i x.npy --target x.npy --loss cross-entropy --optimizer sgd "
                           "--momentum 0.9 --label-smoothing 0.1 --threads 1 --log log --memory-limit %dM",
                           LIMIT_MIB)
                         .status,
                     0);
    ck_assert_int_le(logged_peak(), LIMIT_MIB << 20);
}

static const int limits_mib[] = {40, 24};

/* Their logits take 19 MiB, which the next step needs for its own, and for which the lower limit has no room.
 */
TEST_EACH(a_held_out_set_keeps_to_the_limit, limits_mib) {
    write_model("m.onnx", "input x i64[n,70]; weight e f32[6000,200]; weight w f32[200,6000];"
                          "h = Gather(e, x); y = MatMul(h, w); output y");
    write_npy("x.npy", "i64[24,70]");
    ck_assert_int_eq(
        shell("weft train m.onnx -i x.npy --target x.npy --loss cross-entropy --holdout 0.5 --epochs 2 "
              "--threads 1 --log log --memory-limit %dM",
              limits_mib[row])
            .status,
        0);
    ck_assert_int_le(logged_peak(), limits_mib[row] << 20);
}
#endif

TEST(an_npz_reaches_a_pipe_and_widens_what_numpy_lacks) {
    write_model("m.onnx", "input x f32[3001]; y = Cast(x) to=16; output y");
    write_model("back.onnx", "input y f32[3001]; z = ReduceSum(y); output z");
    write_npy("x.npy", "f32[3001] = 3");
    succeeds("mkfifo pipe.npz && { cat pipe.npz > piped.npz & weft run m.onnx -i x.npy -o pipe.npz; wait; }");
    ASSERT_CONTAINS(succeeds("weft run back.onnx -i piped.npz"), "9003");
}
