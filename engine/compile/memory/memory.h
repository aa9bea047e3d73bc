/* The means of saving memory, and the passes that use them. Positions are those of compile/memory/uses.h. */
#pragma once

#include "compile/lower/tasks.h"
#include "compile/memory/uses.h"
#include "compile/program.h"

/* A rough cost of moving a byte to or from the spill store. */
#define NS_PER_MOVED_BYTE 0.5

/* ---- Recomputation ---- */

bool can_recompute(const Node *node);

/* Says, for an input of a recomputed node, whether it is recomputed too. */
typedef bool Recomputes(const Value *value, int position);

/* Computes `value` again for its readers after `position`. */
void recompute_after(Builder *b, Value *value, int position, Recomputes *recomputes);

/* For recomputing many nodes, from the last one back. The clones that read a node are then there before its
 * own, so it is cloned only once, however many paths lead to it. */
typedef struct {
    Builder *b;
    Node **foremost; /* by position: clones that share one keep their order by each going in front */
} Recomputations;

Recomputations start_recomputations(Builder *b);

/* Computes the node again for its readers after `position`, if it has any. */
void recompute_node(Recomputations *r, const Node *node, int position);

/* ---- Spilling ---- */

/* Puts `value` away after its last reader up to `position`, and loads it for the later ones. */
void spill_after(Builder *b, Value *value, int position);

/* Whether a Gather takes so little of a table that, once spilled, only those rows are read. */
bool picks_few_rows(const Use *use);

bool can_spill_variable(const Value *value);

/* With `holds`, what is loaded for the backward pass stays for the update, which saves a load. */
void spill_variable(Compilation *c, Value *value, bool holds);
bool can_hold_for_update(const Value *value);

/* What the options and the model's annotations ask for, and whatever an earlier plan has spilled. */
void spill_wishes(Compilation *c);

/* Reads a constant's weights from the model's file, and derives it anew, in each run. */
void stream_constant(Builder *b, Value *value);

/* The bytes of weights that a constant is derived from. */
size_t source_bytes(const Value *value);

/* Each distinct variable and constant that a run reads. */
typedef ARRAY(Value *) ValueList;
ValueList list_weights(Builder *b, Arena *arena);

/* ---- Slices ---- */

/* Cuts every tensor above that size, if its operators allow, into slices that are not. */
void slice_large_operands(Compilation *c, size_t most_bytes);

/* Runs a large update in slices, so that only some rows of its spilled operands are loaded at a time. */
void slice_update(Builder *b, Node *update, const Value *operand);
size_t bytes_updated_at_once(Builder *b, Node *update, const Value *operand);

/* ---- Accounting ---- */

/* All that a run of these tasks keeps resident, the caller's reserve included. */
size_t needed_bytes(const WeftProgram *program, const TaskList *list, const WeftSchedule *schedule);

/* The part of that which stays between runs, the variables aside. */
size_t lasting_bytes(const TaskList *list);

/* About the least that a plan of this graph needs for itself and for being made, and the caller's reserve. */
size_t planning_bytes(const WeftProgram *program, const Graph *graph);
