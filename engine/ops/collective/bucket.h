/* Collectives across ranks travel in buckets, as three nodes: BucketPack reduces within the process into one
 * buffer, BucketExchange trades parts of it with the other ranks, and BucketUnpack gives the results.
 *
 * The buffer has a row for each member of the group, which that member's rank reduces, or provides. For a
 * scatter or a gather, row i holds slice i of every tensor. For an all-reduce, the tensors simply follow each
 * other, and the last rows may be short. */
#pragma once

#include "ops/collective/collective.h"

/* The attribute "bucket" of all three. */
BEGIN_UNPADDED
typedef struct {
    Collective how;
    WeftType type;
    int is_urgent;     /* see WeftMessage */
    size_t row, total; /* in elements */
} Bucket;
END_UNPADDED

static inline const Bucket *bucket_of(const Node *node) {
    return attr_bytes(node, "bucket");
}

/* Packs and exchanges the inputs of `count` collectives that differ only in their tensors. */
Value *bucket_send(Builder *b, Node *const collectives[], size_t count, bool is_urgent);

/* Unpacks what that gave, in place of the collectives. Returns the new node. */
Node *bucket_receive(Builder *b, Value *traded, Node *const collectives[], size_t count);

WeftStatus lower_exchange(Lowering *l, const Node *node);
