/* What an operator's `lower` uses to turn a node into tasks. A task is a function that is called once for
 * each of its tiles, in any order and on any thread. More workers may get more tiles (cutting.h), but never
 * another order of any sum. The same tasks also fold constants, so this is an operator's only kernel. */
#pragma once

#include "ir/isa.h"
#include "ir/op.h"
#include <weft/scheduler.h>

typedef struct {
    const void *args;      /* the task's copy of its arguments */
    const void *const *in; /* NULL for an operand that is left out; aligned only as its elements need */
    void *const *out;      /* undefined on entry, unless the operator overwrites an input */
    size_t index;
    void *scratch; /* 64-byte aligned and undefined */
    uint64_t seed; /* for random numbers: differs from step to step */
    uint64_t part; /* which slice of the whole batch this is, over ranks, replicas and micro batches */
    struct TileFailure *failure;
    const struct Spill *spill; /* the request's own */
} Tile;

typedef void TileFunction(const Tile *tile);

/* Stops the run with WEFT_INVALID, for bad data such as an index out of range. The node's name is put in
 * front. */
void tile_fail(const Tile *tile, const char *format, ...) PRINTF_LIKE(2, 3);
void tile_fail_with(const Tile *tile, const WeftError *error);

/* The bytes of one value on one replica, or a temporary. Each is written by one task. */
typedef struct Slot Slot;

typedef struct {
    Slot *const *items;
    int count;
} Slots;

#define SLOTS(...) ((Slots){(Slot *const[]){__VA_ARGS__}, (int)COUNT(((Slot *const[]){__VA_ARGS__}))})

typedef struct {
    size_t first, end;
} Range;

/* Narrows down the bytes of each operand that tile `index` may read, and may write. On entry they are all of
 * them, which is always right. A range that leaves out a byte that the tile uses is a data race. */
typedef void TouchFunction(const void *args, size_t index, Range in[], Range out[]);

typedef struct {
    TileFunction *function;
    size_t tiles; /* aim at 10 to 100 microseconds each */
    const void *args;
    size_t args_size;
    size_t scratch_bytes;
    Slots in, out;      /* without `items`: all inputs, or all outputs, of the node */
    uint32_t may_reuse; /* INPUT_BIT of each of `in` whose bytes out[0] may take over, if they are as many */
    double flops;       /* for profiles, and with the operands' sizes for the scheduler's estimate */
    WeftLane lane;
    TouchFunction *touches; /* without it, the task waits for whole tasks, and they for all of it */
} Task;

/* emit(l, (Task){relu_tile, tiles, ARGS(args)}) */
#define ARGS(value) .args = &(value), .args_size = sizeof(value)

struct Lowering {
    Isa isa;
    const struct WeftOptions *options;
    int replica, n_replicas; /* in this process */
    const Node *node;
    WeftError *error; /* for error_set(l->error, ...) */
    Arena *arena;     /* lasts as long as the tasks: for tables that arguments point to */
    const struct LoweringTarget *target;
    size_t spill_bytes; /* of Tile.spill, handed out so far */
    size_t refused;     /* the size of an allocation that has failed, or 0 */
};

WeftStatus emit(Lowering *l, Task task);

/* NULL for a NULL value. */
Slot *slot_of(Lowering *l, const Value *value);
Slot *slot_on_replica(Lowering *l, const Value *value, int replica);

/* Arena memory for passing results between the tasks of a node. If memory runs out, emit() reports it. */
Slot *slot_temporary(Lowering *l, size_t bytes);

/* The next contents of `slot`'s bytes: a task that writes it runs after all readers of `slot`.
 * It lets a later task of a node go on where an earlier one stopped. */
Slot *slot_overwriting(Lowering *l, Slot *slot);

/* Some of the bytes of `slot`, for reading. */
Slot *slot_part(Lowering *l, const Slot *slot, size_t offset, size_t bytes);

/* Makes `slot` the place of `value`, an output of the node, in place of bytes of its own. */
void slot_assign(Lowering *l, const Value *value, int replica, Slot *slot);

/* Makes `out` the bytes of `in`, from `offset` on, with no task. */
WeftStatus emit_view(Lowering *l, const Value *out, const Value *in, size_t offset);

/* A task that copies all of `from`. */
WeftStatus emit_bytes_copy(Lowering *l, Slot *from, Slot *to);

/* `lower` for an operator whose output is its first input under another shape. */
WeftStatus lower_as_view(Lowering *l, const Node *node);

/* ---- Cutting a range into tiles ---- */

/* The items of tile `index`, where each has `per_tile` of `total`. There are CEIL_DIV(total,
 * per_tile) tiles. */
static inline Range tile_range(size_t index, size_t per_tile, size_t total) {
    return (Range){index * per_tile, MIN((index + 1) * per_tile, total)};
}

/* How many items of `elements` elements each make a tile of light work, such as a copy. */
static inline size_t items_per_tile(size_t elements) {
    return MAX(16384 / MAX(elements, 1), 1);
}
