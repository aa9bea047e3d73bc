/* The module's passes, in the order in which they run, and the operators that they deal with. */
#pragma once

#include "compile/program.h"

/* The shard that sharding has gathered `whole` from, or NULL. */
Value *gathered_shard(const Value *whole);

/* Whether send_samples_to_filters() has made it. The next layer waits for such a collective. */
bool carries_samples(const Node *collective);

/* Init and RemoteLoadInplace, for a buffer that is one of the program's variables; and the RemoteStore that
 * goes with such a load. */
Value *op_remote_load(Builder *b, const Variable *variable);
void op_remote_store(Builder *b, const Node *load, Value *contents);
