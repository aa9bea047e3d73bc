/* Keeps the plans that were used most recently. */
#include "runtime/plan.h"

#include "compile/memory/memory.h"
#include "runtime/memory_report.h"
#include "runtime/request_state.h"
#include <stdlib.h>

enum {
    MOST_SHAPES = 32,        /* of one segment */
    MOST_PLANS = 4096,       /* of all segments and bodies together */
    MOST_COUNTED_SHAPES = 2, /* of a program that only counts labels, which no memory limit allows for */
    REGULAR_USES = 32,       /* after which a shape is worth a longer search */
};

struct PlanCache {
    pthread_mutex_t lock;
    Plan *most_recent;
    _Atomic uint64_t n_made;
};

WeftStatus plan_cache_new(PlanCache **out, WeftError *error) {
    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_no_memory(error, sizeof **out);
    pthread_mutex_init(&(*out)->lock, NULL);
    return WEFT_OK;
}

static void release_all(Plan *first) {
    for (Plan *plan = first, *next; plan; plan = next) {
        next = plan->less_recent;
        plan_release(plan);
    }
}

void plan_cache_free(PlanCache *cache) {
    if (!cache)
        return;
    release_all(cache->most_recent);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

uint64_t plans_made(const WeftProgram *program) {
    return program->plans->n_made;
}

static bool is_of_segment(const Plan *plan, const Graph *source, const Plan *parent) {
    return plan->segment.source == source && plan->parent == parent;
}

static Plan *find(PlanCache *cache, const Frame *frame, const Plan *parent) {
    for (Plan **link = &cache->most_recent; *link; link = &(*link)->less_recent) {
        Plan *plan = *link;
        if (is_of_segment(plan, frame->graph, parent) &&
            segment_fits(&plan->segment, frame, frame->request->program->replicas)) {
            *link = plan->less_recent;
            plan->less_recent = cache->most_recent;
            cache->most_recent = plan;
            return plan_retain(plan);
        }
    }
    return NULL;
}

/* Unlinks the plans that the newest has pushed out, and lists them. The last loaded one of its segment stays,
 * or the weights that it holds would have to be read again. Under a memory limit, only those stay that the
 * newest leaves room for, with their weights if it is a stream's and leaves some in their file. */
static Plan *evict(PlanCache *cache) {
    const Plan *newest = cache->most_recent;
    Plan *evicted = NULL;
    size_t n_plans = 0, n_shapes = 0;
    size_t most_shapes = newest->program->options.train.only_counts ? MOST_COUNTED_SHAPES : MOST_SHAPES;
    size_t spare = newest->spare_bytes;
    bool has_loaded = false;
    bool streams_weights = spare && newest->program->options.state.ports.count &&
                           plan_memory_report(newest).streamed_weight_bytes;
    for (Plan **link = &cache->most_recent; *link;) {
        Plan *plan = *link;
        bool is_sibling = is_of_segment(plan, newest->segment.source, newest->parent);
        bool is_surplus = is_sibling && ++n_shapes > most_shapes && (has_loaded || !plan->is_loaded);
        bool is_orphan = plan != newest && plan->parent && !plan->parent->is_cached;
        has_loaded |= is_sibling && plan->is_loaded;
        if (plan != newest && newest->program->options.memory_use.limit) {
            size_t bytes =
                plan->is_loaded && streams_weights ? lasting_bytes(&plan->tasks) : plan->arena.reserved;
            is_surplus |= bytes > spare;
            spare -= is_surplus ? 0 : bytes;
        }
        if (is_surplus || is_orphan || ++n_plans > MOST_PLANS) {
            *link = plan->less_recent;
            plan->is_cached = false;
            plan->less_recent = evicted;
            evicted = plan;
        } else {
            link = &plan->less_recent;
        }
    }
    return evicted;
}

/* A plan that is replaced by a better one stays behind it in the list, and holds their weights meanwhile. */
WeftStatus plan_for(const Frame *frame, Plan *parent, Plan **out, WeftError *error) {
    const WeftProgram *program = frame->request->program;
    PlanCache *cache = program->plans;
    pthread_mutex_lock(&cache->lock);
    Plan *found = *out = find(cache, frame, parent);
    bool is_regular = found && found->may_improve && ++found->uses == REGULAR_USES;
    Plan *crowding = found && program->options.memory_use.limit ? evict(cache) : NULL;
    pthread_mutex_unlock(&cache->lock);
    release_all(crowding);
    if (found && !is_regular)
        return WEFT_OK;
    if (is_regular || program->options.memory_use.limit) /* to be taken anew, at the new plan's size */
        block_free(&frame->request->memory);
    bool starts_training = has_optimizer(&program->options) && cache->n_made == 0;
    /* Unlocked, so that other requests go on. */
    WeftStatus status = plan_new(frame, parent, is_regular || starts_training, out, found ? NULL : error);
    if (status != WEFT_OK)
        return found ? WEFT_OK : status;
    plan_release(found);
    (*out)->serial = ++cache->n_made;
    pthread_mutex_lock(&cache->lock);
    (*out)->is_cached = true;
    (*out)->less_recent = cache->most_recent;
    cache->most_recent = plan_retain(*out);
    Plan *evicted = evict(cache);
    pthread_mutex_unlock(&cache->lock);
    release_all(evicted);
    return WEFT_OK;
}
