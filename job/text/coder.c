/* Encoding, from the caller's side. */
#include "job/text/stages.h"

#include "base/hash.h"
#include <stdlib.h>

/* A cache line. Most of a text is a few thousand short words, and a word simply takes its slot from another.
 */
typedef struct CachedWord {
    uint8_t size, count;
    char word[30];
    int32_t ids[8];
} CachedWord;

enum { CACHED_WORDS = 1 << 16 };

WeftStatus weft_coder_new(const WeftTokenizer *tokenizer, WeftCoder **out, WeftError *error) {
    WeftCoder *coder = calloc(1, sizeof *coder);
    *out = NULL;
    if (!coder)
        return error_no_memory(error, sizeof *coder);
    coder->tokenizer = tokenizer;
    coder->cache = work_alloc(&coder->work, CACHED_WORDS, sizeof(CachedWord));
    WeftStatus status = coder_finish(coder, error);
    if (status == WEFT_OK)
        *out = coder;
    else
        weft_coder_free(coder);
    return status;
}

void weft_coder_free(WeftCoder *coder) {
    if (coder)
        work_free(&coder->work);
    free(coder);
}

WeftStatus coder_finish(WeftCoder *coder, WeftError *error) {
    WeftStatus status = work_failed(&coder->work) ? error_copy(error, &coder->work.error) : WEFT_OK;
    coder->work.error.status = WEFT_OK;
    return status;
}

static void encode_cached(WeftCoder *coder, Span word, CachedWord *slot) {
    if (slot && span_equal(word, (Span){slot->word, slot->size})) {
        for (size_t i = 0; i < slot->count; i++)
            PUSH(&coder->work, &coder->ids, slot->ids[i]);
        return;
    }
    size_t first = coder->ids.count;
    coder->spelled.count = 0;
    if (coder->tokenizer->spells_bytes)
        append_bytes_as_chars(&coder->work, &coder->spelled, word);
    coder->tokenizer->encode_word(coder, coder->spelled.count ? buffer_span(&coder->spelled) : word);
    size_t count = coder->ids.count - first;
    if (!slot || !count || count > COUNT(slot->ids) || work_failed(&coder->work))
        return;
    *slot = (CachedWord){.size = word.size, .count = count};
    memcpy(slot->word, word.data, word.size);
    memcpy(slot->ids, coder->ids.items + first, count * sizeof *slot->ids);
}

void encode_queued(WeftCoder *coder) {
    for (size_t i = 0; i < coder->n_queued && !work_failed(&coder->work); i++)
        encode_cached(coder, coder->queue[i].word, coder->queue[i].slot);
    coder->n_queued = 0;
}

void queue_word(WeftCoder *coder, Span word) {
    if (coder->n_queued == COUNT(coder->queue))
        encode_queued(coder);
    CachedWord *slot = NULL;
    if (word.size <= sizeof slot->word) {
        slot = &coder->cache[hash_bytes((Hash){0}, word.data, word.size).low % CACHED_WORDS];
        __builtin_prefetch(slot);
        __builtin_prefetch((char *)(slot + 1) - 1); /* the arena does not align slots with lines */
    }
    coder->queue[coder->n_queued].word = word;
    coder->queue[coder->n_queued++].slot = slot;
}

static void encode_checked(WeftCoder *coder, Span text, const char *what) {
    size_t valid = valid_prefix(text);
    if (valid < text.size)
        work_fail(&coder->work, WEFT_INVALID, "the %s is not UTF-8: its byte %zu is 0x%02x", what, valid + 1,
                  (uint8_t)text.data[valid]);
    else
        encode_text(coder, text);
}

WeftStatus weft_coder_encode(WeftCoder *coder, const WeftEncodeInput *input, WeftTokens *out,
                             WeftError *error) {
    coder->ids.count = 0;
    encode_checked(coder, (Span){input->text, input->size}, "text");
    size_t n_first = coder->ids.count;
    if (input->pair)
        encode_checked(coder, (Span){input->pair, input->pair_size}, "second text");
    WeftTokens tokens = fill_template(coder, input, n_first);
    *out = work_failed(&coder->work) ? (WeftTokens){0} : tokens;
    return coder_finish(coder, error);
}
