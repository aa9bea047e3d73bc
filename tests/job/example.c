/* examples/train_folder.c */
#include "cli/files.h"

TEST(the_example_learns_from_a_folder) {
    write_model("m.onnx",
                "input x f32[n,3,4,4]; weight w f32[48,2] = 0; f = Flatten(x); y = MatMul(f, w); output y");
    succeeds("mkdir -p photos/grey photos/noise && for i in 0 1 2 3 4 5 6 7 8 9; do "
             "cp $SOURCE/tests/cli/photos/grey.png photos/grey/$i.png; "
             "cp $SOURCE/tests/cli/photos/noise.png photos/noise/$i.png; done");
    ASSERT_CONTAINS(succeeds("'" EXAMPLE "' m.onnx photos out.onnx"), "step 20: accuracy 100%");
    ASSERT_CONTAINS(succeeds("weft eval out.onnx --input photos --min-accuracy 1"), "noise");
    ck_assert_str_eq(succeeds("ls"), "m.onnx\nout.onnx\nphotos\n");
}
