/* The figures have scikit-learn's meanings: F1 and AUC are plain means over classes, and R² over outputs. */
#include "job/figures.h"

#include <math.h>

enum { MOST_CONFUSED_CLASSES = 1024 };

/* ---- Counting ---- */

/* A single flag is a choice between two classes. */
static bool has_many_labels(const Tally *tally) {
    return tally->kind == WEFT_PREDICTS_FLAGS && tally->width > 1;
}

static void start(Tally *tally, const WeftPredictions *predictions) {
    tally->kind = predictions->kind;
    tally->width = predictions->width;
    if (tally->kind == WEFT_PREDICTS_NUMBERS) {
        tally->columns = ARENA_NEW(&tally->arena, Column, tally->width);
        return;
    }
    tally->lacks_scores = tally->is_of_tokens;
    if (tally->is_of_tokens)
        return;
    size_t count = tally->n_classes = MAX(tally->width, 2);
    tally->classes = ARENA_NEW(&tally->arena, ClassCounts, count);
    if (tally->wants_confusion && count <= MOST_CONFUSED_CLASSES && !has_many_labels(tally))
        tally->confusion = ARENA_NEW(&tally->arena, double, (count * count));
}

static void count_choice(Tally *tally, size_t label, size_t chosen) {
    tally->decisions++;
    tally->right_decisions += label == chosen;
    if (MAX(label, chosen) >= tally->n_classes) /* classes that change with the batch have only an accuracy */
        return;
    tally->classes[label].labelled++;
    tally->classes[label].correct += label == chosen;
    tally->classes[chosen].predicted++;
    if (tally->confusion)
        tally->confusion[label * tally->n_classes + chosen]++;
}

static void add_score(Tally *tally, double score, bool is_true) {
    tally->lacks_scores |= tally->scores.count == tally->most_scores || isnan(score);
    if (!tally->lacks_scores)
        tally->lacks_scores = !ARRAY_PUSH(&tally->arena, &tally->scores, (float)score) ||
                              !ARRAY_PUSH(&tally->arena, &tally->truths, is_true);
}

/* A score is the logarithm of the odds, which keeps apart what probabilities would round to 1. */
static void add_class_scores(Tally *tally, const float *logits, size_t label, size_t top) {
    double rest = 0;
    for (size_t i = 0; i < tally->width; i++)
        rest += i == top ? 0 : exp((double)logits[i] - logits[top]);
    for (size_t i = tally->width - ranked_classes(tally); i < tally->width; i++) {
        double below = (double)logits[i] - logits[top];
        add_score(tally, i == top ? -log(rest) : below - log1p(rest - exp(below)), i == label);
    }
}

static void add_class(Tally *tally, const WeftPredictions *p, size_t row) {
    if (p->labels[row] < 0)
        return;
    count_choice(tally, (size_t)p->labels[row], (size_t)p->chosen[row]);
    tally->lacks_scores |= !p->values || p->width != tally->width;
    if (!tally->lacks_scores && p->values)
        add_class_scores(tally, p->values + row * p->width, (size_t)p->labels[row], (size_t)p->chosen[row]);
}

static void add_flags(Tally *tally, const WeftPredictions *p, size_t row) {
    tally->lacks_scores |= p->width != tally->width;
    for (size_t i = 0; i < p->width; i++) {
        bool is_true = p->targets[row * p->width + i] >= 0.5f, is_chosen = p->values[row * p->width + i] > 0;
        add_score(tally, p->values[row * p->width + i], is_true);
        if (!has_many_labels(tally)) {
            count_choice(tally, is_true, is_chosen);
            continue;
        }
        tally->decisions++;
        tally->right_decisions += is_true == is_chosen;
        if (i < tally->n_classes) {
            tally->classes[i].labelled += is_true;
            tally->classes[i].predicted += is_chosen;
            tally->classes[i].correct += is_true && is_chosen;
        }
    }
}

/* The spread is updated around the running mean, so that a large mean cancels no digits. */
static void add_numbers(Tally *tally, const WeftPredictions *p, size_t row) {
    tally->has_ragged_columns |= p->width != tally->width;
    tally->rows++;
    tally->decisions += (double)p->width;
    for (size_t i = 0; i < p->width; i++) {
        Column *column = &tally->columns[MIN(i, tally->width - 1)];
        double target = p->targets[row * p->width + i], miss = p->values[row * p->width + i] - target;
        double off = target - column->mean;
        column->mean += off / tally->rows;
        column->spread += off * (target - column->mean);
        column->misses += fabs(miss);
        column->squared_misses += miss * miss;
    }
}

void tally_add(void *context, const WeftPredictions *predictions) {
    Tally *tally = context;
    if (!predictions->width)
        return;
    if (!tally->width)
        start(tally, predictions);
    size_t rows = tally->padded ? predictions->rows * tally->real / tally->padded : predictions->rows;
    for (size_t row = 0; row < rows && !tally->arena.refused; row++)
        (predictions->kind == WEFT_PREDICTS_CLASS   ? add_class
         : predictions->kind == WEFT_PREDICTS_FLAGS ? add_flags
                                                    : add_numbers)(tally, predictions, row);
}

/* ---- Figures ---- */

