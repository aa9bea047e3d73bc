/* Replicated tensor sharding. The nodes of a weight's update are built again on shards:
 *
 *     w               = AllGather(RemoteLoad(Init))
 *     AllReduce(g)    = AllGather(ReduceScatter(g))
 *     f(AllGather(x)) = AllGather(f(x))               for the optimizer's element-wise f
 *     sum(AllGather(x)) = AllReduce(sum(x))
 *
 * Each old value thus becomes the gather of a shard, and the gathers that nothing reads are dropped. */
#include "compile/passes.h"
#include "compile/program.h"
#include "compile/spreading.h"
#include "ir/formulas.h"
#include "ops/collective/collective.h"
#include "ops/transfer/remote.h"

typedef struct {
    Builder *b;
    const Shape *shape; /* of the whole tensor */
    WeftReplicaGrouping domain, groups;
} Sharder;

static Value *gather(const Sharder *s, Value *shard) {
    Collective how = {.op = OPERATOR_LOCAL, s->domain, .alike = s->groups};
    return op_collective(s->b, "ReplicatedAllGather", shard, how, s->shape);
}

/* The shard that `whole` has been gathered from, or NULL. */
static Value *gathered_shard(const Value *whole) {
    const Node *node = producer_if(whole, "ReplicatedAllGather");
    return node && node->tags.is_on_shards ? node->in[0] : NULL;
}

static Value *shard_of(const Sharder *s, Value *whole) {
    Collective cut = {.op = OPERATOR_LOCAL, s->domain};
    Value *shard = gathered_shard(whole);
    return shard ? shard : op_collective(s->b, "ReplicatedReduceScatter", whole, cut, NULL);
}

/* ---- Variables ---- */

static Sharder sharder_for(Builder *b, const Spread *spread) {
    return (Sharder){b, &spread->whole->shape, spread->domain, spread->groups};
}

static bool is_sharded(const Value *value) {
    return value && value->variable && value->variable->is_sharded;
}

static void load_shards(Builder *b, Value *whole, Node *first_reader) {
    const Spread *spread = whole->variable->spread;
    Sharder s = sharder_for(b, spread);
    builder_append(b, ROLE_TRANSFER);
    b->before = first_reader;
    b->name = whole->variable->name;
    b->tags.is_on_shards = true;
    Value *gathered = gather(&s, op_remote_load(b, spread->held));
    if (!build_failed(b))
        value_replace(b->graph, whole, gathered);
}

static void load_all_shards(Builder *b) {
    EACH_NODE (node, b->graph)
        for (int i = 0; i < node->n_in; i++)
            if (is_sharded(node->in[i]))
                load_shards(b, node->in[i], node);
    EACH (result, b->graph->results)
        if (is_sharded(result->value))
            load_shards(b, result->value, NULL);
}

static Value *last_update(Value *value) {
    EACH_USE (use, value)
        if (use->index == 0 && use->node->op->overwrites)
            return last_update(use->node->out[0]);
    return value;
}

/* ---- Updates ---- */

typedef struct {
    Sharder sharder;
    Value *source; /* the variable that is updated, or NULL if it is sharded itself */
    Value *shard;  /* before the update */
} Updated;

typedef ARRAY(Updated) UpdatedList;

/* A domain that is smaller than the group reduces within itself first, and then across. */
static Value *scatter_gradient(const Sharder *s, const Node *node) {
    Collective how = *collective_of(node);
    bool is_one_step = weft_grouping_equal(how.grouping, s->domain);
    if (!is_one_step && how.grouping.size < how.grouping.replicas)
        return build_fail(s->b, "the sharding domain does not fit the groups of the gradient");
    how.grouping = s->domain;
    Value *shard = op_collective(s->b, "ReplicatedReduceScatter", node->in[0], how, NULL);
    if (is_one_step || build_failed(s->b) ||
        weft_grouping_transpose(s->domain, &how.grouping, &s->b->error) != WEFT_OK)
        return shard;
    return op_collective(s->b, "ReplicatedAllReduce", shard, how, NULL);
}

