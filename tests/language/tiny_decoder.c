#include "language/tiny_decoder.h"

#include "base/common.h"
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { BLOCK = 32, SHARED_WIDTH = TINY_SHARED_HEADS * TINY_HEAD_SIZE };

typedef struct {
    FILE *text;
    TinyForm form;
    uint64_t seed;
    int layer;
    const char *branch; /* ends the names of values, since the branches of an If need their own */
} Writer;

/* In `lines`, # stands for the layer and $ for the branch. */
PRINTF_LIKE(2, 3) static void say(Writer *w, const char *lines, ...) {
    char text[4096];
    va_list args;
    va_start(args, lines);
    vsnprintf(text, sizeof text, lines, args);
    va_end(args);
    for (const char *at = text; *at; at++) {
        if (*at == '#')
            fprintf(w->text, "%d", w->layer);
        else if (*at == '$')
            fputs(w->branch, w->text);
        else
            fputc(*at, w->text);
    }
}

/* ---- Weights ---- */

static void draw(Writer *w, int count, double low, double high) {
    for (int i = 0; i < count; i++)
        fprintf(w->text, " %de-4", (int)(1e4 * test_random_between(&w->seed, low, high)));
    fputc('\n', w->text);
}

static void declare_norm(Writer *w, const char *name) {
    say(w, "weight %s.weight f32[%d] =", name, TINY_WIDTH);
    draw(w, TINY_WIDTH, 0.5, 1.5);
}

static void declare_linear(Writer *w, const char *name, int inputs, int outputs) {
    double limit = 2 / sqrt(inputs);
    if (w->form != TINY_4_BITS) {
        say(w, "weight %s.MatMul.weight f32[%d,%d] =", name, inputs, outputs);
        draw(w, inputs * outputs, -limit, limit);
        return;
    }
    say(w, "weight %s.MatMul.weight_Q4 u8[%d,%d,%d] =", name, outputs, inputs / BLOCK, BLOCK / 2);
    for (int i = 0; i < inputs * outputs / 2; i++)
        fprintf(w->text, " %d", test_random_below(&w->seed, 256));
    say(w, "\nweight %s.MatMul.weight_scales f32[%d,%d] =", name, outputs, inputs / BLOCK);
    draw(w, outputs * inputs / BLOCK, -limit / 4, limit / 4);
}

static void declare_angles(Writer *w, const char *name, double (*function)(double)) {
    enum { HALF = TINY_HEAD_SIZE / 2 };
    say(w, "weight %s f32[%d,%d] =", name, TINY_CONTEXT, HALF);
    for (int position = 0; position < TINY_CONTEXT; position++)
        for (int i = 0; i < HALF; i++)
            fprintf(w->text, " %.7f", function(position * pow(100, -(double)i / HALF)));
    fputc('\n', w->text);
}

static void declare_weights(Writer *w) {
    declare_linear(w, "lm_head", TINY_WIDTH, TINY_VOCABULARY);
    for (w->layer = 0; w->layer < TINY_LAYERS; w->layer++) {
        declare_norm(w, "model.layers.#.input_layernorm");
        declare_linear(w, "model.layers.#.attn.qkv_proj", TINY_WIDTH, TINY_WIDTH + 2 * SHARED_WIDTH);
        declare_linear(w, "model.layers.#.attn.o_proj", TINY_WIDTH, TINY_WIDTH);
        declare_norm(w, "model.layers.#.post_attention_layernorm");
        declare_linear(w, "model.layers.#.mlp.gate_proj", TINY_WIDTH, TINY_INNER);
        declare_linear(w, "model.layers.#.mlp.up_proj", TINY_WIDTH, TINY_INNER);
        declare_linear(w, "model.layers.#.mlp.down_proj", TINY_INNER, TINY_WIDTH);
    }
    declare_norm(w, "model.norm");
    declare_angles(w, "cos_cache", cos);
    declare_angles(w, "sin_cache", sin);
    say(w, "weight zero i64[] = 0; weight one i64[] = 1; weight two i64[] = 2\n"
           "weight at0 i64[1] = 0; weight at1 i64[1] = 1; weight at2 i64[1] = 2\n");
    if (w->form == TINY_PLAIN || w->form == TINY_MERGED)
        say(w,
            "weight at12 i64[2] = 1 2; weight parts i64[3] = %d %d %d; weight as_heads i64[4] = 0 0 -1 %d\n"
            "weight as_rows i64[3] = 0 0 -1; weight repeats i64[5] = 1 1 %d 1 1; weight heads i64[1] = %d\n"
            "weight depth i64[1] = %d; weight scale f32[] = %.8f; weight seen f32[] = 0\n"
            "weight hidden f32[] = -3.4e38\n",
            TINY_WIDTH, SHARED_WIDTH, SHARED_WIDTH, TINY_HEAD_SIZE, TINY_HEADS / TINY_SHARED_HEADS,
            TINY_HEADS, TINY_HEAD_SIZE, 1 / sqrt(TINY_HEAD_SIZE));
}

