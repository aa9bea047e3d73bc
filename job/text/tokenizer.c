/* Opening a tokenizer.json, and what can be asked of it without encoding. */
#include "job/text/stages.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

static void read_padding(Reader *reader, const json_t *padding) {
    WeftTokenizerInfo *info = &reader->tokenizer->info;
    if (padding) {
        info->pad_id = as_id(reader, field(padding, "pad_id"), "pad_id");
        info->pad_type_id = (int64_t)read_count(reader, padding, "pad_type_id", 0);
        info->pads_left = read_choice(reader, padding, "direction", (const char *[]){"Right", "Left", NULL});
        return;
    }
    static const char *const names[] = {"[PAD]", "<pad>", "<|pad|>"};
    int64_t id = -1;
    for (size_t i = 0; i < COUNT(names) && id < 0; i++)
        id = weft_tokenizer_id(reader->tokenizer, names[i]);
    info->pad_id = MAX(id, 0);
}

/* In this order, because added tokens need the vocabulary and the normaliser, and padding needs them. */
static const PartType sections[] = {
    {"model", read_model},
    {"normalizer", read_normalizer},
    {"added_tokens", read_added_tokens},
    {"pre_tokenizer", read_pre_tokenizer},
    {"post_processor", read_post_processor},
    {"decoder", read_decoder},
    {"truncation", read_truncation},
    {"padding", read_padding},
};

static WeftStatus read_sections(WeftTokenizer *tokenizer, Span text, WeftError *error) {
    Work *work = &tokenizer->work;
    Reader reader = {.tokenizer = tokenizer, .work = work};
    json_auto_t *root = read_document(&reader, text);
    if (!field(root, "model"))
        work_fail(work, WEFT_INVALID, "not a tokenizer.json: it has no \"model\"");
    read_choice(&reader, root, "version", (const char *[]){"1.0", NULL});
    for (size_t i = 0; i < COUNT(sections) && !work_failed(work); i++) {
        sections[i].read(&reader, field(root, sections[i].type));
        error_context(&work->error, work->error.status, "%s", sections[i].type);
    }
    tokenizer->info.n_ids = (int64_t)tokenizer->tokens.count;
    return work_failed(work) ? error_copy(error, &work->error) : WEFT_OK;
}

WeftStatus weft_tokenizer_parse(const char *json, size_t size, WeftTokenizer **out, WeftError *error) {
    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_no_memory(error, sizeof **out);
    WeftStatus status = read_sections(*out, (Span){size ? json : "", size}, error);
    if (status != WEFT_OK) {
        weft_tokenizer_free(*out);
        *out = NULL;
    }
    return status;
}

WeftStatus weft_tokenizer_load(const char *path, WeftTokenizer **out, WeftError *error) {
    *out = NULL;
    FILE *file = fopen(path, "re");
    if (!file)
        return error_errno(error, "cannot open %s", path);
    /* JSON has no NUL, so this reads all of it, and stops early in a file of another kind. */
    char *text = NULL;
    size_t capacity = 0;
    ssize_t size = getdelim(&text, &capacity, 0, file);
    WeftStatus status =
        size < 0 && !feof(file)
            ? error_errno(error, "cannot read %s", path)
            : error_context(error, weft_tokenizer_parse(text, MAX(size, 0), out, error), "%s", path);
    free(text);
    fclose(file);
#ifdef __GLIBC__
    malloc_trim(0); /* parsing took ten times the file's size in small blocks, which would stay resident */
#endif
    return status;
}

void weft_tokenizer_free(WeftTokenizer *tokenizer) {
    if (!tokenizer)
        return;
    EACH (regex, tokenizer->regexes)
        pcre2_code_free(*regex);
    trie_free(&tokenizer->vocabulary);
    trie_free(&tokenizer->added_ids);
    trie_free(&tokenizer->raw_added.trie);
    trie_free(&tokenizer->normalized_added.trie);
    work_free(&tokenizer->work);
    free(tokenizer);
}

WeftTokenizerInfo weft_tokenizer_info(const WeftTokenizer *tokenizer) {
    return tokenizer->info;
}

int64_t weft_tokenizer_id(const WeftTokenizer *tokenizer, const char *token) {
    int32_t id = trie_get(&tokenizer->added_ids, span_of(token));
    return id >= 0 ? id : trie_get(&tokenizer->vocabulary, span_of(token));
}

const char *weft_tokenizer_token(const WeftTokenizer *tokenizer, int64_t id) {
    return (uint64_t)id < tokenizer->tokens.count ? tokenizer->tokens.items[id].text.data : NULL;
}
