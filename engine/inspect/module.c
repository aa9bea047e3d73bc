#include "inspect/stages.h"
#include "modules.h"

static WeftStatus prepare(WeftProgram *program, WeftError *error) {
    static atomic_uint_fast64_t programs;
    InspectOptions *options = &program->options.inspect;
    if (!options->subscribers.count)
        return WEFT_OK;
    if (!(program->inspect = ARENA_NEW(&program->arena, struct InspectState, 1)))
        return arena_error(&program->arena, error);
    program->inspect->follower =
        follower_for(program->model, options->subscribers.items, options->subscribers.count);
    program->inspect->number = ++programs;
    options->observer = &program->inspect->follower.observer;
    return WEFT_OK;
}

static void release(WeftProgram *program) {
    if (program->inspect)
        arena_free(&program->inspect->follower.arena);
}

static const OpDef *const ops[] = {NULL};
static const Pass passes[] = {{0}};

const Module inspect_module = {ops, passes, prepare, release};
