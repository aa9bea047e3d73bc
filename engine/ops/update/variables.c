/* Overwriting a variable with a tensor. */
#include "ir/formulas.h"
#include "ir/lowering/lower.h"
#include "ops/collective/collective.h"

enum { BYTES_PER_TILE = 1 << 16 };

static void copy_infer(Builder *b, Node *node) {
    const Value *variable = node->in[0], *contents = node->in[1];
    if (build_require(b, !value_is_constant(variable) && variable->kind != VALUE_INPUT,
                      "only a variable can be overwritten") &&
        build_require(b, contents->type == variable->type && shape_equal(&contents->shape, &variable->shape),
                      "the new contents are %s%s, but the variable is %s%s", weft_type_name(contents->type),
                      shape_text(&contents->shape).text, weft_type_name(variable->type),
                      shape_text(&variable->shape).text))
        infer_like_input(b, node);
}

static void copy_tile(const Tile *tile) {
    Range range = tile_range(tile->index, BYTES_PER_TILE, *(const size_t *)tile->args);
    memmove((char *)tile->out[0] + range.first, (const char *)tile->in[1] + range.first,
            range.end - range.first);
}

static WeftStatus copy_lower(Lowering *l, const Node *node) {
    size_t bytes = value_bytes(node->in[0]);
    return emit(l, (Task){copy_tile, CEIL_DIV(bytes, BYTES_PER_TILE), ARGS(bytes)});
}

/* (running statistic, its next value). It changes only while training, and to the mean of the replicas'. */
static void write_statistic_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_cast(b, node->in[1], node->in[0]->type);
    if (has_optimizer(b->options))
        out[0] = op_binary(b, "CopyVarUpdate", node->in[0], over_replicas(b, out[0], node->in[0], OVER_MEAN));
}

const OpDef variable_ops[] = {
    {"CopyVarUpdate", DOMAIN_GRAPHCORE, .since = 1, .inputs = {2},
     .types = TYPES_NUMBER | TYPE_BIT(WEFT_BOOL), .infer = copy_infer, .lower = copy_lower,
     .overwrites = INPUT_BIT(0), .no_grad = INPUT_BIT(0) | INPUT_BIT(1)},
    {"WriteStatistic", DOMAIN_WEFT, .inputs = {2}, .expand = write_statistic_expand},
    {0},
};