/* ---- Nodes ---- */

static void linear(Writer *w, const char *y, const char *x, const char *name, int inputs, int outputs) {
    char path[100];
    snprintf(path, sizeof path, "%s", name);
    for (char *at = path; (at = strchr(at, '.')); at++)
        *at = at[1] == '#' ? '.' : '/';
    if (w->form == TINY_4_BITS)
        say(w,
            "%s = com.microsoft:MatMulNBits(%s, %s.MatMul.weight_Q4, %s.MatMul.weight_scales) K=%d N=%d bits=4 "
            "block_size=%d accuracy_level=4 name=\"/%s/MatMul_Q4\"\n",
            y, x, name, name, inputs, outputs, BLOCK, path);
    else
        say(w, "%s = MatMul(%s, %s.MatMul.weight) name=\"/%s/MatMul$\"\n", y, x, name, path);
}

static void grouped_query_lengths(Writer *w) {
    say(w, "lengths = ReduceSum(attention_mask, at1) keepdims=0; last = Sub(lengths, at1)\n"
           "seqlens = Cast(last) to=6; mask_shape = Shape(attention_mask)\n"
           "mask_length = Gather(mask_shape, one); total = Cast(mask_length) to=6\n");
}

static void grouped_query_attention(Writer *w) {
    say(w,
        "mixed#, present.#.key, present.#.value = com.microsoft:GroupQueryAttention(qkv#, , , "
        "past_key_values.#.key, past_key_values.#.value, seqlens, total, cos_cache, sin_cache) "
        "num_heads=%d kv_num_heads=%d do_rotary=1\n",
        TINY_HEADS, TINY_SHARED_HEADS);
}

static void plain_mask(Writer *w, bool has_past) {
    say(w, has_past ? "past_shape$ = Shape(past_key_values.0.key); past$ = Gather(past_shape$, two)\n"
                    : "past$ = Identity(zero)\n");
    say(w, "ids_shape$ = Shape(input_ids); new$ = Gather(ids_shape$, one); total$ = Add(past$, new$)\n"
           "own$ = Range(past$, total$, one); rows$ = Unsqueeze(own$, at1); all$ = Range(zero, total$, one)\n"
           "causal$ = LessOrEqual(all$, rows$); wide$ = Unsqueeze(attention_mask, at12)\n"
           "kept$ = Cast(wide$) to=9; both$ = And(causal$, kept$); term$ = Where(both$, seen, hidden)\n"
           "batch$ = Gather(ids_shape$, at0); totals$ = Unsqueeze(total$, at0)\n"
           "all_heads$ = Concat(batch$, heads, totals$, depth) axis=0\n");
}

static void plain_heads(Writer *w, char name, const char *cache, bool has_past) {
    say(w, "%c_cut#$ = Reshape(%c#$, as_heads); %c_heads#$ = Transpose(%c_cut#$) perm=[0,2,1,3]\n", name,
        name, name, name);
    say(w, "%c_new#$ = %s(%c_heads#$%s)\n", name, name == 'v' ? "Identity" : "RotaryEmbedding", name,
        name == 'v' ? "" : ", cos_cache, sin_cache, position_ids");
    if (!cache)
        return;
    if (has_past)
        say(w, "present.#.%s$ = Concat(past_key_values.#.%s, %c_new#$) axis=-2\n", cache, cache, name);
    else
        say(w, "present.#.%s$ = Identity(%c_new#$)\n", cache, name);
    say(w,
        "%c_one#$ = Unsqueeze(present.#.%s$, at2); %c_many#$ = Expand(%c_one#$, repeats)\n"
        "%c_all#$ = Reshape(%c_many#$, all_heads$)\n",
        name, cache, name, name, name, name);
}

