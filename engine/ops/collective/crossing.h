/* StageExchange: where tensors leave a stage of a pipeline, and where others arrive. Its task does nothing.
 * The tasks between two exchanges are a section, which is run on its own, and between two sections the
 * trainer moves the bytes. So a node's place in the graph's list says when it runs, and none may pass an
 * exchange. */
#pragma once

#include "ir/builder.h"

/* Section k follows exchange k. An update takes a further section each time that stages must hear of another.
 */
enum { SECTION_FORWARD, SECTION_BACKWARD, SECTION_UPDATE, MOST_SECTIONS = 16 };

BEGIN_UNPADDED
typedef struct {
    uint32_t stage;     /* at the other end */
    uint32_t is_shared; /* all replicas have the same, so it travels once */
} Crossing;
END_UNPADDED

typedef struct {
    Value *value;
    Crossing crossing;
} Traveller;

typedef ARRAY(Traveller) Travellers;

/* Each of `arriving` is replaced with an output of its type and shape. NULL if the builder has failed. */
Node *op_stage_exchange(Builder *b, Travellers leaving, Travellers arriving);

/* One for each input and then for each output; NULL for any other node. */
const Crossing *exchange_of(const Node *node);

/* What an exchange sends, in all, from a process of that many replicas. */
size_t leaving_bytes(const Node *exchange, int replicas);
