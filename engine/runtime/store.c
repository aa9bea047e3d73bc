#include "runtime/store.h"

#include "base/pages.h"
#include "compile/program.h"
#include "ir/fold.h"
#include "ir/lowering/target.h"
#include <stdlib.h>

enum { BUCKETS = 4096 };

/* The constants that one plan was first to need share one block, so that small ones lie on huge pages too. */
typedef struct Slab {
    char *data;
    size_t bytes, n_entries;
} Slab;

typedef struct Entry {
    Hash key;
    char *data;
    bool is_ready;
    size_t holders;
    Slab *slab;
    struct Entry *next;
} Entry;

struct ConstantStore {
    pthread_mutex_t lock;
    atomic_int other_owners;
    Entry *buckets[BUCKETS];
};

struct HeldConstants {
    ARRAY(Entry *) entries;
};

typedef struct {
    const Value *value;
    Entry *entry;
} Missing;

typedef struct {
    ConstantMaker maker;
    const ConstantStore *store;
} Worker;

typedef struct {
    ARRAY(Missing) missing;
    atomic_size_t next;
    Worker worker; /* what each thread starts from */
    TileFailure failure;
} Loading;

WeftStatus store_new(ConstantStore **out, WeftError *error) {
    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_no_memory(error, sizeof **out);
    pthread_mutex_init(&(*out)->lock, NULL);
    return WEFT_OK;
}

ConstantStore *store_retain(ConstantStore *store) {
    atomic_fetch_add(&store->other_owners, 1);
    return store;
}

void store_free(ConstantStore *store) {
    if (!store || atomic_fetch_sub(&store->other_owners, 1) > 0)
        return;
    pthread_mutex_destroy(&store->lock);
    free(store);
}

static Entry **link_to(const ConstantStore *store, Hash key) {
    Entry **link = (Entry **)&store->buckets[key.low % BUCKETS];
    while (*link && !hash_equal((*link)->key, key))
        link = &(*link)->next;
    return link;
}

static void release_entries(ConstantStore *store, HeldConstants *held) {
    EACH (item, held->entries) {
        Entry *entry = *item;
        if (--entry->holders > 0)
            continue;
        *link_to(store, entry->key) = entry->next;
        if (entry->slab && --entry->slab->n_entries == 0) {
            pages_free(entry->slab->data, entry->slab->bytes);
            free(entry->slab);
        }
        free(entry);
    }
    held->entries.count = 0;
}

void store_release(ConstantStore *store, HeldConstants *held) {
    if (!held)
        return;
    pthread_mutex_lock(&store->lock);
    release_entries(store, held);
    pthread_mutex_unlock(&store->lock);
}

static const void *find_ready(const ConstantMaker *maker, const Value *value) {
    const Entry *entry = *link_to(((const Worker *)maker)->store, value->key);
    return entry && __atomic_load_n(&entry->is_ready, __ATOMIC_ACQUIRE) ? entry->data : NULL;
}

static WeftStatus compute(Worker *worker, Missing *missing, WeftError *error) {
    TRY(constant_compute(&worker->maker, missing->value, missing->entry->data, error));
    __atomic_store_n(&missing->entry->is_ready, true, __ATOMIC_RELEASE);
    return WEFT_OK;
}

/* A constant that is much of the whole is computed before all others, by all threads together: its sources
 * are gone again by the time that the rest of the slab becomes resident. */
static WeftStatus compute_dominant(Loading *loading, size_t total_bytes, WeftPool *pool, WeftError *error) {
    Worker worker = loading->worker;
    worker.maker.evaluator.pool = pool;
    WeftStatus status = WEFT_OK;
    while (status == WEFT_OK && loading->next < loading->missing.count &&
           value_bytes(loading->missing.items[loading->next].value) > total_bytes / 16)
        status = compute(&worker, &loading->missing.items[loading->next++], error);
    constant_maker_release(&worker.maker);
    return status;
}

/* Threads take constants from one list, largest first, so that sources come and go before
 * memory has filled. */
static WeftStatus compute_missing(void *context, WeftTaskId task, uint32_t tile, void *scratch,
                                  unsigned thread) {
    Loading *loading = context;
    Worker worker = loading->worker;
    WeftError error = {0};
    for (size_t i; !error.status && (i = atomic_fetch_add(&loading->next, 1)) < loading->missing.count;)
        compute(&worker, &loading->missing.items[i], &error);
    constant_maker_release(&worker.maker);
    if (error.status != WEFT_OK) {
        tile_fail_with(&(Tile){.failure = &loading->failure}, &error);
        atomic_store(&loading->next, loading->missing.count);
    }
    return WEFT_OK;
}

