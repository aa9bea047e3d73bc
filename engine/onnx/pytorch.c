/* What PyTorch's exporter says about a node's place among the modules. */
#include "onnx/importer.h"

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

bool read_module_path(Importer *im, const Onnx__Node *proto, Node *node) {
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Onnx__Entry *entry = proto->metadata_props[i];
        if (!same_text(entry->key, "pkg.torch.onnx.name_scopes"))
            continue;
        char *path = arena_alloc(im->arena, strlen(entry->value) + 1, 1);
        if (!path)
            return false;
        write_path(entry->value, path);
        node->scope = *path ? path : NULL;
    }
    return true;
}
