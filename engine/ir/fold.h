/* Computing constants: at once if they are small, and otherwise when a plan first needs them. */
#pragma once

#include "ir/builder.h"
#include "ir/lowering/evaluate.h"

/* The most elements that a literal made by folding has. Shape arithmetic stays far below it. */
enum { LITERAL_ELEMENTS = 1024 };

/* Whether the node's outputs can be constants. */
bool node_can_fold(const Node *node);

/* Makes them so. True if they are literals, and need the node no longer. */
bool fold_node(Builder *b, Node *node);

/* Turns `value`, whose type and shape are set, into a literal of `data`, which must outlast the graph. */
void make_literal(Value *value, const void *data);

/* The work of one thread that computes constants. A zeroed one with an evaluator is ready. */
typedef struct ConstantMaker {
    Evaluator evaluator;
    const void *(*resident)(const struct ConstantMaker *self, const Value *value); /* optional */
    struct {
        void *data;
        size_t bytes;
    } spare[2]; /* blocks that held sources, kept because fresh pages cost as much as the work itself */
} ConstantMaker;

/* Writes the contents of a constant to `to`. */
WeftStatus constant_compute(ConstantMaker *maker, const Value *value, void *to, WeftError *error);
void constant_maker_release(ConstantMaker *maker);
