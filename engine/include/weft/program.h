/* Compiling a model and running it. */
#ifndef WEFT_PROGRAM_H
#define WEFT_PROGRAM_H

#include <weft/model.h>
#include <weft/scheduler.h>

/* ---- Options ---- */

/* How to compile. Setters copy their text. They remember the first failure, and weft_compile() reports it. */
typedef struct WeftOptions WeftOptions;

WEFT_API WEFT_NODISCARD WeftStatus weft_options_new(WeftOptions **out, WeftError *error);
WEFT_API void weft_options_free(WeftOptions *options);

/* Workers, the caller included. The default is weft_default_threads(). Results do not depend on it. */
WEFT_API void weft_options_set_threads(WeftOptions *options, unsigned threads);

/* Runs on `pool`, which must outlive the program, instead of starting threads. */
WEFT_API void weft_options_set_pool(WeftOptions *options, WeftPool *pool);

/* With false, only the passes that are needed to run: no optional rewrite and no fusion. */
WEFT_API void weft_options_set_optimize(WeftOptions *options, bool optimize);

/* "baseline", "avx2" or "avx512". The default is the best that the CPU has. */
WEFT_API void weft_options_set_instruction_set(WeftOptions *options, const char *name);

/* "f32", the default, or "bf16": the factors of float32 matrix products are then rounded to bfloat16, which
 * has 8 significant bits. Sums, all other operators and trained weights stay float32. */
WEFT_API void weft_options_set_precision(WeftOptions *options, const char *name);

/* Also returns the named tensor, after the model's outputs. */
WEFT_API void weft_options_add_anchor(WeftOptions *options, const char *tensor);

/* Seeds dropout and the random operators. The default is 0. */
WEFT_API void weft_options_set_seed(WeftOptions *options, uint64_t seed);

/* ---- Programs ---- */

/* A compiled model: one copy of the weights, and a bounded cache of plans for the input shapes seen so far.
 * Any number of threads may run requests on it at once. */
typedef struct WeftProgram WeftProgram;

/* `model` and `options` (which may be NULL) are borrowed for this call only. The caller owns `*out`.
 * If the model cannot run, `error` names every reason. */
WEFT_API WEFT_NODISCARD WeftStatus weft_compile(const WeftModel *model, const WeftOptions *options,
                                                WeftProgram **out, WeftError *error);

/* Free a program after its requests. */
WEFT_API void weft_program_free(WeftProgram *program);

/* The model's inputs, then any that the options add, such as a loss's target. NULL past the last. */
WEFT_API const WeftPort *weft_program_input(const WeftProgram *program, size_t index);

/* The model's outputs, then the anchors. NULL past the last. */
WEFT_API const char *weft_program_output_name(const WeftProgram *program, size_t index);

/* ---- Requests ---- */

/* One caller's inputs, outputs and working memory. Reuse it: a run on known shapes allocates nothing. */
typedef struct WeftRequest WeftRequest;

WEFT_API WEFT_NODISCARD WeftStatus weft_request_new(WeftProgram *program, WeftRequest **out,
                                                    WeftError *error);
WEFT_API void weft_request_free(WeftRequest *request);

/* Checks `tensor` against what the model declares. Its data is not copied or changed: every later run reads
 * it. The data may be NULL for weft_request_plan(). */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_set_input(WeftRequest *request, const char *name,
                                                          const WeftTensor *tensor, WeftError *error);

/* Has later runs write an output to `buffer`, which overlaps no input; they fail if it is too small.
 * NULL returns to the request's own memory. */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_set_output(WeftRequest *request, const char *name,
                                                           void *buffer, size_t bytes, WeftError *error);

/* Plans for the current inputs without running or reading weights. Afterwards, outputs have their type and
 * shape, but for those that depend on computed values: their type is WEFT_UNDEFINED. */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_plan(WeftRequest *request, WeftError *error);

WEFT_API WEFT_NODISCARD WeftStatus weft_request_run(WeftRequest *request, WeftError *error);

/* An output or an anchor; NULL for any other name. It lasts until the next run or plan. A numeric one may be
 * fed back as an input of that run, as a key-value cache is. Strings, and the elements of sequences, may
 * point into the inputs. */
WEFT_API const WeftTensor *weft_request_output(const WeftRequest *request, const char *name);

/* Has the next runs draw the random numbers of a new request of a program that was compiled with `seed`. */
WEFT_API void weft_request_reseed(WeftRequest *request, uint64_t seed);

/* Makes the run in progress, or else the next one, return WEFT_CANCELLED. Safe in any thread and in a
 * signal handler. */
WEFT_API void weft_request_cancel(WeftRequest *request);

#endif
