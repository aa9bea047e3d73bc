#include "runtime/plan.h"
#include <stdlib.h>

static WeftStatus take_options(WeftProgram *program, const WeftOptions *options, WeftError *error) {
    WeftOptions *defaults = NULL;
    if (!options)
        TRY(weft_options_new(&defaults, error));
    options_copy(&program->options, options ? options : defaults);
    weft_options_free(defaults);
    return error_copy(error, &program->options.error);
}

static WeftStatus fill_program(WeftProgram *program, const WeftOptions *options, WeftError *error) {
    TRY(take_options(program, options, error));
    TRY(error_copy(error, &program->model->obstacles));
    TRY(variables_new(&program->variables, error));
    TRY(store_new(&program->constants, error));
    TRY(plan_cache_new(&program->plans, error));
    TRY(program_prepare(program, error));
    if (program->options.inspect.attach)
        TRY(program->options.inspect.attach(program, error));
    program->pool = program->options.pool;
    return program->pool ? WEFT_OK : weft_pool_new(program->options.threads, &program->pool, error);
}

WeftStatus weft_compile(const WeftModel *model, const WeftOptions *options, WeftProgram **out,
                        WeftError *error) {
    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_no_memory(error, sizeof **out);
    (*out)->model = model_retain(model);
    (*out)->replicas = (*out)->global_replicas = 1;
    WeftStatus status = fill_program(*out, options, error);
    if (status != WEFT_OK) {
        weft_program_free(*out);
        *out = NULL;
    }
    return status;
}

void weft_program_free(WeftProgram *program) {
    if (!program)
        return;
    plan_cache_free(program->plans);
    if (program->inspect)
        program->options.inspect.detach(program);
    store_free(program->constants);
    variables_release(program->variables);
    if (program->pool != program->options.pool)
        weft_pool_free(program->pool);
    options_release(&program->options);
    weft_model_free(program->model);
    arena_free(&program->arena);
    free(program);
}

const WeftPort *weft_program_input(const WeftProgram *program, size_t index) {
    return index < program->inputs.count ? &program->inputs.items[index] : NULL;
}

const char *weft_program_output_name(const WeftProgram *program, size_t index) {
    return index < program->results.count ? program->results.items[index] : NULL;
}
