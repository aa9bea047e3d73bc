/* DequantizePacked: the block formats of GGUF files, but for those that need a codebook. */
#include "ops/math/elementwise.h"
#include <math.h>

static float half_at(const uint8_t *bytes) {
    uint16_t code = (uint16_t)(bytes[0] | bytes[1] << 8);
    return (float)load_double(WEFT_FLOAT16, &code, 0);
}

/* Code i of `bits` bits. Each run of `run` bytes gives the lowest bits of all its bytes first. */
static int code_at(const uint8_t *bytes, int bits, int run, int i) {
    int planes = 8 / bits;
    return bytes[i / (run * planes) * run + i % run] >> (i / run % planes * bits) & ((1 << bits) - 1);
}

static const int8_t uneven_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                         1,    13,   25,  38,  53,  69,  89,  113};

static float float4_at(const uint8_t *bytes, int run, int i) {
    uint8_t code = (uint8_t)code_at(bytes, 4, run, i);
    return (float)load_double(WEFT_FLOAT4_E2M1, &code, 0);
}

/* Each of these gives element i of a block. */

static float q1_0(const uint8_t *block, int i) {
    return half_at(block) * (2 * code_at(block + 2, 1, 1, i) - 1);
}

static float q2_0(const uint8_t *block, int i) {
    return half_at(block) * (code_at(block + 2, 2, 1, i) - 1);
}

static float q4_0(const uint8_t *block, int i) {
    return half_at(block) * (code_at(block + 2, 4, 16, i) - 8);
}

static float q4_1(const uint8_t *block, int i) {
    return half_at(block) * code_at(block + 4, 4, 16, i) + half_at(block + 2);
}

static int five_bits_at(const uint8_t *bytes, int i) {
    return code_at(bytes, 1, 1, i) << 4 | code_at(bytes + 4, 4, 16, i);
}

static float q5_0(const uint8_t *block, int i) {
    return half_at(block) * (five_bits_at(block + 2, i) - 16);
}

static float q5_1(const uint8_t *block, int i) {
    return half_at(block) * five_bits_at(block + 4, i) + half_at(block + 2);
}

static float q8_0(const uint8_t *block, int i) {
    return half_at(block) * (int8_t)block[2 + i];
}

static float q8_1(const uint8_t *block, int i) {
    return half_at(block) * (int8_t)block[4 + i];
}

static float q2_k(const uint8_t *block, int i) {
    int scales = block[i / 16];
    return half_at(block + 80) * (scales & 15) * code_at(block + 16, 2, 32, i) -
           half_at(block + 82) * (scales >> 4);
}

static float q3_k(const uint8_t *block, int i) {
    int scale = code_at(block + 104, 2, 4, i / 16) << 4 | code_at(block + 96, 4, 8, i / 16);
    int code = code_at(block, 1, 32, i) << 2 | code_at(block + 32, 2, 32, i);
    return half_at(block + 108) * (scale - 32) * (code - 4);
}

/* Twelve bytes hold a scale and an offset of six bits for each of eight groups. */
static float scaled_and_offset(const uint8_t *block, int group, int code) {
    const uint8_t *s = block + 4 + group % 4;
    int scale = group < 4 ? s[0] & 63 : s[0] >> 6 << 4 | (s[8] & 15);
    int offset = group < 4 ? s[4] & 63 : s[4] >> 6 << 4 | s[8] >> 4;
    return half_at(block) * scale * code - half_at(block + 2) * offset;
}

static float q4_k(const uint8_t *block, int i) {
    return scaled_and_offset(block, i / 32, code_at(block + 16, 4, 32, i));
}

static float q5_k(const uint8_t *block, int i) {
    return scaled_and_offset(block, i / 32,
                             code_at(block + 16, 1, 32, i) << 4 | code_at(block + 48, 4, 32, i));
}

static float q6_k(const uint8_t *block, int i) {
    int code = code_at(block + 128, 2, 32, i) << 4 | code_at(block, 4, 64, i);
    return half_at(block + 208) * (int8_t)block[192 + i / 16] * (code - 32);
}

static float q8_k(const uint8_t *block, int i) {
    float scale;
    memcpy(&scale, block, sizeof scale);
    return scale * (int8_t)block[4 + i];
}

static float iq4_nl(const uint8_t *block, int i) {
    return half_at(block) * uneven_levels[code_at(block + 2, 4, 16, i)];
}

static float iq4_xs(const uint8_t *block, int i) {
    int scale = code_at(block + 2, 2, 1, i / 32) << 4 | code_at(block + 4, 4, 1, i / 32);
    return half_at(block) * (scale - 32) * uneven_levels[code_at(block + 8, 4, 16, i)];
}

