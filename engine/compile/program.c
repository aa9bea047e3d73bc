#include "compile/program.h"

#include "compile/training.h"

WeftStatus program_add_result(WeftProgram *program, const char *name, WeftError *error) {
    EACH (result, program->results)
        if (same_text(*result, name))
            return WEFT_OK;
    return ARRAY_PUSH(&program->arena, &program->results, name) ? WEFT_OK
                                                                : arena_error(&program->arena, error);
}

static WeftStatus list_ports(WeftProgram *program, WeftError *error) {
    EACH (input, program->model->inputs)
        if (!ARRAY_PUSH(&program->arena, &program->inputs, *input))
            return arena_error(&program->arena, error);
    EACH (output, program->model->outputs)
        if (!ARRAY_PUSH(&program->arena, &program->results, output->name))
            return arena_error(&program->arena, error);
    EACH (anchor, program->options.anchors)
        TRY(program_add_result(program, *anchor, error));
    return WEFT_OK;
}

static WeftStatus index_ports(WeftProgram *program, WeftError *error) {
    EACH (input, program->inputs)
        if (!map_put(&program->arena, &program->input_by_name, input->name, input))
            return arena_error(&program->arena, error);
    EACH (result, program->results)
        if (!map_put(&program->arena, &program->result_by_name, *result, result))
            return arena_error(&program->arena, error);
    return WEFT_OK;
}

/* Under a limit, the arena keeps nothing to spare, and what is spilled must leave memory. */
static WeftStatus prepare_memory_limit(WeftProgram *program, WeftError *error) {
    MemoryOptions *options = &program->options.memory_use;
    if (!options->limit)
        return WEFT_OK;
    program->options.schedule.spare_arena = false;
    if (program->options.schedule.effort ==
        WEFT_EFFORT_AUTO) /* fitting searches, and lists the nodes in that order */
        program->options.schedule.effort = WEFT_EFFORT_QUICK;
    if (!options->spill_folder)
        options->spill_folder = arena_text(&program->arena, spill_usual_folder());
    return options->spill_folder ? WEFT_OK : arena_error(&program->arena, error);
}

WeftStatus program_prepare(WeftProgram *program, WeftError *error) {
    TRY(list_ports(program, error));
    TRY(prepare_replicas(program, error)); /* training needs to know how many there are */
    TRY(train_prepare(program, error));
    TRY(prepare_memory_limit(program, error));
    return index_ports(program, error);
}
