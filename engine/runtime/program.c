#include "compile/halves.h"
#include "runtime/state.h"
#include <stdlib.h>
#include <weft/embed.h>
#include <weft/operator.h>

static WeftStatus take_options(WeftProgram *program, const WeftOptions *options, WeftError *error) {
    WeftOptions *defaults = NULL;
    if (!options)
        TRY(weft_options_new(&defaults, error));
    options_copy(&program->options, options ? options : defaults);
    weft_options_free(defaults);
    return error_copy(error, &program->options.error);
}

static WeftStatus fill_program(WeftProgram *program, const WeftModel *model, const WeftOptions *options,
                               WeftError *error) {
    TRY(take_options(program, options, error));
    TRY(weft_model_with_operators(model, &program->options, &program->model, error));
    TRY(error_copy(error, &program->model->obstacles));
    TRY(variables_new(&program->variables, error));
    TRY(store_new(&program->constants, error));
    TRY(plan_cache_new(&program->plans, error));
    TRY(program_prepare(program, error));
    TRY(states_check(program, error));
    TRY(find_halved_weights(program, error));
    if (program->options.inspect.attach)
        TRY(program->options.inspect.attach(program, error));
    program->pool = program->options.pool;
    if (!program->pool)
        TRY(weft_pool_new(program->options.threads, &program->pool, error));
    if (!program->options.schedule.workers)
        program->options.schedule.workers = weft_pool_threads(program->pool);
    return WEFT_OK;
}

WeftStatus weft_compile(const WeftModel *model, const WeftOptions *options, WeftProgram **out,
                        WeftError *error) {
    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_no_memory(error, sizeof **out);
    (*out)->replicas = (*out)->global_replicas = 1;
    WeftStatus status = fill_program(*out, model, options, error);
    if (status != WEFT_OK) {
        weft_program_free(*out);
        *out = NULL;
    }
    return status;
}

static WeftStatus keep_results(WeftProgram *program, const WeftProgram *whole, const char *const names[],
                               size_t count, WeftError *error) {
    program->results.count = 0;
    program->result_by_name = (Map){0};
    for (size_t i = 0; i < count; i++) {
        const char **known = map_get(&whole->result_by_name, names[i]);
        if (!known)
            return error_set(error, WEFT_INVALID, "the model has no output named '%.200s'", names[i]);
        TRY(program_add_result(program, *known, error));
    }
    EACH (result, program->results)
        if (!map_put(&program->arena, &program->result_by_name, *result, result))
            return arena_error(&program->arena, error);
    return WEFT_OK;
}

WeftStatus weft_program_select(const WeftProgram *whole, const char *const outputs[], size_t count,
                               WeftProgram **out, WeftError *error) {
    *out = NULL;
    if (whole->train)
        return error_set(error, WEFT_INVALID, "outputs cannot be selected from a program that has a loss");
    WeftOptions options = whole->options;
    options.pool = whole->pool;
    TRY(weft_compile(whole->model, &options, out, error));
    store_free((*out)->constants);
    (*out)->constants = store_retain(whole->constants);
    WeftStatus status = keep_results(*out, whole, outputs, count, error);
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