/* A byte is a fraction whose digits in base 3 are the codes. The runs have 32, 16 and 4 bytes. */
static float tq1_0(const uint8_t *block, int i) {
    static const uint8_t powers[] = {1, 3, 9, 27, 81};
    int start = i < 160 ? 0 : i < 240 ? 32 : 48, run = i < 160 ? 32 : i < 240 ? 16 : 4, place = i - 5 * start;
    uint8_t fraction = (uint8_t)(block[start + place % run] * powers[place / run]);
    return half_at(block + 52) * ((fraction * 3 >> 8) - 1);
}

static float tq2_0(const uint8_t *block, int i) {
    return half_at(block + 64) * (code_at(block, 2, 32, i) - 1);
}

static float mxfp4(const uint8_t *block, int i) {
    return ldexpf(float4_at(block + 1, 16, i), block[0] - 127);
}

static float nvfp4(const uint8_t *block, int i) {
    int code = block[i / 16], exponent = code >> 3 & 15, mantissa = code & 7;
    float scale = code == 127 ? 0 : ldexpf(exponent ? 8 + mantissa : mantissa, MAX(exponent, 1) - 10);
    return scale * float4_at(block + 4, 8, i);
}

typedef struct {
    const char *name;
    int elements, bytes; /* of a block */
    float (*decode)(const uint8_t *block, int i);
} Format;

static const Format formats[] = {
    {"gguf:q1_0", 128, 18, q1_0},      {"gguf:q2_0", 64, 18, q2_0},    {"gguf:q4_0", 32, 18, q4_0},
    {"gguf:q4_1", 32, 20, q4_1},       {"gguf:q5_0", 32, 22, q5_0},    {"gguf:q5_1", 32, 24, q5_1},
    {"gguf:q8_0", 32, 34, q8_0},       {"gguf:q8_1", 32, 36, q8_1},    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},     {"gguf:q4_k", 256, 144, q4_k},  {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},     {"gguf:q8_k", 256, 292, q8_k},  {"gguf:iq4_nl", 32, 18, iq4_nl},
    {"gguf:iq4_xs", 256, 136, iq4_xs}, {"gguf:tq1_0", 256, 54, tq1_0}, {"gguf:tq2_0", 256, 66, tq2_0},
    {"gguf:mxfp4", 32, 17, mxfp4},     {"gguf:nvfp4", 64, 36, nvfp4},
};

static const Format *format_of(const Node *node) {
    for (size_t i = 0; i < COUNT(formats); i++)
        if (same_text(formats[i].name, attr_text(node, "format", "")))
            return &formats[i];
    return NULL;
}

static void dequantize_packed_infer(Builder *b, Node *node) {
    const Format *format = format_of(node);
    Shape shape = checked_shape(b, attr_ints(node, "shape"));
    if (!format) {
        build_unsupported(b, "weft cannot decode the format '%s'", attr_text(node, "format", ""));
        return;
    }
    int64_t bytes = shape_elements(&shape) / format->elements * format->bytes;
    if (build_require(b, shape.rank && shape.dims[shape.rank - 1] % format->elements == 0,
                      "the last of 'shape' must be a multiple of %d", format->elements) &&
        build_require(b, value_elements(node->in[0]) == bytes, "%s takes %lld bytes, not %lld",
                      shape_text(&shape).text, (long long)bytes, (long long)value_elements(node->in[0])))
        set_output(node, 0, attr_type(b, node, "output_dtype", WEFT_FLOAT32, TYPES_FLOAT), shape);
}

typedef struct {
    const Format *format;
    WeftType type;
    size_t blocks, blocks_per_tile;
} DecodeArgs;

static void decode_tile(const Tile *tile) {
    const DecodeArgs *a = tile->args;
    size_t elements = (size_t)a->format->elements;
    double numbers[NUMBERS_AT_ONCE];
    Range blocks = tile_range(tile->index, a->blocks_per_tile, a->blocks);
    for (size_t block = blocks.first; block < blocks.end; block++) {
        for (size_t i = 0; i < elements; i++)
            numbers[i] = a->format->decode((const uint8_t *)tile->in[0] + block * a->format->bytes, (int)i);
        store_doubles(a->type, tile->out[0], block * elements, elements, numbers);
    }
}

static WeftStatus dequantize_packed_lower(Lowering *l, const Node *node) {
    const Format *format = format_of(node);
    DecodeArgs args = {format, node->out[0]->type, (size_t)(value_elements(node->in[0]) / format->bytes),
                       items_per_tile((size_t)format->elements)};
    return emit(l, (Task){decode_tile, CEIL_DIV(args.blocks, args.blocks_per_tile), ARGS(args)});
}

const OpDef gguf_ops[] = {
    {"DequantizePacked", .since = 29, .inputs = {1}, .types = TYPE_BIT(WEFT_UINT8),
     .attributes = "format:s shape:ints output_dtype:i", .infer = dequantize_packed_infer,
     .lower = dequantize_packed_lower},
    {0},
};
