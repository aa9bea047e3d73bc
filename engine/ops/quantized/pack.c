/* Pack and Unpack. Along an axis, each group of codes is the digits of one number, and the numbers follow one
 * another in a stream of bits, lowest first. */
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"

typedef struct {
    uint64_t radix, group_size, group_bits;
    size_t word_size;
    int axis;
    Lines codes;
    size_t words; /* in a line */
} Packing;

static Packing *read_packing(Builder *b, Node *node, WeftType word_type, Shape *codes, int64_t count) {
    int64_t bits = attr_int(node, "bits", 0), radix = attr_int(node, "radix", 0),
            group_size = attr_int(node, "group_size", 0);
    if (bits >= 1 && bits <= 8 && !radix && !group_size) {
        radix = 1 << bits;
        group_size = 1;
    } else if (bits || radix < 2 || radix > 256 || group_size < 1) {
        build_fail(b, "it needs either 'bits' from 1 to 8, or a 'radix' from 2 to 256 and a 'group_size'");
    }
    int64_t numbers = 1;
    for (int64_t i = 0; i < group_size && !build_failed(b); i++)
        if (__builtin_mul_overflow(numbers, radix, &numbers))
            build_fail(b, "a group of %lld codes does not fit in 63 bits", (long long)group_size);
    int axis = checked_axis(b, attr_int(node, "axis", -1), codes->rank);
    codes->dims[axis] = node->n_in > 1 ? count : codes->dims[axis];
    *codes = checked_shape(b, shape_dims(codes));
    Packing *p = node->params = BUILD_NEW(b, Packing, 1);
    if (build_failed(b))
        return NULL;
    *p = (Packing){
        .radix = radix,
        .group_size = group_size,
        .group_bits = 64 - __builtin_clzll(numbers - 1),
        .word_size = weft_type_size(word_type),
        .axis = axis,
        .codes = lines_along(codes, axis),
    };
    p->words = CEIL_DIV(CEIL_DIV(p->codes.length, p->group_size) * p->group_bits, 8 * p->word_size);
    return p;
}

#define TYPES_WORD (TYPE_BIT(WEFT_UINT8) | TYPE_BIT(WEFT_UINT32))

static void pack_infer(Builder *b, Node *node) {
    WeftType type = attr_type(b, node, "output_type", WEFT_UINT8, TYPES_WORD);
    Shape shape = node->in[0]->shape;
    const Packing *p = read_packing(b, node, type, &shape, 0);
    if (!p)
        return;
    shape.dims[p->axis] = (int64_t)p->words;
    set_output(node, 0, type, shape);
}

static void unpack_infer(Builder *b, Node *node) {
    Value *x = node->in[0];
    Shape shape = x->shape;
    const Packing *p = read_packing(b, node, x->type, &shape, known_int(b, node->in[1], 0));
    if (p &&
        build_require(b, (int64_t)p->words == value_dim(x, p->axis), "%zu codes take %zu words, not %lld",
                      p->codes.length, p->words, (long long)value_dim(x, p->axis)))
        set_output(node, 0, WEFT_UINT8, shape);
}

static size_t code_offset(const Packing *p, size_t line, size_t code) {
    return (line / p->codes.inner * p->codes.length + code) * p->codes.inner + line % p->codes.inner;
}

/* Words are little-endian. */
static size_t byte_offset(const Packing *p, size_t line, size_t byte) {
    size_t word =
        (line / p->codes.inner * p->words + byte / p->word_size) * p->codes.inner + line % p->codes.inner;
    return word * p->word_size + byte % p->word_size;
}

static Range lines_of(const Tile *tile) {
    const Packing *p = tile->args;
    return tile_range(tile->index, items_per_tile(p->codes.length), p->codes.outer * p->codes.inner);
}

static void pack_line(const Packing *p, size_t line, const uint8_t *codes, uint8_t *bytes) {
    __uint128_t pending = 0;
    size_t pending_bits = 0, code = 0;
    for (size_t byte = 0; byte < p->words * p->word_size; byte++, pending >>= 8, pending_bits -= 8) {
        for (; pending_bits < 8; pending_bits += p->group_bits)
            for (uint64_t i = 0, weight = 1; i < p->group_size && code < p->codes.length;
                 i++, weight *= p->radix)
                pending += (__uint128_t)(codes[code_offset(p, line, code++)] % p->radix * weight)
                           << pending_bits;
        bytes[byte_offset(p, line, byte)] = (uint8_t)pending;
    }
}

static void unpack_line(const Packing *p, size_t line, const uint8_t *bytes, uint8_t *codes) {
    __uint128_t pending = 0;
    size_t pending_bits = 0, byte = 0;
    for (size_t code = 0; code < p->codes.length; pending >>= p->group_bits, pending_bits -= p->group_bits) {
        for (; pending_bits < p->group_bits; pending_bits += 8)
            pending |= (__uint128_t)bytes[byte_offset(p, line, byte++)] << pending_bits;
        uint64_t number = (uint64_t)pending & UINT64_MAX >> (64 - p->group_bits);
        for (size_t i = 0; i < p->group_size && code < p->codes.length; i++, number /= p->radix)
            codes[code_offset(p, line, code++)] = (uint8_t)(number % p->radix);
    }
}

static void pack_tile(const Tile *tile) {
    for (Range lines = lines_of(tile); lines.first < lines.end; lines.first++)
        pack_line(tile->args, lines.first, tile->in[0], tile->out[0]);
}

static void unpack_tile(const Tile *tile) {
    for (Range lines = lines_of(tile); lines.first < lines.end; lines.first++)
        unpack_line(tile->args, lines.first, tile->in[0], tile->out[0]);
}

static WeftStatus packing_lower(Lowering *l, const Node *node) {
    const Packing *p = node->params;
    size_t tiles = CEIL_DIV(p->codes.outer * p->codes.inner, items_per_tile(p->codes.length));
    return emit(l, (Task){node_is(node, "Pack") ? pack_tile : unpack_tile, tiles, ARGS(*p)});
}

const OpDef pack_ops[] = {
    {"Pack", .since = 29, .inputs = {1}, .types = TYPE_BIT(WEFT_UINT8),
     .attributes = "axis:i bits:i radix:i group_size:i output_type:i", .infer = pack_infer,
     .lower = packing_lower},
    {"Unpack", .since = 29, .inputs = {2}, .types = TYPES_WORD,
     .attributes = "axis:i bits:i radix:i group_size:i", .infer = unpack_infer, .lower = packing_lower},
    {0},
};
