/* Joins each run of one weight's small operators into a WeightUpdate, which reads and writes every tensor
 * once. With optimization off, each gets a WeightUpdate of its own. */
#include "ops/update/updates.h"
#include "compile/passes.h"
#include "compile/training.h"
#include "ops/collective/crossing.h"

enum { MOST_SPARSE_ROWS = 1 << 15 }; /* each tile looks through all of their indices */

typedef struct {
    Node *nodes[MOST_MEMBERS];
    int count;
} Group;

/* ---- Grouping ---- */

static bool is_own(const Node *node) {
    return same_text(node->domain, DOMAIN_WEFT);
}

static const Recipe *recipe_of(const Node *node) {
    const Recipe *recipe = recipes;
    while (recipe->type && !node_is(node, recipe->type))
        recipe++;
    return recipe->type ? recipe : NULL;
}

static bool is_fusable(const Node *node) {
    const Recipe *recipe = node->placement.role == ROLE_OPTIMIZER ? recipe_of(node) : NULL;
    if (!recipe || is_own(node))
        return recipe;
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] &&
            value_elements(node->in[i]) != (recipe->tensors >> i & 1 ? value_elements(node->out[0]) : 1))
            return false;
    return value_elements(node->out[0]) > 1 && !value_is_constant(node->out[0]);
}

static bool is_member(const Group *group, const Node *node) {
    for (int i = 0; i < group->count; i++)
        if (group->nodes[i] == node)
            return true;
    return false;
}

/* Whether any input but those in the mask comes from the group. */
static bool reads_group(const Group *group, const Node *node, uint32_t spared) {
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && !(i < 32 && spared >> i & 1) && is_member(group, node->in[i]->producer))
            return true;
    return false;
}

static bool may_join(const Group *group, const Node *node) {
    const Node *first = group->nodes[0];
    return group->count < MOST_MEMBERS && node->tags.updated == first->tags.updated &&
           node->tags.is_on_shards == first->tags.is_on_shards && /* replicas share the scalar steps */
           value_elements(node->out[0]) == value_elements(first->out[0]) &&
           node->placement.once_per_update == first->placement.once_per_update &&
           !reads_group(group, node, recipe_of(node)->tensors);
}

static bool is_read_outside(const Group *group, const Value *value) {
    EACH_USE (use, value)
        if (!is_member(group, use->node))
            return true;
    return value->n_results;
}

/* ---- From a group to a pass ---- */

typedef struct {
    const Group *group;
    UpdatePass *pass;
    Value *sources[MOST_REGISTERS]; /* what each register holds at first; NULL for a temporary */
    Value *inputs[MOST_OPERANDS];
    int n_inputs, n_overwritten, n_fresh;
} Fusion;

static int add_input(Fusion *f, Value *value) {
    f->inputs[f->n_inputs] = value;
    return f->n_inputs++;
}

static int add_register(Fusion *f, Value *source) {
    f->sources[f->pass->n_registers] = source;
    f->pass->registers[f->pass->n_registers] = (struct Place){ABSENT, ABSENT};
    return f->pass->n_registers++;
}

static int register_of(Fusion *f, Value *value) {
    for (int i = 0; i < f->pass->n_members; i++)
        if (f->group->nodes[i] == value->producer)
            return f->pass->members[i].out;
    for (int i = 0; i < f->pass->n_registers; i++)
        if (f->sources[i] == value)
            return i;
    return add_register(f, value);
}

static void add_member(Fusion *f, const Node *node) {
    const Recipe *recipe = recipe_of(node);
    struct Member *member = &f->pass->members[f->pass->n_members];
    member->recipe = (int32_t)(recipe - recipes);
    for (size_t i = 0; i < COUNT(recipe->attributes) && recipe->attributes[i]; i++)
        member->attribute[i] = is_own(node) ? (double)attr_int(node, recipe->attributes[i], 0)
                                            : attr_float(node, recipe->attributes[i], 1);
    for (int i = 0; i < MOST_MEMBER_INPUTS; i++) {
        Value *input = node_input(node, i);
        member->in[i] = !input                     ? ABSENT
                        : recipe->tensors >> i & 1 ? register_of(f, input)
                                                   : add_input(f, input);
    }
    member->out = node->op->overwrites ? member->in[0] : add_register(f, NULL);
    struct Place *place = &f->pass->registers[member->out];
    if (node->op->overwrites && place->output == ABSENT) {
        f->inputs[f->n_overwritten] = f->sources[member->out];
        place->input = place->output = (int16_t)f->n_overwritten++;
    } else if (!node->op->overwrites && is_read_outside(f->group, node->out[0])) {
        f->pass->fresh_types[f->n_fresh] = node->out[0]->type;
        place->output = (int16_t)(MOST_OVERWRITTEN + f->n_fresh++);
    }
    f->pass->n_members++;
}