static void plain_attention(Writer *w, bool has_past) {
    say(w, "q#$, k#$, v#$ = Split(qkv#$, parts) axis=2\n");
    plain_heads(w, 'q', NULL, has_past);
    plain_heads(w, 'k', "key", has_past);
    plain_heads(w, 'v', "value", has_past);
    say(w, "kt#$ = Transpose(k_all#$) perm=[0,1,3,2]; dots#$ = MatMul(q_new#$, kt#$)\n"
           "scaled#$ = Mul(dots#$, scale); scores#$ = Add(scaled#$, term$); weights#$ = Softmax(scores#$)\n"
           "sums#$ = MatMul(weights#$, v_all#$); turned#$ = Transpose(sums#$) perm=[0,2,1,3]\n"
           "mixed#$ = Reshape(turned#$, as_rows)\n");
}

static void list_outputs(Writer *w) {
    say(w, "logits$");
    for (w->layer = 0; w->layer < TINY_LAYERS; w->layer++)
        say(w, ", present.#.key$, present.#.value$");
}

static void forward(Writer *w, bool has_past) {
    bool is_fused = w->form == TINY_GENAI || w->form == TINY_4_BITS;
    if (w->form == TINY_4_BITS)
        say(w,
            "weight table_shape i64[2] = %d %d; table = Reshape(lm_head.MatMul.weight_Q4, table_shape)\n"
            "x0 = com.microsoft:GatherBlockQuantized(table, input_ids, lm_head.MatMul.weight_scales) bits=4 "
            "block_size=%d\n",
            TINY_VOCABULARY, TINY_WIDTH / 2, BLOCK);
    else
        say(w, "table$ = Transpose(lm_head.MatMul.weight) perm=[1,0]; x0$ = Gather(table$, input_ids)\n");
    is_fused ? grouped_query_lengths(w) : plain_mask(w, has_past);
    for (w->layer = 0; w->layer < TINY_LAYERS; w->layer++) {
        say(w, "a#$ = RMSNormalization(x#$, model.layers.#.input_layernorm.weight)\n");
        linear(w, "qkv#$", "a#$", "model.layers.#.attn.qkv_proj", TINY_WIDTH, TINY_WIDTH + 2 * SHARED_WIDTH);
        is_fused ? grouped_query_attention(w) : plain_attention(w, has_past);
        linear(w, "o#$", "mixed#$", "model.layers.#.attn.o_proj", TINY_WIDTH, TINY_WIDTH);
        say(w, "h#$ = Add(x#$, o#$)\n"
               "b#$ = RMSNormalization(h#$, model.layers.#.post_attention_layernorm.weight)\n");
        linear(w, "gate#$", "b#$", "model.layers.#.mlp.gate_proj", TINY_WIDTH, TINY_INNER);
        linear(w, "up#$", "b#$", "model.layers.#.mlp.up_proj", TINY_WIDTH, TINY_INNER);
        say(w, "open#$ = Sigmoid(gate#$); silu#$ = Mul(gate#$, open#$); inner#$ = Mul(silu#$, up#$)\n");
        linear(w, "down#$", "inner#$", "model.layers.#.mlp.down_proj", TINY_INNER, TINY_WIDTH);
        say(w, "x%d$ = Add(h#$, down#$)\n", w->layer + 1);
    }
    say(w, "final$ = RMSNormalization(x#$, model.norm.weight)\n");
    linear(w, "logits$", "final$", "lm_head", TINY_WIDTH, TINY_VOCABULARY);
    say(w, "output ");
    list_outputs(w);
}

