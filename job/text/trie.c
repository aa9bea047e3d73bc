#include "job/text/trie.h"

#include <stdlib.h>

enum { MOST_NODES = 1 << 24 }; /* a node shares a key's 32 bits with a byte */

static bool grow(Work *work, Trie *trie) {
    Trie larger = {.count = trie->count, .capacity = MAX(2 * trie->capacity, 1024)};
    if (larger.capacity > MOST_NODES) {
        work_fail(work, WEFT_UNSUPPORTED, "the vocabulary is too large");
        return false;
    }
    larger.edges = calloc(larger.capacity, sizeof(TrieEdge));
    if (!larger.edges) {
        error_no_memory(&work->error, larger.capacity * sizeof(TrieEdge));
        return false;
    }
    for (size_t i = 0; i < trie->capacity; i++)
        if (trie->edges[i].node)
            *trie_slot(&larger, trie->edges[i].key) = trie->edges[i];
    free(trie->edges);
    *trie = larger;
    return true;
}

void trie_put(Work *work, Trie *trie, Span key, int32_t value) {
    uint32_t node = 0;
    for (size_t i = 0; i < key.size; i++) {
        if (3 * trie->count >= 2 * trie->capacity && !grow(work, trie))
            return;
        uint32_t step = node << 8 | (uint8_t)key.data[i];
        TrieEdge *edge = trie_slot(trie, step);
        if (!edge->node)
            *edge = (TrieEdge){.key = step, .node = ++trie->count, .value = -1};
        if (i + 1 == key.size)
            edge->value = value;
        node = edge->node;
    }
}

void trie_free(Trie *trie) {
    free(trie->edges);
}

static const TrieEdge root = {.value = -1};

static const TrieEdge *walk(const Trie *trie, const TrieEdge *edge, Span text) {
    for (size_t i = 0; edge && i < text.size; i++)
        edge = trie_step(trie, edge->node, text.data[i]);
    return edge;
}

int32_t trie_get_joined(const Trie *trie, Span prefix, Span key) {
    const TrieEdge *edge = walk(trie, walk(trie, &root, prefix), key);
    return edge ? edge->value : -1;
}

int32_t trie_longest(const Trie *trie, Span prefix, Span text, size_t *size) {
    int32_t value = -1;
    const TrieEdge *edge = walk(trie, &root, prefix);
    for (size_t i = 0; edge && i < text.size; i++) {
        edge = trie_step(trie, edge->node, text.data[i]);
        if (edge && edge->value >= 0) {
            value = edge->value;
            *size = i + 1;
        }
    }
    return value;
}
