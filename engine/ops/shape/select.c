/* NonZero, Compress and Unique, whose data decides how much they give. */
#include "ops/shape/order.h"
#include "ops/shape/shape.h"
#include "ops/shape/slices.h"
#include <stdlib.h>

#define TYPES_ORDERED (TYPES_TENSOR & ~(TYPE_BIT(WEFT_COMPLEX64) | TYPE_BIT(WEFT_COMPLEX128)))

static bool is_nonzero(const Tensor *x, size_t i) {
    switch (x->type) {
    case WEFT_BOOL:
        return ((const uint8_t *)x->data)[i];
    case WEFT_STRING:
        return ((const char *const *)x->data)[i][0];
    case WEFT_COMPLEX64:
        return ((const float *)x->data)[2 * i] != 0 || ((const float *)x->data)[2 * i + 1] != 0;
    case WEFT_COMPLEX128:
        return ((const double *)x->data)[2 * i] != 0 || ((const double *)x->data)[2 * i + 1] != 0;
    default:
        return load_double(x->type, x->data, i) != 0;
    }
}

/* The flat positions of the elements that are not zero, in scratch memory; NULL if there is none of that. */
static int64_t *nonzero_positions(HostCall *call, const Tensor *x, size_t *count) {
    size_t elements = weft_tensor_elements(x);
    int64_t *positions = ARENA_NEW(call->scratch, int64_t, elements);
    *count = 0;
    for (size_t i = 0; positions && i < elements; i++)
        if (is_nonzero(x, i))
            positions[(*count)++] = (int64_t)i;
    return positions;
}

static WeftStatus non_zero_host(HostCall *call, const Node *node) {
    const Shape *shape = &call->in[0]->shape;
    size_t count;
    int64_t *positions = nonzero_positions(call, call->in[0], &count);
    if (!positions)
        return arena_error(call->scratch, call->error);
    void *coordinates;
    TRY(host_output(call, 0, WEFT_INT64, SHAPE(shape->rank, (int64_t)count), &coordinates));
    for (int axis = shape->rank - 1; axis >= 0; axis--)
        for (size_t i = 0; i < count; i++) {
            ((int64_t *)coordinates)[axis * count + i] = positions[i] % shape->dims[axis];
            positions[i] /= shape->dims[axis];
        }
    return WEFT_OK;
}

static WeftStatus output_slices(HostCall *call, const Slices *from, const int64_t chosen[], size_t count) {
    Slices to = slices_resized(from, count);
    TRY(host_output(call, 0, to.tensor.type, to.tensor.shape, &to.tensor.data));
    for (size_t i = 0; i < count; i++)
        copy_slices(&to, i, from, chosen[i], 1);
    return WEFT_OK;
}

static WeftStatus compress_host(HostCall *call, const Node *node) {
    const Tensor *condition = call->in[1];
    if (condition->type != WEFT_BOOL || condition->shape.rank != 1)
        return error_set(call->error, WEFT_INVALID, "the condition must be a list of bool");
    Slices slices;
    TRY(slices_or_elements(call, *call->in[0], &slices));
    size_t count;
    const int64_t *chosen = nonzero_positions(call, condition, &count);
    if (!chosen)
        return arena_error(call->scratch, call->error);
    if (count && (size_t)chosen[count - 1] >= slices.count)
        return error_set(call->error, WEFT_INVALID, "the condition selects slice %zu of only %zu",
                         (size_t)chosen[count - 1], slices.count);
    return output_slices(call, &slices, chosen, count);
}

/* ---- Unique ---- */

static int compare_elements(const Tensor *x, size_t i, size_t j) {
    if (x->type == WEFT_STRING)
        return strcmp(((const char *const *)x->data)[i], ((const char *const *)x->data)[j]);
    uint64_t left = order_key(x->type, x->data, i), right = order_key(x->type, x->data, j);
    return (left > right) - (left < right);
}

static int compare_slices(const Slices *slices, size_t i, size_t j) {
    int order = 0;
    for (size_t run = 0; !order && run < slices->n_runs; run++)
        for (size_t k = 0; !order && k < slices->run_elements; k++)
            order = compare_elements(&slices->tensor, run_start(slices, i, run) + k,
                                     run_start(slices, j, run) + k);
    return order;
}

static int by_contents_then_position(const void *a, const void *b, void *slices) {
    int64_t i = *(const int64_t *)a, j = *(const int64_t *)b;
    int order = compare_slices(slices, i, j);
    return order ? order : (i > j) - (i < j);
}

/* Sorts the positions of the slices into `order`, and gives each the position of the first that equals it. */
static void find_equals(Slices *slices, int64_t order[], int64_t first_equal[]) {
    for (size_t i = 0; i < slices->count; i++)
        order[i] = (int64_t)i;
    qsort_r(order, slices->count, sizeof *order, by_contents_then_position, slices);
    for (size_t i = 0; i < slices->count; i++) {
        bool repeats = i && !compare_slices(slices, order[i - 1], order[i]);
        first_equal[order[i]] = repeats ? first_equal[order[i - 1]] : order[i];
    }
}

static WeftStatus output_list(HostCall *call, int index, int64_t numbers[], size_t count) {
    return host_output_copy(call, index, &(Tensor){WEFT_INT64, SHAPE((int64_t)count), numbers});
}

static WeftStatus unique_host(HostCall *call, const Node *node) {
    Slices slices;
    TRY(slices_or_elements(call, *call->in[0], &slices));
    size_t n = slices.count, n_groups = 0;
    int64_t *order = arena_alloc(call->scratch, n, 5 * sizeof *order);
    if (!order)
        return arena_error(call->scratch, call->error);
    int64_t *first_equal = order + n, *firsts = order + 2 * n, *groups = order + 3 * n,
            *counts = order + 4 * n;
    find_equals(&slices, order, first_equal);
    bool is_sorted = attr_int(node, "sorted", 1);
    for (size_t i = 0; i < n; i++) {
        int64_t at = is_sorted ? order[i] : (int64_t)i;
        if (first_equal[at] == at) {
            groups[at] = (int64_t)n_groups;
            firsts[n_groups++] = at;
        }
        groups[at] = groups[first_equal[at]];
        counts[groups[at]]++;
    }
    TRY(output_slices(call, &slices, firsts, n_groups));
    TRY(output_list(call, 1, firsts, n_groups));
    TRY(output_list(call, 2, groups, n));
    return output_list(call, 3, counts, n_groups);
}

const OpDef select_ops[] = {
    {"NonZero", .since = 9, .inputs = {1}, .types = TYPES_TENSOR, .host = non_zero_host,
     .no_grad = INPUT_BIT(0)},
    {"Compress", .since = 9, .inputs = {2}, .types = TYPES_TENSOR, .attributes = "axis:i",
     .host = compress_host},
    {"Unique", .since = 11, .inputs = {1}, .outputs = 4, .types = TYPES_ORDERED,
     .attributes = "axis:i sorted:i", .host = unique_host},
    {0},
};
