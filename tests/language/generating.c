/* The generator and its command, against the whole text computed anew for each token. */
#include "cli/shell.h"
#include "job/language/sampler.h"
#include "language/tiny_decoder.h"
#include "runtime/request.h"
#include <math.h>
#include <weft/generate.h>
#include <weft/state.h>

static const char prompt[] = "Über den Wolken";

/* How far the tokens from `first` on are below the likeliest, by one unoptimized run with no past. */
static double worst_regret(TinyForm form, const int64_t ids[], size_t first, size_t count) {
    char tokens[1000], mask[40];
    int at = sprintf(tokens, "i64[1,%zu] =", count);
    for (size_t i = 0; i < count; i++)
        at += sprintf(tokens + at, " %d", (int)ids[i]);
    sprintf(mask, "i64[1,%zu] = 1", count);
    const char *past = "f32[1,2,0,8]";
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_optimize(options, form == TINY_4_BITS); /* which rounds, as rounded.c checks */
    TestRun run;
    MUST(test_run(&run, tiny_decoder(form == TINY_4_BITS ? form : TINY_GENAI), options,
                  (const char *[]){tokens, mask, past, past, past, past, NULL}));
    double worst = 0;
    for (size_t i = first; i < count; i++) {
        const float *logits = (const float *)test_output(&run, 0)->data + (i - 1) * TINY_VOCABULARY;
        for (int token = 0; token < TINY_VOCABULARY; token++)
            worst = fmax(worst, logits[token] - logits[ids[i]]);
    }
    test_run_free(&run);
    weft_options_free(options);
    return worst;
}

static WeftGenerator *new_generator(TinyForm form) {
    enter_test_folder();
    write_tiny_decoder("tiny", form);
    WeftGenerator *g;
    MUST(weft_generator_new(&(WeftGeneratorSpec){"tiny", .piece = 6}, &g, &test_error));
    MUST(weft_generator_add_text(g, prompt, strlen(prompt), &test_error));
    return g;
}

/* Checks that the pieces make up the answer. */
static WeftTextEnding answer(WeftGenerator *g, WeftSampling sampling) {
    char streamed[4 * TINY_CONTEXT];
    size_t length = 0, size;
    WeftGenerated next = {0};
    MUST(weft_generator_start(g, &sampling, &test_error));
    for (; !next.ending; length += next.size) {
        MUST(weft_generator_next(g, &next, &test_error));
        memcpy(streamed + length, next.text, next.size);
    }
    const char *text;
    MUST(weft_generator_answer(g, &text, &size, &test_error));
    ck_assert(size == length && !memcmp(text, streamed, size));
    MUST_FAIL(weft_generator_next(g, &next, &test_error), WEFT_INVALID, "no answer is under way");
    return next.ending;
}

TEST_ROWS(each_token_is_the_likeliest, TINY_FORMS) {
    WeftGenerator *g = new_generator(row);
    double allowed = row == TINY_4_BITS ? 0.1 : 1e-4;
    size_t count;
    ck_assert_int_eq(answer(g, (WeftSampling){15, .ignores_eos = true}), WEFT_MAX_TOKENS);
    const int64_t *ids = weft_generator_tokens(g, &count);
    ck_assert_int_eq(count, strlen(prompt) + 15);
    ck_assert_double_le(worst_regret(row, ids, strlen(prompt), count), allowed);
    ck_assert_msg(!weft_request_why_copied(weft_generator_request(g)), "%s",
                  weft_request_why_copied(weft_generator_request(g)));
    ck_assert_int_le(plans_made(weft_generator_program(g)), 3);

    weft_generator_cut(g, 20);
    MUST(weft_generator_add_text(g, "and on", 6, &test_error));
    ck_assert_int_eq(answer(g, (WeftSampling){.ignores_eos = true}), WEFT_CONTEXT_FULL);
    ids = weft_generator_tokens(g, &count);
    ck_assert_int_eq(count, TINY_CONTEXT);
    ck_assert_double_le(worst_regret(row, ids, 26, count), allowed);
    MUST_FAIL(weft_generator_start(g, &(WeftSampling){0}, &test_error), WEFT_INVALID, "leaves no room");
    weft_generator_free(g);
}

/* SentencePiece drops the space at the start of a text, which an answer is not. */
TEST(an_answer_keeps_its_first_space) {
    enter_test_folder();
    write_tiny_decoder("tiny", TINY_GENAI);
    FILE *file = fopen("tiny/tokenizer.json", "we");
    fputs("{\"decoder\": {\"type\": \"Metaspace\", \"replacement\": \"_\", \"prepend_scheme\": \"always\"},"
          "\"model\": {\"type\": \"WordLevel\", \"unk_token\": \"_0\", \"vocab\": {",
          file);
    for (int id = 0; id < TINY_VOCABULARY; id++)
        fprintf(file, "%s\"_%d\": %d", id ? ", " : "", id, id);
    fputs("}}}", file);
    fclose(file);
    json_t *result = prints_json("weft generate tiny --prompt _7 --max-tokens 1 --threads 1 --json");
    char wanted[20];
    sprintf(wanted, " %d", (int)json_integer_value(json_array_get(json_object_get(result, "tokens"), 0)));
    ck_assert_str_eq(json_string_value(json_object_get(result, "text")), wanted);
}

