#include "compile/memory/slices.h"

#include "compile/memory/memory.h"
#include "ir/formulas.h"
#include "ops/transfer/transfers.h"

void sliced_free(Sliced *s) {
    arena_free(&s->arena);
}

Value *unviewed(Value *value) {
    while (value->producer && value->producer->op->is_view && !value->data)
        value = value->producer->in[0];
    return value;
}

static bool has_room(Sliced *s, bool allocated) {
    if (!allocated && !build_failed(s->b))
        arena_error(&s->arena, &s->b->error);
    return !build_failed(s->b);
}

static bool is_cut(Cutting cutting, int input) {
    return input == FIRST_OUTPUT ? cutting.cuts_outputs : input < 32 && cutting.inputs & INPUT_BIT(input);
}

/* ---- Which nodes ---- */

static bool take_in(Sliced *s, Node *node, int input) {
    EACH (member, s->members)
        if (member->node == node)
            return is_cut(member->cutting, input);
    const Slicing *slicing = slicing_of(node);
    Member member = {node};
    return slicing && slicing->plan(node, input, s->rows, &member.cutting) && is_cut(member.cutting, input) &&
           has_room(s, ARRAY_PUSH(&s->arena, &s->members, member));
}

static bool take_in_readers(Sliced *s, const Value *value) {
    EACH_USE (use, value) {
        Node *node = use->node;
        if (!(node->op->is_view ? !use->index && take_in_readers(s, node->out[0])
                                : take_in(s, node, use->index)))
            return false;
    }
    return !value->n_results;
}

static bool take_in_all(Sliced *s, Value *value) {
    if (map_find(&s->asked, hash_pointer(value)) ||
        !has_room(s, map_store(&s->arena, &s->asked, hash_pointer(value), value)))
        return false;
    size_t before = s->members.count;
    bool is_made = value->kind == VALUE_TEMPORARY && !value->producer->op->overwrites;
    if ((value->variable || (is_made && take_in(s, value->producer, FIRST_OUTPUT))) &&
        take_in_readers(s, value))
        return true;
    s->members.count = before;
    return false;
}

static void spread(Sliced *s) {
    for (size_t next = 0; next < s->members.count; next++) {
        Member member = s->members.items[next];
        const Node *node = member.node;
        s->has_update |= node->op->overwrites != 0;
        s->has_sum |= !member.cutting.cuts_outputs;
        for (int i = 0; i < node->n_in + node->n_out; i++) {
            if (!is_cut(member.cutting, i < node->n_in ? i : FIRST_OUTPUT))
                continue;
            Value *value = i < node->n_in ? unviewed(node->in[i]) : node->out[i - node->n_in];
            s->largest_bytes = MAX(s->largest_bytes, value_bytes(value));
            if (value_bytes(value) >= s->least_bytes)
                take_in_all(s, value);
        }
    }
}

bool cut_value(Sliced *s, Value *value) {
    if (s->rows < 2 || !take_in_all(s, value) || !s->members.count)
        return false;
    spread(s);
    return true;
}

bool cut_node(Sliced *s, Node *node, int input) {
    if (s->rows < 2 || !take_in(s, node, input))
        return false;
    spread(s);
    return true;
}

/* Kernels work in blocks of up to 64 rows, and batches are mostly powers of two. Slices that cut through no
 * block waste no lanes, and keep the order of more sums. */
int64_t rows_within(const Sliced *s, size_t bytes) {
    enum { BLOCK = 64 };
    int64_t most = MAX((int64_t)(bytes / MAX(s->largest_bytes / (size_t)s->rows, 1)), 1);
    if (most >= s->rows)
        return s->rows;
    most = most >= BLOCK ? most / BLOCK * BLOCK : INT64_C(1) << (63 - __builtin_clzll((uint64_t)most));
    int64_t even = CEIL_DIV(s->rows, CEIL_DIV(s->rows, most));
    return most >= BLOCK ? ROUND_UP(even, BLOCK) : even;
}

/* ---- Building ---- */

typedef struct {
    Sliced *s;
    int64_t rows_per_slice;
    int n_slices;
    Map parts; /* the slices of each output that is cut */
} Slicer;

