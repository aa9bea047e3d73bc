/* Models: loading, saving, editing, and what they declare. */
#include "core.h"

#include "job/language/decoder.h"
#include <weft/edit.h>
#include <weft/embed.h>
#include <weft/file.h>
#include <weft/operator.h>
#include <weft/peft.h>

static const char MODEL[] = "weft.model";

int parse_model(PyObject *capsule, void *out) {
    return (*(WeftModel **)out = PyCapsule_GetPointer(capsule, MODEL)) != NULL;
}

static void release_model(void *model) {
    weft_model_free(model);
}

PyObject *model_object(WeftModel *model) {
    return wrap(model, MODEL, release_model);
}

static PyObject *new_model(WeftStatus status, WeftModel *model, const WeftError *error) {
    return succeeded(status, error) ? model_object(model) : NULL;
}

static WeftStatus load_file_or_folder(const char *path, WeftModel **out, WeftError *error) {
    SCOPED_ARENA(scratch);
    *out = NULL;
    TRY(decoder_find_model(&scratch, path, &path, error));
    return weft_model_load(path, out, error);
}

static PyObject *load(PyObject *self, PyObject *args) {
    const char *path;
    WeftModel *model;
    WeftError error;
    WeftStatus status;
    if (!PyArg_ParseTuple(args, "y", &path))
        return NULL;
    WITHOUT_GIL(status = load_file_or_folder(path, &model, &error));
    return new_model(status, model, &error);
}

static PyObject *parse(PyObject *self, PyObject *args) {
    const char *bytes;
    Py_ssize_t size;
    WeftModel *model;
    WeftError error;
    WeftStatus status;
    if (!PyArg_ParseTuple(args, "y#", &bytes, &size))
        return NULL;
    WITHOUT_GIL(status = weft_model_load_memory(bytes, (size_t)size, &model, &error));
    return new_model(status, model, &error);
}