TEST(a_tied_table_is_held_once) {
    WeftGenerator *g = new_generator(TINY_GENAI);
    answer(g, (WeftSampling){2});
    TestRun run = {weft_generator_program(g), weft_generator_request(g)};
    ck_assert_int_eq(count_planned(&run, "GatherColumns"), 1);
    ck_assert_int_eq(count_planned(&run, "CachedAttention"), TINY_LAYERS);
    weft_generator_free(g);
}

/* The shares are those of 1/2, 1/4, 1/8, 1/8 under transformers' warpers. */
static const struct {
    WeftSampling sampling;
    double shares[4];
} draws[] = {
    {{.temperature = 0}, {0, 1}},
    {{.temperature = 1}, {0.125, 0.5, 0.25, 0.125}},
    {{.temperature = 0.5}, {1 / 22., 16 / 22., 4 / 22., 1 / 22.}},
    {{.temperature = 1, .top_k = 3}, {1 / 7., 4 / 7., 2 / 7.}},
    {{.temperature = 1, .top_p = 0.6}, {0, 2 / 3., 1 / 3.}},
    {{.temperature = 1, .top_k = 2, .top_p = 0.6}, {0, 1}},
    {{.temperature = 100, .top_p = 1e-30}, {0, 1}},
};

TEST_EACH(tokens_are_drawn_by_their_shares, draws) {
    enum { DRAWS = 4000 };
    float scores[] = {logf(0.125f), logf(0.5f), logf(0.25f), logf(0.125f), -INFINITY};
    Candidate room[COUNT(scores)];
    int counts[COUNT(scores)] = {0};
    int64_t token;
    for (int i = 0; i < DRAWS && !sample_token(scores, 5, &draws[row].sampling, i, room, &token, NULL); i++)
        counts[token]++;
    for (int i = 0; i < 4; i++)
        ck_assert_double_eq_tol((double)counts[i] / DRAWS, draws[row].shares[i],
                                draws[row].shares[i] ? 0.025 : 1e-9);
    ck_assert_int_eq(counts[4], 0);
    scores[3] = NAN;
    MUST_FAIL(sample_token(scores, 5, &draws[row].sampling, 0, room, &token, &test_error), WEFT_CHECK_FAILED,
              "not finite");
}

/* ---- weft generate ---- */

#define GENERATE "weft generate tiny --threads 1 --prompt Hello "

static json_t *tokens_of(const char *line) {
    return json_incref(json_object_get(prints_json(line), "tokens"));
}

TEST(the_command_samples_by_its_seed_and_stops) {
    enter_test_folder();
    write_tiny_decoder("tiny", TINY_4_BITS);
    json_auto_t *first = tokens_of(GENERATE "--max-tokens 9 --ignore-eos --json");
    json_auto_t *again =
        tokens_of("printf Hello | weft generate tiny --prompt-file - --max-tokens 9 --ignore-eos "
                  "--threads 3 --record run.weft --profile --memory-limit 4G --json");
    json_auto_t *other = tokens_of(GENERATE "--max-tokens 9 --ignore-eos --seed 1 --json");
    ck_assert(json_array_size(first) == 9 && json_equal(first, again) && !json_equal(first, other));
    ASSERT_CONTAINS(succeeds("weft events run.weft --profile"), "CachedAttention");

    ck_assert(!shell("sed -i 's/\\[256\\]/[256, %d]/' tiny/genai_config.json",
                     (int)json_integer_value(json_array_get(first, 0)))
                   .status);
    json_t *stopped = prints_json(GENERATE "--json");
    ck_assert_str_eq(json_string_value(json_object_get(stopped, "ending")), "stop");
    ck_assert_int_eq(json_array_size(json_object_get(stopped, "tokens")), 1);
    ck_assert_int_eq(json_array_size(json_object_get(stopped, "prompt_tokens")), 5);
    exits_with(0, GENERATE "--ignore-eos --context 20", "the context of 20 tokens is full");
}

static const struct {
    const char *line, *words;
    int status;
} refusals[] = {
    {"weft generate tiny", "either --prompt", 2},
    {"weft generate tiny --prompt-file /dev/null", "the prompt is empty", 2},
    {"weft generate . --prompt a", "has no model.onnx", 2},
    {GENERATE "--context 5", "5 tokens, which leaves no room", 2},
    {GENERATE "--context 500", "more than the model's 96", 2},
    {GENERATE "--top-p 0", "--top-p must be above 0", 2},
    {GENERATE "--stop-token nothing", "has no 'nothing'", 2},
    {GENERATE "--trace tiny/genai_config.json", "would overwrite", 2},
    {GENERATE "--trace tiny/model.onnx", "would overwrite", 2},
    {"echo a >p; weft generate tiny --prompt-file p --trace p", "would overwrite", 2},
    {GENERATE "--memory-limit 1M", "the least that would do", 1},
};

TEST(the_command_says_what_is_wrong) {
    enter_test_folder();
    write_tiny_decoder("tiny", TINY_4_BITS);
    for (size_t i = 0; i < COUNT(refusals); i++)
        exits_with(refusals[i].status, refusals[i].line, refusals[i].words);
}
