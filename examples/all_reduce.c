/* Four replicas each hold a number, and sum them within the pairs {0,1} and {2,3}. */
#include <stdio.h>
#include <weft/weft.h>

enum { REPLICAS = 4 };

static WeftStatus build_sum(WeftModel **model, WeftError *error) {
    WeftBuilder *b;
    WeftStatus status = weft_builder_new(18, &b, error);
    if (status != WEFT_OK)
        return status;
    const char *x = weft_builder_input(b, &(WeftPort){"x", WEFT_FLOAT32, {1, {1}}});
    const char *sum = weft_builder_op(b, "ai.graphcore:ReplicatedAllReduce", WEFT_INPUTS(x));
    weft_builder_set_ints(b, "__collectiveCommGroup", (int64_t[]){WEFT_GROUP_CONSECUTIVE, 2}, 2);
    weft_builder_output(b, &(WeftPort){sum, WEFT_FLOAT32, {1, {1}}});
    return weft_builder_finish(b, model, error);
}

int main(void) {
    WeftTensor numbers = {WEFT_FLOAT32, {2, {REPLICAS, 1}}, (float[]){1, 2, 30, 40}};
    WeftError error;
    WeftModel *model = NULL;
    WeftOptions *options = NULL;
    WeftProgram *program = NULL;
    WeftRequest *request = NULL;

    bool ran = build_sum(&model, &error) == WEFT_OK && weft_options_new(&options, &error) == WEFT_OK;
    if (ran)
        weft_options_set_replicas(options, REPLICAS);
    ran = ran && weft_compile(model, options, &program, &error) == WEFT_OK &&
          weft_request_new(program, &request, &error) == WEFT_OK &&
          weft_request_set_input(request, "x", &numbers, &error) == WEFT_OK &&
          weft_request_run(request, &error) == WEFT_OK;
    if (ran) {
        const float *sums = weft_request_output(request, weft_program_output_name(program, 0))->data;
        printf("%g %g %g %g\n", sums[0], sums[1], sums[2], sums[3]);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }

    weft_request_free(request);
    weft_program_free(program);
    weft_options_free(options);
    weft_model_free(model);
    return !ran;
}