/* The padding of the last shards is zero, and adds nothing. */
static Value *sum_over_shards(const Sharder *s, const Node *node) {
    Value *part = op_reduce_all(s->b, node->type, shard_of(s, node->in[0]));
    Collective how = {.op = OPERATOR_ADD, s->domain, .alike = s->groups};
    Value *sum = op_collective(s->b, "ReplicatedAllReduceInplace", part, how, NULL);
    return node->out[0]->shape.rank ? op_reshape(s->b, sum, node->out[0]->shape) : sum;
}

static Value *map_shards(const Sharder *s, const Node *node, UpdatedList *updated) {
    Builder *b = s->b;
    Value **in = BUILD_NEW(b, Value *, (size_t)node->n_in), *out = NULL;
    if (!in)
        return build_nothing(b);
    for (int i = 0; i < node->n_in; i++)
        in[i] = node->in[i] && shape_equal(&node->in[i]->shape, s->shape) ? shard_of(s, node->in[i])
                                                                          : node->in[i];
    Value *source = node->op->overwrites && node->in[0]->variable ? node->in[0] : NULL;
    if (source || (node->op->overwrites && producer_if(in[0], "RemoteLoadInplace")))
        build_check_memory(b, ARRAY_PUSH(b->graph->arena, updated, (Updated){*s, source, in[0]}));
    b->name = arena_printf(b->graph->arena, "%s (shard)", node->name);
    build_check_memory(b, b->name);
    build_like(b, node, (Values){in, node->n_in}, &out);
    return out;
}

/* Accumulators stay whole, since each replica sums its own micro batches. */
static bool updates_accumulator(const Node *node) {
    const Value *root = node->op->overwrites ? node->in[0] : NULL;
    while (root && root->producer && root->producer->op->overwrites)
        root = root->producer->in[0];
    return root && root->variable && !root->variable->spread && root->variable->copy_of_replica;
}

static void shard_node(const Sharder *s, Node *node, UpdatedList *updated) {
    Builder *b = s->b;
    bool gives_whole = shape_equal(&node->out[0]->shape, s->shape);
    bool sums = !gives_whole && node->n_in && node->in[0] && shape_equal(&node->in[0]->shape, s->shape);
    if ((!gives_whole && !sums) || updates_accumulator(node))
        return;
    builder_replace(b, node);
    b->tags.is_on_shards = true;
    Value *replacement = sums                  ? sum_over_shards(s, node)
                         : collective_of(node) ? gather(s, scatter_gradient(s, node))
                                               : gather(s, map_shards(s, node, updated));
    if (build_failed(b))
        return;
    value_replace(b->graph, node->out[0], replacement);
    graph_remove(b->graph, node);
}

static void store_shard(Builder *b, const Updated *updated) {
    Value *last = last_update(updated->shard);
    builder_replace(b, last->producer);
    b->before = last->producer->next;
    if (updated->source)
        op_binary(b, "CopyVarUpdate", updated->source, gather(&updated->sharder, last));
    else
        op_remote_store(b, updated->shard->producer, last);
}

void shard_updates(Compilation *c) {
    Builder *b = &c->builder;
    const WeftSharding *sharding = &c->options->replicas.sharding;
    if (!sharding->weights && !sharding->state)
        return;
    load_all_shards(b);
    UpdatedList updated = {0};
    for (Node *node = c->graph->first; node && !build_failed(b); node = node_following(node)) {
        const Variable *weight = node->tags.updated;
        if (!weight)
            continue;
        Sharder s = {b, &weight->shape, .groups = variable_groups(weight, (unsigned)b->replicas)};
        if (sharding_domain(c->options, weight, &s.domain, &b->error) == WEFT_OK && s.domain.size > 1)
            shard_node(&s, node, &updated);
    }
    for (size_t i = 0; i < updated.count && !build_failed(b); i++)
        store_shard(b, &updated.items[i]);
}
