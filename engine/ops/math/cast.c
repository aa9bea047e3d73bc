/* Changes of type. */
#include "ir/axes.h"
#include "ir/lowering/host.h"
#include "ops/math/elementwise.h"
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define TYPES_COMPLEX (TYPE_BIT(WEFT_COMPLEX64) | TYPE_BIT(WEFT_COMPLEX128))
#define TYPES_CASTABLE (TYPES_TENSOR & ~TYPES_COMPLEX)

static WeftType cast_target(Builder *b, const Node *node) {
    return attr_type(b, node, "to", WEFT_UNDEFINED, TYPES_CASTABLE);
}

/* False if `round_mode` is none of them. */
static bool read_cast_mode(const Node *node, CastMode *mode) {
    static const char *const names[] = {"up", "down", "nearest"};
    mode->overflows = !attr_int(node, "saturate", 1);
    for (mode->rounding = 0; mode->rounding < COUNT(names); mode->rounding++)
        if (same_text(attr_text(node, "round_mode", "up"), names[mode->rounding]))
            return true;
    return false;
}

/* Checks what cast_strings() relies on, too. */
static void cast_expand(Builder *b, const Node *node, Value *out[]) {
    CastMode mode;
    if (!read_cast_mode(node, &mode))
        build_fail(b, "'round_mode' must be up, down or nearest");
    if (cast_target(b, node) == WEFT_STRING && node->in[0]->type == WEFT_STRING)
        out[0] = node->in[0];
}

static void cast_infer(Builder *b, Node *node) {
    CastMode mode;
    read_cast_mode(node, &mode);
    infer_step(
        b, node,
        (Step){FN_CAST, .result_type = cast_target(b, node), .alpha = mode.overflows, .beta = mode.rounding});
}

static Value *cast_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_cast(b, dy[0], node->in[0]->type);
}

static void cast_like_expand(Builder *b, const Node *node, Value *out[]) {
    WeftType from = node->in[0]->type, to = node->in[1]->type;
    if (!build_require(b, type_in(to, TYPES_CASTABLE), "cannot cast to %s", weft_type_name(to)))
        return;
    if (from == to)
        out[0] = node->in[0];
    else if (from != WEFT_STRING && to != WEFT_STRING)
        out[0] = build(b, "Cast", INPUTS(node->in[0]),
                       ATTRS(int_attr("to", to), int_attr("saturate", attr_int(node, "saturate", 1)),
                             text_attr("round_mode", attr_text(node, "round_mode", "up"))));
}

/* ---- Strings ---- */

static bool casts_strings(const Node *node) {
    return node->in[0]->type == WEFT_STRING || attr_int(node, "to", 0) == WEFT_STRING;
}

/* The fewest digits that give the number back. */
static char *number_text(Arena *arena, const Tensor *from, size_t index) {
    if (from->type == WEFT_UINT64)
        return arena_printf(arena, "%" PRIu64, (uint64_t)load_int(from->type, from->data, index));
    if (!type_is_float(from->type))
        return arena_printf(arena, "%" PRId64, load_int(from->type, from->data, index));
    double number = load_double(from->type, from->data, index);
    if (!isfinite(number))
        return arena_text(arena, isnan(number) ? "NaN" : number > 0 ? "INF" : "-INF");
    char text[32];
    for (int digits = 6; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if ((from->type == WEFT_FLOAT64 ? strtod(text, NULL) : strtof(text, NULL)) == number)
            break;
    }
    return arena_text(arena, text);
}

static bool parse_number(const char *text, CastMode mode, const Tensor *to, size_t index) {
    char *end;
    int64_t integer = (int64_t)strtoull(text, &end, 10);
    if (end != text && !*end && !type_is_float(to->type)) {
        store_int(to->type, to->data, index, integer);
        return true;
    }
    double number = strtod(text, &end);
    store_doubles_as(mode, to->type, to->data, index, 1, &number);
    return end != text && !end[strspn(end, " \t\r\n")];
}

static WeftStatus convert_strings(HostCall *call, CastMode mode, const Tensor *from, const Tensor *to) {
    const char **texts = from->type == WEFT_STRING ? from->data : to->data;
    for (size_t i = 0; i < weft_tensor_elements(from); i++) {
        if (from->type != WEFT_STRING)
            texts[i] = number_text(call->lasting, from, i);
        else if (!parse_number(texts[i], mode, to, i))
            return error_set(call->error, WEFT_INVALID, "'%s' is not a number", texts[i]);
        if (!texts[i])
            return arena_error(call->lasting, call->error);
    }
    return WEFT_OK;
}

static WeftStatus cast_strings(HostCall *call, const Node *node) {
    const Tensor *from = call->in[0];
    Tensor to = {has_attr(node, "to") ? (WeftType)attr_int(node, "to", 0) : call->in[1]->type, from->shape};
    CastMode mode;
    read_cast_mode(node, &mode);
    TRY(host_output(call, 0, to.type, to.shape, &to.data));
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* the host's may write 1,5 */
    if (!plain)
        return error_no_memory(call->error, 0);
    locale_t before = uselocale(plain);
    WeftStatus status = convert_strings(call, mode, from, &to);
    uselocale(before);
    freelocale(plain);
    return status;
}

/* ---- BitCast ---- */

#define TYPES_PLAIN (TYPES_TENSOR & ~TYPE_BIT(WEFT_STRING))

/* In memory, narrow signed integers are sign-extended, so they go through their unsigned twins. */
static WeftType unsigned_twin(WeftType type) {
    return type == WEFT_INT4 ? WEFT_UINT4 : type == WEFT_INT2 ? WEFT_UINT2 : type;
}

static void bit_cast_expand(Builder *b, const Node *node, Value *out[]) {
    WeftType from = node->in[0]->type, to = attr_type(b, node, "to", WEFT_UNDEFINED, TYPES_PLAIN);
    if (!build_require(b, type_bits(from) == type_bits(to), "%s and %s have different widths",
                       weft_type_name(from), weft_type_name(to)) ||
        (from == unsigned_twin(from) && to == unsigned_twin(to)))
        return;
    Value *bits = op_cast(b, node->in[0], unsigned_twin(from));
    out[0] = op_cast(b, build(b, "BitCast", INPUTS(bits), ATTRS(int_attr("to", unsigned_twin(to)))), to);
}

static void bit_cast_infer(Builder *b, Node *node) {
    set_output(node, 0, (WeftType)attr_int(node, "to", 0), node->in[0]->shape);
}

const OpDef cast_ops[] = {
    {"Cast", .since = 6, .inputs = {1}, .types = TYPES_CASTABLE, .attributes = "to:i saturate:i round_mode:s",
     ELEMENTWISE_BY(cast_infer), .expand = cast_expand, .grad = cast_grad, .host = cast_strings,
     .needs_host = casts_strings},
    {"CastLike", .since = 15, .inputs = {2}, .types = TYPES_CASTABLE, .attributes = "saturate:i round_mode:s",
     .expand = cast_like_expand, .host = cast_strings, .no_grad = INPUT_BIT(1)},
    {"BitCast", .since = 26, .inputs = {1}, .types = TYPES_PLAIN, .attributes = "to:i",
     .expand = bit_cast_expand, .infer = bit_cast_infer, .lower = lower_as_view, .no_grad = INPUT_BIT(0),
     .carry_axis = carry_any_axis},
    {0},
};
