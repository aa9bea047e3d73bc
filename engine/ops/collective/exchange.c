/* BucketExchange, on the communication thread. Each rank gets its own rows from all the others and reduces
 * them in rank order; then it sends the outcome to all. A scatter is the first half alone, and a gather the
 * second. As on a ring, a rank sends less than one buffer in each half, but in one hop. */
#include "ops/collective/bucket.h"

enum { INBOX_BYTES = 1 << 20, LEAST_MESSAGE_BYTES = 64 << 10 };

/* A rank that has members of a group, and the bytes of their rows. */
typedef struct {
    unsigned rank;
    size_t first, bytes;
} Party;

typedef struct {
    ARRAY(Party) parties;
    size_t own;   /* which of them this rank is */
    size_t piece; /* the most bytes of a message that waits to be reduced */
} Route;

typedef struct {
    WeftTransport *transport;
    Pattern pattern;
    Reduction reduction;
    bool is_urgent;
    ARRAY(Route) routes; /* one for each output */
    size_t inbox_bytes;  /* at the start of the scratch memory, since the workers would wait for arena */
} Exchange;

typedef struct {
    const Exchange *exchange;
    const Route *route;
    char *buffer, *inbox;
    WeftMessage *messages;
    const void **sources;
    size_t n_messages;
} Trade;

static void post(Trade *trade, const Party *party, bool is_sent, void *data, size_t bytes) {
    if (bytes)
        trade->messages[trade->n_messages++] =
            (WeftMessage){party->rank, is_sent, data, bytes, trade->exchange->is_urgent};
}

static WeftStatus deliver(Trade *trade, WeftError *error) {
    WeftTransport *transport = trade->exchange->transport;
    size_t count = trade->n_messages;
    trade->n_messages = 0;
    return transport->exchange(transport, trade->messages, count, weft_tile_should_stop, error);
}

static size_t piece_bytes(const Route *route, const Party *party, size_t done) {
    return MIN(party->bytes - MIN(done, party->bytes), route->piece);
}

static WeftStatus reduce_piece(Trade *trade, size_t done, WeftError *error) {
    const Route *route = trade->route;
    const Party *own = &route->parties.items[route->own];
    size_t bytes = piece_bytes(route, own, done), count = route->parties.count;
    char *rows = trade->buffer + own->first + MIN(done, own->bytes);
    trade->sources[route->own] = rows;
    for (size_t turn = 1; turn < count; turn++) { /* each starts with its neighbour, not all with rank 0 */
        size_t index = (route->own + turn) % count;
        const Party *other = &route->parties.items[index];
        char *letter = trade->inbox + (turn - 1) * route->piece;
        trade->sources[index] = letter;
        post(trade, other, false, letter, bytes);
        post(trade, other, true, trade->buffer + other->first + MIN(done, other->bytes),
             piece_bytes(route, other, done));
    }
    TRY(deliver(trade, error));
    const Reduction *reduction = &trade->exchange->reduction;
    reduce_elements(reduction, trade->sources, count, 0, bytes / weft_type_size(reduction->type), rows);
    return WEFT_OK;
}

static size_t longest_rows(const Route *route) {
    size_t bytes = 0;
    EACH (party, route->parties)
        bytes = MAX(bytes, party->bytes);
    return bytes;
}

static WeftStatus trade_rows(Trade *trade, WeftError *error) {
    const Route *route = trade->route;
    Pattern pattern = trade->exchange->pattern;
    for (size_t done = 0; pattern != ALL_GATHER && done < longest_rows(route); done += route->piece)
        TRY(reduce_piece(trade, done, error));
    if (pattern == REDUCE_SCATTER)
        return WEFT_OK;
    const Party *own = &route->parties.items[route->own];
    for (size_t turn = 1; turn < route->parties.count; turn++) {
        const Party *other = &route->parties.items[(route->own + turn) % route->parties.count];
        post(trade, other, false, trade->buffer + other->first, other->bytes);
        post(trade, other, true, trade->buffer + own->first, own->bytes);
    }
    return deliver(trade, error);
}