static Slice slice_at(const Slicer *r, int index) {
    int64_t first = index * r->rows_per_slice;
    return (Slice){first, MIN(r->rows_per_slice, r->s->rows - first), r->s->rows, r->rows_per_slice};
}

static Part part_for(const Value *value, Slice slice) {
    return (Part){value->type, shape_of_slice(value->shape, slice),
                  value_bytes(value) / (size_t)slice.rows * (size_t)slice.first};
}

/* A slice of a frozen weight is a weight of its own, which is read, packed and streamed without the rest. */
static Value *stored_part(Builder *b, const Value *whole, Part part) {
    Stored *stored = BUILD_NEW(b, Stored, 1);
    if (!stored)
        return build_nothing(b);
    *stored = *whole->stored;
    stored->shape = part.shape;
    stored->offset += part.first_byte;
    stored->data = stored->data ? (const char *)stored->data + part.first_byte : NULL;
    Value *value = constant_stored(b, stored);
    if (!value->data) /* the same in every plan */
        value->key = hash_word(hash_word(whole->key, part.first_byte), value_bytes(value));
    return value;
}

static Value *slice_of(Slicer *r, Value *value, int index) {
    Builder *b = r->s->b;
    Part part = part_for(value, slice_at(r, index));
    Value *whole = unviewed(value), **parts = map_find(&r->parts, hash_pointer(whole));
    if (parts)
        return shape_equal(&parts[index]->shape, &part.shape) ? parts[index]
                                                              : op_reshape(b, parts[index], part.shape);
    return value_is_constant(whole) && whole->stored ? stored_part(b, whole, part)
                                                     : op_window(b, whole, part);
}

typedef struct {
    Member member;
    Value **wholes; /* the latest value of each input */
    Value **parts;  /* the slices of one output after another's */
    Value **out;    /* what replaces each output; NULL for one that nothing reads */
    bool starts_run;
} Work;

static bool start_work(Slicer *r, Work *w) {
    Arena *arena = &r->s->arena;
    const Node *node = w->member.node;
    w->wholes = arena_copy(arena, node->in, (size_t)node->n_in * sizeof *w->wholes);
    w->parts = ARENA_NEW(arena, Value *, (size_t)node->n_out * (size_t)r->n_slices);
    w->out = ARENA_NEW(arena, Value *, (size_t)node->n_out);
    bool is_allocated = w->wholes && w->parts && w->out;
    for (int i = __builtin_popcount(node->op->overwrites); w->member.cutting.cuts_outputs && i < node->n_out;
         i++)
        is_allocated = is_allocated && map_store(arena, &r->parts, hash_pointer(node->out[i]),
                                                 w->parts + (ptrdiff_t)i * r->n_slices);
    return has_room(r->s, is_allocated);
}

static void build_one_slice(Slicer *r, Work *w, int index) {
    Builder *b = r->s->b;
    const Node *node = w->member.node;
    Value **in = BUILD_NEW(b, Value *, (size_t)(node->n_in + node->n_out));
    for (int i = 0; in && i < node->n_in; i++)
        in[i] = is_cut(w->member.cutting, i) ? slice_of(r, w->wholes[i], index) : w->wholes[i];
    if (build_failed(b))
        return;
    Value **out = in + node->n_in;
    SliceCall call = {
        node, w->member.cutting, slice_at(r, index), {in, node->n_in}, index ? w->parts[index - 1] : NULL};
    slicing_of(node)->build(b, &call, out);
    for (int i = 0; i < node->n_out; i++)
        w->parts[i * r->n_slices + index] = out[i];
    for (int i = 0; i < node->n_in && !build_failed(b); i++) {
        const Value *old = node->in[i] ? updated_output(node, i) : NULL;
        if (old)
            w->wholes[i] = w->out[old->output_index] =
                op_rejoin(b, out[old->output_index],
                          (Part){old->type, old->shape, part_for(old, call.slice).first_byte});
    }
}

