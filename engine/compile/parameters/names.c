/* The module that each node belongs to, and what names say. */
#include "compile/parameters/analysis.h"

#define DIGITS "0123456789"

/* The length without a last "_12". */
static size_t unnumbered_length(const char *name) {
    const char *mark = strrchr(name, '_');
    return mark && mark[1] && !mark[1 + strspn(mark + 1, DIGITS)] ? (size_t)(mark - name) : strlen(name);
}

bool has_stem(const char *name, const char *stem) {
    return starts_with(name, stem) && unnumbered_length(name) == strlen(stem);
}

bool is_generated(const char *name) {
    return strstr(name, "::") || name[0] == '/' || (name[0] == '_' && !strchr(name, '.')) ||
           starts_with(name, "val_") || !name[strspn(name, DIGITS)];
}

bool is_module_name(const Analysis *a, const char *name) {
    return !is_generated(name) && (a->writer == WRITTEN_BY_PYTORCH || strchr(name, '.'));
}

const char *leaf_of(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

const char *module_of(Analysis *a, const char *name) {
    return analysis_text(a, "%.*s", (int)MAX(leaf_of(name) - name - 1, 0), name);
}

bool lies_in(const char *name, const char *module) {
    size_t length = strlen(module);
    return !length || (starts_with(name, module) && (!name[length] || name[length] == '.'));
}

/* "layer1/layer1.0/conv" is "layer1.0.conv": an item of a Sequential repeats the name of the Sequential. */
static const char *dotted(Analysis *a, const char *path, size_t length, bool repeats_parents) {
    char *module = arena_alloc(a->arena, length + 2, 1), *end = module;
    if (!has_room(a, module))
        return "";
    size_t before = 0;
    for (size_t at = 0, part; at < length; at += part + 1, before = part) {
        part = MIN(strcspn(path + at, "/"), length - at);
        bool repeats = repeats_parents && before && part > before && path[at + before] == '.' &&
                       !strncmp(path + at, path + at - before - 1, before);
        size_t skipped = repeats ? before + 1 : 0;
        if (end > module)
            *end++ = '.';
        end = mempcpy(end, path + at + skipped, part - skipped);
    }
    return module;
}

static const char *written_module(Analysis *a, const Node *node) {
    if (node->scope)
        return dotted(a, node->scope, strlen(node->scope), false);
    const char *path = node->name ? node->name + (node->name[0] == '/') : "", *end = strrchr(path, '/');
    if (end)
        return dotted(a, path, (size_t)(end - path), true);
    return a->record.members.count || (node->name && node->name[0] == '/') ? "" : NULL;
}

void find_modules(Analysis *a) {
    Map called = {0}, named = {0};
    EACH (tensor, a->tensors)
        for (const char *name = (*tensor)->name; *name && !has_failed(a); name = module_of(a, name))
            has_room(a, map_put(a->arena, &named, name, name));
    EACH (site, a->sites) {
        const char *module = written_module(a, site->node);
        /* TorchScript calls the second call of "encoder" "encoder_1", which could also be a module. */
        if (module && a->writer == WRITTEN_BY_PYTORCH && !site->node->scope && !map_get(&named, module)) {
            const char *first_call = analysis_text(a, "%.*s", (int)unnumbered_length(module), module);
            module = map_get(&called, first_call) ? first_call : module;
        }
        if (module)
            has_room(a, map_put(a->arena, &called, module, module));
        site->module = module;
        EACH (read, site->reads)
            (*read)->module = module;
    }
}
