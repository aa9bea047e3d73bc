#include "job/language/modules.h"

#include "job/data/metadata.h"
#include <jansson.h>

enum { MOST_PARTS = 3 };

/* The ends of names. */
typedef struct {
    const char *type, *own, *parts[MOST_PARTS];
} Renaming;

static const Renaming renamings[] = {
    {"lfm2", ".self_attn.out_proj", {".self_attn.o_proj"}},
    {"lfm2", ".feed_forward.w1", {".mlp.gate_proj"}},
    {"lfm2", ".feed_forward.w2", {".mlp.down_proj"}},
    {"lfm2", ".feed_forward.w3", {".mlp.up_proj"}},
    {"phi", ".self_attn.dense", {".self_attn.o_proj"}},
    {"phi3", ".self_attn.qkv_proj", {".self_attn.q_proj", ".self_attn.k_proj", ".self_attn.v_proj"}},
    {"phi3", ".mlp.gate_up_proj", {".mlp.gate_proj", ".mlp.up_proj"}},
};

typedef struct {
    Arena *arena;
    const char *type;
    int heads, shared_heads;
} Architecture;

static WeftStatus read_architecture(Architecture *a, const WeftModel *model, WeftError *error) {
    const char *path, *type = NULL;
    TRY(find_beside_model(model, "genai_config.json", a->arena, &path, error));
    if (!path)
        return WEFT_OK;
    json_error_t fault;
    json_auto_t *config = json_load_file(path, JSON_ALLOW_NUL, &fault);
    if (!config)
        return error_set(error, WEFT_INVALID, "%s, line %d: %s", path, fault.line, fault.text);
    if (json_unpack(config, "{s{ss s{si si}}}", "model", "type", &type, "decoder", "num_attention_heads",
                    &a->heads, "num_key_value_heads", &a->shared_heads) ||
        a->heads < 1 || a->shared_heads < 1)
        return WEFT_OK;
    return (a->type = arena_text(a->arena, type)) ? WEFT_OK : arena_error(a->arena, error);
}

static int count_parts(const Renaming *r) {
    return r->parts[2] ? 3 : r->parts[1] ? 2 : 1;
}

/* Where a part starts among the outputs, in some unit. Those of attention go as their heads. */
static int64_t start_of(const Architecture *a, const Renaming *r, int part) {
    return count_parts(r) < 3 || !part ? part : a->heads + (int64_t)(part - 1) * a->shared_heads;
}

static int64_t width_of(const Architecture *a, const Renaming *r, int part) {
    return start_of(a, r, part + 1) - start_of(a, r, part);
}

static const char *with_ending(Arena *arena, const char *name, const char *old, const char *ending) {
    return arena_printf(arena, "%.*s%s", (int)(strlen(name) - strlen(old)), name, ending);
}

/* ---- Cutting ---- */

static bool reaches(const WeftAdapter *a, int64_t column, int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; row++)
        if (a->up[row * a->rank + column] != 0)
            return true;
    return false;
}

/* Leaves out what serves only other parts, so that joining and cutting do not raise the rank. */
static bool add_part(Arena *arena, const WeftAdapter *whole, const char *module, int64_t first, int64_t count,
                     Adapters *out) {
    ARRAY(int64_t) columns = {0};
    for (int64_t i = 0; i < whole->rank; i++)
        if ((reaches(whole, i, first, count) || !reaches(whole, i, 0, whole->outputs)) &&
            !ARRAY_PUSH(arena, &columns, i))
            return false;
    int64_t rank = (int64_t)columns.count, inputs = whole->inputs;
    if (!rank)
        return true;
    float *down = ARENA_NEW(arena, float, (size_t)(rank * inputs));
    float *up = ARENA_NEW(arena, float, (size_t)(count * rank));
    if (!module || !down || !up)
        return false;
    for (int64_t i = 0; i < rank; i++) {
        memcpy(down + i * inputs, whole->down + columns.items[i] * inputs, (size_t)inputs * sizeof *down);
        for (int64_t row = 0; row < count; row++)
            up[row * rank + i] = whole->up[(first + row) * whole->rank + columns.items[i]];
    }
    return ARRAY_PUSH(arena, out, (WeftAdapter){module, inputs, count, rank, whole->scale, down, up});
}