/* It is left dead if only members read it. */
static Value *join_cut_output(Builder *b, const Value *old, Values parts) {
    Value **flat = BUILD_NEW(b, Value *, (size_t)parts.count);
    for (int i = 0; flat && i < parts.count; i++)
        flat[i] = op_reshape(b, parts.items[i], SHAPE(value_elements(parts.items[i])));
    return flat ? op_reshape(b, op_concat(b, (Values){flat, parts.count}, 0), old->shape) : NULL;
}

static void join_outputs(Slicer *r, Work *w) {
    Builder *b = r->s->b;
    Node *node = w->member.node;
    builder_replace(b, node);
    if (w->member.cutting.cuts_outputs) {
        for (int i = 0; i < node->n_out; i++)
            if (!w->out[i] && value_is_used(node->out[i]))
                w->out[i] = join_cut_output(b, node->out[i],
                                            (Values){w->parts + (ptrdiff_t)i * r->n_slices, r->n_slices});
    } else if (slicing_of(node)->join) {
        slicing_of(node)->join(b, node, w->member.cutting, (Values){w->parts, r->n_slices}, w->out);
    } else {
        w->out[0] = w->parts[r->n_slices - 1];
    }
}

/* A run is members through all of which one slice can pass before the next begins. It ends before one that
 * waits for a whole output of the run, or that must wait for all readers of what it overwrites. Nor does it
 * pass a node with an effect, such as the end of a pipeline's section. */
static bool list_runs(Sliced *s, Work works[]) {
    Map members = {0};
    EACH (member, s->members)
        has_room(s, map_store(&s->arena, &members, hash_pointer(member->node), member));
    /* By value: the run whose slices it has, or the negative of one whose whole outputs it depends on. */
    int *runs = ARENA_NEW(&s->arena, int, (size_t)s->b->graph->n_values), run = 1;
    if (!has_room(s, runs))
        return false;
    Work *next = works;
    bool has_ended = false;
    for (const Node *node = s->b->graph->first; next < works + s->members.count; node = node->next) {
        const Member *member = map_find(&members, hash_pointer(node));
        bool waits = false;
        has_ended |= !member && node->op->has_effect;
        for (int i = 0; i < node->n_in; i++) {
            int its = node->in[i] ? runs[unviewed(node->in[i])->id] : 0;
            waits |= its == -run || (its == run && !(member && is_cut(member->cutting, i)));
        }
        if (member) {
            *next = (Work){*member, .starts_run = waits || has_ended || node->op->overwrites};
            has_ended = false;
            run += next++->starts_run;
        }
        for (int i = 0; i < node->n_out && (member || waits); i++)
            runs[node->out[i]->id] = member && member->cutting.cuts_outputs ? run : -run;
    }
    return true;
}

/* Listed a slice at a time, they need no search to be run so. */
static void build_run(Slicer *r, Work *first, Work *end) {
    Builder *b = r->s->b;
    int first_id = b->graph->n_nodes;
    for (int index = 0; index < r->n_slices; index++) {
        for (Work *w = first; w < end && (index || start_work(r, w)) && !build_failed(b); w++) {
            builder_replace(b, w->member.node);
            b->before = first->member.node;
            build_one_slice(r, w, index);
        }
    }
    position_new_nodes(first->member.node, first_id);
    for (Work *w = first; w < end && !build_failed(b); w++)
        join_outputs(r, w);
}

void build_slices(Sliced *s, int64_t rows_per_slice) {
    Slicer r = {s, rows_per_slice, (int)CEIL_DIV(s->rows, rows_per_slice)};
    Work *works = ARENA_NEW(&s->arena, Work, s->members.count);
    if (r.n_slices < 2 || !has_room(s, works))
        return;
    works[0].member = s->members.items[0];
    if (s->members.count > 1 && !list_runs(s, works))
        return;
    Work *end = works + s->members.count;
    for (Work *first = works, *next = works + 1; first < end; next++) {
        if (next == end || next->starts_run) {
            build_run(&r, first, next);
            first = next;
        }
    }
    for (Work *w = works; w < end && !build_failed(s->b); w++) {
        for (int i = 0; i < w->member.node->n_out; i++)
            if (w->out[i])
                value_replace(s->b->graph, w->member.node->out[i], w->out[i]);
        graph_remove(s->b->graph, w->member.node);
    }
}
