/* How fast one thread moves the tensors that networks move, beside memcpy of as many bytes. */
#include "base/clock.h"
#include "base/common.h"
#include "support/text_model.h"
#include <stdio.h>
#include <stdlib.h>

/* clang-format off */
static const struct {
    const char *name, *model;
} moves[] = {
    {"to channels last", "input x f32[1,64,56,56]; y = Transpose(x) perm=[0,2,3,1]"},
    {"to channels first", "input x f32[1,56,56,64]; y = Transpose(x) perm=[0,3,1,2]"},
    {"image to channels last", "input x f32[1,3,224,224]; y = Transpose(x) perm=[0,2,3,1]"},
    {"7x7 to channels first", "input x f32[1,7,7,2048]; y = Transpose(x) perm=[0,3,1,2]"},
    {"attention heads", "input x f32[1,128,12,64]; y = Transpose(x) perm=[0,2,1,3]"},
    {"attention keys", "input x f32[1,128,12,64]; y = Transpose(x) perm=[0,2,3,1]"},
    {"weight matrix", "input x f32[768,3072]; y = Transpose(x)"},
    {"channel shuffle", "input x f32[784,2,58]; y = Transpose(x) perm=[0,2,1]"},
    {"concat channels", "input x f32[1,56,56,64]; y = Concat(x, x) axis=3"},
    {"pad pixels", "input x f32[1,64,56,56]; weight p i64[8] = 0 0 1 1 0 0 1 1; y = Pad(x, p)"},
    {"embedding", "input x f32[30522,384]; input i i64[512]; y = Gather(x, i)"},
};
/* clang-format on */

enum { ROUNDS = 30 };

TEST_EACH(time_moves, moves) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 1);
    TestRun run;
    MUST(test_run(&run, text_model("%s; output y", moves[row].model), options, NULL));
    const WeftTensor *y = test_output(&run, 0);
    size_t bytes = weft_tensor_bytes(y);
    void *volatile copy = malloc(bytes);
    uint64_t moved = UINT64_MAX, copied = UINT64_MAX;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        uint64_t start = clock_ns(), *best = round < ROUNDS ? &copied : &moved;
        WeftStatus status = WEFT_OK;
        if (round < ROUNDS)
            memcpy(copy, y->data, bytes);
        else
            status = weft_request_run(run.request, &test_error);
        uint64_t took = clock_ns() - start;
        *best = MIN(*best, took);
        MUST(status);
    }
    printf("%-24s %8.1f us  %5.1f GB/s  %4.1f times memcpy\n", moves[row].name, moved / 1e3,
           (double)bytes / moved, (double)moved / copied);
    free(copy);
    test_run_free(&run);
    weft_options_free(options);
}
