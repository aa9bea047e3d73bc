/* The shapes of a model that has no data. weft binds shapes to numbers, so the names of free axes are found
 * by binding several times, with sizes that tell the dimensions apart, and seeing how each axis follows. */
#include "inspect/describe.h"
#include "inspect/formulas.h"
#include "inspect/snapshot.h"
#include "runtime/request.h"
#include <inttypes.h>

enum { SMALLEST = PROBES, MOST_TIED = 5 };

/* No column is a line through another. Times 32 they suit strides, and stay within 512 positions. */
static const int64_t probe_sizes[PROBES][MOST_FREE] = {
    {2, 3, 5, 7, 11, 13, 9, 4},
    {3, 7, 4, 13, 5, 2, 8, 11},
    {5, 4, 9, 3, 2, 11, 14, 7},
    {4, 11, 2, 5, 7, 6, 3, 15},
};
static const int64_t scales[] = {32, 2};

/* A relation that a model needs among its free dimensions, but does not declare. */
typedef struct {
    enum { NOT_TIED, TIED_BY_AXIS, TIED_TO_ONE, TIED_TO_SUM } kind;
    int dim, first, second;
} Tie;

typedef struct {
    Arena arena;
    Graph *graph; /* as far as it came */
    const Node *faulty;
    WeftError outcome;
} Binding;

typedef struct {
    const WeftModel *model;
    const WeftDimension *fixed;
    size_t n_fixed;
    WeftRequest *request;
    FreeDimension dims[MOST_FREE];
    int axes[MOST_FREE]; /* where each first appears */
    int n_dims;
    bool has_too_many;
    Binding bindings[PROBES + 1];
} Prober;

/* ---- Binding ---- */

static int64_t fixed_size(const Prober *p, const WeftPort *port, int axis) {
    for (size_t i = 0; port->dim_names[axis] && i < p->n_fixed; i++)
        if (same_text(p->fixed[i].name, port->dim_names[axis]))
            return p->fixed[i].size;
    return port->shape.dims[axis];
}

/* Axes without a name count as one if they are at the same place. NULL if it is not listed. */
static FreeDimension *dimension_of(Prober *p, const WeftPort *port, int axis) {
    const char *name = port->dim_names[axis];
    for (int i = 0; i < p->n_dims; i++)
        if (name ? same_text(p->dims[i].name, name) : !p->dims[i].name && p->axes[i] == axis)
            return &p->dims[i];
    return NULL;
}

static bool is_fed(const WeftPort *port) {
    return !port->has_default && !port->is_sequence && port->shape.rank >= 0;
}

static void list_dimensions(Prober *p) {
    EACH (port, p->model->inputs)
        for (int axis = 0; is_fed(port) && axis < port->shape.rank; axis++) {
            if (fixed_size(p, port, axis) >= 0 || dimension_of(p, port, axis))
                continue;
            if ((p->has_too_many = p->n_dims == MOST_FREE))
                return;
            p->axes[p->n_dims] = axis;
            p->dims[p->n_dims++] = (FreeDimension){port->dim_names[axis], .sizes[SMALLEST] = 1};
        }
}

static WeftStatus feed(Prober *p, int probe, WeftError *error) {
    EACH (port, p->model->inputs) {
        WeftTensor tensor = {port->type, port->shape};
        for (int axis = 0; axis < port->shape.rank; axis++) {
            const FreeDimension *dim = dimension_of(p, port, axis);
            int64_t size = fixed_size(p, port, axis);
            tensor.shape.dims[axis] = size >= 0 ? size : dim ? dim->sizes[probe] : 1;
        }
        if (is_fed(port))
            TRY(weft_request_set_input(p->request, port->name, &tensor, error));
    }
    return WEFT_OK;
}

/* Binding names a node's outputs once it has succeeded, and blames it by its label. */
static const Node *find_faulty(const Prober *p, const Binding *binding) {
    SCOPED_ARENA(scratch);
    const Node *owner = NULL; /* of a body, whose own nodes are then blamed */
    EACH_NODE (node, p->model->graph) {
        const Value *output = node_output(node, 0);
        if (!output || graph_find(binding->graph, output->name))
            continue;
        const char *blame = arena_printf(&scratch, "node '%.200s' (%s)", node_label(node), node->type);
        if (blame && strstr(binding->outcome.message, blame))
            return node;
        owner = !owner && has_bodies(node) ? node : owner;
    }
    return owner;
}

static WeftStatus ignore(StageObserver *observer, const Graph *graph, Stage stage, const char *pass,
                         WeftError *error) {
    return WEFT_OK;
}

