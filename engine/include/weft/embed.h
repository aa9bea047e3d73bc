/* What a binding to another language needs beside the other headers. */
#ifndef WEFT_EMBED_H
#define WEFT_EMBED_H

#include <weft/program.h>

/* A program that computes only the named outputs of `whole`, and shares its weights and threads. `whole` has
 * no loss, and must outlive `*out`, which the caller owns. */
WEFT_API WEFT_NODISCARD WeftStatus weft_program_select(const WeftProgram *whole, const char *const outputs[],
                                                       size_t count, WeftProgram **out, WeftError *error);

/* Random numbers follow from the seed and from the number of the run, which each request counts from 0. Where
 * several requests stand for one caller, this sets the number of the next run. */
WEFT_API void weft_request_set_run_number(WeftRequest *request, uint64_t number);

/* For an output that ZipMap gives: the key of each column, as int64 or strings that last as long as the
 * model. For any other, the type is WEFT_UNDEFINED. */
WEFT_API WeftTensor weft_model_output_keys(const WeftModel *model, size_t index);

/* Text that ends with no NUL. */
typedef struct {
    const char *bytes;
    size_t size;
} WeftText;

/* What a file says for people. It lasts as long as the model. */
typedef struct {
    WeftText domain, description, graph_description;
    int64_t version;
} WeftModelDescription;

WEFT_API WeftModelDescription weft_model_description(const WeftModel *model);

#endif