static void exchange_tile(const Tile *tile) {
    const Exchange *exchange = tile->args;
    WeftMessage *messages = (WeftMessage *)((char *)tile->scratch + exchange->inbox_bytes);
    WeftError error = {0};
    for (size_t i = 0; i < exchange->routes.count && error.status == WEFT_OK; i++) {
        const Route *route = &exchange->routes.items[i];
        const void **sources = (const void **)(messages + 2 * route->parties.count);
        Trade trade = {
            .exchange = exchange,
            .route = route,
            .buffer = tile->out[i],
            .inbox = tile->scratch,
            .messages = messages,
            .sources = sources,
        };
        error.status = trade_rows(&trade, &error);
    }
    if (error.status != WEFT_OK)
        tile_fail_with(tile, &error);
}

/* ---- Lowering ---- */

static bool find_route(Arena *arena, const Site *site, const Bucket *bucket, unsigned group, Route *route) {
    size_t size = weft_type_size(bucket->type);
    for (unsigned index = 0; index < bucket->how.grouping.size; index++) {
        unsigned rank = weft_grouping_member(bucket->how.grouping, group, index) / site->local;
        size_t first = MIN(index * bucket->row, bucket->total);
        if ((!index || route->parties.items[route->parties.count - 1].rank != rank) &&
            !ARRAY_PUSH(arena, &route->parties, (Party){rank, first * size}))
            return false;
        route->parties.items[route->parties.count - 1].bytes +=
            MIN(bucket->row, bucket->total - first) * size;
        route->own = rank == site->rank ? route->parties.count - 1 : route->own;
    }
    size_t piece =
        MAX(INBOX_BYTES / MAX(route->parties.count - 1, 1), LEAST_MESSAGE_BYTES) / CACHE_LINE * CACHE_LINE;
    route->piece = MIN(piece, ROUND_UP(longest_rows(route), CACHE_LINE));
    return true;
}

static bool members_here(const Site *site, WeftReplicaGrouping grouping, unsigned group, Members *out) {
    for (int replica = 0; replica < (int)site->local; replica++)
        if (members_led_by(site, grouping, replica, out) && out->group == group)
            return true;
    return false;
}

/* One task serves all groups, in their order, so that no two ranks wait for each other. */
WeftStatus lower_exchange(Lowering *l, const Node *node) {
    const Bucket *bucket = bucket_of(node);
    WeftReplicaGrouping grouping = bucket->how.grouping;
    Site site = site_of(l->options);
    Exchange exchange = {site.transport,
                         bucket->how.pattern,
                         {bucket->type, bucket->how.op, .is_last = true, grouping.size},
                         bucket->is_urgent};
    Slot **in = ARENA_NEW(l->arena, Slot *, 2 * site.local), **out = in ? in + site.local : NULL;
    size_t most_parties = 0;
    int count = 0;
    for (unsigned group = 0; group < weft_grouping_count(grouping); group++) {
        Members members;
        Route route = {0};
        if (!members_here(&site, grouping, group, &members))
            continue;
        if (!in || !find_route(l->arena, &site, bucket, group, &route) ||
            !ARRAY_PUSH(l->arena, &exchange.routes, route))
            return arena_error(l->arena, l->error);
        in[count] = slot_on_replica(l, node->in[0], members.first_replica);
        out[count] = slot_overwriting(l, in[count]);
        assign_to_members(l, &members, node->out[0], out[count++]);
        most_parties = MAX(most_parties, route.parties.count);
        exchange.inbox_bytes = MAX(exchange.inbox_bytes, (route.parties.count - 1) * route.piece);
    }
    size_t lists_bytes = most_parties * (2 * sizeof(WeftMessage) + sizeof(void *));
    return emit(l, (Task){exchange_tile, 1, ARGS(exchange), exchange.inbox_bytes + lists_bytes,
                          .in = {in, count}, .out = {out, count}, .lane = WEFT_LANE_COMMUNICATION});
}
