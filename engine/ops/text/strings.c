/* Operators on strings. Those that make new ones are host operators, which have memory to keep them in. */
#include "base/map.h"
#include "ir/lowering/host.h"
#include "ops/shape/shape.h"
#include "ops/text/regex.h"
#include <locale.h>
#include <stdlib.h>
#include <wctype.h>

#define TYPES_STRING TYPE_BIT(WEFT_STRING)

static const char *string_at(const Tensor *x, size_t index) {
    return ((const char *const *)x->data)[index];
}

/* ---- StringConcat ---- */

static const char *broadcast_string(const Tensor *x, const Shape *shape, int64_t index) {
    int64_t at = 0, stride = 1;
    for (int i = 1; i <= x->shape.rank; index /= shape->dims[shape->rank - i++]) {
        int64_t size = x->shape.dims[x->shape.rank - i];
        at += index % size * stride;
        stride *= size;
    }
    return string_at(x, at);
}

static WeftStatus concat_host(HostCall *call, const Node *node) {
    const Tensor *x = call->in[0], *y = call->in[1];
    Shape shape;
    if (y->type != WEFT_STRING)
        return error_set(call->error, WEFT_INVALID, "cannot append %s to a string", weft_type_name(y->type));
    if (!shape_broadcast(&x->shape, &y->shape, &shape))
        return error_set(call->error, WEFT_INVALID, "cannot broadcast %s with %s", shape_text(&x->shape).text,
                         shape_text(&y->shape).text);
    void *data;
    TRY(host_output(call, 0, WEFT_STRING, shape, &data));
    const char **joined = data;
    for (int64_t i = 0, count = shape_elements(&shape); i < count; i++) {
        joined[i] = arena_printf(call->lasting, "%s%s", broadcast_string(x, &shape, i),
                                 broadcast_string(y, &shape, i));
        if (!joined[i])
            return arena_error(call->lasting, call->error);
    }
    return WEFT_OK;
}

/* ---- StringSplit ---- */

typedef ARRAY(const char *) Words;

/* Cuts `text` where it lies. An empty delimiter stands for any run of white space.
 * False if memory ran out. */
static bool split_text(Arena *arena, char *text, const char *delimiter, int64_t cuts, Words *words) {
    static const char spaces[] = " \t\n\v\f\r";
    for (;; cuts--) {
        text += *delimiter ? 0 : strspn(text, spaces);
        if (!*delimiter && !*text)
            return true;
        if (!ARRAY_PUSH(arena, words, text))
            return false;
        char *end = *delimiter ? strstr(text, delimiter) : strpbrk(text, spaces);
        if (!end || cuts == 0)
            return true;
        *end = '\0';
        text = end + MAX(strlen(delimiter), 1);
    }
}

static WeftStatus split_host(HostCall *call, const Node *node) {
    const Tensor *x = call->in[0];
    if (x->shape.rank == MAX_RANK)
        return error_set(call->error, WEFT_INVALID, "the rank would be above %d", MAX_RANK);
    size_t count = weft_tensor_elements(x), widest = 0;
    Words *rows = ARENA_NEW(call->scratch, Words, count);
    if (!rows)
        return arena_error(call->scratch, call->error);
    for (size_t i = 0; i < count; i++) {
        char *text = arena_text(call->lasting, string_at(x, i));
        if (!text || !split_text(call->scratch, text, attr_text(node, "delimiter", ""),
                                 MAX(attr_int(node, "maxsplit", -1), -1), &rows[i]))
            return error_no_memory(call->error, 0);
        widest = MAX(widest, rows[i].count);
    }
    Shape shape = x->shape;
    shape.dims[shape.rank++] = (int64_t)widest;
    void *table, *lengths;
    TRY(host_output(call, 0, WEFT_STRING, shape, &table));
    TRY(host_output(call, 1, WEFT_INT64, x->shape, &lengths));
    for (size_t i = 0; i < count; i++) {
        ((int64_t *)lengths)[i] = (int64_t)rows[i].count;
        for (size_t j = 0; j < widest; j++)
            ((const char **)table)[i * widest + j] = j < rows[i].count ? rows[i].items[j] : "";
    }
    return WEFT_OK;
}

/* ---- StringNormalizer ---- */

typedef wint_t CaseChange(wint_t);

/* In the thread's locale. A NULL `change` leaves the text as it is. */
static WeftStatus change_case(Arena *arena, const char **text, CaseChange *change, WeftError *error) {
    enum { MOST_BYTES_PER_CHARACTER = 6 };
    if (!change)
        return WEFT_OK;
    size_t room = strlen(*text) + 1;
    SCOPED_ARENA(scratch);
    wchar_t *wide = ARENA_NEW(&scratch, wchar_t, room);
    char *changed = arena_alloc(&scratch, room, MOST_BYTES_PER_CHARACTER);
    if (!wide || !changed)
        return arena_error(&scratch, error);
    if (mbstowcs(wide, *text, room) == (size_t)-1)
        return error_set(error, WEFT_INVALID, "a string is not valid UTF-8");
    for (wchar_t *c = wide; *c; c++)
        *c = (wchar_t)change(*c);
    wcstombs(changed, wide, room * MOST_BYTES_PER_CHARACTER);
    *text = arena_text(arena, changed);
    return *text ? WEFT_OK : arena_error(arena, error);
}

