/* The collective operators: attributes, shapes and gradients. */
#include "ops/collective/collective.h"

#include "ir/formulas.h"
#include "ir/variables/spread.h"
#include <limits.h>

#define OPERATOR "__collectiveOperator"
#define COMM_GROUP "__collectiveCommGroup"
#define GROUPING "__collectiveReplicaGrouping"
#define ALIKE "__alikeGrouping"
#define GATHERED_SHAPE "__gatheredShape"

static bool are_counts(Ints list, int length) {
    for (int i = 0; i < list.count; i++)
        if (list.items[i] < 0 || list.items[i] > INT_MAX)
            return false;
    return list.count == length;
}

static WeftStatus read_triple(Ints list, const char *name, unsigned replicas, WeftReplicaGrouping *out,
                              WeftError *error) {
    if (!are_counts(list, 3))
        return error_set(error, WEFT_INVALID, "%s takes the number of replicas, a stride and a size", name);
    if (list.items[0] != replicas)
        return error_set(error, WEFT_INVALID, "%s is for %d replicas, but there are %u", name,
                         (int)list.items[0], replicas);
    return weft_grouping_make(replicas, (unsigned)list.items[1], (unsigned)list.items[2], out, error);
}

static WeftStatus read_grouping(const Node *node, unsigned replicas, WeftReplicaGrouping *out,
                                WeftError *error) {
    Ints pair = attr_ints(node, COMM_GROUP), triple = attr_ints(node, GROUPING);
    if (pair.count && triple.count)
        return error_set(error, WEFT_INVALID, "it has both " COMM_GROUP " and " GROUPING);
    if (triple.count)
        return read_triple(triple, GROUPING, replicas, out, error);
    if (pair.count && (!are_counts(pair, 2) || pair.items[0] > WEFT_GROUP_ORTHOGONAL))
        return error_set(error, WEFT_INVALID, COMM_GROUP " takes a type (0, 1 or 2) and a size");
    WeftCommGroup group = {0};
    if (pair.count)
        group = (WeftCommGroup){(unsigned)pair.items[0], (unsigned)pair.items[1]};
    return weft_comm_group_grouping(group, replicas, out, error);
}

static WeftStatus read_collective(const Node *node, unsigned replicas, Collective *out, WeftError *error) {
    Pattern pattern = *(const Pattern *)node->op->data;
    int64_t op = pattern == ALL_GATHER ? OPERATOR_LOCAL : attr_int(node, OPERATOR, OPERATOR_ADD);
    if (op < 0 || op > OPERATOR_LOCAL)
        return error_set(error, WEFT_INVALID, "no collective operator has the number %lld", (long long)op);
    *out = (Collective){pattern, (Operator)op, .alike = each_alone(replicas)};
    if (has_attr(node, ALIKE))
        TRY(read_triple(attr_ints(node, ALIKE), ALIKE, replicas, &out->alike, error));
    return read_grouping(node, replicas, &out->grouping, error);
}

/* A gather restores the shape that sharding gave it, or that its scatter was asked to remember. */
static Shape gathered_shape(Builder *b, const Node *node, int64_t members) {
    const Node *scatter = producer_if(node->in[0], "ReplicatedReduceScatter");
    int64_t slice = value_elements(node->in[0]);
    if (!build_require(b, slice <= INT64_MAX / members, "the gathered tensor is too large"))
        return SCALAR_SHAPE;
    Shape shape = SHAPE(members * slice);
    if (has_attr(node, GATHERED_SHAPE))
        shape = checked_shape(b, attr_ints(node, GATHERED_SHAPE));
    else if (scatter && attr_int(scatter, "__replicatedTensorSharding", 0))
        shape = scatter->in[0]->shape;
    (void)build_require(b, CEIL_DIV(shape_elements(&shape), members) == slice,
                        "%lld slices of %lld elements do not make %s", (long long)members, (long long)slice,
                        shape_text(&shape).text);
    return shape;
}

static void collective_infer(Builder *b, Node *node) {
    Collective *how = node->params = BUILD_NEW(b, Collective, 1);
    WeftError error;
    if (!how)
        return;
    if (read_collective(node, (unsigned)MAX(b->replicas, 1), how, &error) != WEFT_OK) {
        build_fail(b, "%s", error.message);
        return;
    }
    const Value *x = node->in[0];
    int64_t members = how->grouping.size;
    set_output(node, 0, x->type,
               how->pattern == ALL_REDUCE       ? x->shape
               : how->pattern == REDUCE_SCATTER ? SHAPE(CEIL_DIV(value_elements(x), members))
                                                : gathered_shape(b, node, members));
}

