/* The area under the ROC curve: how often a true row scores above a false one, with a tie as half. */
#include "job/figures.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    double score, is_true;
} Entry;

static int by_score(const void *a, const void *b) {
    double first = ((const Entry *)a)->score, second = ((const Entry *)b)->score;
    return (first > second) - (first < second);
}

static double area_of(Entry *entries, size_t count) {
    qsort(entries, count, sizeof *entries, by_score);
    double trues = 0, falses = 0, wins = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        double tied_trues = 0;
        for (; end < count && entries[end].score == entries[first].score; end++)
            tied_trues += entries[end].is_true;
        double tied_falses = (double)(end - first) - tied_trues;
        wins += tied_trues * (falses + tied_falses / 2);
        trues += tied_trues;
        falses += tied_falses;
    }
    return wins / (trues * falses);
}

/* Ranks gather their rows by each filling its own stretch of a sum. */
WeftStatus rank_scores(const Tally *tally, WeftTransport *transport, double *out, WeftError *error) {
    SCOPED_ARENA(scratch);
    size_t classes = ranked_classes(tally), own = tally->scores.count / classes, first = 0, total = 0;
    unsigned rank = transport ? transport->rank : 0, ranks = transport ? transport->ranks : 1;
    for (size_t i = 0; i < classes; i++)
        out[i] = NAN;
    double *rows = ARENA_NEW(&scratch, double, ranks);
    if (!rows)
        return arena_error(&scratch, error);
    rows[rank] = tally->lacks_scores ? NAN : (double)own;
    TRY(weft_transport_sum(transport, rows, ranks, error));
    for (unsigned i = 0; i < ranks; i++) {
        if (isnan(rows[i]))
            return WEFT_OK;
        first += i < rank ? (size_t)rows[i] : 0;
        total += (size_t)rows[i];
    }
    Entry *entries = ARENA_NEW(&scratch, Entry, total);
    if (!entries)
        return arena_error(&scratch, error);
    for (size_t i = 0; i < classes; i++) {
        memset(entries, 0, total * sizeof *entries);
        for (size_t row = 0; row < own; row++)
            entries[first + row] =
                (Entry){tally->scores.items[row * classes + i], tally->truths.items[row * classes + i]};
        TRY(weft_transport_sum(transport, (double *)entries, 2 * total, error));
        out[i] = area_of(entries, total);
    }
    return WEFT_OK;
}
