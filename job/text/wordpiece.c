/* WordPiece takes the longest token that a word starts with, again and again. WordLevel takes whole words. */
#include "job/text/stages.h"

typedef struct {
    Span prefix; /* of tokens that go on with a word */
    size_t most_chars;
    int32_t unknown;
} WordPiece;

static bool push_pieces(WeftCoder *coder, const WordPiece *model, Span word) {
    size_t chars = 0;
    for (size_t i = 0; i < word.size; i++)
        chars += !utf8_continues(word.data[i]);
    if (chars > model->most_chars)
        return false;
    for (size_t at = 0, size; at < word.size; at += size) {
        Span prefix = at ? model->prefix : span_of("");
        int32_t id = trie_longest(&coder->tokenizer->vocabulary, prefix, span_after(word, at), &size);
        if (id < 0)
            return false;
        PUSH(&coder->work, &coder->ids, id);
    }
    return true;
}

static void encode_pieces(WeftCoder *coder, Span word) {
    const WordPiece *model = coder->tokenizer->model;
    size_t before = coder->ids.count;
    if (push_pieces(coder, model, word))
        return;
    coder->ids.count = before;
    push_unknown(coder, model->unknown, word);
}

static void encode_whole(WeftCoder *coder, Span word) {
    const WordPiece *model = coder->tokenizer->model;
    int32_t id = trie_get(&coder->tokenizer->vocabulary, word);
    if (id >= 0)
        PUSH(&coder->work, &coder->ids, id);
    else
        push_unknown(coder, model->unknown, word);
}

void read_wordpiece(Reader *reader, const json_t *json) {
    WordPiece *model = work_alloc(reader->work, 1, sizeof *model);
    if (!model)
        return;
    read_vocabulary(reader, json);
    model->prefix = read_text(reader, json, "continuing_subword_prefix", "##");
    model->most_chars = read_count(reader, json, "max_input_chars_per_word", 100);
    model->unknown = trie_get(&reader->tokenizer->vocabulary, read_text(reader, json, "unk_token", NULL));
    reader->tokenizer->model = model;
    reader->tokenizer->encode_word = encode_pieces;
}

void read_word_level(Reader *reader, const json_t *json) {
    read_wordpiece(reader, json);
    reader->tokenizer->encode_word = encode_whole;
}
