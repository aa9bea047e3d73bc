/* The module's passes, in the order in which they run, and the operators that they deal with. */
#pragma once

#include "runtime/program.h"

void shard_updates(Compilation *c);
void resolve_remote_buffers(Compilation *c);
void send_samples_to_filters(Compilation *c);
void fill_buckets(Compilation *c);
void copy_between_tile_sets(Compilation *c);

/* The shard that sharding has gathered `whole` from, or NULL. */
Value *gathered_shard(const Value *whole);

/* Whether send_samples_to_filters() has made it. The next layer waits for such a collective. */
bool carries_samples(const Node *collective);

/* Gives each HostLoad an input of the program, and each HostStore a result. */
WeftStatus prepare_host_streams(WeftProgram *program, WeftError *error);

/* Init and RemoteLoadInplace, for a buffer that is one of the program's variables; and the RemoteStore that
 * goes with such a load. */
Value *op_remote_load(Builder *b, const Variable *variable);
void op_remote_store(Builder *b, const Node *load, Value *contents);

extern const OpDef host_stream_ops[], remote_buffer_ops[], io_tile_ops[];