/* Each rank's spread is moved to the mean of all before they are added. */
static WeftStatus add_up_columns(Tally *tally, WeftTransport *transport, WeftError *error) {
    double *sums = ARENA_NEW(&tally->arena, double, tally->width + 2), *rows = sums + tally->width;
    if (!sums)
        return arena_error(&tally->arena, error);
    for (size_t i = 0; i < tally->width; i++)
        sums[i] = tally->rows * tally->columns[i].mean;
    rows[0] = tally->rows;
    rows[1] = tally->has_ragged_columns;
    TRY(weft_transport_sum(transport, sums, tally->width + 2, error));
    tally->has_ragged_columns = rows[1] > 0;
    for (size_t i = 0; i < tally->width; i++)
        tally->columns[i].spread += tally->rows * pow(tally->columns[i].mean - sums[i] / rows[0], 2);
    return weft_transport_sum(transport, (double *)tally->columns,
                              tally->width * (sizeof(Column) / sizeof(double)), error);
}

static WeftStatus finish_numbers(Tally *tally, WeftTransport *transport, WeftError *error) {
    if (transport)
        TRY(add_up_columns(tally, transport, error));
    double misses = 0, explained = 0;
    for (const Column *column = tally->columns; column < tally->columns + tally->width; column++) {
        misses += column->misses;
        explained += column->spread != 0 ? 1 - column->squared_misses / column->spread : column->misses == 0;
    }
    tally->figures.values[WEFT_FIGURE_MAE] = misses / tally->decisions;
    if (!tally->has_ragged_columns && !isnan(misses))
        tally->figures.values[WEFT_FIGURE_R2] = explained / (double)tally->width;
    return WEFT_OK;
}

typedef struct {
    double sum, count;
} Mean;

static void add_unless_nan(Mean *mean, double value) {
    mean->sum += isnan(value) ? 0 : value;
    mean->count += !isnan(value);
}

static WeftStatus finish_confusion(Tally *tally, WeftTransport *transport, WeftError *error) {
    size_t cells = tally->n_classes * tally->n_classes;
    uint64_t *counts = ARENA_NEW(&tally->arena, uint64_t, cells);
    if (!counts)
        return arena_error(&tally->arena, error);
    TRY(weft_transport_sum(transport, tally->confusion, cells, error));
    for (size_t i = 0; i < cells; i++)
        counts[i] = (uint64_t)tally->confusion[i];
    tally->figures.confusion = counts;
    return WEFT_OK;
}

static WeftStatus finish_classes(Tally *tally, WeftTransport *transport, WeftError *error) {
    WeftClassFigures *classes = ARENA_NEW(&tally->arena, WeftClassFigures, tally->n_classes);
    double *areas = ARENA_NEW(&tally->arena, double, tally->n_classes);
    if (!classes || !areas)
        return arena_error(&tally->arena, error);
    TRY(weft_transport_sum(transport, (double *)tally->classes,
                           tally->n_classes * (sizeof(ClassCounts) / sizeof(double)), error));
    TRY(rank_scores(tally, transport, areas, error));
    Mean f1 = {0}, auc = {0};
    for (size_t i = 0; i < tally->n_classes; i++) {
        const ClassCounts *counts = &tally->classes[i];
        classes[i] = (WeftClassFigures){
            .labelled = (uint64_t)counts->labelled,
            .predicted = (uint64_t)counts->predicted,
            .correct = (uint64_t)counts->correct,
            .recall = counts->correct / counts->labelled,
            .precision = counts->correct / counts->predicted,
            .f1 = 2 * counts->correct / (counts->labelled + counts->predicted),
            .auc = areas[MIN(i, ranked_classes(tally) - 1)],
        };
        add_unless_nan(&f1, classes[i].f1);
        add_unless_nan(&auc, classes[i].auc);
    }
    tally->figures.classes = classes;
    tally->figures.n_classes = tally->n_classes;
    tally->figures.values[WEFT_FIGURE_ACCURACY] = tally->right_decisions / tally->decisions;
    tally->figures.values[WEFT_FIGURE_F1] = f1.sum / f1.count;
    tally->figures.values[WEFT_FIGURE_AUC] = auc.sum / auc.count;
    return tally->confusion ? finish_confusion(tally, transport, error) : WEFT_OK;
}

WeftStatus tally_finish(Tally *tally, WeftTransport *transport, WeftError *error) {
    for (int i = 0; i < WEFT_N_FIGURES; i++)
        tally->figures.values[i] = NAN;
    if (tally->arena.refused)
        return arena_error(&tally->arena, error);

    /* Ranks whose batches were padded to different lengths have no columns in common. In a pipeline, only the
     * last stage has seen any. */
    double width = (double)tally->width;
    double sums[] = {tally->decisions, tally->right_decisions, width, width * width, width > 0, tally->kind};
    TRY(weft_transport_sum(transport, sums, COUNT(sums), error));
    tally->decisions = sums[0];
    tally->right_decisions = sums[1];
    if (tally->decisions == 0 || sums[2] * sums[2] != sums[3] * sums[4])
        return WEFT_OK;
    if (!tally->width)
        start(tally, &(WeftPredictions){(WeftPredictionKind)(sums[5] / sums[4]),
                                        .width = (size_t)(sums[2] / sums[4])});
    if (tally->arena.refused)
        return arena_error(&tally->arena, error);
    if (tally->is_of_tokens) {
        tally->figures.values[WEFT_FIGURE_ACCURACY] = tally->right_decisions / tally->decisions;
        return WEFT_OK;
    }
    return tally->kind == WEFT_PREDICTS_NUMBERS ? finish_numbers(tally, transport, error)
                                                : finish_classes(tally, transport, error);
}
