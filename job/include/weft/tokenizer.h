/* Text to token ids and back, as a Hugging Face tokenizer.json describes it. docs/text.md lists the parts
 * that are read; a file with any other is refused, by the part's name. */
#ifndef WEFT_TOKENIZER_H
#define WEFT_TOKENIZER_H

#include <weft/status.h>

/* It never changes, so threads may share it. */
typedef struct WeftTokenizer WeftTokenizer;

/* The caller owns `*out`, which is NULL after a failure. `json` is borrowed for the call only. */
WEFT_API WEFT_NODISCARD WeftStatus weft_tokenizer_load(const char *path, WeftTokenizer **out,
                                                       WeftError *error);
WEFT_API WEFT_NODISCARD WeftStatus weft_tokenizer_parse(const char *json, size_t size, WeftTokenizer **out,
                                                        WeftError *error);
WEFT_API void weft_tokenizer_free(WeftTokenizer *tokenizer);

/* What the file says for those who make batches. Encoding applies none of it by itself. */
typedef struct {
    int64_t n_ids;     /* one more than the largest id */
    size_t max_length; /* of the file's truncation; 0 if it has none */
    int64_t pad_id;    /* of its padding; failing that of [PAD], <pad> or <|pad|>; failing that 0 */
    int64_t pad_type_id;
    bool pads_left;
} WeftTokenizerInfo;

WEFT_API WeftTokenizerInfo weft_tokenizer_info(const WeftTokenizer *tokenizer);

/* The id of a token as the vocabulary spells it, or -1. */
WEFT_API int64_t weft_tokenizer_id(const WeftTokenizer *tokenizer, const char *token);

/* That spelling, or NULL. It lasts as long as the tokenizer. */
WEFT_API const char *weft_tokenizer_token(const WeftTokenizer *tokenizer, int64_t id);

/* One thread's working memory, with a cache of words: keep it for many texts. Free it before its tokenizer.
 */
typedef struct WeftCoder WeftCoder;

WEFT_API WEFT_NODISCARD WeftStatus weft_coder_new(const WeftTokenizer *tokenizer, WeftCoder **out,
                                                  WeftError *error);
WEFT_API void weft_coder_free(WeftCoder *coder);

typedef struct {
    const char *text; /* UTF-8; other bytes are refused, by their place */
    size_t size;
    const char *pair; /* a second text for the same sequence, or NULL */
    size_t pair_size;
    size_t max_length; /* special tokens included; 0 for no limit. The file says which text and end to cut */
    bool without_special; /* leaves out the tokens that the post-processor adds */
} WeftEncodeInput;

/* The arrays are the coder's, and last until it next encodes. */
typedef struct {
    const int64_t *ids, *type_ids;
    size_t count;
    size_t dropped; /* tokens that `max_length` cut off */
} WeftTokens;

WEFT_API WEFT_NODISCARD WeftStatus weft_coder_encode(WeftCoder *coder, const WeftEncodeInput *input,
                                                     WeftTokens *out, WeftError *error);

/* `*text` is UTF-8 with a NUL after it, and lasts until the coder next decodes. Bytes that make no character
 * become U+FFFD, and ids that have no token are skipped. `size` may be NULL. */
WEFT_API WEFT_NODISCARD WeftStatus weft_coder_decode(WeftCoder *coder, const int64_t *ids, size_t count,
                                                     bool without_special, const char **text, size_t *size,
                                                     WeftError *error);

#endif
