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
        d->values++;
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

static bool has_samples(const WeftTensor *tensor, Filling filling) {
    return tensor->type < WEFT_SEQUENCE && tensor->shape.rank > filling.axis &&
           (size_t)tensor->shape.dims[filling.axis] == filling.padded;
}

static bool drop_repeats(WeftTensor *tensor, Filling filling, Arena *arena) {
    size_t runs = 1;
    for (int axis = 0; axis < filling.axis; axis++)
        runs *= (size_t)tensor->shape.dims[axis];
    size_t sample = runs ? weft_tensor_bytes(tensor) / runs / filling.padded : 0;
    char *kept = arena_alloc(arena, runs, filling.real * sample);
    for (size_t i = 0; kept && i < runs; i++)
        copy_bytes(kept + i * filling.real * sample, (const char *)tensor->data + i * filling.padded * sample,
                   filling.real * sample);
    tensor->shape.dims[filling.axis] = (int64_t)filling.real;
    tensor->data = kept;
    return kept;
}

WeftStatus difference_add(Difference *d, WeftTensor old, WeftTensor new, Tolerance tolerance, Filling filling,
                          WeftError *error) {
    SCOPED_ARENA(scratch);
    d->has_other_shape |= !same_text(tensor_label(0, &old.shape).text, tensor_label(0, &new.shape).text);
    if (filling.real < filling.padded && !d->has_other_shape) {
        if (!has_samples(&old, filling) || !has_samples(&new, filling))
            d->counts_repeats = true;
        else if (!drop_repeats(&old, filling, &scratch) || !drop_repeats(&new, filling, &scratch))
            return arena_error(&scratch, error);
    }
    if (d->mismatch.status == WEFT_OK &&
        compare_values(&new, &old, tolerance, &d->mismatch) == WEFT_NO_MEMORY)
        return error_copy(error, &d->mismatch);
    size_t count, n_new;
    const double *a = numbers_in(&scratch, &old, &count), *b = numbers_in(&scratch, &new, &n_new);
    if (!a || !b)
        return arena_error(&scratch, error);
    d->has_other_shape |= count != n_new;
    d->values += count ? 0 : weft_tensor_elements(&old); /* strings */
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
    double cosine = d->dot / sqrt(d->old_squares * d->new_squares);
    return isnan(cosine) ? NAN : cosine; /* printed without a sign */
}
