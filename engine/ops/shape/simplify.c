#include "ops/shape/simplify.h"
#include "ops/shape/shape.h"

static bool all_equal(const int64_t numbers[], int count, int64_t wanted) {
    for (int i = 0; i < count; i++)
        if (numbers[i] != wanted)
            return false;
    return true;
}

/* An index that may be out of range must still be looked at. */
static bool picks_the_only_slice(const Node *gather) {
    double index;
    return value_dim(gather->in[0], axis_of(gather)) == 1 && is_uniform(gather->in[1], &index) &&
           (index == 0 || index == -1);
}

/* Whether the one output has the bytes of the first input, under whatever shape. */
static bool keeps_bytes(const Node *node) {
    if (node->n_out != 1 || !node_input(node, 0) ||
        value_elements(node->in[0]) != value_elements(node->out[0]))
        return false;
    int rank = node->in[0]->shape.rank;
    if (node_is(node, "Transpose"))
        return transpose_is_view(node);
    if (node_is(node, "Slice"))
        return all_equal(slice_params(node)->steps, rank, 1);
    if (node_is(node, "Pad"))
        return all_equal(pad_params(node)->before, rank, 0) && all_equal(pad_params(node)->after, rank, 0);
    if (node_is(node, "Gather"))
        return picks_the_only_slice(node);
    return node_is(node, "Reshape") || node_is(node, "Identity") || node_is(node, "Expand") ||
           node_is(node, "Tile") || node_is(node, "Concat") || node_is(node, "Split");
}

bool moves_nothing(const Node *node) {
    return keeps_bytes(node) && shape_equal(&node->in[0]->shape, &node->out[0]->shape);
}
