/* Gathers the collectives that cross ranks into buckets, and chains the buckets in one order. This comes
 * before any pass that looks at the machine, so every rank finds the same order.
 *
 * The pass lays the graph out anew. A collective waits for its bucket to fill, and so does whatever needs its
 * outcome; all else goes ahead. Gradients thus leave while the backward pass is still running. */
#include "replicas/bucket.h"
#include "replicas/passes.h"

enum {
    BUCKET_BYTES = 2 << 20,  /* at 10 Gbit/s, about 30 times as long as a round trip */
    ALONE_BYTES = 512 << 10, /* from here on, packing would cost more than it saves */
    MOST_WAITING = 128,
};

typedef ARRAY(Node *) Nodes;

typedef struct {
    Builder *b;
    Arena *scratch;
    Site site;
    Nodes collectives, dependents; /* both wait */
    size_t bytes;
    bool *waits; /* by node id, for the nodes that were there at first */
    int n_nodes;
    Node *last_exchange;
} Filler;

static bool crosses_ranks(const Site *site, const Node *node) {
    const Collective *how = collective_of(node);
    return how && (how->op != OPERATOR_LOCAL || how->pattern == ALL_GATHER) && value_bytes(node->out[0]) &&
           site->local % (how->grouping.stride * how->grouping.size);
}

static bool is_waiting(const Filler *f, const Node *node) {
    return node && node->id < f->n_nodes && f->waits[node->id];
}

static bool must_wait(const Filler *f, const Node *node, const Node *previous) {
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && is_waiting(f, node->in[i]->producer))
            return true;
    EACH (earlier, node->after)
        if (is_waiting(f, *earlier))
            return true;
    /* The steps of one weight's update stay together, so that they can be fused. */
    return node->placement.role == ROLE_OPTIMIZER && node->op->overwrites && is_waiting(f, previous) &&
           same_text(node->name, previous->name);
}

static bool travel_together(const Node *a, const Node *b) {
    return !memcmp(collective_of(a), collective_of(b), sizeof(Collective)) &&
           a->in[0]->type == b->in[0]->type && a->placement.once_per_update == b->placement.once_per_update &&
           MAX(value_bytes(a->in[0]), value_bytes(a->out[0])) < ALONE_BYTES &&
           MAX(value_bytes(b->in[0]), value_bytes(b->out[0])) < ALONE_BYTES;
}

static void send_bucket(Filler *f, Node *const collectives[], size_t count) {
    Builder *b = f->b;
    builder_append(b, ROLE_COLLECTIVE);
    b->placement.once_per_update = collectives[0]->placement.once_per_update;
    b->name = collectives[0]->name;
    for (size_t i = 0; i < count; i++)
        builder_absorb(b, collectives[i]);
    Node *exchange = build_bucket(b, collectives, count);
    if (f->last_exchange && !build_failed(b))
        build_check_memory(b, graph_add_order(b->graph, f->last_exchange, exchange));
    f->last_exchange = exchange;
}

static void place_all(Filler *f, Nodes nodes);

static void send_buckets(Filler *f) {
    Node **nodes = f->collectives.items;
    for (size_t first = 0, end; first < f->collectives.count && !build_failed(f->b); first = end) {
        end = first + 1;
        for (size_t i = end; i < f->collectives.count; i++) {
            if (travel_together(nodes[first], nodes[i])) {
                SWAP(nodes[end], nodes[i]);
                end++;
            }
        }
        send_bucket(f, nodes + first, end - first);
    }
    Nodes released = f->dependents;
    EACH (node, f->collectives)
        f->waits[(*node)->id] = false;
    EACH (node, released)
        f->waits[(*node)->id] = false;
    f->collectives = f->dependents = (Nodes){0};
    f->bytes = 0;
    place_all(f, released);
}

static void hold_back(Filler *f, Nodes *list, Node *node) {
    f->waits[node->id] = true;
    if (!ARRAY_PUSH(f->scratch, list, node))
        arena_error(f->scratch, &f->b->error);
}

static void place_all(Filler *f, Nodes nodes) {
    for (size_t i = 0; i < nodes.count && !build_failed(f->b); i++) {
        Node *node = nodes.items[i];
        if (must_wait(f, node, i ? nodes.items[i - 1] : NULL)) {
            hold_back(f, &f->dependents, node);
        } else if (crosses_ranks(&f->site, node)) {
            hold_back(f, &f->collectives, node);
            f->bytes += MAX(value_bytes(node->in[0]), value_bytes(node->out[0]));
        } else {
            graph_move_to_end(f->b->graph, node);
        }
        if (f->bytes >= BUCKET_BYTES || f->collectives.count >= MOST_WAITING)
            send_buckets(f);
    }
}

void fill_buckets(Compilation *c) {
    SCOPED_ARENA(scratch);
    Filler f = {&c->builder, &scratch, site_of(c->options), .n_nodes = c->graph->n_nodes};
    if (f.site.all == f.site.local)
        return;
    Nodes nodes = {0};
    bool has_room = (f.waits = ARENA_NEW(&scratch, bool, f.n_nodes));
    EACH_NODE (node, c->graph)
        has_room = has_room && ARRAY_PUSH(&scratch, &nodes, node);
    if (!has_room)
        arena_error(&scratch, &f.b->error);
    place_all(&f, nodes);
    while (f.collectives.count && !build_failed(f.b))
        send_buckets(&f);
}
