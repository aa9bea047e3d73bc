/* A loss often divides a sum by a count that depends on the data: the labels that are not ignored, their
 * class weights, a mask. Such a quotient is no mean of the quotients of a batch's parts. So the counts are
 * taken first, over the whole batch, and each part divides by those. */
#pragma once

#include "compile/training.h"

/* Results of a program that scores or counts: float64, with one element for each quotient. */
#define QUOTIENT_COUNTS LOSS_PREFIX "counts"
#define QUOTIENT_TERMS LOSS_PREFIX "terms" /* what the quotient would add to the loss if it divided by 1 */

enum { MOST_QUOTIENTS = 8 };

/* max(scale * count + offset, least): the count, as a model guards it against zero. */
typedef struct {
    double scale, offset, least;
    bool is_mean; /* the count is averaged over the samples, not summed */
} Divisor;

typedef struct {
    Node *div;
    Value *count;
    Divisor divisor;
} Quotient;

typedef struct {
    Quotient items[MOST_QUOTIENTS];
    int count;
} Quotients;

/* Those that the loss is a weighted sum of, and whose counts follow from the samples alone. Their order does
 * not depend on shapes. False if memory runs out. */
bool find_quotients(const Graph *graph, const TrainOptions *options, Value *loss, Quotients *out);

static inline double divisor_of(const Divisor *divisor, double count) {
    return MAX(divisor->scale * count + divisor->offset, divisor->least);
}
