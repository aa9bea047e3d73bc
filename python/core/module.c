/* The module, its errors and its capsules. */
#include "core.h"

static PyObject *error_for; /* of weft.errors */

PyObject *text_object(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace") : Py_NewRef(Py_None);
}

bool succeeded(WeftStatus status, const WeftError *error) {
    if (status == WEFT_OK)
        return true;
    OWNED *exception = PyObject_CallFunction(error_for, "iN", (int)status, text_object(error->message));
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    return false;
}

bool refuse(const char *format, ...) {
    WeftError error;
    va_list args;
    va_start(args, format);
    error_vset(&error, WEFT_INVALID, format, args);
    va_end(args);
    return succeeded(WEFT_INVALID, &error);
}

bool append_new(PyObject *list, PyObject *item) {
    OWNED *owned = item;
    return owned && PyList_Append(list, owned) == 0;
}

static void release_capsule(PyObject *capsule) {
    void (*release)(void *) = PyCapsule_GetContext(capsule);
    release(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
}

PyObject *wrap(void *pointer, const char *kind, void (*release)(void *pointer)) {
    PyObject *capsule = PyCapsule_New(pointer, kind, release_capsule);
    if (capsule)
        PyCapsule_SetContext(capsule, release);
    else
        release(pointer);
    return capsule;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "weft._core", .m_size = -1};
    PyMethodDef *tables[] = {model_methods, program_methods, trainer_methods,
                             job_methods,   picture_methods, generator_methods};
    OWNED *errors = PyImport_ImportModule("weft.errors");
    if (!errors || !(error_for = PyObject_GetAttrString(errors, "error_for")) || !values_start() ||
        !interrupts_start())
        return NULL;
    OWNED *module = PyModule_Create(&definition);
    if (!module || PyModule_AddStringConstant(module, "version", WEFT_VERSION) != 0)
        return NULL;
    for (size_t i = 0; i < COUNT(tables); i++)
        if (PyModule_AddFunctions(module, tables[i]) != 0)
            return NULL;
    return Py_NewRef(module);
}
