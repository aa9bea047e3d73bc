#include "onnx/pytorch.h"

#include "onnx/importer.h"

#define SCOPES_KEY "pkg.torch.onnx.name_scopes"

typedef struct {
    const char *start;
    size_t length;
} Span;

/* The next text in single quotes, from `*at` on; its start is NULL if there is none. */
static Span next_quoted(const char **at) {
    const char *open = strchr(*at, '\''), *close = open ? strchr(open + 1, '\'') : NULL;
    if (!close)
        return (Span){0};
    *at = close + 1;
    return (Span){open + 1, (size_t)(close - open - 1)};
}

static const char *entry_value(Onnx__Entry *const *entries, size_t count, const char *key) {
    for (size_t i = 0; i < count; i++)
        if (same_text(entries[i]->key, key))
            return entries[i]->value;
    return NULL;
}

/* ---- A node's place among the modules ---- */

/* "['', 'net', 'net.layer.2', 'add_5']" becomes "net/layer.2": the last entry is the node itself. */
static void write_path(const char *list, char *path) {
    char *end = path;
    Span outer = {""}, module = next_quoted(&list);
    for (Span next; (next = next_quoted(&list)).start; outer = module, module = next) {
        bool is_inside = module.length > outer.length && module.start[outer.length] == '.' &&
                         strncmp(module.start, outer.start, outer.length) == 0;
        size_t skipped = is_inside ? outer.length + 1 : 0;
        if (end > path && module.length > skipped)
            *end++ = '/';
        end = mempcpy(end, module.start + skipped, module.length - skipped);
    }
}

bool read_recorded_scope(Arena *arena, const Onnx__Node *node, const char **out) {
    const char *list = entry_value(node->metadata_props, node->n_metadata_props, SCOPES_KEY);
    if (!list)
        return true;
    char *path = arena_alloc(arena, strlen(list) + 1, 1);
    if (!path)
        return false;
    write_path(list, path);
    *out = *path ? path : NULL;
    return true;
}

bool copy_recorded_scope(Document *document, const Onnx__Node *from, Onnx__Node *to) {
    const char *list = entry_value(from->metadata_props, from->n_metadata_props, SCOPES_KEY);
    return !list ||
           document_set_entry(document, &to->metadata_props, &to->n_metadata_props, SCOPES_KEY, list);
}

bool read_module_path(Importer *im, const Onnx__Node *proto, Node *node) {
    return read_recorded_scope(im->arena, proto, &node->scope);
}

/* ---- The record ---- */

static char *span_text(Arena *arena, Span span) {
    return arena_printf(arena, "%.*s", (int)span.length, span.start);
}

/* A line reads "p_head_weight: PARAMETER target='head.weight'". Inputs and outputs have no such target. */
static bool read_member(Arena *arena, const char *line, ExportRecord *record) {
    const char *kind = strstr(line, ": "), *rest = kind ? strstr(kind, " target=") : NULL;
    Span target = rest ? next_quoted(&rest) : (Span){0};
    if (!target.start || strstr(line, "_MUTATION"))
        return true;
    Member member = {.argument = span_text(arena, (Span){line, (size_t)(kind - line)}),
                     .target = span_text(arena, target),
                     .is_parameter = starts_with(kind, ": PARAMETER")};
    return member.argument && member.target && ARRAY_PUSH(arena, &record->members, member);
}

bool read_export_record(Arena *arena, const Onnx__Graph *graph, ExportRecord *out) {
    *out = (ExportRecord){0};
    const char *signature = entry_value(graph->metadata_props, graph->n_metadata_props,
                                        "pkg.torch.export.ExportedProgram.graph_signature");
    char *lines = arena_text(arena, signature ? signature : ""), *rest;
    if (!lines)
        return false;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        if (!read_member(arena, line, out))
            return false;
    EACH (member, out->members)
        if (!map_put(arena, &out->by_argument, member->argument, member) ||
            !map_put(arena, &out->by_target, member->target, member))
            return false;
    for (size_t i = 0; signature && i < graph->n_value_info; i++)
        if (!map_put(arena, &out->declarations, graph->value_info[i]->name, graph->value_info[i]))
            return false;
    return true;
}

static bool add_name(Arena *arena, Names *names, Span span) {
    const char *name = span_text(arena, span);
    return name && ARRAY_PUSH(arena, names, name);
}

/* "%linear : [num_users=1] = call_function[target=torch.ops.aten.linear.default](args = (%x, %p_weight), ..."
 */
bool read_torch_call(Arena *arena, const Onnx__Node *node, TorchCall *out) {
    const char *text = entry_value(node->metadata_props, node->n_metadata_props, "pkg.torch.onnx.fx_node");
    const char *at = text ? strstr(text, "[target=") : NULL;
    *out = (TorchCall){0};
    if (!at)
        return true;
    out->text = text;
    out->function = span_text(arena, (Span){at, strcspn(at, "]")});
    for (; (at = strchr(at, '%')); at++)
        if (!add_name(arena, &out->arguments, (Span){at + 1, strcspn(at + 1, ",)]}")}))
            return false;
    return out->function;
}

bool read_folded_from(Arena *arena, const ExportRecord *record, const char *name, Names *out) {
    const Onnx__ValueInfo *info = map_get(&record->declarations, name);
    const char *list =
        info ? entry_value(info->metadata_props, info->n_metadata_props, FOLDED_FROM_KEY) : NULL;
    *out = (Names){0};
    for (Span next; list && (next = next_quoted(&list)).start;)
        if (!add_name(arena, out, next))
            return false;
    return true;
}

bool is_from_class(const Onnx__Node *node, const char *word) {
    const char *list =
        entry_value(node->metadata_props, node->n_metadata_props, "pkg.torch.onnx.class_hierarchy");
    return list && strstr(list, word);
}

bool is_without_bias(const Onnx__Node *node) {
    const char *rules =
        entry_value(node->metadata_props, node->n_metadata_props, "pkg.onnxscript.rewriter.rule_name");
    return rules && strstr(rules, "RemoveOptionalBias");
}
