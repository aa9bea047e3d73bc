/* The three ways in which a tensor of indices picks cells out of a data tensor. A gather reads those cells,
 * and a scatter writes them. */
#pragma once

#include "ir/builder.h"
#include "ir/lowering/lower.h"

typedef enum {
    BY_AXIS,    /* Gather: whole slices along `axis` */
    BY_ELEMENT, /* GatherElements: each index replaces one coordinate of its own position */
    BY_TUPLE,   /* GatherND: the last axis of the indices holds coordinates, from `axis` on */
} IndexKind;

/* The picks form a box. Each axis of it moves through the data, through the indices, or both. */
typedef struct {
    int64_t size, data_stride, index_stride;
} PickAxis;

typedef struct {
    WeftType index_type;
    int rank, depth; /* of the box; indices for each pick */
    PickAxis axes[MAX_RANK];
    int64_t limits[MAX_RANK], strides[MAX_RANK]; /* for each index of a pick; all strides count cells */
    size_t n_picks, cell_elements;
} Indexing;

/* Checks the indices against the data, and gives the shape of what they pick. */
Shape picked_shape(Builder *b, IndexKind kind, const Shape *data, const Value *indices, int axis);

/* For operands that picked_shape() has accepted. */
Indexing indexing_of(IndexKind kind, const Shape *data, const Value *indices, int axis);

enum { PICKS_AT_ONCE = 256 };

/* The cells of up to PICKS_AT_ONCE picks. An index out of range fails the tile and gives false. */
bool find_cells(const Tile *tile, const Indexing *indexing, const void *indices, Range picks,
                int64_t cells[]);

/* The gradient of a gather: zeros of `shape`, with each of `picked` added to the cell that it came from. */
Value *op_scatter_sum(Builder *b, IndexKind kind, Value *picked, Value *indices, int axis, Shape shape);

/* The same for a list of indices along an axis that had `size` elements. */
Value *op_ungather(Builder *b, Value *picked, Value *indices, int axis, int64_t size);