static void merged_forward(Writer *w) {
    say(w, "input use_cache_branch bool[1]\n");
    list_outputs(w);
    say(w, " = If(use_cache_branch) then_branch={");
    w->branch = "_later";
    forward(w, true);
    say(w, "} else_branch={");
    w->branch = "_first";
    forward(w, false);
    say(w, "}\noutput ");
    w->branch = "";
    list_outputs(w);
}

/* Takes over `text`. */
static char *replaced(char *text, const char *old, const char *with) {
    char *result;
    size_t size;
    FILE *file = open_memstream(&result, &size);
    const char *rest = text;
    ck_assert_msg(strstr(text, old), "the model has no '%s'", old);
    for (const char *at; (at = strstr(rest, old)); rest = at + strlen(old))
        fprintf(file, "%.*s%s", (int)(at - rest), rest, with);
    fputs(rest, file);
    fclose(file);
    free(text);
    return result;
}

WeftModel *tiny_decoder(TinyForm form) {
    return tiny_variant(form, (const char *[]){NULL});
}

WeftModel *tiny_variant(TinyForm form, const char *const edits[]) {
    char *text;
    size_t size;
    Writer w = {open_memstream(&text, &size), form, .seed = 7, .branch = ""};
    bool is_plain = form == TINY_PLAIN || form == TINY_MERGED;
    say(&w, "opset 23\ninput input_ids i64[batch,sequence]; input attention_mask i64[batch,total]\n");
    if (is_plain)
        say(&w, "input position_ids i64[batch,sequence]\n");
    for (w.layer = 0; w.layer < TINY_LAYERS; w.layer++)
        for (int i = 0; i < 2; i++) {
            say(&w, "input past_key_values.#.%s f32[batch,%d,past,", i ? "value" : "key", TINY_SHARED_HEADS);
            is_plain ? say(&w, "%d]\n", TINY_HEAD_SIZE) : say(&w, "kv_cache_dim]\n");
        }
    declare_weights(&w);
    form == TINY_MERGED ? merged_forward(&w) : forward(&w, true);
    fclose(w.text);
    for (; *edits; edits += 2)
        text = replaced(text, edits[0], edits[1]);
    WeftModel *model = text_model("%s", text);
    free(text);
    return model;
}

/* ---- The folder ---- */

static FILE *create(const char *folder, const char *name) {
    char path[400];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "we");
    ck_assert_msg(file, "cannot write %s", path);
    return file;
}

static void write_tokenizer(FILE *file) {
    fprintf(file,
            "{\"added_tokens\": [{\"id\": %d, \"content\": \"<|end|>\", \"special\": true}],\n"
            "\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": false},\n"
            "\"decoder\": {\"type\": \"ByteLevel\"},\n"
            "\"model\": {\"type\": \"BPE\", \"merges\": [], \"vocab\": {",
            TINY_END);
    for (int byte = 0, stand_in = 256; byte < 256; byte++) {
        bool is_printable = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
        fprintf(file, "%s\"\\u%04x\": %d", byte ? ", " : "", is_printable ? byte : stand_in++, byte);
    }
    fputs("}}}\n", file);
    fclose(file);
}

void write_tiny_decoder(const char *folder, TinyForm form) {
    mkdir(folder, 0777);
    write_tokenizer(create(folder, "tokenizer.json"));
    bool is_plain = form == TINY_PLAIN || form == TINY_MERGED;
    FILE *config = create(folder, is_plain ? "config.json" : "genai_config.json");
    if (is_plain)
        fprintf(config, "{\"max_position_embeddings\": %d, \"eos_token_id\": %d}\n", TINY_CONTEXT, TINY_END);
    else
        fprintf(config,
                "{\"model\": {\"context_length\": %d, \"eos_token_id\": [%d], \"decoder\": "
                "{\"filename\": \"model.onnx\", \"head_size\": %d}}}\n",
                TINY_CONTEXT, TINY_END, TINY_HEAD_SIZE);
    fclose(config);
    char path[400];
    snprintf(path, sizeof path, "%s/model.onnx", folder);
    WeftModel *model = tiny_decoder(form);
    MUST(weft_model_save(model, path, &test_error));
    weft_model_free(model);
}
