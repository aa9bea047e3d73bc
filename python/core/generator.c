/* Generators of text. weft/generator.py lets one thread at a time in. */
#include "core.h"

#include <weft/generate.h>

static const char GENERATOR[] = "weft.generator";

enum { MOST_NOTES = 4 };

/* Notes are said without the GIL, so they wait here. */
typedef struct {
    WeftGenerator *generator;
    char notes[MOST_NOTES][sizeof((WeftError *)0)->message];
    size_t n_notes;
} Generator;

static void keep_note(void *context, const char *line) {
    Generator *g = context;
    if (g->n_notes < MOST_NOTES)
        snprintf(g->notes[g->n_notes++], sizeof g->notes[0], "%s", line);
}

static bool warn_of_notes(Generator *g) {
    size_t count = g->n_notes;
    g->n_notes = 0;
    for (size_t i = 0; i < count; i++)
        if (PyErr_WarnFormat(PyExc_RuntimeWarning, 2, "%s", g->notes[i]) != 0)
            return false;
    return true;
}

static void release_generator(void *pointer) {
    weft_generator_free(((Generator *)pointer)->generator);
    free(pointer);
}

static int parse_generator(PyObject *capsule, void *out) {
    return (*(Generator **)out = PyCapsule_GetPointer(capsule, GENERATOR)) != NULL;
}

static PyObject *new_generator(PyObject *self, PyObject *args) {
    SCOPED_LOAN(loan);
    WeftGeneratorSpec spec = {0};
    PyObject *model, *tokenizer, *settings;
    Py_ssize_t context;
    if (!PyArg_ParseTuple(args, "yOOOn", &spec.path, &model, &tokenizer, &settings, &context) ||
        (model != Py_None && !parse_model(model, &spec.model)) ||
        !borrow_text(&loan, tokenizer, &spec.tokenizer))
        return NULL;
    OWNED_OPTIONS *options = spec.options = options_from(settings);
    if (!options)
        return NULL;
    Generator *g = calloc(1, sizeof *g);
    OWNED *capsule = g ? wrap(g, GENERATOR, release_generator) : PyErr_NoMemory();
    if (!g || !capsule)
        return NULL;
    spec.context = (size_t)context;
    spec.notes = (WeftNotes){keep_note, g};
    WeftError error;
    WeftStatus status;
    WITHOUT_GIL(status = weft_generator_new(&spec, &g->generator, &error));
    return succeeded(status, &error) && warn_of_notes(g) ? Py_NewRef(capsule) : NULL;
}

static bool borrow_ids(Loan *loan, PyObject *array, WeftTensor *out) {
    return borrow_tensor(loan, array, NULL, out) &&
           (out->type == WEFT_INT64 || refuse("tokens must be int64"));
}

static PyObject *add_to_text(PyObject *self, PyObject *args) {
    SCOPED_LOAN(loan);
    Generator *g;
    PyObject *more;
    WeftError error;
    WeftTensor ids;
    if (!PyArg_ParseTuple(args, "O&O", parse_generator, &g, &more))
        return NULL;
    Py_ssize_t size;
    const char *text = PyUnicode_Check(more) ? PyUnicode_AsUTF8AndSize(more, &size) : NULL;
    if (!text && (PyErr_Occurred() || !borrow_ids(&loan, more, &ids)))
        return NULL;
    WeftStatus status =
        text ? weft_generator_add_text(g->generator, text, (size_t)size, &error)
             : weft_generator_add_tokens(g->generator, ids.data, weft_tensor_elements(&ids), &error);
    return succeeded(status, &error) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *text_tokens(PyObject *self, PyObject *capsule) {
    Generator *g;
    if (!parse_generator(capsule, &g))
        return NULL;
    size_t count;
    const int64_t *ids = weft_generator_tokens(g->generator, &count);
    return copy_of_tensor(&(WeftTensor){WEFT_INT64, {1, {(int64_t)count}}, (void *)ids});
}

static PyObject *cut_text(PyObject *self, PyObject *args) {
    Generator *g;
    Py_ssize_t count;
    if (!PyArg_ParseTuple(args, "O&n", parse_generator, &g, &count))
        return NULL;
    weft_generator_cut(g->generator, (size_t)count);
    return Py_NewRef(Py_None);
}

static PyObject *token_id(PyObject *self, PyObject *args) {
    Generator *g;
    const char *token;
    if (!PyArg_ParseTuple(args, "O&s", parse_generator, &g, &token))
        return NULL;
    return PyLong_FromLongLong(weft_tokenizer_id(weft_generator_tokenizer(g->generator), token));
}

static PyObject *start_answer(PyObject *self, PyObject *args) {
    SCOPED_LOAN(loan);
    Generator *g;
    WeftSampling sampling = {0};
    Py_ssize_t max_tokens, top_k;
    unsigned long long seed;
    int ignores_eos;
    PyObject *stop_tokens;
    WeftTensor stops;
    if (!PyArg_ParseTuple(args, "O&ndndKpO", parse_generator, &g, &max_tokens, &sampling.temperature, &top_k,
                          &sampling.top_p, &seed, &ignores_eos, &stop_tokens) ||
        !borrow_ids(&loan, stop_tokens, &stops))
        return NULL;
    sampling.max_tokens = (size_t)max_tokens;
    sampling.top_k = (size_t)top_k;
    sampling.seed = seed;
    sampling.ignores_eos = ignores_eos;
    sampling.stop_tokens = stops.data;
    sampling.n_stop_tokens = weft_tensor_elements(&stops);
    WeftError error;
    WeftStatus status;
    WITHOUT_GIL(status = weft_generator_start(g->generator, &sampling, &error));
    return succeeded(status, &error) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *next_token(PyObject *self, PyObject *capsule) {
    Generator *g;
    if (!parse_generator(capsule, &g))
        return NULL;
    WeftGenerated next;
    WeftError error;
    WeftStatus status;
    do { /* a Ctrl-C that came too late for its own run cancels the next one */
        interrupt_watch(weft_generator_request(g->generator));
        WITHOUT_GIL(status = weft_generator_next(g->generator, &next, &error));
        interrupt_unwatch();
    } while (status == WEFT_CANCELLED && PyErr_CheckSignals() == 0);
    if (PyErr_Occurred() || !succeeded(status, &error) || !warn_of_notes(g))
        return NULL;
    return Py_BuildValue("s#z", next.text, (Py_ssize_t)next.size, weft_text_ending_name(next.ending));
}

PyMethodDef generator_methods[] = {
    {"new_generator", new_generator, METH_VARARGS},
    {"add_to_text", add_to_text, METH_VARARGS},
    {"text_tokens", text_tokens, METH_O},
    {"cut_text", cut_text, METH_VARARGS},
    {"token_id", token_id, METH_VARARGS},
    {"start_answer", start_answer, METH_VARARGS},
    {"next_token", next_token, METH_O},
    {0},
};
