/* weft._core: the C half of the Python package. It uses Python's stable ABI and none of NumPy's headers, so
 * one build serves every version of both.
 *
 * Its objects are capsules, and each keeps alive what it needs. Unless it says otherwise, a function here is
 * called with the GIL, and has set an exception when it returns NULL or false. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/arena.h"
#include <weft/job.h>

static inline void release_reference(PyObject **object) {
    Py_XDECREF(*object);
}

/* A reference that is released on every way out of the scope. */
#define OWNED __attribute__((cleanup(release_reference), unused)) PyObject

#define WITHOUT_GIL(...)                                                                                     \
    do {                                                                                                     \
        PyThreadState *saved_ = PyEval_SaveThread();                                                         \
        __VA_ARGS__;                                                                                         \
        PyEval_RestoreThread(saved_);                                                                        \
    } while (0)

/* ---- module.c ---- */

/* Raises `error` unless `status` is WEFT_OK. */
bool succeeded(WeftStatus status, const WeftError *error);
bool refuse(const char *format, ...) PRINTF_LIKE(1, 2);

/* Bytes that are not UTF-8 become U+FFFD, and NULL becomes None. */
PyObject *text_object(const char *text);

/* Takes over `item`, which may be the NULL of a failure. */
bool append_new(PyObject *list, PyObject *item);

/* Takes over `pointer`, even if it fails. */
PyObject *wrap(void *pointer, const char *kind, void (*release)(void *pointer));

/* ---- values.c ---- */

/* The memory that C borrows for a call, and the objects that own it. */
typedef struct {
    Arena arena;
    PyObject *kept;
} Loan;

void loan_end(Loan *loan);
#define SCOPED_LOAN(name) __attribute__((cleanup(loan_end))) Loan name = {0}

void *loan_alloc(Loan *loan, size_t count, size_t size);

/* `text` is a str, or the bytes of a path. None gives NULL. */
bool borrow_text(Loan *loan, PyObject *text, const char **out);
bool borrow_texts(Loan *loan, PyObject *texts, const char *const **out, size_t *count);

/* A dense array is not copied. `port` says what a list or None means, and may be NULL. */
bool borrow_tensor(Loan *loan, PyObject *value, const WeftPort *port, WeftTensor *out);

/* From pairs of a name or None, and a value. */
bool borrow_feeds(Loan *loan, PyObject *pairs, const WeftFeed **out, size_t *count);

/* An array for C to fill at `tensor->data`, and then to pass through finish_array(), which takes it over. */
PyObject *empty_array(WeftTensor *tensor);
PyObject *finish_array(PyObject *array, WeftType type);

PyObject *copy_of_tensor(const WeftTensor *tensor);
PyObject *shape_object(const WeftShape *shape);
bool values_start(void);

/* ---- options.c ---- */

static inline void release_options(WeftOptions **options) {
    weft_options_free(*options);
}

#define OWNED_OPTIONS __attribute__((cleanup(release_options), unused)) WeftOptions

/* `settings` has pairs of a setter's name and the tuple of its arguments. */
WeftOptions *options_from(PyObject *settings);

/* (name, {hyper-parameter: value}, micro batches) and (curve, warmup, period, factor) */
bool borrow_preset(Loan *loan, PyObject *optimizer, WeftPreset *out);
int parse_schedule(PyObject *schedule, void *out);

/* ---- interrupt.c. Between these two, Ctrl-C cancels the request, if this is the main thread. ---- */

void interrupt_watch(WeftRequest *request);
bool interrupt_unwatch(void); /* whether it came; never fails */
bool interrupts_start(void);

/* ---- The others ---- */

int parse_model(PyObject *capsule, void *out); /* a converter for PyArg_ParseTuple() */
PyObject *model_object(WeftModel *model);      /* takes it over */
bool borrow_data(Loan *loan, PyObject *description, WeftData *out);

PyObject *port_object(const WeftPort *port);
PyObject *weights_object(const WeftProgram *program);

/* Sets each input of `program` that the dict `feed` names. `*has_overridden` tells of one that has a default.
 */
bool feed_request(Loan *loan, const WeftProgram *program, WeftRequest *request, PyObject *feed,
                  bool *has_overridden);

extern PyMethodDef model_methods[], program_methods[], trainer_methods[], job_methods[], picture_methods[],
    generator_methods[];
