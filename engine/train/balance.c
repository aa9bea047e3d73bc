/* Dynamic programming over the places where a stage may begin. It minimises a sum of high powers rather than
 * the largest term, which would leave all stages but the slowest to chance. */
#include "train/balance.h"

#include <math.h>

enum { MOST_PLACES = 1024 };

/* For a byte that leaves and one that comes back: somewhat better than 10 Gbit/s. */
static const double NS_PER_CROSSING_BYTE = 1;

typedef enum { EVEN_TIME, EVEN_MEMORY } Aim;

/* A stretch that grows at its end. */
typedef struct {
    size_t first, end;
    double ns, update_ns, resident_bytes, kept_bytes, passing_bytes;
} Stretch;

typedef struct {
    const Row *row;
    size_t *places, n_places; /* the last is the end of the row */
    size_t *seen_at;          /* by resident: the number of the stretch that has last counted it */
    size_t n_stretches;
    double *least; /* [stages so far][the place where they end] */
    size_t *came_from;
} Search;

static Stretch begin_stretch(Search *s, size_t first) {
    s->n_stretches++;
    return (Stretch){first, first};
}

/* Until its last reader joins, the stretch has only a copy of a weight, and a sum of gradients for it. */
static void grow_to(Search *s, Stretch *stretch, size_t end) {
    for (; stretch->end < end; stretch->end++) {
        const Piece *piece = &s->row->pieces[stretch->end];
        stretch->ns += piece->ns;
        stretch->update_ns += piece->update_ns;
        stretch->kept_bytes += piece->kept_bytes;
        stretch->passing_bytes = MAX(stretch->passing_bytes, piece->passing_bytes);
        EACH (index, piece->residents) {
            const Resident *resident = &s->row->residents.items[*index];
            double copy = resident->is_updated ? resident->bytes : 0;
            if (s->seen_at[*index] != s->n_stretches) {
                stretch->resident_bytes += resident->bytes + copy;
                stretch->update_ns += NS_PER_CROSSING_BYTE * copy;
            }
            s->seen_at[*index] = s->n_stretches;
            if (resident->last == stretch->end) {
                stretch->resident_bytes -= copy;
                stretch->update_ns -= resident->first >= stretch->first ? NS_PER_CROSSING_BYTE * copy : 0;
            }
        }
    }
}

static Load load_of(const Row *row, const Stretch *stretch) {
    double crossing = row->pieces[stretch->first].live_bytes +
                      (stretch->end < row->n_pieces ? row->pieces[stretch->end].live_bytes : 0);
    return (Load){row->micro_batches * (stretch->ns + NS_PER_CROSSING_BYTE * crossing) + stretch->update_ns,
                  stretch->resident_bytes, stretch->kept_bytes + stretch->passing_bytes};
}

static double badness(const Row *row, Load load, unsigned stage, Aim aim) {
    double bytes =
        load.resident_bytes + MIN(row->n_stages - stage, row->micro_batches) * load.bytes_per_batch;
    if (aim == EVEN_TIME && bytes > row->room[stage])
        return INFINITY;
    double x = aim == EVEN_TIME ? load.ns : bytes / MAX(row->room[stage], 1);
    x *= x;
    x *= x;
    return x * x;
}

/* Whether there is a cut. */
static bool search(Search *s, Aim aim) {
    const Row *row = s->row;
    size_t width = s->n_places;
    for (size_t i = 0; i < (row->n_stages + 1) * width; i++)
        s->least[i] = i ? INFINITY : 0;
    for (size_t from = 0; from + 1 < width; from++) {
        Stretch stretch = begin_stretch(s, s->places[from]);
        for (size_t to = from + 1; to < width; to++) {
            grow_to(s, &stretch, s->places[to]);
            Load load = load_of(row, &stretch);
            for (unsigned stage = 0; stage < row->n_stages; stage++) {
                double sum = s->least[stage * width + from] + badness(row, load, stage, aim);
                if (sum < s->least[(stage + 1) * width + to]) {
                    s->least[(stage + 1) * width + to] = sum;
                    s->came_from[(stage + 1) * width + to] = from;
                }
            }
        }
    }
    return isfinite(s->least[(row->n_stages + 1) * width - 1]);
}

/* Of too many, each run of neighbours gives the one where least is live. */
static void list_places(Search *s) {
    const Piece *pieces = s->row->pieces;
    size_t count = 0;
    for (size_t i = 1; i < s->row->n_pieces; i++)
        count += pieces[i].may_begin;
    size_t run = MAX(CEIL_DIV(count, MOST_PLACES), 1);
    s->n_places = 1;
    for (size_t i = 1, seen = 0; i < s->row->n_pieces; i++) {
        if (!pieces[i].may_begin)
            continue;
        if (seen++ % run == 0)
            s->places[s->n_places++] = i;
        else if (pieces[i].live_bytes < pieces[s->places[s->n_places - 1]].live_bytes)
            s->places[s->n_places - 1] = i;
    }
    s->places[s->n_places++] = s->row->n_pieces;
}

WeftStatus balance_stages(const Row *row, size_t firsts[], Load loads[], WeftError *error) {
    SCOPED_ARENA(scratch);
    size_t cells = (size_t)(row->n_stages + 1) * (MOST_PLACES + 2);
    Search s = {.row = row,
                .places = ARENA_NEW(&scratch, size_t, MOST_PLACES + 2),
                .seen_at = ARENA_NEW(&scratch, size_t, row->residents.count + 1),
                .least = ARENA_NEW(&scratch, double, cells),
                .came_from = ARENA_NEW(&scratch, size_t, cells)};
    if (!s.places || !s.seen_at || !s.least || !s.came_from)
        return arena_error(&scratch, error);
    list_places(&s);
    if (!search(&s, EVEN_TIME) && !search(&s, EVEN_MEMORY))
        return error_set(error, WEFT_INVALID, "the model can be cut into at most %zu stage%s, not %u",
                         s.n_places - 1, s.n_places == 2 ? "" : "s", row->n_stages);
    for (size_t stage = row->n_stages, to = s.n_places - 1; stage-- > 0;) {
        size_t from = s.came_from[(stage + 1) * s.n_places + to];
        Stretch stretch = begin_stretch(&s, firsts[stage] = s.places[from]);
        grow_to(&s, &stretch, s.places[to]);
        loads[stage] = load_of(row, &stretch);
        to = from;
    }
    return WEFT_OK;
}
