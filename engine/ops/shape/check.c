/* Operators that stop a run: Abort, and the checks that expansions and losses put on their inputs. */
#include "ir/axes.h"
#include "ir/numbers.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

typedef struct {
    size_t count;
    int64_t low, high;
    const char *what;
} WithinArgs;

static void within_tile(const Tile *tile) {
    const WithinArgs *args = tile->args;
    const int64_t *x = tile->in[0];
    int64_t *y = tile->out[0];
    Range range = tile_range(tile->index, items_per_tile(1), args->count);
    for (size_t i = range.first; i < range.end; i++) {
        if (x[i] < args->low || x[i] > args->high) {
            tile_fail(tile, "%s is %" PRId64 ", outside %" PRId64 " .. %" PRId64, args->what, x[i], args->low,
                      args->high);
            return;
        }
        y[i] = x[i];
    }
}

static WeftStatus within_lower(Lowering *l, const Node *node) {
    WithinArgs args = {value_elements(node->in[0]), attr_int(node, "low", 0), attr_int(node, "high", 0),
                       attr_text(node, "what", "")};
    return emit(l, (Task){within_tile, CEIL_DIV(args.count, items_per_tile(1)), ARGS(args),
                          .may_reuse = INPUT_BIT(0)});
}

Value *op_within(Builder *b, Value *integers, int64_t low, int64_t high, const char *what) {
    if (!type_in(integers->type, TYPES_INTEGER))
        return build_fail(b, "%s cannot be of type %s", what, weft_type_name(integers->type));
    return build(b, "Within", INPUTS(op_cast(b, integers, WEFT_INT64)),
                 ATTRS(int_attr("low", low), int_attr("high", high), text_attr("what", what)));
}

typedef struct {
    size_t count;
    WeftType type;
    const char *rule;
} RequireArgs;

static void require_tile(const Tile *tile) {
    const RequireArgs *args = tile->args;
    const bool *holds = tile->in[1];
    Range range = tile_range(tile->index, items_per_tile(1), args->count);
    for (size_t i = range.first; i < range.end; i++) {
        if (!holds[i]) {
            tile_fail(tile, "%s, but one is %g", args->rule, load_double(args->type, tile->in[0], i));
            return;
        }
    }
    size_t size = weft_type_size(args->type), offset = range.first * size;
    memmove((char *)tile->out[0] + offset, (const char *)tile->in[0] + offset,
            (range.end - range.first) * size);
}

static void require_infer(Builder *b, Node *node) {
    const Value *x = node->in[0], *holds = node->in[1];
    if (build_require(
            b, type_is_numeric(x->type) && holds->type == WEFT_BOOL && shape_equal(&x->shape, &holds->shape),
            "it needs numbers, and a bool for each"))
        infer_like_input(b, node);
}

static WeftStatus require_lower(Lowering *l, const Node *node) {
    RequireArgs args = {value_elements(node->in[0]), node->in[0]->type, attr_text(node, "rule", "")};
    return emit(l, (Task){require_tile, CEIL_DIV(args.count, items_per_tile(1)), ARGS(args),
                          .may_reuse = INPUT_BIT(0)});
}

Value *op_require(Builder *b, Value *x, Value *holds, const char *rule) {
    return build(b, "Require", INPUTS(x, holds), ATTRS(text_attr("rule", rule)));
}

static void abort_infer(Builder *b, Node *node) {
    const Value *condition = node_input(node, 0);
    if (node->n_out)
        build_fail(b, "has no output");
    else if (condition && (value_elements(condition) != 1 || !type_is_numeric(condition->type)))
        build_fail(b, "the condition must be one number");
}

static void abort_tile(const Tile *tile) {
    WeftType type = *(const WeftType *)tile->args;
    if (type == WEFT_UNDEFINED || load_double(type, tile->in[0], 0) != 0)
        tile_fail(tile, "the model has stopped the run");
}

static WeftStatus abort_lower(Lowering *l, const Node *node) {
    WeftType type = node_input(node, 0) ? node->in[0]->type : WEFT_UNDEFINED;
    return emit(l, (Task){abort_tile, 1, ARGS(type)});
}

const OpDef check_ops[] = {
    {"Within", DOMAIN_WEFT, .since = 1, .inputs = {1}, .attributes = "low:i high:i what:s",
     .infer = infer_like_input, .lower = within_lower, .carry_axis = carry_any_axis},
    {"Require", DOMAIN_WEFT, .since = 1, .inputs = {2}, .attributes = "rule:s", .infer = require_infer,
     .lower = require_lower, .carry_axis = carry_broadcast},
    {"Abort", DOMAIN_GRAPHCORE, .since = 1, .inputs = {0, 1}, .infer = abort_infer, .lower = abort_lower,
     .varies = true, .has_effect = true},
    {0},
};
