/* Byte-pair encoding starts from a word's characters, and joins neighbours in the order of the file's merges.
 */
#include "job/text/stages.h"

typedef struct {
    int32_t left, right, joined;
    uint32_t rank; /* from 1; 0 in a free slot */
} Merge;

typedef struct {
    Merge *merges; /* a hash table */
    size_t mask;
    Span prefix, suffix; /* of characters after a word's first, and of its last */
    int32_t unknown;
    bool names_unknown, fuses_unknown, falls_back_to_bytes, prefers_whole_words;
} Bpe;

static size_t first_slot(const Bpe *model, int32_t left, int32_t right) {
    return (((uint64_t)left * MOST_IDS + (uint64_t)right) * 0x9e3779b97f4a7c15 >> 32) & model->mask;
}

static void prefetch_merge(const Bpe *model, int32_t left, int32_t right) {
    __builtin_prefetch(&model->merges[first_slot(model, left, right)]);
}

static Merge *merge_slot(const Bpe *model, int32_t left, int32_t right) {
    size_t at = first_slot(model, left, right);
    while (model->merges[at].rank && (model->merges[at].left != left || model->merges[at].right != right))
        at = (at + 1) & model->mask;
    return &model->merges[at];
}

/* ---- Merging. A heap keeps it at n log n, since some tokenizers treat a whole text as one word. ---- */

typedef struct {
    int32_t *ids; /* -1 once joined to the left */
    uint32_t *next, *previous, count;
    uint64_t *heap; /* a merge's rank, then its place: the least comes first */
    size_t n_heap;
} Word;

static const Merge *merge_at(const Bpe *model, const Word *word, uint32_t at) {
    if (at >= word->count || word->ids[at] < 0 || word->next[at] == word->count)
        return NULL;
    const Merge *merge = merge_slot(model, word->ids[at], word->ids[word->next[at]]);
    return merge->rank ? merge : NULL;
}

static void offer(const Bpe *model, Word *word, uint32_t at) {
    const Merge *merge = merge_at(model, word, at);
    if (!merge)
        return;
    uint64_t entry = (uint64_t)merge->rank << 32 | at;
    size_t i = word->n_heap++;
    for (; i > 0 && word->heap[(i - 1) / 2] > entry; i = (i - 1) / 2)
        word->heap[i] = word->heap[(i - 1) / 2];
    word->heap[i] = entry;
}

static uint64_t take_least(Word *word) {
    uint64_t least = word->heap[0], last = word->heap[--word->n_heap];
    size_t i = 0;
    for (size_t child = 1; child < word->n_heap; i = child, child = 2 * i + 1) {
        child += child + 1 < word->n_heap && word->heap[child + 1] < word->heap[child];
        if (word->heap[child] >= last)
            break;
        word->heap[i] = word->heap[child];
    }
    word->heap[i] = last;
    return least;
}

enum { SHORT_WORD = 24 };

/* Most words are short, and searching all their pairs costs less than the heap. Returns the new count. */
static size_t merge_short(const Bpe *model, int32_t *ids, size_t count) {
    const Merge *pairs[SHORT_WORD];
    for (size_t at = 0; at + 1 < count; at++)
        prefetch_merge(model, ids[at], ids[at + 1]);
    for (size_t at = 0; at + 1 < count; at++)
        pairs[at] = merge_slot(model, ids[at], ids[at + 1]);
    for (; count > 1; count--) {
        uint64_t least = UINT64_MAX;
        for (size_t at = 0; at + 1 < count; at++) /* a free slot's rank wraps round to the last */
            least = MIN(least, (uint64_t)(pairs[at]->rank - 1) << 32 | at);
        size_t best = (uint32_t)least;
        if (!pairs[best]->rank)
            break;
        ids[best] = pairs[best]->joined;
        if (best > 0)
            prefetch_merge(model, ids[best - 1], ids[best]);
        if (best + 2 < count)
            prefetch_merge(model, ids[best], ids[best + 2]);
        for (size_t at = best + 1; at + 1 < count; at++) {
            ids[at] = ids[at + 1];
            pairs[at - 1] = pairs[at];
        }
        if (best > 0)
            pairs[best - 1] = merge_slot(model, ids[best - 1], ids[best]);
        if (best + 2 < count)
            pairs[best] = merge_slot(model, ids[best], ids[best + 1]);
    }
    return count;
}

/* Merges the coder's ids from `first` on, in place. */
static void merge_all(WeftCoder *coder, const Bpe *model, size_t first) {
    size_t count = coder->ids.count - first;
    if (count < 2)
        return;
    if (count <= SHORT_WORD) {
        coder->ids.count = first + merge_short(model, coder->ids.items + first, count);
        return;
    }
    /* Each merge takes one entry and offers two, so the heap stays under twice the symbols. */
    uint64_t *scratch = model_scratch(coder, 3 * count, sizeof(uint64_t));
    if (!scratch)
        return;
    Word word = {.ids = coder->ids.items + first, .count = count, .heap = scratch};
    word.next = (uint32_t *)(scratch + 2 * count);
    word.previous = word.next + count;
    for (uint32_t at = 0; at < count; at++) {
        word.next[at] = at + 1;
        word.previous[at] = at - 1;
        offer(model, &word, at);
    }
    while (word.n_heap) {
        uint64_t entry = take_least(&word);
        uint32_t at = (uint32_t)entry;
        const Merge *merge = merge_at(model, &word, at);
        if (!merge || merge->rank != entry >> 32) /* one of the two has been joined since */
            continue;
        word.ids[at] = merge->joined;
        word.ids[word.next[at]] = -1;
        word.next[at] = word.next[word.next[at]];
        if (word.next[at] < count)
            word.previous[word.next[at]] = at;
        offer(model, &word, word.previous[at]);
        offer(model, &word, at);
    }
    coder->ids.count = first;
    for (uint32_t at = 0; at < count; at = word.next[at])
        coder->ids.items[coder->ids.count++] = word.ids[at];
}

