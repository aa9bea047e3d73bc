/* Loads and stores of remote buffers. */
#pragma once

#include "ir/variables/variables.h"

/* Init and RemoteLoadInplace, for a buffer that is one of the program's variables; and the RemoteStore that
 * goes with such a load. */
Value *op_remote_load(Builder *b, const Variable *variable);
void op_remote_store(Builder *b, const Node *load, Value *contents);

/* The name of the variable that a load or a store reaches; NULL for any other node. */
const char *remote_buffer_of(const Node *node);
