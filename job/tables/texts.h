/* A table's texts as a model's tokens. */
#pragma once

#include "job/tables/layout.h"
#include <weft/tokenizer.h>

typedef struct {
    WeftTokenizer *tokenizer;
    WeftCoder *coder;
    WeftTokenizerInfo info;
    char vocabulary[17]; /* a fingerprint */
} TextCoder;

/* The file that the options name, or else the one beside the model. It must have the layout's vocabulary, if
 * that has one. Whatever happens, text_coder_close() must follow. */
WeftStatus text_coder_open(const WeftModel *model, const WeftTableOptions *options, const Layout *layout,
                           TextCoder *out, WeftError *error);

/* Only `info` is left. */
void text_coder_close(TextCoder *coder);

/* Tokens as they are stored: an id and a type for each. */
typedef struct {
    int32_t id, type;
} Token;

/* Fills a row of `length` for an input that is fed so, with padding on the tokenizer's side. */
void pad_tokens(const WeftTokenizerInfo *info, Feeding feeding, const Token *tokens, size_t count,
                size_t length, int64_t *to);
