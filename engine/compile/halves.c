#include "compile/halves.h"

#include "ops/shape/params.h"

enum { LEAST_BYTES = 16 << 10, READ_NUMBERS = 8 << 10 };

/* A weight that cannot be read fails when a plan loads it. */
static bool has_only_upper_halves(const Stored *stored) {
    uint32_t numbers[READ_NUMBERS] = {0}, bits = 0;
    size_t bytes = stored_bytes(stored);
    for (size_t at = 0; at < bytes && !(uint16_t)bits; at += sizeof numbers) {
        if (stored_read(stored, at, MIN(bytes - at, sizeof numbers), numbers, NULL) != WEFT_OK)
            return false;
        for (size_t i = 0; i < READ_NUMBERS; i++)
            bits |= numbers[i];
    }
    return !(uint16_t)bits;
}

WeftStatus find_halved_weights(WeftProgram *program, WeftError *error) {
    if (!program->options.state.ports.count || !program->options.optimize)
        return WEFT_OK;
    EACH (initializer, program->model->graph->initializers) {
        const Stored *stored = (*initializer)->stored;
        bool is_halved = stored->type == WEFT_FLOAT32 && stored_bytes(stored) >= LEAST_BYTES &&
                         has_only_upper_halves(stored);
        if (is_halved && !map_store(&program->arena, &program->halved_weights, hash_pointer(stored), stored))
            return arena_error(&program->arena, error);
    }
    return WEFT_OK;
}

static bool only_moves_first_input(const Node *node) {
    return node && node->op->only_moves && node->op->inputs.most != MANY &&
           !(node_is(node, "Pad") && pad_filler(node));
}

bool can_be_halved(const Builder *b, const Value *value) {
    while (value_is_constant(value) && only_moves_first_input(value->producer))
        value = value->producer->in[0];
    return value_is_constant(value) && value->stored &&
           map_find(&((const Compilation *)b)->program->halved_weights, hash_pointer(value->stored));
}
