/* The ai.graphcore operators that only make a tensor or hand one on. */
#include "ops/math/elementwise.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

/* ---- Init: zeros that are made anew in every run, because others may then write over them ---- */

/* PopART's DataType, which is not numbered as ONNX's. */
static const WeftType init_types[] = {
    WEFT_UINT8,   WEFT_INT8,     WEFT_FLOAT8_E4M3FNUZ, WEFT_FLOAT8_E5M2FNUZ, WEFT_UINT16,     WEFT_INT16,
    WEFT_INT32,   WEFT_INT64,    WEFT_UINT32,          WEFT_UINT64,          WEFT_BOOL,       WEFT_FLOAT32,
    WEFT_FLOAT16, WEFT_BFLOAT16, WEFT_FLOAT64,         WEFT_COMPLEX64,       WEFT_COMPLEX128,
};

static void init_infer(Builder *b, Node *node) {
    int64_t type = attr_int(node, "data_type", -1), how = attr_int(node, "init_type", 0);
    if (build_require(b, type >= 0 && type < (int64_t)COUNT(init_types),
                      "data_type %" PRId64 " is no type of number", type) &&
        build_require(b, how == 0 || how == 1, "unknown init_type %" PRId64, how))
        set_output(node, 0, init_types[type], checked_shape(b, attr_ints(node, "shape")));
}

enum { INIT_TILE_BYTES = 1 << 17 };

static void init_tile(const Tile *tile) {
    Range bytes = tile_range(tile->index, INIT_TILE_BYTES, *(const size_t *)tile->args);
    memset((char *)tile->out[0] + bytes.first, 0, bytes.end - bytes.first);
}

static WeftStatus init_lower(Lowering *l, const Node *node) {
    size_t bytes = value_bytes(node->out[0]);
    return emit(l, (Task){init_tile, CEIL_DIV(bytes, INIT_TILE_BYTES), ARGS(bytes)});
}

/* ---- Composites ---- */

static void zeros_expand(Builder *b, const Node *node, Value *out[]) {
    WeftType type = attr_type(b, node, "dtype", WEFT_FLOAT32, TYPES_TENSOR);
    out[0] = op_expand(b, constant(b, type, SCALAR_SHAPE, zero_element(type)),
                       checked_shape(b, attr_ints(node, "shape")));
}

static void zeros_like_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_expand(b, zero_like(b, node->in[0]), node->in[0]->shape);
}

static void reshape_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_binary(b, "Reshape", node->in[0], constant_ints(b, attr_ints(node, "shape")));
}

static void identity_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = op_unary(b, "Identity", node->in[0]);
}

static void all_reduce_expand(Builder *b, const Node *node, Value *out[]) {
    if (attr_int(node, "__collectiveOperator", 0))
        build_unsupported(b, "can only add");
    if (!build_require(b, node->n_out == node->n_in && attr_ints(node, "ipus").count == node->n_in,
                       "needs as many outputs and ipus as inputs"))
        return;
    Value *sum = build(b, "Sum", node_inputs(node), NO_ATTRS);
    for (int i = 0; i < node->n_out; i++)
        out[i] = op_unary(b, "Identity", sum);
}

static void code_load_expand(Builder *b, const Node *node, Value *out[]) {
    if (node->n_out)
        build_fail(b, "has no output");
}

const OpDef graphcore_ops[] = {
    {"Init", DOMAIN_GRAPHCORE, .since = 1,
     .attributes = "shape:ints data_type:i tensor_type:i init_type:i batch_axis:i", .infer = init_infer,
     .lower = init_lower, .varies = true, .repeats = true},
    {"Zeros", DOMAIN_GRAPHCORE, .since = 1, .attributes = "shape:ints dtype:i", .expand = zeros_expand},
    {"ZerosLike", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .types = TYPES_TENSOR,
     .expand = zeros_like_expand, .no_grad = INPUT_BIT(0)},
    {"Reshape", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .attributes = "shape:ints",
     .expand = reshape_expand},
    {"Nop", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .expand = identity_expand},
    {"TensorRemap", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1, 2}, .attributes = "remap_type:i",
     .expand = identity_expand, .no_grad = INPUT_BIT(1)},
    {"AutoLossScaleProxy", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .expand = identity_expand},
    /* The library never prints. An anchor shows the tensor. */
    {"PrintTensor", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1},
     .attributes = "print_gradient:i title:s summariseThreshold:i edgeItems:i maxLineWidth:i digits:i "
                   "floatFormat:i separator:i openBracket:i closeBracket:i",
     .expand = identity_expand},
    {"AllReduce", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1, MANY}, .outputs = MANY, .types = TYPES_NUMBER,
     .attributes = "ipus:ints", .expand = all_reduce_expand},
    {"RemoteCodeLoad", DOMAIN_GRAPHCORE, .since = 1, .attributes = "graphId:s destinationCodeMemoryType:i",
     .expand = code_load_expand},
    {0},
};
