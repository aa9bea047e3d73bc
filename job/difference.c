#include "job/difference.h"

#include <math.h>

/* -1 if there is a NaN. */
static ptrdiff_t best_of(const double *row, size_t width) {
    size_t best = 0;
    for (size_t i = 0; i < width; i++) {
        if (isnan(row[i]))
            return -1;
        best = row[i] > row[best] ? i : best;
    }
    return (ptrdiff_t)best;
}

static void add_numbers(Difference *d, const double *old, const double *new, size_t count, size_t width) {
    for (size_t i = 0; i < count; i++) {
        d->old_nans += isnan(old[i]) != 0;
        d->new_nans += isnan(new[i]) != 0;
        if (isinf(old[i]) && old[i] == new[i]) /* a mask, say */
            continue;
        d->furthest = fmax(d->furthest, isnan(old[i] - new[i]) ? INFINITY : fabs(old[i] - new[i]));
        d->peak = fmax(d->peak, fabs(old[i]));
        d->dot += old[i] * new[i];
        d->old_squares += old[i] * old[i];
        d->new_squares += new[i] * new[i];
    }
    for (size_t at = 0; width > 1 && at < count; at += width, d->rows++) {
        ptrdiff_t best = best_of(old + at, width);
        d->agreeing += best >= 0 && best == best_of(new + at, width);
    }
}

WeftStatus difference_add(Difference *d, WeftTensor old, WeftTensor new, Tolerance tolerance, size_t real,
                          size_t padded, WeftError *error) {
    d->has_other_shape |= !same_text(tensor_label(0, &old.shape).text, tensor_label(0, &new.shape).text);
    if (real < padded && !d->has_other_shape) {
        if (old.type < WEFT_SEQUENCE && old.shape.rank > 0 && (size_t)old.shape.dims[0] == padded)
            old.shape.dims[0] = new.shape.dims[0] = (int64_t)real;
        else
            d->counts_repeats = true;
    }
    if (d->mismatch.status == WEFT_OK &&
        compare_values(&new, &old, tolerance, &d->mismatch) == WEFT_NO_MEMORY)
        return error_copy(error, &d->mismatch);
    SCOPED_ARENA(scratch);
    size_t count, n_new;
    const double *a = numbers_in(&scratch, &old, &count), *b = numbers_in(&scratch, &new, &n_new);
    if (!a || !b)
        return arena_error(&scratch, error);
    d->has_other_shape |= count != n_new;
    if (!d->has_other_shape)
        add_numbers(d, a, b, count, old.shape.rank > 1 ? (size_t)old.shape.dims[old.shape.rank - 1] : 0);
    return WEFT_OK;
}

/* Outputs without numbers have no cosine, and so pass by it only if they are equal. */
double difference_cosine(const Difference *d) {
    if (d->has_other_shape)
        return NAN;
    if (d->furthest == 0 && (d->old_squares > 0 || d->mismatch.status == WEFT_OK))
        return 1;
    return d->dot / sqrt(d->old_squares * d->new_squares);
}
