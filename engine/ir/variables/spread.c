#include "ir/variables/spread.h"

#include "ir/numbers.h"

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
        return variable_read_stored(whole, group * value_bytes + first, real, to, error);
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

WeftStatus spread_hold(Variables *variables, const Spread *like, WeftError *error) {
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
