/* What the engine's benchmarks share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

static _Thread_local WeftError failure;

static inline void must(WeftStatus status) {
    if (status != WEFT_OK) {
        fprintf(stderr, "%s\n", failure.message);
        exit(1);
    }
}

/* Token ids, an embedding, and then that many nodes in one chain. */
static inline WeftModel *chain_model(int n_nodes) {
    static float zeros[64 * 64];
    WeftBuilder *b;
    must(weft_builder_new(18, &b, &failure));
    const char *ids = weft_builder_input(b, &(WeftPort){"ids", WEFT_INT64, {2, {-1, -1}}});
    const char *w = weft_builder_initializer(b, "w", &(WeftTensor){WEFT_FLOAT32, {2, {64, 64}}, zeros});
    const char *x = weft_builder_op(b, "Gather", WEFT_INPUTS(w, ids));
    for (int i = 0; i < n_nodes; i += 4) {
        const char *mixed = weft_builder_op(b, "MatMul", WEFT_INPUTS(x, w));
        const char *squashed = weft_builder_op(b, "Tanh", WEFT_INPUTS(mixed));
        const char *joined = weft_builder_op(b, "Add", WEFT_INPUTS(squashed, x));
        x = weft_builder_op(b, "Softmax", WEFT_INPUTS(joined));
    }
    weft_builder_output(b, &(WeftPort){x, WEFT_UNDEFINED});
    WeftModel *model;
    must(weft_builder_finish(b, &model, &failure));
    return model;
}
