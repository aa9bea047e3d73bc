/* IoTileCopy: a tensor on its way between the workers and the communication thread. */
#include "ir/builder.h"
#include "ir/lowering/lower.h"

static WeftStatus copy_lower(Lowering *l, const Node *node) {
    return emit_bytes_copy(l, slot_of(l, node->in[0]), slot_of(l, node->out[0]));
}

const OpDef io_tile_ops[] = {
    {"IoTileCopy", DOMAIN_WEFT, .inputs = {1}, .attributes = "to_io:i", .infer = infer_like_input,
     .lower = copy_lower},
    {0},
};
