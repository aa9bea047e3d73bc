/* A map from byte strings to numbers that can be walked a byte at a time, which finds every token that a text
 * starts with in one pass. A zeroed one is empty. */
#pragma once

#include "job/text/work.h"

typedef struct {
    uint32_t key;  /* the node that it leaves, then its byte */
    uint32_t node; /* that it reaches; 0, the root, in a free slot */
    int32_t value; /* of the string that ends there, or -1 */
} TrieEdge;

typedef struct {
    TrieEdge *edges; /* one hash table for all nodes */
    uint32_t count, capacity;
} Trie;

static inline TrieEdge *trie_slot(const Trie *trie, uint32_t key) {
    uint32_t mask = trie->capacity - 1, at = (uint32_t)(key * 0x9e3779b97f4a7c15 >> 32) & mask;
    while (trie->edges[at].node && trie->edges[at].key != key)
        at = (at + 1) & mask;
    return &trie->edges[at];
}

/* NULL if no string goes on from `node` with that byte. */
static inline const TrieEdge *trie_step(const Trie *trie, uint32_t node, char byte) {
    const TrieEdge *edge = trie->count ? trie_slot(trie, node << 8 | (uint8_t)byte) : NULL;
    return edge && edge->node ? edge : NULL;
}

/* Adds or replaces. The empty string is never stored. */
void trie_put(Work *work, Trie *trie, Span key, int32_t value);
void trie_free(Trie *trie);

/* The value of `prefix` followed by `key`, or -1. */
int32_t trie_get_joined(const Trie *trie, Span prefix, Span key);

static inline int32_t trie_get(const Trie *trie, Span key) {
    return trie_get_joined(trie, (Span){"", 0}, key);
}

/* The value of `prefix` followed by the longest start of `text` that has one, and that start's size; or -1.
 */
int32_t trie_longest(const Trie *trie, Span prefix, Span text, size_t *size);