static int larger_first(const void *a, const void *b) {
    size_t first = value_bytes(((const Missing *)a)->value),
           second = value_bytes(((const Missing *)b)->value);
    return (first < second) - (first > second);
}

static WeftStatus place_in_slab(Loading *loading, size_t *bytes, WeftError *error) {
    qsort(loading->missing.items, loading->missing.count, sizeof(Missing), larger_first);
    EACH (missing, loading->missing)
        *bytes += ROUND_UP(value_bytes(missing->value), CACHE_LINE);
    Slab *slab = malloc(sizeof *slab);
    char *data = slab ? pages_alloc(*bytes) : NULL;
    if (!data) {
        free(slab);
        return error_no_memory(error, *bytes);
    }
    *slab = (Slab){data, *bytes, loading->missing.count};
    EACH (missing, loading->missing) {
        missing->entry->slab = slab;
        missing->entry->data = data;
        data += ROUND_UP(value_bytes(missing->value), CACHE_LINE);
    }
    return WEFT_OK;
}

static WeftStatus compute_all(Loading *loading, WeftPool *pool, WeftError *error) {
    enum { WORTH_SHARING_BYTES = 1 << 20 };
    size_t bytes = 0;
    TRY(place_in_slab(loading, &bytes, error));
    if (bytes < WORTH_SHARING_BYTES) {
        compute_missing(loading, 0, 0, NULL, 0);
    } else {
        TRY(compute_dominant(loading, bytes, pool, error));
        TRY(weft_pool_for(pool, weft_pool_threads(pool), 0, compute_missing, loading, error));
    }
    return loading->failure.happened ? error_copy(error, &loading->failure.error) : WEFT_OK;
}

static const void *already_in_memory(const Value *value) {
    return value->data ? value->data : value->stored ? value->stored->data : NULL;
}

static WeftStatus hold(ConstantStore *store, const Value *value, Arena *arena, HeldConstants *held,
                       Arena *scratch, Loading *loading, WeftError *error) {
    Entry **link = link_to(store, value->key), *entry = *link ? *link : calloc(1, sizeof *entry);
    if (!entry)
        return error_no_memory(error, sizeof *entry);
    if (!ARRAY_PUSH(arena, &held->entries, entry)) {
        if (!*link)
            free(entry);
        return arena_error(arena, error);
    }
    entry->key = value->key;
    *link = entry;
    if (entry->holders++ == 0 && !ARRAY_PUSH(scratch, &loading->missing, (Missing){value, entry}))
        return arena_error(scratch, error);
    return WEFT_OK;
}

static WeftStatus load(WeftProgram *program, const TaskList *list, Arena *arena, HeldConstants *held,
                       WeftError *error) {
    SCOPED_ARENA(scratch);
    ConstantStore *store = program->constants;
    Loading loading = {.worker = {{{program->options.isa, &program->options}, find_ready}, store}};
    EACH (region, list->regions) {
        const Value *value = (*region)->value;
        if ((*region)->kind == REGION_VARIABLE)
            TRY(variable_load(value->variable, error));
        if ((*region)->kind == REGION_CONSTANT && (*region)->is_read && !already_in_memory(value))
            TRY(hold(store, value, arena, held, &scratch, &loading, error));
    }
    if (loading.missing.count)
        TRY(compute_all(&loading, program->pool, error));
    EACH (region, list->regions) {
        const Value *value = (*region)->value;
        if ((*region)->kind == REGION_CONSTANT && (*region)->is_read)
            (*region)->address = already_in_memory(value) ? (char *)already_in_memory(value)
                                                          : (*link_to(store, value->key))->data;
    }
    return WEFT_OK;
}

WeftStatus store_load(WeftProgram *program, const TaskList *list, Arena *arena, HeldConstants **held,
                      _Atomic bool *is_loaded, WeftError *error) {
    WeftStatus status = WEFT_OK;
    pthread_mutex_lock(&program->constants->lock);
    if (!*is_loaded) {
        *held = ARENA_NEW(arena, HeldConstants, 1);
        status = *held ? load(program, list, arena, *held, error) : arena_error(arena, error);
        if (status != WEFT_OK && *held)
            release_entries(program->constants, *held);
        *is_loaded = status == WEFT_OK;
    }
    pthread_mutex_unlock(&program->constants->lock);
    return status;
}
