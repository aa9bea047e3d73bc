/* A text's way to ids, with the file that has each stage:
 *
 *     added tokens are cut out (added.c), the rest is normalised (normalize.c), added tokens that are matched
 *     after normalising are cut out, the rest is split into words (split.c), the model makes tokens of each
 * word (wordpiece.c, bpe.c, unigram.c), and a template puts special tokens around them (template.c).
 *
 * coder.c drives them, and decode.c is the way back. Where Hugging Face's library does something odd, so do
 * these: the models were trained on its ids. */
#pragma once

#include "job/text/reader.h"
#include "job/text/trie.h"

enum { MOST_SPLITTERS = 16 };

/* What words are made of, for a character class: with the two joiners, unlike in a file's own expressions. */
#define WORD_CHARS "\\w\\u200c\\u200d"

typedef struct {
    Span text; /* `data` is NULL for an id that has no token */
    bool is_special;
} Token;

typedef struct {
    int32_t id;
    bool is_single_word, strips_left, strips_right;
} AddedToken;

/* Added tokens that are searched for together. The trie's values index `tokens`. */
typedef struct {
    Trie trie;
    ARRAY(AddedToken) tokens;
    bool starts[256]; /* their first bytes */
} AddedTokens;

typedef struct {
    enum { SLOT_FIRST, SLOT_SECOND, SLOT_SPECIAL } kind;
    int32_t id, type_id;
} Slot;

typedef ARRAY(Slot) Template;

typedef enum { CUT_LONGEST, CUT_FIRST, CUT_SECOND } CutStrategy;

struct WeftTokenizer {
    Work work;
    ARRAY(pcre2_code *) regexes;
    WeftTokenizerInfo info;

    Trie vocabulary; /* the model's */
    size_t n_model_tokens;
    Trie added_ids;      /* by their spelling in the file */
    ARRAY(Token) tokens; /* both, by id */

    AddedTokens raw_added, normalized_added;
    Pattern word_char;
    ARRAY(const struct Normalizer *) normalizers;
    const struct Splitter *splitters[MOST_SPLITTERS];
    size_t n_splitters;
    bool spells_bytes; /* after those. It is a step apart, which words in the cache skip */

    /* Appends the ids of a word, which is never empty, to the coder's `ids`. */
    void (*encode_word)(WeftCoder *coder, Span word);
    const void *model;

    Template templates[2]; /* for one text, and for a pair */
    CutStrategy cut_strategy;
    bool cuts_left;

    ARRAY(const struct Decoder *) decoders;
};

/* Texts one after another, and where each ends. */
typedef struct {
    Buffer bytes;
    ARRAY(size_t) ends;
} Pieces;

struct WeftCoder {
    const WeftTokenizer *tokenizer;
    Work work;
    size_t input_size;
    Buffer split_texts[MOST_SPLITTERS]; /* what each splitter has rewritten */
    Buffer spelled, scratch, key;       /* the model's */
    struct CachedWord *cache;
    struct {
        Span word;
        struct CachedWord *slot; /* NULL if the word is too long for one */
    } queue[16];
    size_t n_queued;
    Ids ids; /* of the text and then its pair */
    ARRAY(int64_t) out_ids, out_type_ids;
    Pieces pieces[2]; /* the decoders write into these in turn */
};

/* ---- added.c ---- */

void read_added_tokens(Reader *reader, const json_t *list);

/* Encodes a whole text onto the coder's `ids`. */
void encode_text(WeftCoder *coder, Span text);

/* ---- normalize.c, precompiled.c ---- */

void read_normalizer(Reader *reader, const json_t *part);

/* The result lasts until `work` next normalises. */
Span normalize(const WeftTokenizer *tokenizer, Work *work, Span text);

typedef struct CharMap CharMap;
const CharMap *read_char_map(Reader *reader, Span base64);
void append_mapped(Work *work, Buffer *out, Span text, const CharMap *map);

/* ---- split.c ---- */

void read_pre_tokenizer(Reader *reader, const json_t *part);

/* Passes `text` through the splitters from `stage` on, and the words to the model. `is_start`: it begins
 * where the whole text does. */
void split_and_encode(WeftCoder *coder, size_t stage, Span text, bool is_start);

typedef enum { PREPEND_ALWAYS, PREPEND_FIRST, PREPEND_NEVER } Prepend;
Prepend read_prepend_scheme(Reader *reader, const json_t *metaspace);

/* ---- vocabulary.c, and the models ---- */

void read_model(Reader *reader, const json_t *model);
void read_wordpiece(Reader *reader, const json_t *json);
void read_word_level(Reader *reader, const json_t *json);
void read_bpe(Reader *reader, const json_t *json);
void read_unigram(Reader *reader, const json_t *json);

/* Reads a "vocab" that maps tokens to ids. */
void read_vocabulary(Reader *reader, const json_t *model);
void name_id(Reader *reader, int32_t id, Token token);

/* Appends the id for what the model does not know, or fails if `id` is -1. */
void push_unknown(WeftCoder *coder, int32_t id, Span text);

/* Appends the tokens <0x41> and so on for the bytes of `text`; false, with none appended, if one is missing.
 */
bool push_bytes(WeftCoder *coder, Span text);

/* The model's scratch memory, for `count` items. It is not zeroed. NULL if memory ran out. */
void *model_scratch(WeftCoder *coder, size_t count, size_t size);

/* ---- coder.c ---- */

/* Words reach the model's `encode_word` through a cache, and wait in a queue while their slots come from
 * memory. Call encode_queued() before their bytes change, and before reading or adding to `ids`. */
void queue_word(WeftCoder *coder, Span word);
void encode_queued(WeftCoder *coder);

/* Hands the coder's failure, if it has one, to the caller, and forgets it. */
WeftStatus coder_finish(WeftCoder *coder, WeftError *error);

/* ---- template.c ---- */

void read_post_processor(Reader *reader, const json_t *part);
void read_truncation(Reader *reader, const json_t *truncation);

/* Cuts the coder's `ids`, of which the first text has `n_first`, and sets them in the template. */
WeftTokens fill_template(WeftCoder *coder, const WeftEncodeInput *input, size_t n_first);

/* ---- decode.c ---- */

void read_decoder(Reader *reader, const json_t *part);
