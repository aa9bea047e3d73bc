/* Finding where numbers go wrong. */
#ifndef WEFT_DEBUG_H
#define WEFT_DEBUG_H

#include <weft/program.h>

/* Makes debug plans: no optional pass runs, and no node overwrites its inputs. */
WEFT_API void weft_options_set_debug(WeftOptions *options);

/* After a run: WEFT_CHECK_FAILED if an output or anchor holds a NaN or an infinity. The run is then repeated
 * on a debug plan, and the message names the input, weight or node where it began. */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_check_finite(WeftRequest *request, WeftError *error);

/* The same for a trainer, whose runs cannot be repeated: it makes debug plans, traces each run as it goes,
 * and fails it with WEFT_CHECK_FAILED. Call it after weft_options_set_recorder(). Programs with these options
 * must run one at a time. */
WEFT_API void weft_options_check_finite(WeftOptions *options);

/* One of the model's tensors, computed with and without the optional passes. */
typedef struct {
    const char *tensor;
    const char *node;    /* the model's node that gives it */
    const char *made_by; /* the pass or rule that made its optimized producer; may be empty */
    double difference;   /* the largest, as a share of the tensor's largest magnitude */
} WeftComparison;

typedef void WeftComparisonObserver(void *context, const WeftComparison *comparison);

/* Runs the request's inputs both ways, and shows `observer` each floating-point tensor that fusion leaves, in
 * the model's order. WEFT_CHECK_FAILED, naming the first, if a difference exceeds `tolerance`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_compare_passes(WeftRequest *request, double tolerance,
                                                               WeftComparisonObserver *observer,
                                                               void *context, WeftError *error);

#endif
