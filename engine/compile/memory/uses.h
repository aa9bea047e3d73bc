/* When a value is used. The memory passes keep each node's `position` true to the order in which nodes will
 * run, give a new node that of the node it serves, and give one that is only a view IS_VIEW. */
#pragma once

#include "ir/builder.h"

enum { IS_VIEW = -1 };

/* Numbers the nodes as they are listed. */
void number_nodes(Graph *graph);

/* Moves what is not part of the forward pass behind it, numbers the nodes, and gives the first position past
 * it. */
int put_forward_first(Graph *graph);

/* The value that a chain of views looks at. */
Value *behind_views(Value *value);

/* The first node after `position` that reads the value or a view of it; NULL if there is none. */
Node *next_reader(const Value *value, int position);

/* The node at whose time a use by `node` happens: a later one, if it is only a view. */
Node *real_reader(Node *node);

/* Whether the value, or a view of it, is a result or is updated in place:
 * its bytes then cannot be given up. */
bool is_pinned(const Value *value);

/* The output that is the next value of an input that the node updates in place; NULL if it only reads it. */
Value *updated_output(const Node *node, int input);

/* New nodes go before `reader`, in its phase and group. */
void build_for(Builder *b, Node *reader);

/* Gives the nodes from `first_id` on, which lie just before `reader`, their positions. */
void position_new_nodes(const Node *reader, int first_id);

/* Makes the nodes after `position` read `copy` in place of `value`, through views of their own. */
void redirect_later_readers(Builder *b, Value *value, Value *copy, int position);