const Collective *collective_of(const Node *node) {
    return node && node->op->infer == collective_infer ? node->params : NULL;
}

Value *op_collective(Builder *b, const char *type, Value *x, Collective how, const Shape *shape) {
    const int64_t grouping[] = {how.grouping.replicas, how.grouping.stride, how.grouping.size};
    const int64_t alike[] = {how.alike.replicas, how.alike.stride, how.alike.size};
    Attr attrs[4] = {int_attr(OPERATOR, how.op), ints_attr(GROUPING, (Ints){grouping, 3})};
    int count = 2;
    if (how.alike.size > 1)
        attrs[count++] = ints_attr(ALIKE, (Ints){alike, 3});
    if (shape)
        attrs[count++] = ints_attr(GATHERED_SHAPE, shape_dims(shape));
    Role role = b->placement.role;
    b->placement.role = ROLE_COLLECTIVE;
    x = build(b, type, INPUTS(x), (Attrs){attrs, count});
    b->placement.role = role;
    return x;
}

/* A variable must keep the outcome. Any other tensor gives up its bytes when nothing else needs them. */
static void in_place_expand(Builder *b, const Node *node, Value *out[]) {
    const Value *root = node->in[0];
    while (root->producer && root->producer->op->overwrites)
        root = root->producer->in[0];
    if (root->variable)
        out[0] = op_binary(b, "CopyVarUpdate", node->in[0],
                           build(b, "ReplicatedAllReduce", INPUTS(node->in[0]), node->attrs));
}

/* Sums and means have their adjoints. A gather and a local scatter undo each other, and so do their
 * gradients: that is right where the members go on to compute the same thing from the gathered tensor. */
static Value *collective_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Collective how = *collective_of(node);
    const Shape *shape = &node->in[0]->shape;
    how.alike = each_alone(how.grouping.replicas);
    if (how.op > OPERATOR_MEAN && how.op != OPERATOR_LOCAL)
        return build_unsupported(b, "only the collective operators Add, Mean and Local have a gradient");
    if (how.pattern == ALL_REDUCE)
        return op_collective(b, "ReplicatedAllReduce", dy[0], how, NULL);
    if (how.pattern == ALL_GATHER)
        return op_reshape(b, op_collective(b, "ReplicatedReduceScatter", dy[0], how, NULL), *shape);
    Value *slice = how.op == OPERATOR_MEAN ? op_times(b, dy[0], 1.0 / how.grouping.size) : dy[0];
    return op_collective(b, "ReplicatedAllGather", slice, how, shape);
}

#define COLLECTIVE(pattern)                                                                                  \
    .domain = DOMAIN_GRAPHCORE, .since = 1, .types = TYPES_NUMBER | TYPE_BIT(WEFT_BOOL),                     \
    .infer = collective_infer, .lower = lower_in_process, .grad = collective_grad,                           \
    .data = &(const Pattern){pattern}, .no_grad = INPUT_BIT(1), .spans_replicas = true

const OpDef collective_ops[] = {
    {"ReplicatedAllReduce", COLLECTIVE(ALL_REDUCE), .inputs = {1}},
    {"ReplicatedAllReduceInplace", COLLECTIVE(ALL_REDUCE), .inputs = {1}, .expand = in_place_expand},
    {"ReplicatedReduceScatter", COLLECTIVE(REDUCE_SCATTER), .inputs = {1, 2}},
    {"ReplicatedAllGather", COLLECTIVE(ALL_GATHER), .inputs = {1, 2}},
    {0},
};

Value *over_replicas(Builder *b, Value *x, const Value *variable, OverReplicas how) {
    unsigned replicas = (unsigned)b->replicas;
    Collective collective = {.op = how == OVER_MEAN ? OPERATOR_MEAN : OPERATOR_ADD,
                             variable && variable->variable ? variable_groups(variable->variable, replicas)
                                                            : all_together(replicas)};
    return collective.grouping.size > 1 ? op_collective(b, "ReplicatedAllReduce", x, collective, NULL) : x;
}
