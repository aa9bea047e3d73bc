/* State: tensors that a request carries from one run to the next, such as a decoder's keys and values, or the
 * hidden vector of a streaming speech model.
 *
 * A state may grow along one axis. All growing states of a request have the same length there, its extent,
 * and room for a capacity. Runs then append in place, and one plan serves every extent. docs/state.md says
 * which graphs allow that. Any other gives the same results, but is planned for each extent. */
#ifndef WEFT_STATE_H
#define WEFT_STATE_H

#include <weft/program.h>

enum { WEFT_NO_AXIS = -1 };

/* After each run that succeeds, `output` is the next run's `input`. It grows along `axis`, or with
 * WEFT_NO_AXIS is replaced. weft_request_set_input() copies a state's contents in. One that is never set
 * starts as zeros, with an extent of 0 and a 1 for any other free dimension. */
WEFT_API void weft_options_add_state(WeftOptions *options, const char *input, const char *output, int axis);

/* An ordinary input, such as an attention mask, that is longer along `axis` as the extent is. */
WEFT_API void weft_options_add_growing_input(WeftOptions *options, const char *input, int axis);

/* Cuts an output down to its last index along `axis`, and computes no more than that takes. */
WEFT_API void weft_options_keep_last(WeftOptions *options, const char *output, int axis);

/* The most that the extent may become; 1,024 until it is set. A run that would pass it fails with
 * WEFT_CHECK_FAILED, and like any failed run changes no state. Another capacity keeps the contents, and takes
 * new plans. */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_set_capacity(WeftRequest *request, int64_t capacity,
                                                             WeftError *error);

WEFT_API int64_t weft_request_extent(const WeftRequest *request);

/* Goes back to an earlier extent. Only 0 is allowed if some state does not grow, and makes that one zeros. */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_rewind(WeftRequest *request, int64_t extent,
                                                       WeftError *error);

/* A state's contents, by its input's name. `*out` is dense, and lasts until the next call on the request.
 * weft_request_output() gives nothing of a growing state: its type there is WEFT_UNDEFINED. */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_state(WeftRequest *request, const char *input,
                                                      WeftTensor *out, WeftError *error);

/* NULL if the last run let the states grow in place. Otherwise what in the graph prevents it. */
WEFT_API const char *weft_request_why_copied(const WeftRequest *request);

/* As weft_request_plan(), and also reads the plan's weights, so that its first run does not have to. */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_load(WeftRequest *request, WeftError *error);

#endif
