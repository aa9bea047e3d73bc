#include "job/tables/texts.h"

#include "base/hash.h"
#include "job/data/metadata.h"
#include <inttypes.h>

WeftStatus text_coder_open(const WeftModel *model, const WeftTableOptions *options, const Layout *layout,
                           TextCoder *out, WeftError *error) {
    SCOPED_ARENA(scratch);
    const char *path = options->tokenizer;
    *out = (TextCoder){0};
    if (!path)
        TRY(find_beside_model(model, "tokenizer.json", &scratch, &path, error));
    if (!path)
        return error_set(
            error, WEFT_INVALID,
            "the column '%s' is text, and no tokenizer.json lies beside the model: give --tokenizer FILE",
            name_label(layout->texts.items[0]).text);
    TRY(weft_tokenizer_load(path, &out->tokenizer, error));
    out->info = weft_tokenizer_info(out->tokenizer);

    Hash hash = {0};
    for (int64_t id = 0; id < out->info.n_ids; id++) {
        const char *token = weft_tokenizer_token(out->tokenizer, id);
        hash = hash_text(hash, token ? token : "");
    }
    snprintf(out->vocabulary, sizeof out->vocabulary, "%016" PRIx64, hash.low);
    if (layout->vocabulary && !same_text(layout->vocabulary, out->vocabulary))
        return error_set(
            error, WEFT_INVALID,
            "%s has another vocabulary than the model was trained with: give its own with --tokenizer", path);
    return weft_coder_new(out->tokenizer, &out->coder, error);
}

void text_coder_close(TextCoder *coder) {
    weft_coder_free(coder->coder);
    weft_tokenizer_free(coder->tokenizer);
    coder->coder = NULL;
    coder->tokenizer = NULL;
}

void pad_tokens(const WeftTokenizerInfo *info, Feeding feeding, const Token *tokens, size_t count,
                size_t length, int64_t *to) {
    size_t first = info->pads_left ? length - count : 0;
    for (size_t i = 0; i < length; i++) {
        const Token *token = i >= first && i < first + count ? &tokens[i - first] : NULL;
        if (feeding == FED_BY_TOKENS)
            to[i] = token ? token->id : info->pad_id;
        else if (feeding == FED_BY_TYPES)
            to[i] = token ? token->type : info->pad_type_id;
        else if (feeding == FED_BY_POSITIONS)
            to[i] = token ? token - tokens : 0;
        else
            to[i] = token != NULL;
    }
}
