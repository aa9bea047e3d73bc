/* Losses on tables of text give what they give on the same samples as arrays. */
#include "cli/files.h"

static void write_files(void) {
    write_model("m.onnx",
                "opset 13; input input_ids i64[batch,tokens]; input attention_mask i64[batch,tokens];"
                "weight words f32[4,3]; y = Gather(words, input_ids); output y");
    const char tokenizer[] =
        "{\"pre_tokenizer\": {\"type\": \"Whitespace\"},"
        "\"model\": {\"unk_token\": \"?\", \"vocab\": {\"?\": 0, \"a\": 1, \"b\": 2, \"c\": 3}}}";
    write_bytes("tokenizer.json", tokenizer, sizeof tokenizer - 1);
    succeeds("printf 'q,r,kind,size\\na b,c,x,0.5\\nb,a c c,y,2\\nc c,b,x,-1\\n' >t.csv");
}

static double first_loss(const char *flags) {
    Outcome outcome = shell("weft train n.onnx --steps 1 --batch 3 --json %s >loss.json", flags);
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);
    return json_number_value(json_object_get(prints_json("cat loss.json"), "loss"));
}

#define ARRAYS "--input input_ids=ids.npy --input attention_mask=mask.npy "

TEST(two_text_columns_are_a_pair_to_contrast) {
    write_files();
    write_npy("ids.npy", "i64[3,2,3] = 1 2 0  3 0 0  2 0 0  1 3 3  3 3 0  2 0 0");
    write_npy("mask.npy", "i64[3,2,3] = 1 1 0  1 0 0  1 0 0  1 1 1  1 1 0  1 0 0");
    exits_with(2, "weft train m.onnx " ARRAYS "--loss contrastive", "weft edit --head mean");
    succeeds("weft edit m.onnx --head mean -o n.onnx");
    double wanted = first_loss(ARRAYS "--loss contrastive");
    ck_assert_double_gt(wanted, 0.1);
    ck_assert_double_eq_tol(
        first_loss("--input t.csv --text-column q --text-column r --loss contrastive --save s.onnx"), wanted,
        1e-5);
    exits_with(2, "weft train n.onnx --input t.csv --text-column q --loss contrastive", "two texts");
    exits_with(2, "weft run s.onnx --input t.csv --output v.npz", "name one with --text-column");
    succeeds("weft run s.onnx --input t.csv --text-column r --output v.npz");
}

TEST(a_further_term_takes_the_column_of_its_name) {
    write_files();
    write_npy("ids.npy", "i64[3,2] = 1 2  2 0  3 3");
    write_npy("mask.npy", "i64[3,2] = 1 1  1 0  1 1");
    write_npy("kind.npy", "i64[3] = 0 1 0");
    write_npy("size.npy", "f32[3] = 0.5 2 -1");
    succeeds("weft edit m.onnx --head mean --classes 1 -o n.onnx");
#define TERMS "--loss bce --add-loss '0.5 * huber(logits, size)'"
    double wanted = first_loss(ARRAYS "--target kind.npy --input size=size.npy " TERMS);
    ck_assert_double_gt(wanted, first_loss(ARRAYS "--target kind.npy --loss bce") + 0.1);
    ck_assert_double_eq_tol(first_loss("--input t.csv --text-column q --target-column kind " TERMS), wanted,
                            1e-5);
}
