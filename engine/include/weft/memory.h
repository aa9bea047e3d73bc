/* Fitting a job into memory: a limit, and the means that it chooses among, which can also be asked for by
 * hand. Only slices and micro batches can change the rounding of a sum. */
#ifndef WEFT_MEMORY_H
#define WEFT_MEMORY_H

#include <weft/program.h>

/* Keeps a program with one request, or a trainer, within `limit` bytes, of which `reserved` are the caller's
 * own. Planning reorders, recomputes and spills, cheapest first, until the job fits. If it cannot, it fails
 * with WEFT_CHECK_FAILED and names a limit that would do. The arena is then given back after each run. */
WEFT_API void weft_options_set_memory_limit(WeftOptions *options, size_t limit, size_t reserved);

/* Where spilled tensors go. By default that is memory, or under a limit $TMPDIR or else /var/tmp. */
WEFT_API void weft_options_set_spill_folder(WeftOptions *options, const char *folder);

/* Which forward results are computed again for the backward pass, rather than kept. */
typedef enum {
    WEFT_RECOMPUTE_MARKED,   /* those that the model marks */
    WEFT_RECOMPUTE_STANDARD, /* all but about the square root of their number */
    WEFT_RECOMPUTE_NORMS,    /* those of the normalisations */
    WEFT_RECOMPUTE_ALL,
} WeftRecomputation;

WEFT_API void weft_options_set_recomputation(WeftOptions *options, WeftRecomputation mode);

/* With 2 or more, the forward pass runs in that many phases, one after another, and the backward pass
 * retraces them. Nodes without an annotation are dealt out by the bytes of their weights. Otherwise
 * annotations are ignored. */
WEFT_API void weft_options_set_phases(WeftOptions *options, unsigned phases);

/* Deals out nodes without a virtual graph among that many groups of workers. Annotations always count. */
WEFT_API void weft_options_set_virtual_graphs(WeftOptions *options, unsigned count);

typedef enum {
    WEFT_WEIGHTS = 1,
    WEFT_OPTIMIZER_STATE = 2, /* accumulators too */
    WEFT_ACTIVATIONS = 4,     /* between the phases or passes that use them */
} WeftTensorClass;

/* Keeps the tensors of these classes (an OR of them) in the spill store, and loads each ahead of its use. */
WEFT_API void weft_options_spill_classes(WeftOptions *options, unsigned classes);

/* Decides for one tensor, whatever its class or annotation says. */
WEFT_API void weft_options_spill_tensor(WeftOptions *options, const char *name, bool is_spilled);

/* What the request's last plan does to save memory. */
typedef struct {
    size_t needed_bytes; /* in all, the caller's reserve included */
    size_t recomputed_nodes, recomputed_bytes;
    size_t spilled_variable_bytes;
    size_t spilled_activation_bytes;
    size_t streamed_weight_bytes; /* read from the model's file in each run */
    size_t moved_bytes;           /* to and from the spill store in each run */
    double extra_time;            /* an estimate, as a share of the time without all this */
    const char *spill_folder;     /* NULL unless a file is used; it belongs to the program */
} WeftMemoryReport;

WEFT_API WeftMemoryReport weft_request_memory_report(const WeftRequest *request);

/* An input, a weight or the output of an Init is efficient if a kernel that consumes it chooses how it is
 * packed or cut into tiles, and otherwise linear. */
typedef void WeftLayoutVisitor(void *context, const char *tensor, bool is_efficient);

/* Plans the request's current inputs, and visits each of them that the plan reads. */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_visit_layouts(WeftRequest *request, WeftLayoutVisitor *visit,
                                                              void *context, WeftError *error);

#endif
