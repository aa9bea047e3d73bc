#include "train/undo.h"

#include "ir/variables/storage.h"

typedef enum { MEASURE, REMEMBER, RESTORE } Action;

typedef struct {
    Action action;
    char *data;
    size_t bytes;
} Walk;

static WeftStatus visit(Walk *walk, Variable *holder, WeftError *error) {
    size_t bytes = variable_local_bytes(holder);
    if (walk->action == REMEMBER)
        TRY(variable_read_local(holder, 0, bytes, walk->data + walk->bytes, error));
    if (walk->action == RESTORE)
        TRY(variable_write_local(holder, 0, bytes, walk->data + walk->bytes, error));
    walk->bytes += bytes;
    return WEFT_OK;
}

static bool is_single(const Variable *holder) {
    return shape_elements(&holder->shape) == 1;
}

static WeftStatus visit_all(Walk *walk, const TrainState *train, WeftError *error) {
    EACH (weight, train->weights) {
        Variable *holder = weight->variable ? variable_holder(weight->variable) : NULL;
        if (holder && (weight->about.role == WEFT_WEIGHT_STATISTIC || is_single(holder)))
            TRY(visit(walk, holder, error));
    }
    EACH (state, train->state)
        if (is_single(variable_holder(*state)))
            TRY(visit(walk, variable_holder(*state), error));
    return WEFT_OK;
}

WeftStatus undo_remember(const WeftProgram *program, Block *copy, WeftError *error) {
    Walk walk = {MEASURE};
    if (!copy->data) {
        TRY(visit_all(&walk, program->train, error));
        TRY(block_reserve(copy, MAX(walk.bytes, 1), error));
    }
    return visit_all(&(Walk){REMEMBER, copy->data}, program->train, error);
}

WeftStatus undo_restore(const WeftProgram *program, const Block *copy, WeftError *error) {
    return visit_all(&(Walk){RESTORE, copy->data}, program->train, error);
}
