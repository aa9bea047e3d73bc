/* Memory that a request keeps from run to run. It only grows, so that a warm run allocates nothing. */
#pragma once

#include "base/error.h"
#include "base/pages.h"

typedef struct {
    char *data;
    size_t capacity;
} Block;

static inline void block_free(Block *block) {
    pages_free(block->data, block->capacity);
    *block = (Block){0};
}

/* Growing loses the contents. What has grown once, such as a key-value cache, gets room to grow again. */
static inline WeftStatus block_reserve(Block *block, size_t bytes, WeftError *error) {
    if (block->data && bytes <= block->capacity)
        return WEFT_OK;
    size_t capacity = MAX(bytes, block->capacity + block->capacity / 2);
    block_free(block);
    block->data = pages_alloc(capacity);
    if (!block->data)
        return error_no_memory(error, capacity);
    block->capacity = capacity;
    return WEFT_OK;
}

static inline bool block_holds(const Block *block, const void *address) {
    return block->data && (uintptr_t)address - (uintptr_t)block->data < block->capacity;
}
