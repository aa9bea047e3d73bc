#include "job/language/reader.h"

#include "job/words.h"
#include <weft/graph.h>
#include <weft/state.h>

enum { USUAL_PIECE = 256, SLOWER_ALONE = 16 /* about: a token by itself, over one of a piece */ };

static size_t piece_after(const TextReader *r, size_t past) {
    const Decoder *d = r->decoder;
    if (d->tokens->shape.rank == 2 && d->tokens->shape.dims[1] == 1 && d->caches.count)
        return 1;
    return !d->caches.count ? SIZE_MAX : !r->continues_singly ? r->piece : past ? 1 : SIZE_MAX;
}

/* Whether the node gives a table of angles to an operator that rotates. */
static bool gives_angles(const WeftGraph *graph, const WeftGraphNode *node) {
    const WeftGraphValue *table =
        node->n_outputs && node->outputs[0] >= 0 ? &graph->values[node->outputs[0]] : NULL;
    for (int i = 0; table && i < table->n_consumers; i++) {
        const WeftGraphNode *user = &graph->nodes[table->consumers[i]];
        if ((same_text(user->type, "GroupQueryAttention") || same_text(user->type, "RotaryEmbedding")) &&
            user->inputs[0] != node->outputs[0])
            return true;
    }
    return false;
}

/* N, if the node is If(x > N) and gives angles; or else 0. */
static size_t limit_of_angles(const WeftModel *model, const WeftGraph *graph, const WeftGraphNode *node) {
    if (!same_text(node->type, "If") || !node->n_inputs || node->inputs[0] < 0 || !gives_angles(graph, node))
        return 0;
    int test = graph->values[node->inputs[0]].producer, captures[WEFT_MAX_CAPTURES];
    WeftSummary limit;
    if (test < 0 || weft_graph_match(graph, "Greater(_, $0)", test - 1, captures) != test ||
        weft_model_summarize(model, graph->values[captures[0]].name, 0, &limit, NULL) != WEFT_OK)
        return 0;
    return limit.most >= 1 && limit.most <= INT32_MAX ? (size_t)limit.most : 0;
}

/* LongRoPE chooses its angles by the length of the whole text. In GenAI's export, only the graph says from
 * which length on. */
static WeftStatus find_longest_short(TextReader *r, WeftError *error) {
    const WeftGraph *graph;
    size_t limit = 0;
    TRY(weft_model_graph(r->decoder->model, &graph, error));
    for (int i = 0; i < graph->n_nodes && !limit; i++)
        limit = limit_of_angles(r->decoder->model, graph, &graph->nodes[i]);
    weft_graph_free(graph);
    limit = limit ? limit : (size_t)r->decoder->short_context;
    r->longest_short = limit ? limit : SIZE_MAX;
    return WEFT_OK;
}

WeftStatus text_reader_open(TextReader *r, const Decoder *d, WeftOptions *options, size_t piece,
                            WeftError *error) {
    /* The branch of a merged export that takes a past is traced on one token, and may lack the causal mask.
     */
    *r = (TextReader){d, .piece = piece ? piece : USUAL_PIECE, .continues_singly = d->has_past};
    int64_t length = d->tokens->shape.rank == 2 ? d->tokens->shape.dims[1] : -1;
    if (length > (d->caches.count ? 1 : 0))
        return error_set(
            error, WEFT_UNSUPPORTED,
            "%s: the input '%s' is %s, but a text may have any length: export it with a free axis of tokens",
            d->model_path, name_label(d->tokens->name).text, port_label(d->tokens).text);
    TRY(find_longest_short(r, error));
    EACH (cache, d->caches)
        weft_options_add_state(options, cache->past, cache->present, cache->axis);
    if (d->mask && d->caches.count)
        weft_options_add_growing_input(options, d->mask->name, 1);
    weft_options_keep_last(options, d->logits, 1);
    TRY(error_context(error, weft_compile(d->model, options, &r->program, error), "%s", d->model_path));
    TRY(weft_request_new(r->program, &r->request, error));
    EACH (cache, d->caches)
        if (cache->axis >= 0)
            TRY(weft_request_set_input(r->request, cache->past, &cache->empty, error));
    return WEFT_OK;
}

void text_reader_close(TextReader *r) {
    weft_request_free(r->request);
    weft_program_free(r->program);
    arena_free(&r->arena);
    block_free(&r->ids);
    block_free(&r->positions);
    block_free(&r->ones);
    block_free(&r->scores);
}

static WeftStatus fill_ones(TextReader *r, size_t count, WeftError *error) {
    size_t size = weft_type_size(r->decoder->mask->type);
    TRY(block_reserve(&r->ones, count * size, error));
    TRY(weft_tensor_convert(&(WeftTensor){WEFT_INT64, .data = &(int64_t){1}},
                            &(WeftTensor){r->decoder->mask->type, .data = r->ones.data}, error));
    for (size_t i = 1; i < count; i++)
        memcpy(r->ones.data + i * size, r->ones.data, size);
    return WEFT_OK;
}

WeftStatus text_reader_reserve(TextReader *r, size_t count, WeftError *error) {
    if (count <= r->capacity)
        return WEFT_OK;
    r->capacity = 0; /* until all of it is there */
    int64_t *held = ARENA_NEW(&r->arena, int64_t, count);
    if (!held)
        return arena_error(&r->arena, error);
    copy_bytes(held, r->held, (size_t)weft_request_extent(r->request) * sizeof *held);
    r->held = held;
    TRY(block_reserve(&r->ids, count * sizeof(int64_t), error));
    TRY(block_reserve(&r->positions, 2 * count * sizeof(int64_t), error));
    if (r->decoder->mask)
        TRY(fill_ones(r, count, error));
    if (r->decoder->caches.count)
        TRY(weft_request_set_capacity(r->request, (int64_t)count, error));
    r->capacity = count;
    return WEFT_OK;
}

