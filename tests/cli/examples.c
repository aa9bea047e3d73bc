/* What the repository shows to a newcomer. */
#include "cli/shell.h"

#include <string.h>

TEST(the_example_model_is_what_its_program_makes) {
    succeeds("make-models made.onnx && cmp made.onnx $SOURCE/data/models/fashion.onnx");
}

TEST(the_example_program_runs) {
    /* A black image and biases of zero give logits of zero. */
    ASSERT_CONTAINS(succeeds("classify $SOURCE/data/models/fashion.onnx"), "class 8: 0\nclass 9: 0\n");
    exits_with(1, "classify absent.onnx", "absent.onnx");
}
