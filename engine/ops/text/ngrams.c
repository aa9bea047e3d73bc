/* TfIdfVectorizer: counts the n-grams of each row that are in a pool.
 * An n-gram is known by its fingerprint. */
#include "ir/axes.h"
#include "ir/numbers.h"
#include "ops/shape/shape.h"

typedef enum { COUNTS, WEIGHTS, WEIGHTED_COUNTS } Weighting;

typedef struct {
    Map columns; /* from an n-gram to its entry in ngram_indexes */
    int64_t shortest, longest, most_skipped;
    Weighting weighting;
    const float *weights; /* for each column; NULL for ones */
    WeftType type;
    int64_t length, width; /* of a row of the input, and of the output */
} Vectorizer;

static Hash with_token(Hash ngram, WeftType type, const void *tokens, size_t index) {
    return type == WEFT_STRING ? hash_text(ngram, ((const char *const *)tokens)[index])
                               : hash_word(ngram, load_int(type, tokens, index));
}

static void read_pool(Builder *b, const Node *node, Vectorizer *v) {
    bool is_text = v->type == WEFT_STRING;
    const char *name = is_text ? "pool_strings" : "pool_int64s";
    const Attr *pool = attrs_find(node->attrs, name, is_text ? ATTR_TEXTS : ATTR_INTS);
    Ints starts = attr_ints(node, "ngram_counts"), columns = attr_ints(node, "ngram_indexes");
    if (!build_require(b, pool, "an input of type %s needs %s", weft_type_name(v->type), name))
        return;
    const void *tokens = is_text ? (const void *)pool->texts : pool->ints;
    int n_ngrams = 0;
    for (int n = 1; n <= starts.count; n++) {
        int64_t at = starts.items[n - 1], end = n < starts.count ? starts.items[n] : pool->count;
        if (!build_require(b, at >= 0 && at <= end && end <= pool->count && (end - at) % n == 0,
                           "ngram_counts does not cut the pool into whole %d-grams", n) ||
            !build_require(b, (end - at) / n <= columns.count - n_ngrams, "ngram_indexes is too short"))
            return;
        while (at < end) {
            Hash ngram = {0};
            for (int i = 0; i < n; i++)
                ngram = with_token(ngram, is_text ? WEFT_STRING : WEFT_INT64, tokens, at++);
            if (!build_check_memory(
                    b, map_store(b->graph->arena, &v->columns, ngram, &columns.items[n_ngrams++])))
                return;
        }
    }
    v->longest = MIN(v->longest, starts.count);
}

static void vectorizer_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    Vectorizer *v = node->params = BUILD_NEW(b, Vectorizer, 1);
    if (!v || !require_rank(b, x, 1, 2))
        return;
    const Attr *weights = attrs_find(node->attrs, "weights", ATTR_FLOATS);
    *v = (Vectorizer){
        .shortest = attr_int(node, "min_gram_length", 0),
        .longest = attr_int(node, "max_gram_length", 0),
        .most_skipped = MIN(attr_int(node, "max_skip_count", 0), value_dim(x, -1)),
        .weighting = checked_choice(b, node, "mode", (const char *const[]){"TF", "IDF", "TFIDF", NULL}),
        .weights = weights && weights->count ? weights->floats : NULL,
        .type = x->type,
        .length = value_dim(x, -1),
    };
    Ints columns = attr_ints(node, "ngram_indexes");
    for (int i = 0; i < columns.count; i++) {
        if (columns.items[i] < 0)
            build_fail(b, "ngram_indexes holds a negative index");
        v->width = MAX(v->width, size_sum(columns.items[i], 1));
    }
    if (build_require(b, v->shortest >= 1 && v->shortest <= v->longest && v->most_skipped >= 0,
                      "needs 1 <= min_gram_length <= max_gram_length, and 0 <= max_skip_count") &&
        build_require(b, !v->weights || weights->count >= v->width, "there are fewer weights than columns"))
        read_pool(b, node, v);
    set_output(node, 0, WEFT_FLOAT32,
               x->shape.rank == 1 ? SHAPE(v->width) : SHAPE(value_dim(x, 0), v->width));
}

/* Counts the n-grams that start at token `first` and take every `step`-th of the row, which ends at `end`. */
static void count_ngrams(const Vectorizer *v, const void *tokens, int64_t first, int64_t step, int64_t end,
                         float counts[]) {
    Hash ngram = {0};
    for (int64_t n = 1, at = first; n <= v->longest && at < end; n++, at += step) {
        ngram = with_token(ngram, v->type, tokens, at);
        bool is_wanted = n >= v->shortest && (n > 1 || step == 1); /* a 1-gram is the same for every step */
        const int64_t *column = is_wanted ? map_find(&v->columns, ngram) : NULL;
        if (column)
            counts[*column]++;
    }
}

static void vectorizer_tile(const Tile *tile) {
    const Vectorizer *v = tile->args;
    int64_t row = (int64_t)tile->index, end = (row + 1) * v->length;
    float *y = memset((float *)tile->out[0] + row * v->width, 0, v->width * sizeof *y);
    for (int64_t step = 1; step <= v->most_skipped + 1; step++)
        for (int64_t first = row * v->length; first < end; first++)
            count_ngrams(v, tile->in[0], first, step, end, y);
    for (int64_t i = 0; v->weighting != COUNTS && i < v->width; i++)
        y[i] = (v->weighting == WEIGHTS ? MIN(y[i], 1) : y[i]) * (v->weights ? v->weights[i] : 1);
}

static WeftStatus vectorizer_lower(Lowering *l, const Node *node) {
    const Vectorizer *v = node->params;
    return emit(l, (Task){vectorizer_tile, value_dim(node->in[0], -2), ARGS(*v)});
}

const OpDef ngram_ops[] = {
    {"TfIdfVectorizer", .since = 9, .inputs = {1}, .types = TYPES_INDEX | TYPE_BIT(WEFT_STRING),
     .attributes = "mode:s min_gram_length:i max_gram_length:i max_skip_count:i ngram_counts:ints "
                   "ngram_indexes:ints pool_int64s:ints pool_strings:texts weights:floats",
     .infer = vectorizer_infer, .lower = vectorizer_lower, .carry_axis = carry_first_axis},
    {0},
};