static bool add_cut(const Architecture *a, const WeftAdapter *whole, Adapters *out) {
    for (const Renaming *r = renamings; r < renamings + COUNT(renamings); r++) {
        int64_t units = MAX(start_of(a, r, count_parts(r)), 1);
        if (!same_text(r->type, a->type) || !has_ending(whole->module, r->own) || whole->outputs % units)
            continue;
        int64_t unit = whole->outputs / units;
        for (int i = 0; i < count_parts(r); i++)
            if (!add_part(a->arena, whole, with_ending(a->arena, whole->module, r->own, r->parts[i]),
                          unit * start_of(a, r, i), unit * width_of(a, r, i), out))
                return false;
        return true;
    }
    return ARRAY_PUSH(a->arena, out, *whole);
}

WeftStatus adapters_for_export(Arena *arena, const WeftModel *model, Adapters given, Adapters *out,
                               WeftError *error) {
    Architecture a = {arena};
    TRY(read_architecture(&a, model, error));
    EACH (adapter, given)
        if (!add_cut(&a, adapter, out))
            return arena_error(arena, error);
    return WEFT_OK;
}

/* ---- Joining ---- */

/* The adapter in its module's own terms: zero at the outputs of the other parts. */
static bool widen(const Architecture *a, WeftAdapter *adapter) {
    for (const Renaming *r = renamings; r < renamings + COUNT(renamings); r++)
        for (int i = 0; same_text(r->type, a->type) && i < count_parts(r); i++) {
            if (!has_ending(adapter->module, r->parts[i]) || adapter->outputs % width_of(a, r, i))
                continue;
            int64_t unit = adapter->outputs / width_of(a, r, i), all = unit * start_of(a, r, count_parts(r));
            float *up = ARENA_NEW(a->arena, float, (size_t)(all * adapter->rank));
            if (!up)
                return false;
            memcpy(up + unit * start_of(a, r, i) * adapter->rank, adapter->up,
                   (size_t)(adapter->outputs * adapter->rank) * sizeof *up);
            adapter->up = up;
            adapter->outputs = all;
            adapter->module = with_ending(a->arena, adapter->module, r->parts[i], r->own);
            return adapter->module;
        }
    return true;
}

/* The sum of two adapters is one that has the ranks of both. */
static bool add_to(Arena *arena, WeftAdapter *sum, const WeftAdapter *more) {
    int64_t rank = sum->rank + more->rank;
    double scale = sum->scale != 0 ? sum->scale : 1;
    float *down = ARENA_NEW(arena, float, (size_t)(rank * sum->inputs));
    float *up = ARENA_NEW(arena, float, (size_t)(sum->outputs * rank));
    if (!down || !up)
        return false;
    for (int64_t i = 0; i < rank; i++) {
        const WeftAdapter *from = i < sum->rank ? sum : more;
        int64_t column = i < sum->rank ? i : i - sum->rank;
        memcpy(down + i * sum->inputs, from->down + column * sum->inputs, (size_t)sum->inputs * sizeof *down);
        for (int64_t row = 0; row < sum->outputs; row++)
            up[row * rank + i] = (float)(from->up[row * from->rank + column] * (from->scale / scale));
    }
    *sum = (WeftAdapter){sum->module, sum->inputs, sum->outputs, rank, scale, down, up};
    return true;
}

static bool add_joined(const Architecture *a, WeftAdapter adapter, Adapters *out) {
    if (!widen(a, &adapter))
        return false;
    EACH (earlier, *out)
        if (same_text(earlier->module, adapter.module) && earlier->inputs == adapter.inputs &&
            earlier->outputs == adapter.outputs)
            return add_to(a->arena, earlier, &adapter);
    return ARRAY_PUSH(a->arena, out, adapter);
}

WeftStatus adapters_for_peft(Arena *arena, const WeftModel *model, Adapters given, Adapters *out,
                             WeftError *error) {
    Architecture a = {arena};
    TRY(read_architecture(&a, model, error));
    EACH (adapter, given)
        if (!add_joined(&a, *adapter, out))
            return arena_error(arena, error);
    return WEFT_OK;
}