static PyObject *save(PyObject *self, PyObject *args) {
    WeftModel *model;
    const char *path;
    WeftError error;
    WeftStatus status;
    if (!PyArg_ParseTuple(args, "O&y", parse_model, &model, &path))
        return NULL;
    WITHOUT_GIL(status = weft_model_save(model, path, &error));
    return succeeded(status, &error) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *serialize(PyObject *self, PyObject *capsule) {
    WeftModel *model;
    void *bytes;
    size_t size;
    WeftError error;
    WeftStatus status;
    if (!parse_model(capsule, &model))
        return NULL;
    WITHOUT_GIL(status = weft_model_serialize(model, &bytes, &size, &error));
    if (!succeeded(status, &error))
        return NULL;
    PyObject *copy = PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
    free(bytes);
    return copy;
}

static PyObject *renew_head(PyObject *self, PyObject *args) {
    WeftModel *model, *edited;
    long long classes;
    unsigned long long seed;
    WeftError error;
    WeftStatus status;
    if (!PyArg_ParseTuple(args, "O&LK", parse_model, &model, &classes, &seed))
        return NULL;
    WITHOUT_GIL(status = weft_model_renew_head(model, classes, seed, &edited, &error));
    return new_model(status, edited, &error);
}

static PyObject *start_adapters(PyObject *self, PyObject *args) {
    SCOPED_LOAN(loan);
    WeftModel *model, *adapted;
    WeftLora lora = {0};
    PyObject *layers;
    WeftError error;
    WeftStatus status;
    if (!PyArg_ParseTuple(args, "O&LdOK", parse_model, &model, &lora.rank, &lora.alpha, &layers,
                          &lora.seed) ||
        !borrow_texts(&loan, layers, &lora.layers, &lora.n_layers))
        return NULL;
    WITHOUT_GIL(status = weft_model_start_adapters(model, &lora, &adapted, &error));
    return new_model(status, adapted, &error);
}

static PyObject *load_adapter(PyObject *self, PyObject *args) {
    WeftModel *model, *adapted;
    const char *folder;
    WeftError error;
    WeftStatus status;
    if (!PyArg_ParseTuple(args, "O&y", parse_model, &model, &folder))
        return NULL;
    WITHOUT_GIL(status = weft_model_load_adapter(model, folder, &adapted, &error));
    return new_model(status, adapted, &error);
}

static PyObject *with_operators(PyObject *self, PyObject *args) {
    SCOPED_LOAN(loan);
    OWNED_OPTIONS *options = NULL;
    WeftModel *model, *taught;
    PyObject *libraries;
    const char *const *paths;
    size_t count;
    WeftError error;
    if (!PyArg_ParseTuple(args, "O&O", parse_model, &model, &libraries) ||
        !borrow_texts(&loan, libraries, &paths, &count) ||
        !succeeded(weft_options_new(&options, &error), &error))
        return NULL;
    for (size_t i = 0; i < count; i++)
        weft_options_load_operators(options, paths[i]);
    WeftStatus status;
    WITHOUT_GIL(status = weft_model_with_operators(model, options, &taught, &error));
    return new_model(status, taught, &error);
}

static PyObject *with_path(PyObject *self, PyObject *args) {
    WeftModel *model, *placed;
    const char *path;
    WeftError error;
    WeftStatus status;
    if (!PyArg_ParseTuple(args, "O&y", parse_model, &model, &path))
        return NULL;
    WITHOUT_GIL(status = weft_model_with_path(model, path, &placed, &error));
    return new_model(status, placed, &error);
}

static PyObject *model_path(PyObject *self, PyObject *capsule) {
    WeftModel *model;
    return parse_model(capsule, &model) ? Py_BuildValue("y", weft_model_path(model)) : NULL;
}

/* ---- What it declares ---- */

/* The arguments of weft.Port. */
PyObject *port_object(const WeftPort *port) {
    OWNED *dims = port->shape.rank < 0 ? Py_NewRef(Py_None) : PyList_New(0);
    for (int axis = 0; dims && axis < port->shape.rank; axis++) {
        int64_t size = port->shape.dims[axis];
        if (!append_new(dims, size < 0 ? text_object(port->dim_names[axis]) : PyLong_FromLongLong(size)))
            return NULL;
    }
    return dims ? Py_BuildValue("(NiOiii)", text_object(port->name), (int)port->type, dims, port->is_sequence,
                                port->is_optional, port->has_default)
                : NULL;
}

static PyObject *ports(PyObject *self, PyObject *capsule) {
    WeftModel *model;
    const WeftPort *port;
    OWNED *inputs = PyList_New(0);
    OWNED *outputs = PyList_New(0);
    if (!inputs || !outputs || !parse_model(capsule, &model))
        return NULL;
    for (size_t i = 0; (port = weft_model_input(model, i)); i++)
        if (!append_new(inputs, port_object(port)))
            return NULL;
    for (size_t i = 0; (port = weft_model_output(model, i)); i++) {
        WeftTensor keys = weft_model_output_keys(model, i);
        OWNED *listed = keys.type ? copy_of_tensor(&keys) : Py_NewRef(Py_None);
        if (!listed || !append_new(outputs, Py_BuildValue("(NO)", port_object(port), listed)))
            return NULL;
    }
    return PyTuple_Pack(2, inputs, outputs);
}

static PyObject *sized_text(WeftText text) {
    return PyUnicode_DecodeUTF8(text.bytes, (Py_ssize_t)text.size, "replace");
}

static PyObject *about(PyObject *self, PyObject *capsule) {
    WeftModel *model;
    const char *key;
    OWNED *metadata = PyList_New(0);
    if (!metadata || !parse_model(capsule, &model))
        return NULL;
    for (size_t i = 0; (key = weft_model_metadata_key(model, i)); i++)
        if (!append_new(metadata, Py_BuildValue("(NN)", text_object(key),
                                                text_object(weft_model_metadata(model, key)))))
            return NULL;
    const WeftModelSummary *summary = weft_model_summary(model);
    WeftModelDescription said = weft_model_description(model);
    return Py_BuildValue("(NNNNNLO)", text_object(summary->producer), text_object(summary->name),
                         sized_text(said.domain), sized_text(said.description),
                         sized_text(said.graph_description), (long long)said.version, metadata);
}

static PyObject *target_name(PyObject *self, PyObject *capsule) {
    WeftModel *model;
    return parse_model(capsule, &model) ? text_object(weft_model_target_name(model)) : NULL;
}

PyMethodDef model_methods[] = {
    {"load", load, METH_VARARGS},
    {"parse", parse, METH_VARARGS},
    {"save", save, METH_VARARGS},
    {"serialize", serialize, METH_O},
    {"renew_head", renew_head, METH_VARARGS},
    {"start_adapters", start_adapters, METH_VARARGS},
    {"load_adapter", load_adapter, METH_VARARGS},
    {"ports", ports, METH_O},
    {"about", about, METH_O},
    {"target_name", target_name, METH_O},
    {"with_operators", with_operators, METH_VARARGS},
    {"with_path", with_path, METH_VARARGS},
    {"model_path", model_path, METH_O},
    {0},
};