static const Binding *bind_probe(Prober *p, int probe) {
    Binding *b = &p->bindings[probe];
    arena_free(&b->arena);
    b->graph = NULL;
    WeftStatus status = feed(p, probe, &b->outcome);
    if (status == WEFT_OK)
        status = request_trace_stages(p->request, &(StageObserver){ignore, STAGE_BOUND}, &b->arena, &b->graph,
                                      &b->outcome);
    b->outcome.status = status;
    b->faulty = status != WEFT_OK && b->graph ? find_faulty(p, b) : NULL;
    return b;
}

/* ---- Probing ---- */

static int64_t size_in(const Prober *p, Tie tie, int dim, int probe, int64_t scale) {
    if (tie.kind == TIED_TO_SUM && dim == tie.dim)
        return size_in(p, tie, tie.first, probe, scale) + size_in(p, tie, tie.second, probe, scale);
    if (probe == SMALLEST || (tie.kind == TIED_TO_ONE && dim == tie.dim))
        return 1;
    return scale * probe_sizes[probe][tie.kind == TIED_BY_AXIS ? p->axes[dim] % MOST_FREE : dim];
}

/* Whether every probe binds: wholly, or up to `faulty` if that is given. */
static bool try_tie(Prober *p, Tie tie, const Node *faulty) {
    for (const int64_t *scale = scales; scale < scales + COUNT(scales); scale++) {
        for (int dim = 0; dim < p->n_dims; dim++)
            for (int probe = 0; probe <= PROBES; probe++)
                p->dims[dim].sizes[probe] = size_in(p, tie, dim, probe, *scale);
        int done = 0;
        while (done < PROBES && bind_probe(p, done)->faulty == faulty &&
               (faulty || p->bindings[done].outcome.status == WEFT_OK))
            done++;
        if (done == PROBES)
            return true;
    }
    return false;
}

/* A mask may be as long as a cache and the new tokens together, and a batch may really have to be 1. */
static bool try_ties(Prober *p) {
    if (try_tie(p, (Tie){NOT_TIED}, NULL))
        return true;
    for (int dim = 0; dim < p->n_dims && p->n_dims <= MOST_TIED; dim++)
        for (int first = 0; first < p->n_dims; first++)
            for (int second = 0; second < first; second++)
                if (dim != first && dim != second && try_tie(p, (Tie){TIED_TO_SUM, dim, first, second}, NULL))
                    return true;
    if (p->n_dims > 1 && try_tie(p, (Tie){TIED_BY_AXIS}, NULL))
        return true;
    for (int dim = 0; dim < p->n_dims && p->n_dims > 1; dim++)
        if (try_tie(p, (Tie){TIED_TO_ONE, dim}, NULL))
            return true;
    return false;
}

/* Leaves the smallest case bound too. False if no probes tell anything. */
static bool probe_dimensions(Prober *p) {
    bool can_probe = p->n_dims && !p->has_too_many, is_probed = can_probe && try_ties(p);
    for (int dim = 0; !is_probed && dim < p->n_dims; dim++)
        p->dims[dim].sizes[SMALLEST] = 1;
    const Node *faulty = bind_probe(p, SMALLEST)->faulty;
    return is_probed || (can_probe && faulty && try_tie(p, (Tie){NOT_TIED}, faulty));
}

/* ---- Naming axes ---- */

static const char *const *declared_names(const Prober *p, const Value *value) {
    EACH (port, p->model->inputs)
        if (value->kind == VALUE_INPUT && same_text(port->name, value->name))
            return port->dim_names;
    return NULL;
}

static const char *type_text_of(const Prober *p, Arena *arena, const Value *value,
                                const Value *const bound[]) {
    Shape shape = bound[0]->shape;
    const char *names[MAX_RANK] = {0}, *const *declared = declared_names(p, value);
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t lengths[PROBES + 1];
        bool varies = false;
        for (int probe = 0; probe <= PROBES; probe++) {
            lengths[probe] = bound[probe] ? bound[probe]->shape.dims[axis] : -1;
            varies |= bound[probe] && lengths[probe] != lengths[0];
        }
        if (varies) {
            shape.dims[axis] = -1;
            names[axis] = declared ? declared[axis] : find_formula(arena, p->dims, p->n_dims, lengths);
        }
    }
    return describe_type(arena, bound[0]->type, &shape, names);
}

/* A shape that the graph computes, such as that for a Reshape, has formulas too. NULL if it is the same
 * throughout. */
