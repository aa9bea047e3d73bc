/* For operators whose last inputs are optional. */
#pragma once

#include "ir/builder.h"
#include "ir/lowering/lower.h"

/* Fills `inputs` with the first `count` of the node's, and NULL where one is left out. */
static inline Values all_inputs(const Node *node, int count, Value *inputs[]) {
    for (int i = 0; i < count; i++)
        inputs[i] = node_input(node, i);
    return (Values){inputs, count};
}

/* The same for a task, whose tiles may then look at each of them. */
static inline Slots all_slots(Lowering *l, const Node *node, int count, Slot *slots[]) {
    for (int i = 0; i < count; i++)
        slots[i] = slot_of(l, node_input(node, i));
    return (Slots){slots, count};
}
