/* Texts as tokens, in a nameless file, so that memory does not grow with them. */
#pragma once

#include "base/hash.h"
#include "job/data/bytes.h"
#include "job/language/decoder.h"

/* A sample's tokens. The model sees all but the last, and is judged on those from `first_judged` on. */
typedef struct {
    uint64_t first;
    uint32_t count, first_judged;
} Passage;

typedef struct {
    Arena arena;
    Bytes *file; /* int32 for each token */
    uint64_t n_tokens;
    Hash hash;
    ARRAY(Passage) passages; /* of tables. A stream of text has none */
} Corpus;

void corpus_free(Corpus *corpus);

/* What writes a corpus. */
typedef struct {
    Corpus *corpus;
    const Decoder *decoder;
    WeftCoder *coder;
    ARRAY(int64_t) opening, closing; /* the special tokens that the tokenizer puts around a text */
} Scribe;

/* Whatever happens, scribe_close() must follow. */
WeftStatus scribe_open(Scribe *scribe, Corpus *corpus, const Decoder *decoder, WeftError *error);
void scribe_close(Scribe *scribe);

WeftStatus scribe_append(Scribe *scribe, const int64_t *ids, size_t count, WeftError *error);

/* Without special tokens around it. They last until the next call. */
WeftStatus scribe_encode(Scribe *scribe, const char *text, size_t size, WeftTokens *out, WeftError *error);

/* Whether a text's tokens start with the one that opens it anyway, as those of a chat template do. */
bool scribe_opens_twice(const Scribe *scribe, WeftTokens tokens);

/* Appends the tokens that the whole file would give at once, though it is read in pieces. A stop token parts
 * it from an earlier one. */
WeftStatus scribe_add_text(Scribe *scribe, const char *path, WeftError *error);

/* ---- dialogues.c ---- */

/* Appends a passage for each row, of at most `longest` + 1 tokens. */
WeftStatus scribe_add_table(Scribe *scribe, const char *path, const WeftData *data, size_t longest,
                            WeftNotes notes, WeftError *error);
