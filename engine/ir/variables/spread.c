#include "ir/variables/spread.h"

#include "ir/numbers.h"

enum { USUAL_LEAST_ELEMENTS = 8192 };

/* Pieces are numbered by group, then by shard. */
static unsigned piece_of(const Spread *s, unsigned local_replica) {
    unsigned replica = s->site.first + local_replica;
    return weft_grouping_group_of(s->groups, replica) * s->domain.size +
           weft_grouping_index_of(s->domain, replica);
}

/* -1 if this process has none. */
static int copy_of_piece(const Spread *s, unsigned piece) {
    for (unsigned replica = 0; replica < s->site.local; replica++)
        if (piece_of(s, replica) == piece)
            return s->held->copy_of_replica[replica];
    return -1;
}

static unsigned piece_of_copy(const Spread *s, size_t copy) {
    unsigned replica = 0;
    while ((size_t)s->held->copy_of_replica[replica] != copy)
        replica++;
    return piece_of(s, replica);
}

/* ---- Declaring ---- */

/* `first` and `bytes` lie within one value, or else in the padding after it. */
static WeftStatus read_initial_run(const Variable *whole, size_t group, size_t first, size_t bytes, char *to,
                                   WeftError *error) {
    size_t value_bytes = variable_bytes(whole), real = MIN(bytes, value_bytes - MIN(first, value_bytes));
    memset(to + real, 0, bytes - real);
    if (whole->initial && real)
        return stored_read(whole->initial, (group * value_bytes + first) % stored_bytes(whole->initial), real,
                           to, error);
    for (size_t i = 0; i < real / weft_type_size(whole->type); i++)
        store_double(whole->type, to, i, whole->fill);
    return WEFT_OK;
}

static WeftStatus read_initial(const Variable *held, size_t first, size_t bytes, void *to, WeftError *error) {
    const Spread *s = held->spread;
    size_t piece_bytes = variable_bytes(held);
    for (size_t done = 0, count; done < bytes; done += count) {
        size_t piece = piece_of_copy(s, (first + done) / piece_bytes), offset = (first + done) % piece_bytes;
        count = MIN(bytes - done, piece_bytes - offset);
        TRY(read_initial_run(s->whole, piece / s->domain.size, piece % s->domain.size * piece_bytes + offset,
                             count, (char *)to + done, error));
    }
    return WEFT_OK;
}

static WeftStatus hold_pieces(Variables *variables, const Spread *like, WeftError *error) {
    Spread *s = arena_copy(&variables->arena, like, sizeof *like);
    int *copies = ARENA_NEW(&variables->arena, int, like->site.local), n_copies = 0;
    if (!s || !copies)
        return arena_error(&variables->arena, error);
    for (unsigned replica = 0; replica < s->site.local; replica++) {
        unsigned twin = 0;
        while (piece_of(s, twin) != piece_of(s, replica))
            twin++;
        copies[replica] = twin < replica ? copies[twin] : n_copies++;
    }
    s->whole->spread = s->held->spread = s;
    s->held->copies = n_copies;
    s->held->copy_of_replica = copies;
    s->held->read_initial = s->whole->initial || s->whole->fill != 0 ? read_initial : NULL;
    return WEFT_OK;
}

WeftStatus variable_group(WeftProgram *program, Variable *variable, WeftReplicaGrouping groups,
                          WeftRetrieval retrieval, WeftError *error) {
    Spread spread = {
        site_of(&program->options), groups, each_alone(groups.replicas), retrieval, variable, variable};
    return hold_pieces(program->variables, &spread, error);
}

static bool is_large_filter(const WeftSharding *sharding, const Variable *variable) {
    return sharding->least_filter_elements && variable->shape.rank > 2 &&
           (size_t)shape_elements(&variable->shape) >= MAX(sharding->least_filter_elements, 2);
}

static bool is_shardable(const WeftSharding *sharding, const Variable *variable) {
    size_t least = sharding->least_elements ? MAX(sharding->least_elements, 2) : USUAL_LEAST_ELEMENTS;
    return is_large_filter(sharding, variable) ||
           ((sharding->weights || sharding->state) && (size_t)shape_elements(&variable->shape) >= least);
}

