/* Real jobs under mpirun. Each rank works in a folder of its own, as if on another machine. */
#include "cli/files.h"
#include <stdlib.h>

#define MPIRUN "timeout 60 mpirun --oversubscribe --allow-run-as-root --mca btl self,vader "
#define UNBOUND MPIRUN "--bind-to none "
#define TRAIN "weft train m.onnx --input x.npy --loss loss --batch 8 --optimizer adam --threads 1 "
#define TWO_RANKS(first, second) UNBOUND "-n 1 --wdir a " TRAIN first " : -n 1 --wdir b " TRAIN second

static void write_job(void) {
    write_model("m.onnx", "input x f32[n,100]; weight w f32[100,100]; y = MatMul(x, w); s = Mul(y, y);"
                          "loss = ReduceMean(s); output loss");
    write_npy("x.npy", "f32[21,100]");
    succeeds("mkdir a b a/out && cp m.onnx x.npy a && cp m.onnx x.npy b");
}

static double loss_of(const char *line) {
    return json_number_value(json_object_get(prints_json(line), "loss"));
}

#define FIRST_HALF "--steps 4 --checkpoint out/ckpt --log out/log --shard"
#define SECOND_HALF "--steps 8 --checkpoint out/ckpt --resume --replicas 2 --save out/m.onnx --json"

TEST(two_ranks_train_and_resume_as_one_process_does) {
    write_job();
    double wanted = loss_of(TRAIN "--steps 8 --json");
    succeeds(TWO_RANKS(FIRST_HALF, FIRST_HALF " --isa baseline"));
    ck_assert_str_eq(succeeds("grep -c '\"optimizer_state_bytes\": *40004' a/out/log"), "4\n");
    ck_assert_double_eq_tol(loss_of(TWO_RANKS(SECOND_HALF, SECOND_HALF)), wanted, 1e-4 * wanted);
    ck_assert_str_eq(succeeds("ls a/out b"), "a/out:\nckpt\nlog\nm.onnx\n\nb:\nm.onnx\nx.npy\n");
}

#define CLASSIFY                                                                                             \
    "weft train m.onnx --input x.npy --loss cross-entropy --target y.npy --batch 5 --epochs 2 "              \
    "--holdout 0.3 --threads 1 --json"

/* Of the 6 held-out samples, the last is a batch of its own, which leaves one rank without any. */
TEST(two_ranks_share_out_the_held_out_set) {
    write_model("m.onnx", "input x f32[n,4000]; weight w f32[4000,3]; y = MatMul(x, w); output y");
    write_npy("x.npy", "f32[20,4000]");
    write_npy("y.npy", "i64[20] = 0 1 2 2 1 0 0 0 1 2 1 1 0 2 2 0 1 0 2 1");
    json_t *alone = json_incref(prints_json(CLASSIFY));
    json_t *shared = prints_json(UNBOUND "-n 2 " CLASSIFY " --shard");
    for (const char *const *key = (const char *[]){"held_out_loss", "held_out_accuracy", NULL}; *key; key++) {
        double wanted = json_number_value(json_object_get(alone, *key));
        ck_assert_double_eq_tol(json_number_value(json_object_get(shared, *key)), wanted, 1e-3 * wanted);
    }
    json_decref(alone);
}

#define STAGES(count) UNBOUND "-n " #count " " CLASSIFY " --accumulate 2 --stages " #count

