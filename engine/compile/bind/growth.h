/* Binds a graph once for every extent of its states.
 *
 * A growing axis is bound at the room of the states, and its true length is the extent plus an offset. What
 * mixes such an axis first gets neutral padding, so later passes see an ordinary graph. Numbers that are
 * taken from those lengths are followed as lines in the extent. Each choice that depends on them is made for
 * the present extent, and narrows the range for which the plan holds. Anything else fails the builder, and
 * the runtime then binds the true shapes. */
#pragma once

#include "compile/bind/binder.h"
#include "ops/shape/growing.h"
#include "ops/shape/shape.h"

/* A frame's last cells, which are undefined unless states grow in place. */
enum { STATE_CELLS = 2 };

static inline int extent_cell(const Frame *frame) {
    return (int)frame->n_cells - 1;
}

/* int64: the offset of each of the options' state ports. */
static inline int offsets_cell(const Frame *frame) {
    return (int)frame->n_cells - 2;
}

typedef struct {
    uint32_t axes; /* that grow, as bits */
    int64_t offsets[MAX_RANK];
    const StatePort *state; /* if the value lies in that state's memory */
    bool is_continued;      /* and something has been appended to it */
    Value *now, *next;      /* of numbers that are lines: literals for this extent, and for one more */
} Growth;

typedef struct {
    Builder *b;
    Arena *scratch;
    Segment *segment;
    Value *extent;
    int64_t now, room;
    Map growths; /* by value */
    Growth none;
} Grower;

/* A number, and how much it gains with each step of the extent. */
typedef struct {
    int64_t now, slope;
} Line;

/* A model's node, with its bound inputs and the outputs to fill. */
typedef struct {
    const Node *node;
    Value **in, **out;
    int n_out;
} Call;

/* ---- For the binder ---- */

/* Whether the segment was bound for the frame's extent, or like the frame has none. */
bool extent_fits(const Segment *segment, const Frame *frame);

/* Marks the input of a port. */
void grow_input(Grower *g, Value *input, const StatePort *port, int64_t offset);

/* False, with nothing built, if nothing that the node reads depends on the extent. */
bool grow_node(Grower *g, Call call);

/* What to deliver for an output. `input` is its state, if it continues one. */
Value *grow_result(Grower *g, const char *name, Value *value, Value *input);

/* ---- growth.c ---- */

/* Never NULL. That of a value which does not grow is all zero, and is only for reading. */
Growth *growth_of(Grower *g, const Value *value);

static inline bool grows_along(const Growth *growth, int axis) {
    return growth->axes >> axis & 1;
}

/* Gives `value`, or what stands for it if it is a constant. */
Value *set_growth(Grower *g, Value *value, Growth growth);

/* Adds an axis of that length, which must agree with what is known of it. */
void add_growing_axis(Grower *g, Growth *growth, int axis, Line length);

Line length_of(Grower *g, const Value *value, int axis);
GrowingAxis growing_axis(Grower *g, const Value *value, int axis);

/* Builds the node as it is, on operands at their room, and follows the growing axes through what it became.
 */
void build_at_room(Grower *g, Call call);

/* The same for what has been built since `mark`. */
void follow_axes(Grower *g, const Node *mark, const Node *model_node);

Value *append_to_state(Grower *g, Value *state, Value *fresh, int axis);

/* Makes `continued` the state's contents with `count` more. */
void continue_state(Grower *g, Value *state, Value *continued, int64_t count);

/* Integers within 0 .. length - 1 of the axes that they address, from `axis` on, or else the run fails.
 * With `are_tuples`, the last axis of `indices` lists those axes. Padding gives 0. */
Value *checked_indices(Grower *g, const Value *data, Value *indices, int axis, bool are_tuples);

/* ---- growth_lines.c ---- */

/* Decides for the present extent, and keeps the plan to those for which the answer is the same. */
bool is_less(Grower *g, Line a, Line b);

/* Element `index` of integers that are known, or are lines. */
Line line_at(Grower *g, Value *value, int index);

/* An int64 scalar that each run computes. */
Value *line_value(Grower *g, Line line);

Value *numbers_as_lines(Grower *g, Value *now, Value *next);

/* False, with nothing built, unless the node is arithmetic on lines that gives lines or literals. */
bool compute_lines(Grower *g, Call call);

/* ---- growth_rules.c ---- */

/* False, with nothing built, for a node that needs no rule of its own. */
bool apply_growth_rule(Grower *g, Call call);