WeftStatus sharding_domain(const WeftOptions *options, const Variable *variable, WeftReplicaGrouping *out,
                           WeftError *error) {
    const WeftSharding *sharding = &options->replicas.sharding;
    unsigned replicas = site_of(options).all;
    WeftReplicaGrouping groups = variable_groups(variable, replicas);
    *out = each_alone(replicas);
    if (groups.size == 1 || !is_shardable(sharding, variable))
        return WEFT_OK;
    TRY(error_context(error, weft_comm_group_grouping(sharding->domain, replicas, out, error),
                      "the sharding domain"));
    if (out->size == replicas)
        *out = groups;
    if (out->size > 1 && groups.size < replicas && !weft_grouping_equal(*out, groups))
        return error_set(error, WEFT_INVALID,
                         "'%s' is grouped, so it can be sharded only over its own groups", variable->name);
    return WEFT_OK;
}

WeftStatus variable_shard(WeftProgram *program, Variable *variable, bool is_state, WeftError *error) {
    const WeftSharding *sharding = &program->options.replicas.sharding;
    if (!(is_state ? sharding->state : sharding->weights) && !is_large_filter(sharding, variable))
        return WEFT_OK;
    Site site = site_of(&program->options);
    Spread spread =
        variable->spread ? *variable->spread : (Spread){site, all_together(site.all), .whole = variable};
    TRY(sharding_domain(&program->options, variable, &spread.domain, error));
    if (spread.domain.size == 1 || variable->is_sharded)
        return WEFT_OK;
    Variable shards = {arena_printf(&program->arena, "Shard___%s", variable->name), variable->type,
                       SHAPE(CEIL_DIV(shape_elements(&variable->shape), spread.domain.size)),
                       .whole = variable};
    if (!shards.name)
        return arena_error(&program->arena, error);
    if (graph_find(program->model->graph, shards.name))
        return error_set(error, WEFT_INVALID, "sharding reserves the name '%s'", shards.name);
    TRY(variables_declare(program->variables, &shards, &spread.held, error));
    variable->is_sharded = true;
    return hold_pieces(program->variables, &spread, error);
}

/* ---- Reading and writing ---- */

/* The part of a range of bytes that lies in one piece. */
typedef struct {
    unsigned piece;
    size_t offset, bytes;
} Stretch;

static Stretch first_stretch(const Spread *s, size_t first, size_t bytes) {
    size_t value_bytes = variable_bytes(s->whole), piece_bytes = variable_bytes(s->held);
    size_t within = first % value_bytes, offset = within % piece_bytes;
    return (Stretch){(unsigned)(first / value_bytes * s->domain.size + within / piece_bytes), offset,
                     MIN(bytes, MIN(piece_bytes - offset, value_bytes - within))};
}

static unsigned first_rank_with(const Spread *s, unsigned piece) {
    unsigned leader = weft_grouping_member(s->groups, piece / s->domain.size, 0);
    return weft_grouping_member(s->domain, weft_grouping_group_of(s->domain, leader),
                                piece % s->domain.size) /
           s->site.local;
}

WeftStatus spread_read(const Spread *s, size_t first, size_t bytes, void *to, WeftError *error) {
    for (size_t done = 0; done < bytes;) {
        Stretch stretch = first_stretch(s, first + done, bytes - done);
        unsigned rank = first_rank_with(s, stretch.piece);
        if (rank == s->site.rank)
            TRY(variable_read_local(
                s->held, (size_t)copy_of_piece(s, stretch.piece) * variable_bytes(s->held) + stretch.offset,
                stretch.bytes, (char *)to + done, error));
        TRY(ranks_broadcast(&s->site, rank, (char *)to + done, stretch.bytes, error));
        done += stretch.bytes;
    }
    return WEFT_OK;
}

WeftStatus spread_write(const Spread *s, size_t first, size_t bytes, const void *from, WeftError *error) {
    for (size_t done = 0; done < bytes;) {
        Stretch stretch = first_stretch(s, first + done, bytes - done);
        int copy = copy_of_piece(s, stretch.piece);
        if (copy >= 0)
            TRY(variable_write_local(s->held, (size_t)copy * variable_bytes(s->held) + stretch.offset,
                                     stretch.bytes, (const char *)from + done, error));
        done += stretch.bytes;
    }
    return WEFT_OK;
}
