/* Whether loading and planning stay linear in the number of nodes. */
#include "base/clock.h"
#include "base/common.h"
#include "chain.h"

static double load_and_plan_ms(const void *bytes, size_t size) {
    uint64_t start = clock_ns();
    WeftModel *model;
    WeftProgram *program;
    WeftRequest *request;
    must(weft_model_load_memory(bytes, size, &model, &failure));
    must(weft_compile(model, NULL, &program, &failure));
    must(weft_request_new(program, &request, &failure));
    must(weft_request_set_input(request, "ids", &(WeftTensor){WEFT_INT64, {2, {1, 8}}}, &failure));
    must(weft_request_plan(request, &failure));
    double ms = (double)(clock_ns() - start) / 1e6;
    weft_request_free(request);
    weft_program_free(program);
    weft_model_free(model);
    return ms;
}

static double best_ms(int n_nodes) {
    WeftModel *model = chain_model(n_nodes);
    void *bytes;
    size_t size;
    must(weft_model_serialize(model, &bytes, &size, &failure));
    weft_model_free(model);
    double best = 1e30;
    for (int round = 0; round < 3; round++) {
        double ms = load_and_plan_ms(bytes, size);
        best = MIN(best, ms);
    }
    free(bytes);
    return best;
}

int main(void) {
    double small = best_ms(10000), large = best_ms(100000);
    printf(
        "loading and planning a chain: %.0f ms for 10,000 nodes, %.0f ms for 100,000: %.1f times as long\n",
        small, large, large / small);
}