/* Only the last stage sees predictions, and only rank 0 prints. */
TEST(two_stages_train_judge_and_save_as_one_process_does) {
    write_model("m.onnx", "input x f32[n,40]; weight v f32[40,40]; weight w f32[40,3]; p = MatMul(x, v);"
                          "h = Tanh(p); y = MatMul(h, w); output y");
    write_npy("x.npy", "f32[20,40]");
    write_npy("y.npy", "i64[20] = 0 1 2 2 1 0 0 0 1 2 1 1 0 2 2 0 1 0 2 1");
    json_t *alone = json_incref(prints_json(CLASSIFY " --save alone.onnx"));
    json_t *staged = prints_json(STAGES(2) " --save staged.onnx");
    for (const char *const *key =
             (const char *[]){"loss", "held_out_loss", "held_out_accuracy", "held_out_auc", NULL};
         *key; key++) {
        ck_assert_ptr_nonnull(json_object_get(staged, *key));
        ck_assert_double_eq_tol(json_number_value(json_object_get(staged, *key)),
                                json_number_value(json_object_get(alone, *key)), 1e-4);
    }
    json_decref(alone);
#define JUDGE(model) "weft eval " model " --input x.npy --target y.npy --loss cross-entropy --json"
    ck_assert_double_eq_tol(loss_of(JUDGE("staged.onnx")), loss_of(JUDGE("alone.onnx")), 1e-4);
    exits_with(2, CLASSIFY " --stages 2", "start the job with `mpirun -n 2`");
}

TEST(ranks_with_other_options_are_refused) {
    write_job();
    exits_with(2, TWO_RANKS("--lr 0.1", "--lr 0.2"), "it has \"--lr 0.1\" where this one has \"--lr 0.2\"");
}

TEST(ranks_with_other_data_are_refused) {
    write_job();
    write_npy("b/x.npy", "f32[21,100] = 1");
    exits_with(2, TWO_RANKS("", ""),
               "rank 1 cannot join: rank 0 has another job: it has \"data of 21 samples");
}

TEST(ranks_with_another_model_are_refused) {
    write_job();
    write_model("b/m.onnx",
                "input x f32[n,100]; weight w f32[100,100]; y = MatMul(x, w); loss = ReduceMean(y)");
    exits_with(2, TWO_RANKS("", ""), "rank 0 has another model");
}

/* Signals one rank of an endless job once `file` has something in it. Prints the job's exit status. */
static Outcome signal_rank(int rank, const char *signal, const char *flags, const char *file) {
    write_job();
    return shell(UNBOUND "-n 2 sh -c 'echo $$ >pid$OMPI_COMM_WORLD_RANK; exec " TRAIN
                         "--steps 1000000000 --checkpoint ckpt %s' & job=$!\n"
                         "while ! test -s %s && kill -0 $job; do sleep 0.05; done\n"
                         "kill -%s $(cat pid%d); wait $job; echo $?",
                 flags, file, signal, rank);
}

#define RESUME TRAIN "--checkpoint ckpt --resume --steps 0"

TEST_ROWS(a_killed_rank_ends_the_job_and_leaves_the_checkpoint_whole, 2) {
    ck_assert_str_eq(signal_rank(row, "KILL", "--shard --checkpoint-every 1", "ckpt").out, "137\n");
    exits_with(0, RESUME, "resumed after step");
}

TEST(a_killed_stage_ends_the_job_and_leaves_the_checkpoint_whole) {
    ck_assert_str_eq(signal_rank(1, "KILL", "--stages 2 --accumulate 4 --checkpoint-every 1", "ckpt").out,
                     "137\n");
    exits_with(0, RESUME, "resumed after step");
}

TEST(a_rank_that_is_asked_to_stop_has_the_job_write_its_checkpoint) {
    ck_assert_str_eq(signal_rank(1, "TERM", "--log log", "log").out, "2\n");
    exits_with(0, RESUME, "resumed after step");
}

/* As under `srun --mpi=pmix`, which sets none of Open MPI's own variables. */
TEST(ranks_of_another_pmix_launcher_join) {
    write_job();
    exits_with(0, UNBOUND "-n 2 env -u OMPI_COMM_WORLD_SIZE -u OMPI_COMM_WORLD_RANK " TRAIN "--steps 1",
               "2 ranks");
}

TEST(check_finite_is_refused) {
    write_job();
    exits_with(2, "OMPI_COMM_WORLD_SIZE=2 " TRAIN "--check-finite", "use --replicas in place of mpirun");
}

TEST(a_rank_that_is_bound_too_tightly_warns) {
    write_job();
    exits_with(0,
               MPIRUN "--bind-to hwthread:overload-allowed -n 2 "
                      "weft train m.onnx --input x.npy --loss loss --batch 8 --steps 1 --threads 3",
               "to 1 CPU, fewer than its 3 threads");
}