/* `given`, or without it the numbers from `first` on, as one row of the port's type. */
static WeftStatus feed_row(TextReader *r, const WeftPort *port, void *room, const int64_t given[],
                           size_t first, size_t count, WeftError *error) {
    if (!port)
        return WEFT_OK;
    for (size_t i = 0; i < count; i++) {
        int64_t number = given ? given[i] : (int64_t)(first + i);
        if (port->type == WEFT_INT32)
            ((int32_t *)room)[i] = (int32_t)number;
        else
            ((int64_t *)room)[i] = number;
    }
    bool is_list = port == r->decoder->cache_positions;
    WeftShape shape = is_list ? (WeftShape){1, {(int64_t)count}} : (WeftShape){2, {1, (int64_t)count}};
    return weft_request_set_input(r->request, port->name, &(WeftTensor){port->type, shape, room}, error);
}

static WeftStatus feed(TextReader *r, const int64_t ids[], size_t count, bool has_past, WeftError *error) {
    const Decoder *d = r->decoder;
    size_t past = (size_t)weft_request_extent(r->request);
    TRY(feed_row(r, d->tokens, r->ids.data, ids, 0, count, error));
    TRY(feed_row(r, d->positions, r->positions.data, NULL, past, count, error));
    TRY(feed_row(r, d->cache_positions, (int64_t *)r->positions.data + count, NULL, past, count, error));
    if (d->mask)
        TRY(weft_request_set_input(
            r->request, d->mask->name,
            &(WeftTensor){d->mask->type, {2, {1, (int64_t)(past + count)}}, r->ones.data}, error));
    r->has_past = has_past;
    if (!d->has_past)
        return WEFT_OK;
    WeftTensor choice = {WEFT_BOOL, {d->has_past->shape.rank != 0, {1}}, &r->has_past};
    return weft_request_set_input(r->request, d->has_past->name, &choice, error);
}

WeftStatus text_reader_load(TextReader *r, WeftError *error) {
    if (weft_request_extent(r->request))
        return WEFT_OK;
    TRY(feed(r, &(int64_t){0}, 1, true, error));
    return weft_request_load(r->request, error);
}

/* The last token is computed in any case, for its scores. */
static WeftStatus keep_common_start(TextReader *r, const int64_t text[], size_t count, WeftError *error) {
    size_t extent = (size_t)weft_request_extent(r->request), kept = MIN(extent, count - 1);
    if (kept && memcmp(r->held, text, kept * sizeof *text) != 0)
        for (kept = 0; r->held[kept] == text[kept];)
            kept++;
    bool is_long = count > r->longest_short;
    if (is_long != r->holds_long || (is_long && kept < r->longest_short) ||
        (kept < extent && r->decoder->has_fixed_state))
        kept = 0;
    r->holds_long = is_long;
    if (count - kept > 1 && piece_after(r, kept) == 1 && count - kept > kept / SLOWER_ALONE)
        kept = piece_after(r, 0) == 1 ? kept : 0;
    return kept < extent ? weft_request_rewind(r->request, (int64_t)kept, error) : WEFT_OK;
}

static WeftStatus take_scores(TextReader *r, const float **scores, size_t *count, WeftError *error) {
    const WeftTensor *logits = weft_request_output(r->request, r->decoder->logits);
    *count = weft_tensor_elements(logits);
    if (logits->shape.rank != 3 || !*count || *count > INT32_MAX || (size_t)logits->shape.dims[2] != *count)
        return error_set(error, WEFT_INVALID, "the logits are %s, and not [sequences, tokens, vocabulary]",
                         tensor_label(logits->type, &logits->shape).text);
    *scores = logits->data;
    if (logits->type == WEFT_FLOAT32)
        return WEFT_OK;
    TRY(block_reserve(&r->scores, *count * sizeof(float), error));
    *scores = (const float *)r->scores.data;
    return weft_tensor_convert(logits, &(WeftTensor){WEFT_FLOAT32, logits->shape, r->scores.data}, error);
}

/* The first piece of a long text must itself be long, to get the same angles as the rest. */
static size_t next_piece(const TextReader *r, size_t past, size_t count) {
    size_t piece = piece_after(r, past);
    return MIN(count - past, r->holds_long && !past ? MAX(piece, r->longest_short + 1) : piece);
}

WeftStatus text_reader_score(TextReader *r, const int64_t text[], size_t count, const float **scores,
                             size_t *n_scores, WeftError *error) {
    TRY(keep_common_start(r, text, count, error));
    for (size_t past = (size_t)weft_request_extent(r->request), fresh; past < count; past += fresh) {
        fresh = next_piece(r, past, count);
        TRY(feed(r, text + past, fresh, past > 0, error));
        memcpy(r->held + past, text + past, fresh * sizeof *text);
        WeftStatus status = weft_request_run(r->request, error);
        /* Some graphs make their causal mask only as wide as the new tokens, which fits no past. */
        if (status == WEFT_INVALID && past && fresh > 1 &&
            weft_request_plan(r->request, NULL) == WEFT_INVALID) {
            r->continues_singly = true;
            return text_reader_score(r, text, count, scores, n_scores, error);
        }
        TRY(status);
        int64_t held = weft_request_extent(r->request);
        if (r->decoder->caches.count && (size_t)held != past + fresh)
            return error_set(error, WEFT_UNSUPPORTED,
                             "the model's cache holds %lld positions after %zu tokens", (long long)held,
                             past + fresh);
    }
    return take_scores(r, scores, n_scores, error);
}
