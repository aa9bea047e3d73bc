/* The operators that move tensors to and from the spill store.
 *
 * A load fills the room that a Reserve node has set aside. The two are apart so that the room can be claimed
 * while earlier nodes still run: that is all there is to prefetching. */
#pragma once

#include "ir/builder.h"

/* A stretch of a larger tensor, in the attributes "type", "shape" and "first_byte". */
typedef struct {
    WeftType type;
    Shape shape;
    size_t first_byte;
} Part;

Part part_of(const Node *node);
Part whole_part(const Value *value);

/* `source` is a remote variable, the receipt of op_spill(), or a weight of the model. The room is reserved
 * before `ahead_of` runs, if that is not NULL. */
Value *op_load(Builder *b, Value *source, Part part, Node *ahead_of);

/* A Gather along the first axis of a remote variable, which reads only those rows. */
Value *op_load_rows(Builder *b, Value *variable, Value *indices);

/* Gives the variable's next value. */
Value *op_store(Builder *b, Value *variable, Value *data, size_t first_byte);

/* Gives a receipt. */
Value *op_spill(Builder *b, Value *data);

/* A view of a part, and the whole again once that part has been updated in place. */
Value *op_window(Builder *b, Value *whole, Part part);
Value *op_rejoin(Builder *b, Value *window, Part whole);

/* The bytes that a node reads from or writes to the spill store or the model's file. */
size_t transferred_bytes(const Node *node);
