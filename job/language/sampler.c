#include "job/language/sampler.h"

#include "base/hash.h"
#include <math.h>

/* Of equals, the later token is the worse. */
static bool is_worse(Candidate a, Candidate b) {
    return a.weight < b.weight || (a.weight == b.weight && a.token > b.token);
}

/* A heap has its worst candidate first. qsort() would allocate. */
static void sink(Candidate heap[], size_t count, size_t at) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], heap[at]))
            return;
        SWAP(heap[child], heap[at]);
    }
}

static void make_heap(Candidate heap[], size_t count) {
    for (size_t at = count / 2; at-- > 0;)
        sink(heap, count, at);
}

static void keep_best(const float scores[], size_t count, Candidate best[], size_t kept) {
    for (size_t i = 0; i < kept; i++)
        best[i] = (Candidate){scores[i], (int32_t)i};
    if (kept < count)
        make_heap(best, kept);
    for (size_t i = kept; i < count; i++) {
        if (scores[i] <= best[0].weight)
            continue;
        best[0] = (Candidate){scores[i], (int32_t)i};
        sink(best, kept, 0);
    }
}

/* Drops the worst while they weigh no more than `spare` together, and gives how many are left. */
static size_t drop_tail(Candidate all[], size_t count, double spare, double *total) {
    size_t kept = 0;
    double slight = spare / (double)count, least_total = *total - spare;
    for (size_t i = 0; i < count; i++) { /* these go in any case, and are most of a vocabulary */
        if (all[i].weight < slight)
            *total -= all[i].weight;
        else
            all[kept++] = all[i];
    }
    make_heap(all, kept);
    while (kept > 1 && *total - all[0].weight >= least_total) {
        *total -= all[0].weight;
        all[0] = all[--kept];
        sink(all, kept, 0);
    }
    return kept;
}

/* -1 if one is NaN. */
static int64_t likeliest(const float scores[], size_t count) {
    int64_t best = 0;
    float peak = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        if (scores[i] <= peak)
            continue;
        if (isnan(scores[i]))
            return -1;
        peak = scores[i];
        best = (int64_t)i;
    }
    return best;
}

WeftStatus sample_token(const float scores[], size_t count, const WeftSampling *sampling, uint64_t draw,
                        Candidate room[], int64_t *out, WeftError *error) {
    *out = likeliest(scores, count);
    if (*out < 0 || !isfinite(scores[*out]))
        return error_set(error, WEFT_CHECK_FAILED, "the model's scores for the next token are not finite");
    if (sampling->temperature == 0)
        return WEFT_OK;
    size_t kept = sampling->top_k ? MIN(sampling->top_k, count) : count;
    keep_best(scores, count, room, kept);
    double total = 0, peak = scores[*out];
    for (size_t i = 0; i < kept; i++)
        total += room[i].weight = (float)exp((room[i].weight - peak) / sampling->temperature);
    if (sampling->top_p > 0 && sampling->top_p < 1)
        kept = drop_tail(room, kept, MIN((1 - sampling->top_p) * total, total - 0.5), &total);
    double left = total * (double)(hash_word(hash_word((Hash){0}, sampling->seed), draw).low >> 11) * 0x1p-53;
    for (size_t i = 0; i < kept; i++) {
        left -= room[i].weight;
        if (left < 0) {
            *out = room[i].token;
            break;
        }
    }
    return WEFT_OK;
}