/* ---- Words ---- */

static Span spell_char(WeftCoder *coder, const Bpe *model, Span word, size_t start, size_t end) {
    if (!model->prefix.size && !model->suffix.size)
        return span_part(word, start, end);
    coder->key.count = 0;
    if (start > 0)
        append(&coder->work, &coder->key, model->prefix);
    append(&coder->work, &coder->key, span_part(word, start, end));
    if (end == word.size)
        append(&coder->work, &coder->key, model->suffix);
    return buffer_span(&coder->key);
}

/* Without a token for the unknown, characters that the vocabulary lacks are left out. */
static void push_chars(WeftCoder *coder, const Bpe *model, Span word) {
    bool owes_unknown = false;
    for (size_t start = 0, end = 0; start < word.size; start = end) {
        next_char(word, &end);
        Span spelling = spell_char(coder, model, word, start, end);
        int32_t id = trie_get(&coder->tokenizer->vocabulary, spelling);
        if (id < 0 && model->falls_back_to_bytes && push_bytes(coder, spelling))
            continue;
        if (owes_unknown && (id >= 0 || !model->fuses_unknown))
            push_unknown(coder, model->unknown, word);
        owes_unknown = id < 0 && model->names_unknown;
        if (id >= 0)
            PUSH(&coder->work, &coder->ids, id);
    }
    if (owes_unknown)
        push_unknown(coder, model->unknown, word);
}

static void encode_word(WeftCoder *coder, Span word) {
    const Bpe *model = coder->tokenizer->model;
    int32_t whole = model->prefers_whole_words ? trie_get(&coder->tokenizer->vocabulary, word) : -1;
    if (whole >= 0) {
        PUSH(&coder->work, &coder->ids, whole);
        return;
    }
    size_t first = coder->ids.count;
    push_chars(coder, model, word);
    if (coder->ids.count - first > INT32_MAX)
        work_fail(&coder->work, WEFT_UNSUPPORTED, "a word of %zu bytes is too long", word.size);
    else
        merge_all(coder, model, first);
}

/* ---- Reading ---- */

/* A merge is "a b" or ["a", "b"]. */
static void read_merge(Reader *reader, Bpe *model, const json_t *json, size_t index) {
    Span left, right;
    if (json_array_size(json) == 2) {
        left = as_text(reader, json_array_get(json, 0), "merges");
        right = as_text(reader, json_array_get(json, 1), "merges");
    } else {
        Span both = as_text(reader, json, "merges");
        if (starts_with(both.data, "#version"))
            return;
        const char *space = memchr(both.data, ' ', both.size);
        left = span_part(both, 0, space ? (size_t)(space - both.data) : both.size);
        right = span_after(both, MIN(left.size + 1, both.size));
    }
    const Trie *vocabulary = &reader->tokenizer->vocabulary;
    Merge merge = {
        .left = trie_get(vocabulary, left),
        .right = trie_get(vocabulary, right),
        .joined = trie_get_joined(vocabulary, left, span_after(right, MIN(model->prefix.size, right.size))),
        .rank = index + 1,
    };
    if (merge.left < 0 || merge.right < 0 || merge.joined < 0)
        work_fail(reader->work, WEFT_INVALID,
                  "merge %zu, of \"%.*s\" and \"%s\", needs a token that is not in \"vocab\"", index + 1,
                  (int)left.size, left.data, right.data);
    else
        *merge_slot(model, merge.left, merge.right) = merge;
}

void read_bpe(Reader *reader, const json_t *json) {
    if (json_number_value(field(json, "dropout")) != 0)
        work_fail(reader->work, WEFT_UNSUPPORTED, "\"dropout\" is not supported");
    read_vocabulary(reader, json);
    const json_t *merges = read_container(reader, json, "merges", JSON_ARRAY);
    size_t slots = 16;
    while (slots < 2 * json_array_size(merges))
        slots *= 2;
    Bpe *model = work_alloc(reader->work, 1, sizeof *model);
    if (!model)
        return;
    *model = (Bpe){
        .merges = work_alloc(reader->work, slots, sizeof(Merge)),
        .mask = slots - 1,
        .prefix = read_text(reader, json, "continuing_subword_prefix", ""),
        .suffix = read_text(reader, json, "end_of_word_suffix", ""),
        .unknown = trie_get(&reader->tokenizer->vocabulary, read_text(reader, json, "unk_token", "")),
        .names_unknown = field(json, "unk_token") != NULL,
        .fuses_unknown = read_flag(reader, json, "fuse_unk", false),
        .falls_back_to_bytes = read_flag(reader, json, "byte_fallback", false),
        .prefers_whole_words = read_flag(reader, json, "ignore_merges", false),
    };
    for (size_t i = 0; i < json_array_size(merges) && !work_failed(reader->work); i++)
        read_merge(reader, model, json_array_get(merges, i), i);
    reader->tokenizer->model = model;
    reader->tokenizer->encode_word = encode_word;
}
