/* WeftData, from the tuple that weft/data.py makes. */
#include "core.h"

static bool borrow_columns(Loan *loan, PyObject *names, WeftColumns *out) {
    return borrow_texts(loan, names, &out->names, &out->count);
}

static bool borrow_table(Loan *loan, PyObject *table, WeftTableOptions *out) {
    PyObject *features, *ignored, *targets, *texts, *tokenizer;
    Py_ssize_t max_tokens;
    int standardizes, decimal, is_unquoted;
    if (!PyArg_ParseTuple(table, "OOOOpOnCp", &features, &ignored, &targets, &texts, &standardizes,
                          &tokenizer, &max_tokens, &decimal, &is_unquoted))
        return false;
    *out = (WeftTableOptions){.standardizes = standardizes,
                              .max_tokens = (size_t)max_tokens,
                              .decimal = (char)decimal,
                              .is_unquoted = is_unquoted};
    return borrow_columns(loan, features, &out->features) && borrow_columns(loan, ignored, &out->ignored) &&
           borrow_columns(loan, targets, &out->targets) && borrow_columns(loan, texts, &out->texts) &&
           borrow_text(loan, tokenizer, &out->tokenizer);
}

static bool borrow_colours(Loan *loan, PyObject *three, const double **out) {
    if (three == Py_None)
        return true;
    double *values = loan_alloc(loan, 3, sizeof *values);
    *out = values;
    return values && PyArg_ParseTuple(three, "ddd", &values[0], &values[1], &values[2]);
}

static bool borrow_images(Loan *loan, PyObject *images, WeftImageOptions *out) {
    PyObject *mean, *deviation;
    int filter, flips;
    if (!PyArg_ParseTuple(images, "i(ii)i(ii)dOOp", &out->resize, &out->stretch[0], &out->stretch[1], &filter,
                          &out->crop[0], &out->crop[1], &out->white, &mean, &deviation, &flips))
        return false;
    out->filter = (WeftImageFilter)filter;
    out->flips = flips;
    return borrow_colours(loan, mean, &out->mean) && borrow_colours(loan, deviation, &out->deviation);
}

static bool borrow_language(Loan *loan, PyObject *text, WeftTextOptions *out) {
    PyObject *prompt, *answer;
    return PyArg_ParseTuple(text, "nOO", &out->sequence, &prompt, &answer) &&
           borrow_text(loan, prompt, &out->prompt) && borrow_text(loan, answer, &out->answer);
}

bool borrow_data(Loan *loan, PyObject *description, WeftData *out) {
    PyObject *inputs, *target, *arrays, *table, *images, *text;
    *out = (WeftData){0};
    return description == Py_None ||
           (PyArg_ParseTuple(description, "OOOOOO", &inputs, &target, &arrays, &table, &images, &text) &&
            borrow_texts(loan, inputs, &out->inputs, &out->n_inputs) &&
            borrow_text(loan, target, &out->target) &&
            borrow_feeds(loan, arrays, &out->arrays, &out->n_arrays) &&
            (table == Py_None || borrow_table(loan, table, &out->table)) &&
            (text == Py_None || borrow_language(loan, text, &out->text)) &&
            (images == Py_None || borrow_images(loan, images, &out->images)));
}
