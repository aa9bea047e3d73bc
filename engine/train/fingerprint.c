#include "train/fingerprint.h"

enum { CHUNK = 1 << 16 };

typedef struct {
    Hash hash;
    char *chunk;
} Digest;

static void add_text(Digest *digest, const char *text) {
    digest->hash = hash_text(digest->hash, text ? text : "");
}

static void add_names(Digest *digest, Value *const *values, int count) {
    for (int i = 0; i < count; i++)
        add_text(digest, values[i] ? values[i]->name : NULL);
}

static WeftStatus add_bytes(Digest *digest, const Stored *stored, size_t most, WeftError *error) {
    size_t bytes = stored->type == WEFT_STRING ? 0 : MIN(stored_bytes(stored), most);
    for (size_t first = 0; first < bytes; first += CHUNK) {
        TRY(stored_read(stored, first, MIN(bytes - first, CHUNK), digest->chunk, error));
        digest->hash = hash_bytes(digest->hash, digest->chunk, MIN(bytes - first, CHUNK));
    }
    return WEFT_OK;
}

static WeftStatus add_tensor(Digest *digest, const Stored *stored, WeftError *error) {
    digest->hash = hash_bytes(hash_word(digest->hash, stored->type), stored->shape.dims,
                              (size_t)stored->shape.rank * sizeof *stored->shape.dims);
    const char *const *texts = stored->type == WEFT_STRING ? stored->data : NULL;
    for (int64_t i = 0; texts && i < shape_elements(&stored->shape); i++)
        add_text(digest, texts[i]);
    return add_bytes(digest, stored, SIZE_MAX, error);
}

static WeftStatus add_graph(Digest *digest, const Graph *graph, WeftError *error);

/* Annotations, which start with "__", say where a node runs and not what it computes. */
static WeftStatus add_attribute(Digest *digest, const Attr *attr, WeftError *error) {
    if (starts_with(attr->name, "__"))
        return WEFT_OK;
    if (attr->kind != ATTR_TENSOR && attr->kind != ATTR_GRAPH) {
        digest->hash = attrs_hash(digest->hash, (Attrs){attr, 1});
        return WEFT_OK;
    }
    add_text(digest, attr->name);
    return attr->kind == ATTR_TENSOR ? add_tensor(digest, attr->tensor, error)
                                     : add_graph(digest, attr->graph, error);
}

static WeftStatus add_graph(Digest *digest, const Graph *graph, WeftError *error) {
    EACH_NODE (node, graph) {
        add_text(digest, node->domain);
        add_text(digest, node->type);
        digest->hash = hash_word(digest->hash, (uint64_t)node->version);
        add_names(digest, node->in, node->n_in);
        add_names(digest, node->out, node->n_out);
        for (int i = 0; i < node->attrs.count; i++)
            TRY(add_attribute(digest, &node->attrs.items[i], error));
    }
    EACH (initializer, graph->initializers) {
        add_text(digest, (*initializer)->name);
        TRY(add_tensor(digest, (*initializer)->stored, error));
    }
    EACH (result, graph->results)
        add_text(digest, result->name);
    return WEFT_OK;
}

static WeftStatus add_graph_1(Digest *digest, const Graph *graph, WeftError *error) {
    EACH_NODE (node, graph) {
        add_text(digest, node->type);
        add_names(digest, node->in, node->n_in);
    }
    EACH (initializer, graph->initializers)
        TRY(add_bytes(digest, (*initializer)->stored, CHUNK, error));
    return WEFT_OK;
}

static WeftStatus fingerprint(WeftStatus (*add)(Digest *, const Graph *, WeftError *), const Graph *graph,
                              Hash *out, WeftError *error) {
    SCOPED_ARENA(scratch);
    Digest digest = {.chunk = arena_alloc(&scratch, CHUNK, 1)};
    if (!digest.chunk)
        return arena_error(&scratch, error);
    TRY(add(&digest, graph, error));
    *out = digest.hash;
    return WEFT_OK;
}

WeftStatus fingerprint_graph(const Graph *graph, Hash *out, WeftError *error) {
    return fingerprint(add_graph, graph, out, error);
}

WeftStatus fingerprint_graph_1(const Graph *graph, Hash *out, WeftError *error) {
    return fingerprint(add_graph_1, graph, out, error);
}
