/* Tuning a tiny decoder from the command line. */
#include "cli/files.h"
#include "language/tiny_decoder.h"

#define JOB " -i text.txt --loss next-token --sequence 16 --batch 4 --threads 1 --lr 0.02 "
#define JUDGE " -i text.txt --sequence 16 --threads 1 --json"

static void prepare(const char *folder, TinyForm form) {
    enter_test_folder();
    write_tiny_decoder(folder, form);
    succeeds("for i in 1 2 3 4 5 6 7 8 9 10; do printf 'warp and weft. '; done >text.txt");
}

static double number_from(const char *line, const char *key) {
    const json_t *number = json_object_get(prints_json(line), key);
    ck_assert_msg(json_is_number(number), "no %s from %s", key, line);
    return json_number_value(number);
}

TEST_ROWS(the_saved_model_and_the_adapter_are_what_was_trained, TINY_FORMS) {
    prepare("tiny", (TinyForm)row);
    double before = number_from("weft eval tiny" JUDGE, "perplexity");
    double after =
        number_from("weft train tiny" JOB "--steps 12 --lora 4 --eval-input text.txt --eval-every 12 "
                    "--save tuned --save-adapter adapter --json",
                    "held_out_perplexity");
    ck_assert_double_lt(after, before / 10);
    ck_assert_double_eq_tol(number_from("weft eval tuned" JUDGE, "perplexity") / after, 1, 1e-4);
    ck_assert_double_eq_tol(number_from("weft eval tiny --adapter adapter" JUDGE, "perplexity") / after, 1,
                            1e-4);
    succeeds("weft edit tiny --adapter adapter -o merged.onnx && cmp merged.onnx tuned/model.onnx");
    ck_assert_int_eq(shell("grep -q lora_A tuned/model.onnx").status == 0, row == TINY_4_BITS);
    ck_assert_str_eq(succeeds("ls tuned adapter | grep -c checkpoint || true"), "0\n");
}

#define GO_ON " --prompt 'warp and' --temperature 0 --max-tokens 8 --threads 1"

TEST_ROWS(a_tuned_model_generates_its_text, TINY_FORMS) {
    prepare("tiny", (TinyForm)row);
    succeeds("weft train tiny -i text.txt --loss next-token --sequence 15 --batch 1 --threads 1 --lr 0.005 "
             "--steps 60 --lora 4 --save tuned --save-adapter adapter");
    succeeds("weft generate tuned" GO_ON " >merged && weft generate tiny --adapter adapter" GO_ON
             " >adapted && cmp merged adapted");
    /* The frozen output layer of 4 bits has a scale near zero for some letters, which so can never win. */
    ASSERT_CONTAINS(succeeds("cat merged"), row == TINY_4_BITS ? " w" : " weft. w");
}

/* GroupQueryAttention and the plain export's own operators are two ways to the same gradients. */
TEST(every_export_learns_the_same) {
    double losses[TINY_4_BITS];
    for (TinyForm form = 0; form < TINY_4_BITS; form++) {
        char line[300];
        snprintf(line, sizeof line, "tiny%d", form);
        prepare(line, form);
        snprintf(line, sizeof line, "weft train tiny%d" JOB "--steps 4 --optimizer sgd --json %s", form,
                 form == TINY_PLAIN ? "--passes none" : "");
        losses[form] = number_from(line, "loss");
        ck_assert_double_eq_tol(losses[form], losses[0], 1e-4);
    }
    double cut =
        number_from("weft train tiny0" JOB "--steps 4 --optimizer sgd --accumulate 2 --json", "loss");
    ck_assert_double_eq_tol(cut, losses[0], 1e-4);
}

TEST(a_resumed_job_gives_the_same_bits) {
    prepare("tiny", TINY_4_BITS);
    succeeds("weft train tiny" JOB "--lora 2 --steps 5 --save-adapter whole");
    succeeds("weft train tiny" JOB "--lora 2 --steps 2 --checkpoint job");
    succeeds("weft train tiny" JOB "--lora 2 --steps 5 --checkpoint job --resume --save-adapter resumed");
    succeeds("diff -r whole resumed");
    exits_with(2, "weft train tiny" JOB "--lora 3 --steps 6 --checkpoint job --resume", "adapter's rank");
}

TEST(an_adapter_trains_on_and_a_tuned_model_takes_another) {
    prepare("tiny", TINY_4_BITS);
    succeeds("weft train tiny" JOB
             "--lora 2 --lora-layers v_proj --steps 2 --save once --save-adapter first");
    double first = number_from("weft eval once" JUDGE, "loss");
    succeeds("weft train tiny" JOB "--adapter first --steps 2 --save-adapter second");
    exits_with(2,
               "weft train tiny" JOB "--adapter first --holdout 0.3 --keep-best loss --save-adapter ./first",
               "cannot replace");
    ck_assert_double_lt(number_from("weft eval tiny --adapter second" JUDGE, "loss"), first);
    exits_with(0, "weft train once" JOB "--lora 2 --steps 2 --save-adapter third", "training 28 weights");
    ck_assert_double_lt(number_from("weft eval once --adapter third" JUDGE, "loss"), first);
}

TEST(what_would_be_lost_is_refused_before_any_work) {
    prepare("tiny", TINY_GENAI);
    exits_with(2, "weft train tiny" JOB "--save-adapter a", "no adapter to save");
    exits_with(2, "weft train tiny" JOB "--lora 2 --also-train model.norm --save-adapter a", "trains too");
    exits_with(2, "weft train tiny" JOB "--lora 2 --save-adapter text.txt", "is a file");
    exits_with(2, "weft train tiny" JOB "--lora 2 --save nowhere/tuned", "nowhere");
    exits_with(2, "weft train tiny" JOB "--lora-alpha 2", "need --lora");
    exits_with(2, "echo mine >config.json; weft train tiny" JOB "--save .",
               "config.json belongs to something");
    succeeds("test ! -e a");
}
