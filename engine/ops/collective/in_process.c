/* A collective within one process is one tiled task for each group. Members that get equal results get the
 * very same slot, which is what lets them update a shared variable once. */
#include "ops/collective/collective.h"

bool members_led_by(const Site *site, WeftReplicaGrouping grouping, int replica, Members *out) {
    unsigned global = site->first + (unsigned)replica, index = weft_grouping_index_of(grouping, global);
    unsigned here = CEIL_DIV(site->local - (unsigned)replica, grouping.stride);
    *out = (Members){weft_grouping_group_of(grouping, global), index, MIN(here, grouping.size - index),
                     replica, (int)grouping.stride};
    return index == 0 || (unsigned)replica < grouping.stride;
}

int moves_member_inputs(Moves *moves, const Members *members, const Value *value) {
    int first = (int)moves->in.count;
    for (unsigned i = 0; i < members->count; i++)
        moves_input(moves, slot_on_replica(moves->l, value, member_replica(members, i)));
    return first;
}

void assign_to_members(Lowering *l, const Members *members, const Value *value, Slot *slot) {
    for (unsigned i = 0; i < members->count; i++)
        slot_assign(l, value, member_replica(members, i), slot);
}

void share_among_alike(Lowering *l, WeftReplicaGrouping alike, const Value *value) {
    Site site = site_of(l->options);
    Members members;
    for (int replica = 0; replica < l->n_replicas; replica++)
        if (members_led_by(&site, alike, replica, &members))
            assign_to_members(l, &members, value, slot_on_replica(l, value, replica));
}

static WeftStatus lower_group(Lowering *l, const Node *node, const Members *members) {
    const Collective *how = collective_of(node);
    const Value *x = node->in[0], *y = node->out[0];
    size_t n_in = (size_t)value_elements(x), n_out = (size_t)value_elements(y);
    Moves moves = {l,
                   {x->type, how->op, .is_first = true, .is_last = true, members->count},
                   .may_overwrite = node_is(node, "ReplicatedAllReduceInplace")};
    moves_member_inputs(&moves, members, x);
    if (how->pattern == REDUCE_SCATTER) {
        for (unsigned i = 0; i < members->count; i++) {
            int out = moves_output(&moves, slot_on_replica(l, y, member_replica(members, i)));
            moves_add(&moves, (Run){0, i * n_out, n_in}, members->count, (Run){out, 0, n_out}, n_out);
        }
        return moves_emit(&moves);
    }
    Slot *shared = slot_temporary(l, value_bytes(y));
    assign_to_members(l, members, y, shared);
    moves_output(&moves, shared);
    if (how->pattern == ALL_REDUCE)
        moves_add(&moves, (Run){0, 0, n_in}, members->count, (Run){0, 0, n_out}, n_in);
    for (unsigned i = 0; how->pattern == ALL_GATHER && i < members->count; i++)
        moves_add(&moves, (Run){(int)i, 0, n_in}, 1, (Run){0, i * n_in, n_out}, n_in);
    return moves_emit(&moves);
}

/* OPERATOR_LOCAL: a member keeps its own tensor, or its slice of it. */
static WeftStatus keep_own_part(Lowering *l, const Node *node, const Site *site) {
    const Collective *how = collective_of(node);
    const Value *x = node->in[0], *y = node->out[0];
    if (how->pattern == ALL_REDUCE)
        return lower_as_view(l, node);
    unsigned index = weft_grouping_index_of(how->grouping, site->first + (unsigned)l->replica);
    for (int twin = 0; twin < l->replica; twin++) {
        if (slot_on_replica(l, x, twin) == slot_of(l, x) &&
            weft_grouping_index_of(how->grouping, site->first + (unsigned)twin) == index) {
            slot_assign(l, y, l->replica, slot_on_replica(l, y, twin));
            return WEFT_OK;
        }
    }
    size_t slice = (size_t)value_elements(y);
    Moves moves = {l, {x->type, OPERATOR_LOCAL}};
    moves_add(&moves, (Run){moves_input(&moves, slot_of(l, x)), index * slice, (size_t)value_elements(x)}, 1,
              (Run){moves_output(&moves, slot_of(l, y)), 0, slice}, slice);
    return moves_emit(&moves);
}

WeftStatus lower_in_process(Lowering *l, const Node *node) {
    const Collective *how = collective_of(node);
    Site site = site_of(l->options);
    Members members, alike;
    for (l->replica = 0; l->replica < l->n_replicas; l->replica++) {
        if (how->op == OPERATOR_LOCAL && how->pattern != ALL_GATHER)
            TRY(keep_own_part(l, node, &site));
        else if (members_led_by(&site, how->grouping, l->replica, &members) &&
                 members_led_by(&site, how->alike, l->replica, &alike))
            TRY(lower_group(l, node, &members));
    }
    share_among_alike(l, how->alike, node->out[0]);
    return WEFT_OK;
}
