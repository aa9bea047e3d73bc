/* Gathers the collectives that cross ranks into buckets, and chains the buckets in one order. This comes
 * before any pass that looks at the machine, so every rank finds the same order.
 *
 * The pass lays the graph out anew. A collective waits for its bucket to fill; whatever needs its outcome
 * waits until some later buckets have left too; all else goes ahead. So gradients travel during the backward
 * pass, and sharded weights ahead of the forward pass. */
#include "compile/passes.h"
#include "compile/program.h"
#include "ops/collective/bucket.h"
#include "ops/collective/crossing.h"

enum {
    BUCKET_BYTES = 2 << 20,  /* at 10 Gbit/s, about 30 times as long as a round trip */
    ALONE_BYTES = 512 << 10, /* from here on, packing would cost more than it saves */
    MOST_COLLECTED = 128,
    HURRIED_DEPTH = 8,          /* nodes from a product to its finished gradient, and some to spare */
    IN_FLIGHT_BYTES = 24 << 20, /* the memory that overlap may take */
};

typedef ARRAY(Node *) Nodes;

typedef struct {
    Node *const *collectives;
    size_t count;
    Value *traded;
} Sent;

typedef struct {
    Builder *b;
    Arena *scratch;
    Site site;
    Nodes collected, dependents;
    size_t collected_bytes;
    ARRAY(Sent) sent;
    size_t n_received, bytes_in_flight;
    bool *waits; /* by node id, for the nodes that were there at first */
    int n_nodes;
    bool is_drained; /* whatever needs no collective has its place */
} Filler;

static bool crosses_ranks(const Site *site, const Node *node) {
    const Collective *how = collective_of(node);
    return how && (how->op != OPERATOR_LOCAL || how->pattern == ALL_GATHER) && value_bytes(node->out[0]) &&
           site->local % (how->grouping.stride * how->grouping.size);
}

static bool is_gather(const Node *collective) {
    return collective_of(collective)->pattern == ALL_GATHER;
}

static size_t whole_bytes(const Node *collective) {
    return MAX(value_bytes(collective->in[0]), value_bytes(collective->out[0]));
}

/* ---- Waiting ---- */

static bool is_waiting(const Filler *f, const Node *node) {
    return node && node->id < f->n_nodes && f->waits[node->id];
}

static bool has_waiting_input(const Filler *f, const Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && is_waiting(f, node->in[i]->producer))
            return true;
    return false;
}

/* An update in place follows the readers of the old bytes, and stays with its next step, for fusion. */
static bool update_must_wait(const Filler *f, const Node *node) {
    EACH_USE (use, node->in[0])
        if (is_waiting(f, use->node))
            return true;
    EACH_USE (use, node->out[0])
        if (has_waiting_input(f, use->node))
            return true;
    return false;
}

static bool must_wait(const Filler *f, const Node *node) {
    EACH (earlier, node->after)
        if (is_waiting(f, *earlier))
            return true;
    return has_waiting_input(f, node) || (node->op->overwrites & INPUT_BIT(0) && update_must_wait(f, node));
}

static void hold_back(Filler *f, Nodes *list, Node *node) {
    f->waits[node->id] = true;
    if (!ARRAY_PUSH(f->scratch, list, node))
        arena_error(f->scratch, &f->b->error);
}

/* ---- Sending and receiving ---- */

static void build_for(Builder *b, const Sent *sent) {
    builder_append(b, ROLE_COLLECTIVE);
    b->placement.once_per_update = sent->collectives[0]->placement.once_per_update;
    b->name = sent->collectives[0]->name;
    for (size_t i = 0; i < sent->count; i++)
        builder_absorb(b, sent->collectives[i]);
}

static Node *last_exchange(const Filler *f) {
    return f->sent.items[f->sent.count - 1].traded->producer;
}

static Node *pack_of(const Node *exchange) {
    return exchange->in[0]->producer;
}

static void order(Builder *b, Node *earlier, Node *later) {
    build_check_memory(b, graph_add_order(b->graph, earlier, later));
}

/* To save memory, the scheduler would put off what only a collective reads, and so every later bucket. */
static void hurry(Value *value, int depth) {
    Node *node = value && value->n_uses == 1 ? value->producer : NULL;
    if (!node || node->placement.priority != 0 || depth == 0)
        return;
    node->placement.priority = 1;
    for (int i = 0; i < node->n_in; i++)
        hurry(node->in[i], depth - 1);
}

