#include "ir/options/options.h"

#include <stdlib.h>
#include <weft/plan.h>

WeftStatus weft_options_new(WeftOptions **out, WeftError *error) {
    *out = NULL;
    WeftOptions *options = malloc(sizeof *options);
    SharedArena *memory = calloc(1, sizeof *memory);
    if (!options || !memory) {
        free(options);
        free(memory);
        return error_no_memory(error, sizeof *options);
    }
    atomic_init(&memory->references, 1);
    *options = (WeftOptions){.memory = memory,
                             .optimize = true,
                             .isa = isa_best(),
                             .schedule = {WEFT_EFFORT_AUTO, .spare_arena = true}};
    *out = options;
    return WEFT_OK;
}

void options_copy(WeftOptions *to, const WeftOptions *from) {
    *to = *from;
    atomic_fetch_add(&to->memory->references, 1);
}

void options_release(WeftOptions *options) {
    if (options->memory && atomic_fetch_sub(&options->memory->references, 1) == 1) {
        arena_free(&options->memory->arena);
        free(options->memory);
    }
    options->memory = NULL;
}

void weft_options_free(WeftOptions *options) {
    if (options)
        options_release(options);
    free(options);
}

void options_fail(WeftOptions *options, WeftStatus status, const char *format, ...) {
    if (options->error.status != WEFT_OK)
        return;
    va_list args;
    va_start(args, format);
    error_vset(&options->error, status, format, args);
    va_end(args);
}

void *options_alloc(WeftOptions *options, size_t count, size_t size) {
    void *memory = arena_alloc(&options->memory->arena, count, size);
    if (!memory)
        options_fail(options, WEFT_NO_MEMORY, "out of memory");
    return memory;
}

const char *options_text(WeftOptions *options, const char *text) {
    char *copy = text ? options_alloc(options, strlen(text) + 1, 1) : NULL;
    return copy ? strcpy(copy, text) : NULL;
}

void weft_options_set_threads(WeftOptions *options, unsigned threads) {
    options->threads = threads;
}

void weft_options_set_pool(WeftOptions *options, WeftPool *pool) {
    options->pool = pool;
}

void weft_options_set_optimize(WeftOptions *options, bool optimize) {
    options->optimize = optimize;
}

void weft_options_set_instruction_set(WeftOptions *options, const char *name) {
    if (options->error.status == WEFT_OK)
        isa_and_dot_by_name(name, &options->isa, &options->byte_dot, &options->error);
}

void weft_options_add_anchor(WeftOptions *options, const char *tensor) {
    const char *name = options_text(options, tensor);
    if (name)
        OPTIONS_PUSH(options, &options->anchors, name);
}

void weft_options_set_seed(WeftOptions *options, uint64_t seed) {
    options->seed = seed;
}

void weft_options_set_schedule(WeftOptions *options, const WeftScheduleOptions *schedule) {
    options->schedule = *schedule;
}
