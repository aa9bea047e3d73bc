#include "job/data/compare.h"

#include <math.h>

double *numbers_in(Arena *arena, const WeftTensor *tensor, size_t *count) {
    *count = weft_tensor_elements(tensor);
    WeftType type = tensor->type;
    if (type == WEFT_COMPLEX64 || type == WEFT_COMPLEX128) {
        type = type == WEFT_COMPLEX64 ? WEFT_FLOAT32 : WEFT_FLOAT64;
        *count *= 2;
    }
    WeftShape flat = {1, {(int64_t)*count}};
    double *numbers = ARENA_NEW(arena, double, *count);
    if (!numbers || weft_tensor_convert(&(WeftTensor){type, flat, tensor->data},
                                        &(WeftTensor){WEFT_FLOAT64, flat, numbers}, NULL) != WEFT_OK)
        *count = 0;
    return numbers;
}

static WeftStatus compare_texts(const WeftTensor *got, const WeftTensor *wanted, WeftError *error) {
    const char *const *a = got->data, *const *b = wanted->data;
    for (size_t i = 0; i < weft_tensor_elements(wanted); i++)
        if (!same_text(a[i], b[i]))
            return error_set(error, WEFT_CHECK_FAILED, "element %zu is \"%s\", not \"%s\"", i, a[i], b[i]);
    return WEFT_OK;
}

static WeftStatus compare_numbers(const WeftTensor *got, const WeftTensor *wanted, Tolerance tolerance,
                                  WeftError *error) {
    size_t count, size = weft_type_size(wanted->type), n_wrong = 0, worst = 0;
    SCOPED_ARENA(scratch);
    double *a = numbers_in(&scratch, got, &count), *b = numbers_in(&scratch, wanted, &count);
    if (!a || !b)
        return arena_error(&scratch, error);
    const char *type = weft_type_name(wanted->type);
    bool is_exact = !strstr(type, "float") && !strstr(type, "complex");
    if (tolerance.allows_rounding && (wanted->type == WEFT_FLOAT16 || wanted->type == WEFT_BFLOAT16))
        tolerance.rtol = fmax(tolerance.rtol, wanted->type == WEFT_FLOAT16 ? 0x1p-8 : 0x1p-6);
    double peak = 0, furthest = -1;
    for (size_t i = 0; i < count; i++)
        peak = isfinite(b[i]) ? fmax(peak, fabs(b[i])) : peak;

    for (size_t i = 0; i < count; i++) {
        double off = isfinite(a[i]) && isfinite(b[i]) ? fabs(a[i] - b[i]) : INFINITY;
        double allowed = tolerance.rtol * fabs(b[i]) + tolerance.atol + tolerance.of_peak * peak;
        bool agrees = is_exact
                          ? memcmp((char *)got->data + i * size, (char *)wanted->data + i * size, size) == 0
                          : a[i] == b[i] || (isnan(a[i]) && isnan(b[i])) || (isfinite(off) && off <= allowed);
        n_wrong += !agrees;
        if (!agrees && off > furthest) {
            furthest = off;
            worst = i;
        }
    }
    if (n_wrong)
        return error_set(error, WEFT_CHECK_FAILED, "%zu of %zu values differ; element %zu is %.9g, not %.9g",
                         n_wrong, count, worst, a[worst], b[worst]);
    return WEFT_OK;
}

WeftStatus compare_values(const WeftTensor *got, const WeftTensor *wanted, Tolerance tolerance,
                          WeftError *error) {
    Label has = tensor_label(got->type, &got->shape), wants = tensor_label(wanted->type, &wanted->shape);
    if (!same_text(has.text, wants.text))
        return error_set(error, WEFT_CHECK_FAILED, "it is %s, not %s", has.text, wants.text);
    for (size_t i = 0; wanted->type == WEFT_SEQUENCE && i < weft_tensor_elements(wanted); i++) {
        const WeftTensor *a = got->data, *b = wanted->data;
        TRY(error_context(error, compare_values(&a[i], &b[i], tolerance, error), "item %zu", i));
    }
    if (wanted->type >= WEFT_SEQUENCE)
        return WEFT_OK;
    return wanted->type == WEFT_STRING ? compare_texts(got, wanted, error)
                                       : compare_numbers(got, wanted, tolerance, error);
}