static WeftStatus normalize(HostCall *call, const Node *node, CaseChange *change) {
    const Attr *listed = attrs_find(node->attrs, "stopwords", ATTR_TEXTS);
    CaseChange *fold = !listed || attr_int(node, "is_case_sensitive", 0) ? NULL : towlower;
    Map stopwords = {0};
    for (int i = 0; listed && i < listed->count; i++) {
        const char *word = listed->texts[i];
        TRY(change_case(call->scratch, &word, fold, call->error));
        if (!map_put(call->scratch, &stopwords, word, word))
            return arena_error(call->scratch, call->error);
    }
    Words kept = {0};
    for (size_t i = 0, count = weft_tensor_elements(call->in[0]); i < count; i++) {
        const char *word = string_at(call->in[0], i), *folded = word;
        TRY(change_case(call->scratch, &folded, fold, call->error));
        TRY(change_case(call->lasting, &word, change, call->error));
        if (!map_get(&stopwords, folded) && !ARRAY_PUSH(call->scratch, &kept, word))
            return arena_error(call->scratch, call->error);
    }
    Tensor y = {WEFT_STRING, call->in[0]->shape, kept.count ? kept.items : (void *)zero_element(WEFT_STRING)};
    y.shape.dims[y.shape.rank - 1] = (int64_t)MAX(kept.count, 1);
    return host_output_copy(call, 0, &y);
}

static WeftStatus normalizer_host(HostCall *call, const Node *node) {
    const Shape *shape = &call->in[0]->shape;
    const char *action = attr_text(node, "case_change_action", "NONE"), *name = attr_text(node, "locale", "");
    CaseChange *change = same_text(action, "LOWER") ? towlower : same_text(action, "UPPER") ? towupper : NULL;
    if (!change && !same_text(action, "NONE"))
        return error_set(call->error, WEFT_INVALID, "unknown case_change_action \"%s\"", action);
    if (shape->rank != 1 && (shape->rank != 2 || shape->dims[0] != 1))
        return error_set(call->error, WEFT_INVALID, "needs a shape of [C] or [1,C], not %s",
                         shape_text(shape).text);

    /* English follows Unicode's own rules, as the locale that every system has does. */
    const char *language = !*name || starts_with(name, "en") ? "C" : name;
    const char *full_name = arena_printf(call->scratch, "%.*s.UTF-8", (int)strcspn(language, "./"), language);
    if (!full_name)
        return arena_error(call->scratch, call->error);
    locale_t locale = newlocale(LC_CTYPE_MASK, full_name, (locale_t)0);
    if (!locale)
        return error_set(call->error, WEFT_UNSUPPORTED, "the locale %s is not installed", full_name);
    locale_t earlier = uselocale(locale);
    WeftStatus status = normalize(call, node, change);
    uselocale(earlier);
    freelocale(locale);
    return status;
}

/* ---- RegexFullMatch ---- */

static void match_infer(Builder *b, Node *node) {
    const Regex *regex;
    WeftError error = {0};
    WeftStatus status = regex_compile(b->graph->arena, attr_text(node, "pattern", ""), &regex, &error);
    if (status == WEFT_NO_MEMORY)
        error_copy(&b->error, &error);
    else if (status != WEFT_OK)
        (status == WEFT_UNSUPPORTED ? build_unsupported : build_fail)(b, "%s", error.message);
    node->params = (void *)regex;
    set_output(node, 0, WEFT_BOOL, node->in[0]->shape);
}

typedef struct {
    const Regex *regex;
    size_t count;
} MatchArgs;

enum { MATCHES_PER_TILE = 64 };

static void match_tile(const Tile *tile) {
    const MatchArgs *args = tile->args;
    Range range = tile_range(tile->index, MATCHES_PER_TILE, args->count);
    for (size_t i = range.first; i < range.end; i++)
        ((bool *)tile->out[0])[i] =
            regex_matches(args->regex, ((const char *const *)tile->in[0])[i], tile->scratch);
}

static WeftStatus match_lower(Lowering *l, const Node *node) {
    MatchArgs args = {node->params, value_elements(node->in[0])};
    return emit(l, (Task){match_tile, CEIL_DIV(args.count, MATCHES_PER_TILE), ARGS(args),
                          .scratch_bytes = regex_scratch_bytes(args.regex)});
}

const OpDef string_ops[] = {
    {"StringConcat", .since = 20, .inputs = {2}, .types = TYPES_STRING, .host = concat_host},
    {"StringSplit", .since = 20, .inputs = {1}, .outputs = 2, .types = TYPES_STRING,
     .attributes = "delimiter:s maxsplit:i", .host = split_host},
    {"StringNormalizer", .since = 10, .inputs = {1}, .types = TYPES_STRING,
     .attributes = "case_change_action:s is_case_sensitive:i locale:s stopwords:texts",
     .host = normalizer_host},
    {"RegexFullMatch", .since = 20, .inputs = {1}, .types = TYPES_STRING, .attributes = "pattern:s",
     .infer = match_infer, .lower = match_lower},
    {0},
};
