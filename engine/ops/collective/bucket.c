#include "ops/collective/bucket.h"

/* How much of a row one tensor takes; for an all-reduce, of the whole buffer. */
static size_t share_of(const Collective *how, const Shape *whole) {
    size_t elements = (size_t)shape_elements(whole);
    return how->pattern == ALL_REDUCE ? elements : CEIL_DIV(elements, how->grouping.size);
}

Value *bucket_send(Builder *b, Node *const collectives[], size_t count, bool is_urgent) {
    Bucket bucket = {
        .how = *collective_of(collectives[0]), .type = collectives[0]->in[0]->type, .is_urgent = is_urgent};
    Value **in = BUILD_NEW(b, Value *, count);
    if (!in)
        return build_nothing(b);
    size_t shares = 0, members = bucket.how.grouping.size;
    for (size_t i = 0; i < count; i++) {
        in[i] = collectives[i]->in[0];
        const Value *whole = bucket.how.pattern == ALL_GATHER ? collectives[i]->out[0] : in[i];
        shares += share_of(&bucket.how, &whole->shape);
    }
    bucket.total = bucket.how.pattern == ALL_REDUCE ? shares : shares * members;
    bucket.row = CEIL_DIV(bucket.total, members);
    Attrs layout = ATTRS(bytes_attr("bucket", &bucket, sizeof bucket));
    return build(b, "BucketExchange", INPUTS(build(b, "BucketPack", (Values){in, (int)count}, layout)),
                 layout);
}

Node *bucket_receive(Builder *b, Value *traded, Node *const collectives[], size_t count) {
    Value **out = BUILD_NEW(b, Value *, count);
    int64_t *shapes = BUILD_NEW(b, int64_t, count * (1 + MAX_RANK)),
            *end = shapes; /* each rank, then its dims */
    if (build_failed(b))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const Shape *shape = &collectives[i]->out[0]->shape;
        *end++ = shape->rank;
        end = mempcpy(end, shape->dims, (size_t)shape->rank * sizeof *end);
    }
    build_many(
        b, "BucketUnpack", INPUTS(traded),
        ATTRS(traded->producer->attrs.items[0], ints_attr("shapes", (Ints){shapes, (int)(end - shapes)})),
        (int)count, out);
    for (size_t i = 0; i < count && !build_failed(b); i++) {
        value_replace(b->graph, collectives[i]->out[0], out[i]);
        graph_remove(b->graph, collectives[i]);
    }
    return out[0]->producer;
}

/* ---- Packing ---- */

static void pack_infer(Builder *b, Node *node) {
    set_output(node, 0, bucket_of(node)->type, SHAPE((int64_t)bucket_of(node)->total));
}

/* Gives the tensor's share. */
static size_t pack_tensor(Moves *moves, const Bucket *bucket, const Members *members, const Value *x,
                          size_t offset) {
    const Collective *how = &bucket->how;
    int first = moves_member_inputs(moves, members, x);
    size_t elements = (size_t)value_elements(x);
    if (how->pattern == ALL_GATHER) {
        for (unsigned i = 0; i < members->count; i++)
            moves_add(moves, (Run){first + (int)i, 0, elements}, 1,
                      (Run){0, (members->first_index + i) * bucket->row + offset, bucket->total}, elements);
        return elements;
    }
    size_t share = share_of(how, &x->shape), rows = how->pattern == ALL_REDUCE ? 1 : how->grouping.size;
    for (size_t i = 0; i < rows; i++)
        moves_add(moves, (Run){first, i * share, elements}, members->count,
                  (Run){0, i * bucket->row + offset, bucket->total}, share);
    return share;
}

static WeftStatus pack_lower(Lowering *l, const Node *node) {
    const Bucket *bucket = bucket_of(node);
    Site site = site_of(l->options);
    Members members;
    for (l->replica = 0; l->replica < l->n_replicas; l->replica++) {
        if (!members_led_by(&site, bucket->how.grouping, l->replica, &members))
            continue;
        /* A tensor that travels alone is in order as it is, and need not even be copied. */
        Moves moves = {l,
                       {bucket->type, bucket->how.op, .is_first = true},
                       .may_overwrite = node->n_in == 1 && bucket->how.pattern != ALL_GATHER};
        Slot *packed = slot_temporary(l, value_bytes(node->out[0]));
        assign_to_members(l, &members, node->out[0], packed);
        moves_output(&moves, packed);
        for (size_t i = 0, offset = 0; i < (size_t)node->n_in; i++)
            offset += pack_tensor(&moves, bucket, &members, node->in[i], offset);
        TRY(moves_emit(&moves));
    }
    return WEFT_OK;
}