static const char *literal_of(const Prober *p, Arena *arena, const Value *const bound[]) {
    const char *first = describe_literal(arena, bound[0]), *text = "";
    bool varies = false, is_comparable = bound[0]->type == WEFT_INT64;
    for (int probe = 1; first && probe <= PROBES && bound[probe]; probe++) {
        const char *other = describe_literal(arena, bound[probe]);
        varies |= !same_text(first, other);
        is_comparable &= *first && other && *other && bound[probe]->data &&
                         shape_equal(&bound[0]->shape, &bound[probe]->shape);
    }
    if (!varies || !is_comparable || !bound[0]->data)
        return varies ? "" : NULL;
    for (int64_t i = 0; text && i < value_elements(bound[0]); i++) {
        int64_t numbers[PROBES + 1];
        bool is_fixed = true;
        for (int probe = 0; probe <= PROBES; probe++) {
            numbers[probe] = bound[probe] ? ((const int64_t *)bound[probe]->data)[i] : -1;
            is_fixed &= !bound[probe] || numbers[probe] == numbers[0];
        }
        const char *element = is_fixed ? arena_printf(arena, "%" PRId64, numbers[0])
                                       : find_formula(arena, p->dims, p->n_dims, numbers);
        text = element ? arena_printf(arena, "%s%s%s", text, i ? ", " : "", element) : NULL;
    }
    return text && bound[0]->shape.rank ? arena_printf(arena, "[%s]", text) : text;
}

static FreeTexts texts_of(const Prober *p, Arena *arena, const Value *value) {
    const Value *bound[PROBES + 1];
    for (int probe = 0; probe <= PROBES; probe++) {
        const Graph *graph = p->bindings[probe].graph;
        bound[probe] = graph && value->name ? graph_find(graph, value->name) : NULL;
        if (probe < PROBES && !bound[probe])
            return (FreeTexts){0};
        if (bound[probe] && bound[probe]->shape.rank != bound[0]->shape.rank)
            bound[probe] = NULL; /* a Squeeze without axes */
        if (probe < PROBES && !bound[probe])
            return (FreeTexts){describe_type(arena, bound[0]->type, &(Shape){.rank = -1}, NULL), ""};
    }
    return (FreeTexts){type_text_of(p, arena, value, bound), literal_of(p, arena, bound)};
}

static const FreeTexts *name_axes(const Prober *p, Arena *arena) {
    Numbering numbering;
    FreeTexts *texts = ARENA_NEW(arena, FreeTexts, p->model->graph->n_values);
    if (!texts || !number_values(arena, p->model->graph, &numbering))
        return NULL;
    EACH (value, numbering.values)
        texts[(*value)->id] = texts_of(p, arena, *value);
    return texts;
}

static WeftStatus take_snapshot(Prober *p, const WeftGraph **out, WeftError *obstacle, WeftError *error) {
    SCOPED_ARENA(scratch);
    list_dimensions(p);
    bool is_probed = probe_dimensions(p);
    const Binding *smallest = &p->bindings[SMALLEST];
    bool is_sound = smallest->outcome.status == WEFT_OK || (is_probed && !p->bindings[0].faulty);
    Subject subject = {
        .model = p->model,
        .graph = p->model->graph,
        .stage = "imported",
        .bound = smallest->graph,
        .free_texts = is_probed ? name_axes(p, &scratch) : NULL,
        .faulty = is_sound || smallest->outcome.status != WEFT_INVALID ? NULL : smallest->faulty,
        .fault = smallest->outcome.message,
    };
    if (!is_sound)
        error_copy(obstacle, &smallest->outcome);
    return scratch.refused ? arena_error(&scratch, error) : snapshot_take(&subject, out, error);
}

WeftStatus weft_model_shaped_graph(const WeftModel *model, const WeftDimension *fixed, size_t n_fixed,
                                   const WeftGraph **out, WeftError *obstacle, WeftError *error) {
    *out = NULL;
    if (obstacle)
        obstacle->status = WEFT_OK;
    WeftOptions *options;
    WeftProgram *program = NULL;
    Prober p = {model, fixed, n_fixed};
    TRY(weft_options_new(&options, error));
    weft_options_set_threads(options, 1);
    bool is_compiled = weft_compile(model, options, &program, obstacle) == WEFT_OK &&
                       weft_request_new(program, &p.request, obstacle) == WEFT_OK;
    WeftStatus status =
        is_compiled ? take_snapshot(&p, out, obstacle, error) : weft_model_graph(model, out, error);
    for (int probe = 0; probe <= PROBES; probe++)
        arena_free(&p.bindings[probe].arena);
    weft_request_free(p.request);
    weft_program_free(program);
    weft_options_free(options);
    return status;
}
