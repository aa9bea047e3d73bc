/* --replicas and --shard in one process. */
#include "cli/files.h"

TEST(run_gives_inputs_and_outputs_an_axis_of_replicas) {
    write_model("m.onnx", "input x f32[n]; y = ai.graphcore:ReplicatedAllReduce(x); output y");
    write_npy("x.npy", "f32[3,2] = 1 2 10 20 100 200");
    succeeds("weft run m.onnx --input x=x.npy --replicas 3 --output out");
    assert_pb("out/output_0.pb", "f32[3,2] = 111 222 111 222 111 222");
    exits_with(2, "weft run m.onnx --input x=x.npy --replicas 2", "but the model wants [2 replicas,n]");
    exits_with(2, "weft run m.onnx --input x=x.npy --replicas 5000", "1 to 1024 replicas");
    succeeds("weft bench m.onnx --replicas 3 --dim n=5 --seconds 0.01");
}

static double held_out_loss(const char *line) {
    return json_number_value(json_object_get(prints_json(line), "held_out_loss"));
}

#define TRAIN "weft train m.onnx --input x.npy --loss loss --batch 8 --epochs 2 --holdout 0.25 --json "

TEST(sharded_replicas_train_and_score_as_one_does) {
    write_model("m.onnx", "input x f32[n,100]; weight w f32[100,100]; y = MatMul(x, w); s = Mul(y, y);"
                          "loss = ReduceMean(s); output loss");
    write_npy("x.npy", "f32[28,100]");
    double wanted = held_out_loss(TRAIN);
    ck_assert_double_eq_tol(held_out_loss(TRAIN "--replicas 3 --shard"), wanted, 1e-4 * wanted);
    exits_with(0, TRAIN "--shard", "--shard has nothing to share out");
}

#define UNEQUAL "weft train m.onnx --input x.npy --loss loss --batch 7 --epochs 2 --holdout 0.25 --json "

/* A batch of 7 takes two rounds, and the last batch of 2 takes one. */
TEST(a_batch_that_replicas_share_unequally_trains_within_a_limit) {
    write_model("m.onnx", "input x f32[n,100]; weight w f32[100,9000]; y = MatMul(x, w); s = Mul(y, y);"
                          "loss = ReduceMean(s); output loss");
    write_npy("x.npy", "f32[12,100]");
    double wanted = held_out_loss(UNEQUAL);
    ck_assert_double_eq_tol(held_out_loss(UNEQUAL "--replicas 2 --recompute all"), wanted, 1e-4 * wanted);
    ck_assert_double_eq_tol(held_out_loss(UNEQUAL "--replicas 2 --memory-limit 400M"), wanted, 1e-4 * wanted);
}
