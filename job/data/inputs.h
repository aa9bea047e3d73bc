/* Which file feeds which input of a program. */
#pragma once

#include "job/data/array.h"

typedef struct {
    const WeftPort *port;
    Array *array;      /* NULL if no file was given for it */
    WeftTensor tensor; /* once it is read whole or made up; it owns the data */
} Source;

typedef struct {
    Source *items; /* in the order of weft_program_input() */
    size_t count;
} Sources;

/* One for each input of `program`, with no file yet. Whatever happens, sources_free() must follow. */
WeftStatus sources_open(const WeftProgram *program, Sources *out, WeftError *error);

/* Opens what `inputs` name, as --input does: NAME=FILE, an .npz keyed by name, a folder of input_N.pb, or a
 * bare FILE for the first input that has none. */
WeftStatus sources_add(Sources *sources, const char *const *inputs, size_t count, WeftError *error);

/* The same for WeftData's arrays in memory. */
WeftStatus sources_borrow(Sources *sources, const WeftFeed *arrays, size_t count, WeftError *error);
void sources_free(Sources *sources);

/* Fails, naming them all, if inputs that need a file have none. */
WeftStatus sources_require_all(const Sources *sources, WeftError *error);

/* The type that the model wants, or else the file's. */
WeftType source_type(const Source *source);

/* Fills `source->tensor` from its array, unless `request` refuses its shape. */
WeftStatus source_read(Source *source, WeftRequest *request, WeftError *error);
