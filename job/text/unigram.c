/* A unigram model cuts a word into the tokens whose scores have the highest sum (Viterbi's algorithm). */
#include "job/text/stages.h"

#include <math.h>

typedef struct {
    double *scores, unknown_score;
    int32_t unknown;
    bool falls_back_to_bytes;
} Unigram;

/* The best way to a place in the word, by its last token. */
typedef struct {
    double score;
    size_t link; /* where that token starts; once the path is chosen, where the next one ends */
    int32_t id;
    bool is_reached;
} Place;

static void reach(Place *places, size_t start, size_t end, int32_t id, double score) {
    score += places[start].score;
    if (!places[end].is_reached || score > places[end].score)
        places[end] = (Place){.score = score, .link = start, .id = id, .is_reached = true};
}

static void find_paths(const Unigram *model, const Trie *vocabulary, Span word, Place *places) {
    for (size_t start = 0, char_end = 0; start < word.size; start = char_end) {
        next_char(word, &char_end);
        bool knows_char = false;
        const TrieEdge *edge = NULL;
        for (size_t at = start;
             at < word.size && (edge = trie_step(vocabulary, edge ? edge->node : 0, word.data[at]));) {
            at++;
            if (edge->value < 0)
                continue;
            reach(places, start, at, edge->value, model->scores[edge->value]);
            knows_char |= at == char_end;
        }
        if (!knows_char)
            reach(places, start, char_end, model->unknown, model->unknown_score);
    }
}

/* Unknown characters in a row are one token. */
static void push_unknown_run(WeftCoder *coder, const Unigram *model, Span run) {
    int32_t id = trie_get(&coder->tokenizer->vocabulary, run);
    if (id >= 0 || !model->falls_back_to_bytes || !push_bytes(coder, run))
        push_unknown(coder, id >= 0 ? id : model->unknown, run);
}

static void encode_word(WeftCoder *coder, Span word) {
    const Unigram *model = coder->tokenizer->model;
    Place *places = model_scratch(coder, word.size + 1, sizeof *places);
    if (!places)
        return;
    memset(places, 0, (word.size + 1) * sizeof *places);
    find_paths(model, &coder->tokenizer->vocabulary, word, places);

    /* Turn the best path's links round. */
    size_t after = word.size;
    for (size_t at = word.size; at > 0;) {
        SWAP(places[at].link, after);
        SWAP(at, after);
    }
    for (size_t start = 0, end = after; start < word.size; start = end, end = places[end].link) {
        if (places[end].id != model->unknown) {
            PUSH(&coder->work, &coder->ids, places[end].id);
            continue;
        }
        while (end < word.size && places[places[end].link].id == model->unknown)
            end = places[end].link;
        push_unknown_run(coder, model, span_part(word, start, end));
    }
}

void read_unigram(Reader *reader, const json_t *json) {
    const json_t *entries = read_container(reader, json, "vocab", JSON_ARRAY);
    size_t count = reader->tokenizer->n_model_tokens = json_array_size(entries);
    Unigram *model = work_alloc(reader->work, 1, sizeof *model);
    if (!model || !(model->scores = work_alloc(reader->work, count, sizeof(double))))
        return;
    double least = INFINITY;
    for (size_t id = 0; id < count && !work_failed(reader->work); id++) {
        const json_t *entry = json_array_get(entries, id), *score = json_array_get(entry, 1);
        if (!json_is_number(score))
            work_fail(reader->work, WEFT_INVALID, "entry %zu of \"vocab\" must be a token and its score", id);
        Span text = as_text(reader, json_array_get(entry, 0), "vocab");
        name_id(reader, (int32_t)id, (Token){.text = text});
        trie_put(reader->work, &reader->tokenizer->vocabulary, text, (int32_t)id);
        model->scores[id] = json_number_value(score);
        least = MIN(least, model->scores[id]);
    }
    model->unknown = field(json, "unk_id") ? as_id(reader, field(json, "unk_id"), "unk_id") : -1;
    if (model->unknown >= (int64_t)count)
        work_fail(reader->work, WEFT_INVALID, "\"unk_id\" is %d, but \"vocab\" has %zu tokens",
                  model->unknown, count);
    model->unknown_score = least - 10; /* SentencePiece's penalty */
    model->falls_back_to_bytes = read_flag(reader, json, "byte_fallback", false);
    reader->tokenizer->model = model;
    reader->tokenizer->encode_word = encode_word;
}