/* The gradient of an embedding table need never exist whole. */
static const Node *scatter_of_rows(const Fusion *f, const Value *gradient) {
    const Node *scatter = producer_if(gradient, "ScatterSum");
    for (int i = 0; scatter && i < f->pass->n_registers; i++)
        if (f->sources[i] && f->sources[i]->type != WEFT_FLOAT32)
            return NULL;
    return scatter && attr_int(scatter, "kind", 0) == 0 && attr_int(scatter, "axis", 0) == 0 &&
                   value_elements(scatter->in[1]) <= MOST_SPARSE_ROWS && !is_read_outside(f->group, gradient)
               ? scatter
               : NULL;
}

static void place_sources(Fusion *f, bool may_be_sparse) {
    UpdatePass *pass = f->pass;
    for (int i = 0; i < pass->n_registers; i++) {
        if (!f->sources[i] || pass->registers[i].input != ABSENT)
            continue;
        const Node *scatter =
            may_be_sparse && pass->sparse_register == ABSENT ? scatter_of_rows(f, f->sources[i]) : NULL;
        pass->registers[i].input = add_input(f, scatter ? scatter->in[0] : f->sources[i]);
        if (scatter) {
            pass->sparse_register = i;
            pass->sparse_indices = add_input(f, scatter->in[1]);
            pass->table_rows = scatter->out[0]->shape.dims[0];
            pass->width = shape_product(&scatter->out[0]->shape, 1, scatter->out[0]->shape.rank);
        }
    }
}

static void replace_group(Compilation *c, const Group *group) {
    Builder *b = &c->builder;
    Fusion f = {group, BUILD_NEW(b, UpdatePass, 1), .n_inputs = MOST_OVERWRITTEN};
    if (!f.pass)
        return;
    Node *last = group->nodes[group->count - 1];
    f.pass->sparse_register = ABSENT;
    for (int i = 0; i < group->count; i++)
        add_member(&f, group->nodes[i]);
    place_sources(&f, c->options->optimize);

    Value *out[MOST_OVERWRITTEN + MOST_FRESH];
    builder_replace(b, last);
    build_many(b, "WeightUpdate", (Values){f.inputs, f.n_inputs},
               ATTRS(bytes_attr("pass", f.pass, sizeof *f.pass),
                     ints_attr("shape", shape_dims(&last->out[0]->shape))),
               MOST_OVERWRITTEN + f.n_fresh, out);
    for (int i = group->count - 1; i >= 0 && !build_failed(b); i--) {
        int output = (int)f.pass->registers[f.pass->members[i].out].output;
        if (output != ABSENT)
            value_replace(c->graph, group->nodes[i]->out[0], out[output]);
        graph_remove(c->graph, group->nodes[i]);
    }
}

static void close_group(Compilation *c, Group *group) {
    bool needs_kernel = false;
    for (int i = 0; i < group->count; i++)
        needs_kernel |= is_own(group->nodes[i]);
    if (needs_kernel)
        replace_group(c, group);
    group->count = 0;
}

/* A group runs where its last member stood, so it ends at any other node that could tell the difference. */
void fuse_updates(Compilation *c) {
    if (!has_optimizer(c->options))
        return;
    Group group = {0};
    EACH_NODE (node, c->graph) {
        bool joins = is_fusable(node);
        if (group.count &&
            (joins ? !c->options->optimize || !may_join(&group, node)
                   : node->op->overwrites || exchange_of(node) || reads_group(&group, node, 0)))
            close_group(c, &group);
        if (joins)
            group.nodes[group.count++] = node;
    }
    close_group(c, &group);
}