static void send(Filler *f, Sent sent) {
    Builder *b = f->b;
    build_for(b, &sent);
    if (!b->options->memory_use.limit) {
        b->placement.priority = !is_gather(sent.collectives[0]);
        for (size_t i = 0; i < sent.count; i++)
            hurry(sent.collectives[i]->in[0], HURRIED_DEPTH);
    }
    sent.traded = bucket_send(b, sent.collectives, sent.count, f->is_drained);
    if (f->sent.count && !build_failed(b)) {
        order(b, last_exchange(f), sent.traded->producer);
        order(b, pack_of(last_exchange(f)), pack_of(sent.traded->producer));
    }
    f->bytes_in_flight += value_bytes(sent.traded);
    if (!ARRAY_PUSH(f->scratch, &f->sent, sent))
        arena_error(f->scratch, &b->error);
}

static bool travels_alone(const Node *collective) {
    return whole_bytes(collective) >= ALONE_BYTES;
}

static bool travel_together(const Node *a, const Node *b) {
    return !memcmp(collective_of(a), collective_of(b), sizeof(Collective)) &&
           a->in[0]->type == b->in[0]->type && a->placement.once_per_update == b->placement.once_per_update &&
           !travels_alone(a) && !travels_alone(b);
}

static void send_collected(Filler *f) {
    Node **nodes = f->collected.items;
    for (size_t first = 0, end; first < f->collected.count && !build_failed(f->b); first = end) {
        end = first + 1;
        for (size_t i = end; i < f->collected.count; i++) {
            if (travel_together(nodes[first], nodes[i])) {
                SWAP(nodes[end], nodes[i]);
                end++;
            }
        }
        send(f, (Sent){nodes + first, end - first});
    }
    f->collected = (Nodes){0};
    f->collected_bytes = 0;
}

/* A large gradient overtakes the small ones. A gather does not: its turn is that of its first reader. */
static void collect(Filler *f, Node *collective) {
    bool overtakes = travels_alone(collective) && !is_gather(collective);
    Nodes alone = {0};
    hold_back(f, overtakes ? &alone : &f->collected, collective);
    if (alone.count)
        send(f, (Sent){alone.items, 1});
    else
        f->collected_bytes += whole_bytes(collective);
    if (f->collected_bytes >= BUCKET_BYTES || f->collected.count >= MOST_COLLECTED)
        send_collected(f);
}

static void place_all(Filler *f, Nodes nodes);

/* Left to itself, the scheduler would free a bucket at once, and have the workers wait for its bytes. */
static void receive_oldest(Filler *f) {
    Builder *b = f->b;
    const Sent *sent = &f->sent.items[f->n_received++];
    build_for(b, sent);
    Node *unpack = bucket_receive(b, sent->traded, sent->collectives, sent->count);
    if (build_failed(b))
        return;
    if (f->n_received < f->sent.count && !b->options->memory_use.limit)
        order(b, pack_of(last_exchange(f)), unpack);
    f->bytes_in_flight -= value_bytes(sent->traded);
    Nodes released = f->dependents;
    EACH (node, released)
        f->waits[(*node)->id] = false;
    f->dependents = (Nodes){0};
    place_all(f, released);
}

static void place_all(Filler *f, Nodes nodes) {
    for (size_t i = 0; i < nodes.count && !build_failed(f->b); i++) {
        Node *node = nodes.items[i];
        if (must_wait(f, node))
            hold_back(f, &f->dependents, node);
        else if (!crosses_ranks(&f->site, node))
            graph_move_to_end(f->b->graph, node);
        else
            collect(f, node);
        while (f->bytes_in_flight > IN_FLIGHT_BYTES && f->n_received + 1 < f->sent.count &&
               !build_failed(f->b))
            receive_oldest(f);
    }
}

static void drain(Filler *f) {
    f->is_drained = true;
    for (send_collected(f); f->n_received < f->sent.count && !build_failed(f->b); send_collected(f))
        receive_oldest(f);
    f->is_drained = false;
}

/* No bucket holds the collectives of two sections of a stage. */
static void place_sections(Filler *f, Nodes nodes) {
    size_t first = 0;
    for (size_t end = 0; end <= nodes.count && !build_failed(f->b); end++) {
        if (end < nodes.count && !exchange_of(nodes.items[end]))
            continue;
        place_all(f, (Nodes){nodes.items + first, end - first});
        drain(f);
        if (end < nodes.count && f->sent.count && !build_failed(f->b))
            order(f->b, last_exchange(f), nodes.items[end]);
        first = end;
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
    place_sections(&f, nodes);
}