/* ---- Unpacking ---- */

static void unpack_infer(Builder *b, Node *node) {
    const int64_t *rank = attr_ints(node, "shapes").items;
    for (int i = 0; i < node->n_out; i++, rank += 1 + *rank)
        set_output(node, i, bucket_of(node)->type, checked_shape(b, (Ints){rank + 1, (int)*rank}));
}

/* A task without tiles stands for the node, so that it can be ordered. */
static WeftStatus view_results(Lowering *l, const Node *node, const Members *members) {
    const Bucket *bucket = bucket_of(node);
    size_t offset = 0, row_bytes = bucket->row * weft_type_size(bucket->type);
    Slot *traded = slot_of(l, node->in[0]), *packed = slot_overwriting(l, traded);
    TRY(emit(l, (Task){.in = SLOTS(traded), .out = SLOTS(packed)}));
    for (int k = 0; k < node->n_out; offset += value_bytes(node->out[k++])) {
        const Value *y = node->out[k];
        if (bucket->how.pattern != REDUCE_SCATTER)
            assign_to_members(l, members, y, slot_part(l, packed, offset, value_bytes(y)));
        for (unsigned i = 0; bucket->how.pattern == REDUCE_SCATTER && i < members->count; i++)
            slot_assign(
                l, y, member_replica(members, i),
                slot_part(l, packed, (members->first_index + i) * row_bytes + offset, value_bytes(y)));
    }
    return WEFT_OK;
}

static WeftStatus join_slices(Lowering *l, const Node *node, const Members *members) {
    const Bucket *bucket = bucket_of(node);
    Moves moves = {l, {bucket->type, OPERATOR_LOCAL}};
    moves_input(&moves, slot_of(l, node->in[0]));
    size_t offset = 0;
    for (int k = 0; k < node->n_out; k++) {
        const Value *y = node->out[k];
        Slot *joined = slot_temporary(l, value_bytes(y));
        assign_to_members(l, members, y, joined);
        moves_output(&moves, joined);
        size_t share = share_of(&bucket->how, &y->shape);
        for (size_t i = 0; i < bucket->how.grouping.size; i++)
            moves_add(&moves, (Run){0, i * bucket->row + offset, bucket->total}, 1,
                      (Run){k, i * share, (size_t)value_elements(y)}, share);
        offset += share;
    }
    return moves_emit(&moves);
}

static WeftStatus unpack_lower(Lowering *l, const Node *node) {
    const Collective *how = &bucket_of(node)->how;
    Site site = site_of(l->options);
    Members members;
    for (l->replica = 0; l->replica < l->n_replicas; l->replica++) {
        if (!members_led_by(&site, how->grouping, l->replica, &members))
            continue;
        if (how->pattern == ALL_GATHER && node->n_out > 1)
            TRY(join_slices(l, node, &members));
        else
            TRY(view_results(l, node, &members));
    }
    for (int k = 0; k < node->n_out; k++)
        share_among_alike(l, how->alike, node->out[k]);
    return WEFT_OK;
}

const OpDef bucket_ops[] = {
    {"BucketPack", DOMAIN_WEFT, .inputs = {1, MANY}, .infer = pack_infer, .lower = pack_lower,
     .spans_replicas = true},
    {"BucketExchange", DOMAIN_WEFT, .inputs = {1}, .infer = infer_like_input, .lower = lower_exchange,
     .overwrites = INPUT_BIT(0), .has_effect = true, .spans_replicas = true},
    {"BucketUnpack", DOMAIN_WEFT, .inputs = {1}, .outputs = MANY, .infer = unpack_infer,
     .lower = unpack_lower, .spans_replicas = true},
    {0},
};
