/* The commands that the README and the tutorial show: each ```sh block below a line <!-- tested -->. */
#include "cli/files.h"

#include <string.h>

#define EXTRACT "awk '/^```/ { inside = marked; next } { marked = $0 == \"<!-- tested -->\" } inside' "

static void run_page(const char *page, const char *prelude) {
    Outcome outcome =
        shell("{ echo '%s'; " EXTRACT "$SOURCE/%s; } >page.sh && sh -ex page.sh", prelude, page);
    size_t length = strlen(outcome.err);
    ck_assert_msg(outcome.status == 0, "%s: %s", page, outcome.err + (length > 1500 ? length - 1500 : 0));
}

TEST(the_readme_runs) {
    succeeds("ln -s $SOURCE/data . && mkdir build && ln -s $(command -v weft) build/");
    run_page("README.md", "");
    succeeds("test -s trained.onnx && test -s training.svg");
}

/* ---- Small files with the names and the form of those that examples/tutorial/ makes ---- */

static void write_idx(const char *path, bool has_images) {
    enum { COUNT = 4, SIDE = 28 };
    uint8_t file[16 + COUNT * SIDE * SIDE] = {[2] = 8, [3] = has_images ? 3 : 1, [7] = COUNT};
    file[11] = file[15] = has_images ? SIDE : 1;
    write_bytes(path, file, has_images ? sizeof file : 8 + COUNT);
}

static void stand_in_for_the_cnn(void) {
    write_model("cnn.onnx",
                "opset 20; input image f32[1,1,28,28]; weight s i64[2] = 1 784; weight w f32[784,10];"
                "f = Reshape(image, s); logits = MatMul(f, w); output logits");
    write_idx("train-images-idx3-ubyte", true);
    write_idx("t10k-images-idx3-ubyte", true);
    write_idx("train-labels-idx1-ubyte", false);
    write_idx("t10k-labels-idx1-ubyte", false);
    succeeds("gzip *-ubyte");
}

static void stand_in_for_the_photos(void) {
    write_model(
        "resnet18.onnx",
        "opset 20; input image f32[1,3,8,8]; weight a f32[3,3,1,1]; weight b f32[3,3,1,1]; weight w f32[1000,3];"
        "c = Conv(image, a) name=\"/conv1/Conv\"; d = Conv(c, b) name=\"/layer1/layer1.0/conv1/Conv\";"
        "p = GlobalAveragePool(d); f = Flatten(p); z = Gemm(f, w) transB=1; scores = Softmax(z); output scores");
    succeeds(
        "for class in coat dress pullover t-shirt trouser; do mkdir -p photos/train/$class &&"
        "  cp $SOURCE/tests/cli/photos/grey.jpg photos/train/$class/0.jpg; done; cp -r photos/train photos/test");
}

static void stand_in_for_the_fortunes(void) {
    write_model(
        "model.onnx",
        "opset 11; input input_ids i64[batch,tokens]; input attention_mask i64[batch,tokens];"
        "weight embeddings.words f32[100,4]; weight w f32[4,4]; e = Gather(embeddings.words, input_ids);"
        "last_hidden_state = MatMul(e, w); output last_hidden_state");
    succeeds("cp $SOURCE/tests/text/files/wordpiece.json tokenizer.json &&"
             "printf 'text,topic\\nthe loom,a\\nwarp,b\\nweft,c\\nthe cloth,d\\n' | tee train.csv >test.csv");
}

static void stand_in_for_the_tumours(void) {
    write_model("mlp.onnx",
                "input input f32[1,2]; weight w f32[2,2]; linear = MatMul(input, w); output linear");
    succeeds("printf '%s\\n' 'sample,mean radius,mean area,diagnosis' s0,18,1001,malignant s1,11,386,benign |"
             "tee tumours-train.csv >tumours-test.csv");
}

TEST(the_tutorial_runs) {
    stand_in_for_the_cnn();
    stand_in_for_the_photos();
    stand_in_for_the_tumours();
    stand_in_for_the_fortunes();
    /* Stand-ins learn nothing, so they may miss a threshold. */
    run_page("docs/tutorial.md", "DATA=.; weft() { command weft \"$@\" || test $1$? = eval1; }");
    succeeds(
        "test -s trained.onnx && test -s tuned.onnx && test -s sorter.onnx && grep -q trouser report.html");
}
