#include "base/pages.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

static bool is_mapped(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
    return false; /* so that overruns are caught */
#endif
    return bytes >= 128 << 10;
}

static size_t whole_pages(size_t bytes) {
    return ROUND_UP(bytes, (size_t)sysconf(_SC_PAGESIZE));
}

void *pages_alloc(size_t bytes) {
    if (bytes > PTRDIFF_MAX / 2)
        return NULL;
    if (!is_mapped(bytes)) {
        void *block;
        return posix_memalign(&block, CACHE_LINE, MAX(bytes, 1)) == 0 ? block : NULL;
    }
    size_t size = whole_pages(bytes), slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *mapped = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    if (!slack)
        return mapped;
    size_t head = -(uintptr_t)mapped % HUGE_PAGE;
    if (head)
        munmap(mapped, head);
    munmap(mapped + head + size, slack - head);
    madvise(mapped + head, size, MADV_HUGEPAGE);
    return mapped + head;
}

void pages_free(void *block, size_t bytes) {
    if (block && is_mapped(bytes))
        munmap(block, whole_pages(bytes));
    else
        free(block);
}

void *pages_alloc_zeroed(size_t bytes) {
    void *block = pages_alloc(bytes);
    return block && !is_mapped(bytes) ? memset(block, 0, bytes) : block;
}
