#include "ops/shape/indexing.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

/* data[:head] + middle + data[tail:] */
static Shape spliced(Builder *b, const Shape *data, int head, Ints middle, int tail) {
    int64_t dims[2 * MAX_RANK];
    int rank = 0;
    for (int i = 0; i < head; i++)
        dims[rank++] = data->dims[i];
    for (int i = 0; i < middle.count; i++)
        dims[rank++] = middle.items[i];
    for (int i = tail; i < data->rank; i++)
        dims[rank++] = data->dims[i];
    return checked_shape(b, (Ints){dims, rank});
}

static bool elements_fit(const Shape *data, const Shape *indices, int axis) {
    bool fits = indices->rank == data->rank;
    for (int i = 0; fits && i < data->rank; i++)
        fits = i == axis || indices->dims[i] <= data->dims[i];
    return fits;
}

static bool tuples_fit(const Shape *data, const Shape *indices, int batch_rank) {
    bool fits = batch_rank < indices->rank && indices->dims[indices->rank - 1] <= data->rank - batch_rank;
    for (int i = 0; fits && i < batch_rank; i++)
        fits = indices->dims[i] == data->dims[i];
    return fits;
}

Shape picked_shape(Builder *b, IndexKind kind, const Shape *data, const Value *indices, int axis) {
    const Shape *shape = &indices->shape;
    bool fits = kind == BY_AXIS || (kind == BY_ELEMENT ? elements_fit : tuples_fit)(data, shape, axis);
    if (!build_require(b, type_in(indices->type, TYPES_INDEX | TYPE_BIT(WEFT_UINT32)),
                       "indices cannot be of type %s", weft_type_name(indices->type)) ||
        !build_require(b, fits, "indices of shape %s do not fit data of shape %s", shape_text(shape).text,
                       shape_text(data).text))
        return SCALAR_SHAPE;
    if (kind == BY_ELEMENT)
        return *shape;
    if (kind == BY_AXIS)
        return spliced(b, data, axis, shape_dims(shape), axis + 1);
    return spliced(b, data, 0, (Ints){shape->dims, shape->rank - 1},
                   axis + (int)shape->dims[shape->rank - 1]);
}

static Indexing by_element(const Shape *data, const Value *indices, int axis) {
    Indexing indexing = {indices->type, data->rank, 1, .n_picks = value_elements(indices),
                         .cell_elements = 1};
    int64_t data_strides[MAX_RANK], index_strides[MAX_RANK];
    shape_strides(data, data_strides);
    shape_strides(&indices->shape, index_strides);
    for (int i = 0; i < data->rank; i++)
        indexing.axes[i] =
            (PickAxis){indices->shape.dims[i], i == axis ? 0 : data_strides[i], index_strides[i]};
    indexing.limits[0] = data->dims[axis];
    indexing.strides[0] = data_strides[axis];
    return indexing;
}

Indexing indexing_of(IndexKind kind, const Shape *data, const Value *indices, int axis) {
    if (kind == BY_ELEMENT)
        return by_element(data, indices, axis);
    const Shape *shape = &indices->shape;
    int depth = kind == BY_TUPLE ? (int)shape->dims[shape->rank - 1] : 1;
    int64_t batches = shape_product(data, 0, axis);
    int64_t picks = kind == BY_TUPLE ? shape_product(shape, axis, shape->rank - 1) : shape_elements(shape);
    Indexing indexing = {indices->type, 2, depth, .n_picks = batches * picks,
                         .cell_elements = shape_product(data, axis + depth, data->rank)};
    indexing.axes[0] =
        (PickAxis){batches, shape_product(data, axis, axis + depth), kind == BY_TUPLE ? picks * depth : 0};
    indexing.axes[1] = (PickAxis){picks, 0, depth};
    for (int i = 0; i < depth; i++) {
        indexing.limits[i] = data->dims[axis + i];
        indexing.strides[i] = shape_product(data, axis + i + 1, axis + depth);
    }
    return indexing;
}

static inline int64_t index_at(WeftType type, const void *indices, int64_t at) {
    return type == WEFT_INT64   ? ((const int64_t *)indices)[at]
           : type == WEFT_INT32 ? ((const int32_t *)indices)[at]
                                : (int64_t)((const uint32_t *)indices)[at];
}

/* The cells of `count` picks that follow one another along the last axis of the box. */
static bool find_line(const Tile *tile, const Indexing *indexing, const void *indices, int64_t pick,
                      int64_t count, int64_t cells[]) {
    int64_t cell = 0, at = 0;
    for (int i = indexing->rank - 1; i >= 0; pick /= indexing->axes[i--].size) {
        cell += pick % indexing->axes[i].size * indexing->axes[i].data_stride;
        at += pick % indexing->axes[i].size * indexing->axes[i].index_stride;
    }
    PickAxis last = indexing->axes[indexing->rank - 1];
    for (int64_t i = 0; i < count; i++)
        cells[i] = cell + i * last.data_stride;
    for (int k = 0; k < indexing->depth; k++) {
        int64_t limit = indexing->limits[k], stride = indexing->strides[k];
        for (int64_t i = 0; i < count; i++) {
            int64_t index = index_at(indexing->index_type, indices, at + i * last.index_stride + k);
            if (index < -limit || index >= limit) {
                tile_fail(tile, "index %" PRId64 " is out of range for an axis of size %" PRId64, index,
                          limit);
                return false;
            }
            cells[i] += (index < 0 ? index + limit : index) * stride;
        }
    }
    return true;
}

bool find_cells(const Tile *tile, const Indexing *indexing, const void *indices, Range picks,
                int64_t cells[]) {
    size_t length = indexing->axes[indexing->rank - 1].size;
    for (size_t pick = picks.first, count; pick < picks.end; pick += count) {
        count = MIN(length - pick % length, picks.end - pick);
        if (!find_line(tile, indexing, indices, (int64_t)pick, (int64_t)count, cells + (pick - picks.first)))
            return false;
    }
    return true;
}
