#include "train/trainer/storage.h"

WeftStatus variable_read(Variable *variable, size_t first, size_t bytes, void *to, WeftError *error) {
    TRY(variable_load(variable, error));
    copy_bytes(to, (const char *)variable->data + first, bytes);
    return WEFT_OK;
}

WeftStatus variable_write(Variable *variable, size_t first, size_t bytes, const void *from,
                          WeftError *error) {
    TRY(variable_load(variable, error));
    for (int copy = 0; copy < MAX(variable->copies, 1); copy++)
        copy_bytes((char *)variable->data + (size_t)copy * variable_bytes(variable) + first, from, bytes);
    return WEFT_OK;
}

WeftStatus variable_contents(Variable *variable, Stored *contents, WeftError *error) {
    TRY(variable_load(variable, error));
    *contents = (Stored){variable->type, variable->shape, variable->data};
    return WEFT_OK;
}

size_t variable_held_bytes(const Variable *variable) {
    return variable_bytes(variable) * (size_t)MAX(variable->copies, 1);
}
