#include "train/pieces.h"

#include "compile/distribute/stages.h"
#include "compile/lower/tasks.h"
#include "ir/numbers.h"
#include <stdlib.h>

/* ---- Listing ---- */

typedef int Mark(const Node *node); /* negative if it has none */

static int stage_mark(const Node *node) {
    return (int)attr_int(node, "__pipeline_stage", -1);
}

static int virtual_graph_mark(const Node *node) {
    return node->placement.virtual_graph - 1;
}

static int by_number(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

/* Fills `marks` with those that there are, each once and in order. */
static size_t list_marks(const Graph *model, Mark *mark_of, int marks[]) {
    size_t count = 0, distinct = 0;
    EACH_NODE (node, model)
        if (mark_of(node) >= 0)
            marks[count++] = mark_of(node);
    qsort(marks, count, sizeof *marks, by_number);
    for (size_t i = 0; i < count; i++)
        if (!distinct || marks[i] != marks[distinct - 1])
            marks[distinct++] = marks[i];
    return distinct;
}

static bool place_with_bodies(Staging *staging, const Node *node, size_t piece) {
    bool has_room =
        map_store(&staging->arena, &staging->place_of_node, node_key(node), &staging->stage_of_piece[piece]);
    for (const Attr *attr = node->attrs.items; attr < node->attrs.items + node->attrs.count; attr++)
        if (attr->kind == ATTR_GRAPH)
            EACH_NODE (inner, attr->graph)
                has_room = has_room && place_with_bodies(staging, inner, piece);
    return has_room;
}

/* A node without a mark goes with the latest of its inputs. */
static WeftStatus find_marked_piece(const Staging *staging, const Node *node, int mark, const int marks[],
                                    size_t *piece, WeftError *error) {
    const int *own = bsearch(&mark, marks, staging->n_pieces, sizeof *marks, by_number);
    *piece = own ? (size_t)(own - marks) : 0;
    for (int i = 0; i < node->n_in; i++) {
        const Node *producer = node->in[i] ? node->in[i]->producer : NULL;
        const unsigned *its = producer ? map_find(&staging->place_of_node, node_key(producer)) : NULL;
        if (its && own && *its > *piece && producer->n_in)
            return node_blame(node,
                              error_set(error, WEFT_INVALID,
                                        "it is in stage %d, but reads '%.200s' of stage %d", mark,
                                        node->in[i]->name, marks[*its]),
                              error);
        if (its && !own)
            *piece = MAX(*piece, *its);
    }
    return WEFT_OK;
}

/* As in PopART, virtual graphs stand in for stages. Here they must be as many as were asked for. */
WeftStatus list_pieces(Staging *staging, const Graph *model, bool *is_marked, WeftError *error) {
    int *marks = ARENA_NEW(&staging->arena, int, (size_t)model->n_nodes + 1);
    staging->stage_of_piece = ARENA_NEW(&staging->arena, unsigned, (size_t)model->n_nodes + 1);
    if (!marks || !staging->stage_of_piece)
        return arena_error(&staging->arena, error);
    Mark *mark_of = list_marks(model, stage_mark, marks)                             ? stage_mark
                    : list_marks(model, virtual_graph_mark, marks) == staging->count ? virtual_graph_mark
                                                                                     : NULL;
    *is_marked = mark_of;
    staging->n_pieces = mark_of ? list_marks(model, mark_of, marks) : 1; /* which is a built-in loss's */
    if (mark_of && staging->n_pieces < staging->count)
        return error_set(error, WEFT_INVALID, "the model marks %zu stage%s (__pipeline_stage), fewer than %u",
                         staging->n_pieces, staging->n_pieces == 1 ? "" : "s", staging->count);
    for (int i = 0; i <= model->n_nodes; i++)
        staging->stage_of_piece[i] = (unsigned)i;
    EACH_NODE (node, model) {
        size_t piece = 0;
        if (mark_of)
            TRY(find_marked_piece(staging, node, mark_of(node), marks, &piece, error));
        else
            piece = staging->n_pieces++ - 1;
        if (!place_with_bodies(staging, node, piece))
            return arena_error(&staging->arena, error);
    }
    return WEFT_OK;
}

/* ---- What is live between them, before fusions hide it ---- */

typedef struct {
    StageObserver observer;
    Row *row;
    bool is_marked;
    int *barriers; /* how many reasons against a cut begin before each piece, less those that end */
} Onlooker;

static void forbid(const Onlooker *o, int first, int last) {
    o->barriers[first + 1]++;
    o->barriers[last + 1]--;
}

static void find_readers(const Value *value, int *first, int *last) {
    EACH_USE (use, value) {
        int piece = stage_of(use->node);
        *first = piece == NO_STAGE ? *first : MIN(*first, piece);
        *last = MAX(*last, piece);
    }
}

/* A running statistic stays with all its readers, and so does what is no tensor of numbers. */
static void note_node(const Onlooker *o, const Node *node) {
    Piece *pieces = o->row->pieces;
    int own = stage_of(node), first = own, last = own;
    pieces[own].may_begin |= !node->op->is_view;
    if (node->op->overwrites && node->in[0] && node->in[0]->variable) {
        find_readers(node->in[0], &first, &last);
        forbid(o, first, last);
    }
    for (int i = 0; i < node->n_out; i++) {
        const Value *value = node->out[i];
        first = last = own;
        find_readers(value, &first, &last);
        if (!type_is_numeric(value->type))
            forbid(o, own, last);
        pieces[own + 1].live_bytes += (double)value_bytes(value);
        pieces[last + 1].live_bytes -= (double)value_bytes(value);
    }
}

static WeftStatus see_forward_pass(StageObserver *observer, const Graph *graph, Stage stage, const char *pass,
                                   WeftError *error) {
    const Onlooker *o = (const Onlooker *)observer;
    if (stage != STAGE_SIMPLIFIED || pass)
        return WEFT_OK;
    EACH_NODE (node, graph)
        if (stage_of(node) != NO_STAGE)
            note_node(o, node);
    bool follows_work = false;
    for (size_t i = 0; i < o->row->n_pieces; i++) {
        Piece *piece = &o->row->pieces[i];
        bool works = piece->may_begin;
        piece[1].live_bytes += piece->live_bytes;
        o->barriers[i + 1] += o->barriers[i];
        piece->may_begin = o->is_marked || (works && follows_work && !o->barriers[i]);
        follows_work |= works;
    }
    return WEFT_OK;
}

/* ---- What their tasks cost ---- */

typedef struct {
    Row *row;
    Arena *arena;
    const TaskList *list;
    size_t *seen; /* by region: its resident plus 1, or for one of the arena 1 once it counts as kept */
} Meter;

static bool add_resident(const Meter *m, const Region *region, size_t index) {
    Row *row = m->row;
    if (!m->seen[region->id]) {
        Resident like = {(double)region->bytes, index, index, region->kind == REGION_VARIABLE};
        if (!ARRAY_PUSH(m->arena, &row->residents, like))
            return false;
        m->seen[region->id] = row->residents.count;
    }
    size_t number = m->seen[region->id] - 1;
    Resident *resident = &row->residents.items[number];
    resident->first = MIN(resident->first, index);
    resident->last = MAX(resident->last, index);
    EACH (known, row->pieces[index].residents)
        if (*known == number)
            return true;
    return ARRAY_PUSH(m->arena, &row->pieces[index].residents, number);
}

static void add_if_kept(const Meter *m, const Slot *slot, const Node *reader) {
    const Region *region = slot_region(slot);
    int writer = slot->contents->writer;
    const Node *maker = writer < 0 ? NULL : m->list->tasks.items[writer].node;
    if (m->seen[region->id] || stage_of(maker) == NO_STAGE || maker->placement.role != ROLE_FORWARD ||
        reader->placement.role != ROLE_BACKWARD)
        return;
    m->seen[region->id] = 1;
    m->row->pieces[stage_of(maker)].kept_bytes += (double)region->bytes;
}

static bool add_task(const Meter *m, WeftTaskId id) {
    const LoweredTask *lowered = &m->list->tasks.items[id];
    const Task *task = &lowered->task;
    if (stage_of(lowered->node) == NO_STAGE)
        return true;
    size_t index = (size_t)stage_of(lowered->node);
    Piece *piece = &m->row->pieces[index];
    *(lowered->node->placement.once_per_update ? &piece->update_ns : &piece->ns) +=
        (double)weft_task_graph_task(m->list->task_graph, id)->cost;
    double passing = 0;
    for (int i = 0; i < task->in.count + task->out.count; i++) {
        const Slot *slot = i < task->in.count ? task->in.items[i] : task->out.items[i - task->in.count];
        const Region *region = slot ? slot_region(slot) : NULL;
        if (region && (region->kind == REGION_VARIABLE || region->kind == REGION_CONSTANT) &&
            !add_resident(m, region, index))
            return false;
        if (region && region->kind == REGION_ARENA) {
            passing += (double)slot->bytes;
            add_if_kept(m, slot, lowered->node);
        }
    }
    piece->passing_bytes = MAX(piece->passing_bytes, passing);
    return true;
}

/* The gathering of a sharded weight, say, counts for the first piece that reads it. */
static void adopt_free_nodes(Graph *graph) {
    EACH_NODE_REVERSED (node, graph) {
        int first = INT32_MAX, last = NO_STAGE;
        for (int i = 0; i < node->n_out && !node->placement.pipeline_stage; i++)
            find_readers(node->out[i], &first, &last);
        if (last != NO_STAGE)
            node->placement.pipeline_stage = first + 1;
    }
}

static WeftStatus add_tasks(const TaskList *list, Arena *arena, Row *row, WeftError *error) {
    Meter meter = {row, arena, list, ARENA_NEW(arena, size_t, list->regions.count + 1)};
    bool has_room = meter.seen;
    for (WeftTaskId id = 0; has_room && id < list->tasks.count; id++)
        has_room = add_task(&meter, id);
    return has_room ? WEFT_OK : arena_error(arena, error);
}

WeftStatus measure_pieces(WeftRequest *request, bool is_marked, Arena *arena, Row *row, WeftError *error) {
    const WeftProgram *program = request_program(request);
    row->n_pieces = program->options.replicas.staging->n_pieces;
    row->pieces = ARENA_NEW(arena, Piece, row->n_pieces + 1);
    Onlooker onlooker = {
        {see_forward_pass, STAGE_CHAINED}, row, is_marked, ARENA_NEW(arena, int, row->n_pieces + 1)};
    if (!row->pieces || !onlooker.barriers)
        return arena_error(arena, error);
    Graph *graph;
    TRY(request_trace_stages(request, &onlooker.observer, arena, &graph, error));
    adopt_free_nodes(graph);
    TaskList list = {0};
    Lowering lowering = {program->options.isa, &program->options, .n_replicas = program->replicas,
                         .error = error, .arena = arena};
    WeftStatus status = lower_graph(&lowering, graph, &list);
    if (status == WEFT_OK)
        status = add_tasks(&list, arena, row, error);
    weft_task_graph_free(list.task_graph);
    return status;
}
