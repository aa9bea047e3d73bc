/* What the models share. */
#include "job/text/stages.h"

#include <stdio.h>

static const PartType models[] = {
    {"WordPiece", read_wordpiece},
    {"WordLevel", read_word_level},
    {"BPE", read_bpe},
    {"Unigram", read_unigram},
    {0},
};

void read_model(Reader *reader, const json_t *model) {
    if (same_text(json_string_value(field(model, "type")), "Sequence"))
        work_fail(reader->work, WEFT_INVALID, "it cannot be a Sequence");
    else if (field(model, "type"))
        read_part(reader, model, NULL, models);
    else if (field(model, "merges")) /* early files, BERT's and GPT-2's among them, name no type */
        read_bpe(reader, model);
    else if (json_is_array(field(model, "vocab")))
        read_unigram(reader, model);
    else if (field(model, "continuing_subword_prefix"))
        read_wordpiece(reader, model);
    else
        read_word_level(reader, model);
}

void name_id(Reader *reader, int32_t id, Token token) {
    __typeof__(reader->tokenizer->tokens) *tokens = &reader->tokenizer->tokens;
    size_t count = MAX(tokens->count, (size_t)id + 1);
    if (!RESERVE(reader->work, tokens, count - tokens->count))
        return;
    tokens->count = count;
    tokens->items[id] = token;
}

void read_vocabulary(Reader *reader, const json_t *model) {
    json_t *vocabulary = read_container(reader, model, "vocab", JSON_OBJECT), *value;
    const char *key;
    reader->tokenizer->n_model_tokens = json_object_size(vocabulary);
    json_object_foreach(vocabulary, key, value) {
        Span text = keep_text(reader, key);
        int32_t id = as_id(reader, value, key);
        name_id(reader, id, (Token){.text = text});
        trie_put(reader->work, &reader->tokenizer->vocabulary, text, id);
    }
}

void push_unknown(WeftCoder *coder, int32_t id, Span text) {
    if (id < 0)
        work_fail(&coder->work, WEFT_INVALID,
                  "the vocabulary has neither \"%.*s\" nor a token for the unknown", (int)MIN(text.size, 200),
                  text.data);
    else
        PUSH(&coder->work, &coder->ids, id);
}

bool push_bytes(WeftCoder *coder, Span text) {
    size_t before = coder->ids.count;
    for (size_t i = 0; i < text.size; i++) {
        char name[8];
        snprintf(name, sizeof name, "<0x%02X>", (uint8_t)text.data[i]);
        int32_t id = trie_get(&coder->tokenizer->vocabulary, span_of(name));
        if (id < 0) {
            coder->ids.count = before;
            return false;
        }
        PUSH(&coder->work, &coder->ids, id);
    }
    return true;
}

void *model_scratch(WeftCoder *coder, size_t count, size_t size) {
    return RESERVE(&coder->work, &coder->scratch, count * size) ? coder->scratch.items : NULL;
}
