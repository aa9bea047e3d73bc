#include "base/array.h"
#include "base/map.h"
#include "base/pages.h"
#include "support/test.h"

TEST(arena_refuses_a_size_that_overflows) {
    SCOPED_ARENA(arena);
    ck_assert_ptr_null(ARENA_NEW(&arena, int64_t, SIZE_MAX / 4));
    ck_assert_ptr_nonnull(ARENA_NEW(&arena, int64_t, 0));
}

TEST(array_keeps_its_items_as_it_grows) {
    SCOPED_ARENA(arena);
    ARRAY(int) numbers = {0};
    for (int i = 1; i <= 1000; i++)
        ck_assert(ARRAY_PUSH(&arena, &numbers, i));
    int sum = 0;
    EACH (number, numbers)
        sum += *number;
    ck_assert_int_eq(sum, 500500);
}

TEST(map_finds_what_was_put) {
    SCOPED_ARENA(arena);
    Map map = {0};
    for (int i = 0; i < 5000; i++) {
        char *key = arena_printf(&arena, "tensor/%d", i);
        ck_assert(map_put(&arena, &map, key, key));
    }
    ck_assert_str_eq(map_get(&map, "tensor/4321"), "tensor/4321");
    ck_assert_ptr_null(map_get(&map, "tensor/5000"));
}

static const size_t block_sizes[] = {0, 100, 200 << 10, (5 << 20) + 1};

TEST_EACH(pages_are_aligned_and_writable, block_sizes) {
    char *block = pages_alloc(block_sizes[row]);
    ck_assert(block && (uintptr_t)block % CACHE_LINE == 0);
    memset(block, 1, block_sizes[row]);
    pages_free(block, block_sizes[row]);
}
