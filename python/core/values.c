/* Python's values as tensors, and back. Dense arrays of NumPy's own types are handled here; weft/_values.py
 * reduces all else to those. */
#include "core.h"

/* NumPy's documented PyArrayInterface, which an array's __array_struct__ holds. */
typedef struct {
    int two, rank;
    char kind;
    int item_size, flags;
    const Py_intptr_t *shape, *strides;
    void *data;
} ArrayStruct;

enum { IS_DENSE = 0x1, IS_ALIGNED = 0x100, IS_NATIVE = 0x200, IS_USABLE = IS_DENSE | IS_ALIGNED | IS_NATIVE };

static struct {
    PyObject *ndarray, *empty, *native_types, *storage, *simplify, *finish;
    PyObject *dtype_name, *struct_name;
} python;

bool values_start(void) {
    OWNED *values = PyImport_ImportModule("weft._values");
    return values && (python.ndarray = PyObject_GetAttrString(values, "ndarray")) &&
           (python.empty = PyObject_GetAttrString(values, "empty")) &&
           (python.native_types = PyObject_GetAttrString(values, "NATIVE_TYPES")) &&
           (python.storage = PyObject_GetAttrString(values, "STORAGE")) &&
           (python.simplify = PyObject_GetAttrString(values, "simplify")) &&
           (python.finish = PyObject_GetAttrString(values, "finish")) &&
           (python.dtype_name = PyUnicode_InternFromString("dtype")) &&
           (python.struct_name = PyUnicode_InternFromString("__array_struct__"));
}

/* ---- Loans ---- */

void loan_end(Loan *loan) {
    Py_XDECREF(loan->kept);
    arena_free(&loan->arena);
}

/* Takes over `object`, which may be the NULL of a failure, and gives it back borrowed. */
static PyObject *keep_new(Loan *loan, PyObject *object) {
    OWNED *owned = object;
    bool has_list = owned && (loan->kept || (loan->kept = PyList_New(0)));
    return has_list && PyList_Append(loan->kept, owned) == 0 ? owned : NULL;
}

void *loan_alloc(Loan *loan, size_t count, size_t size) {
    void *memory = arena_alloc(&loan->arena, count, size);
    return memory ? memory : PyErr_NoMemory();
}

bool borrow_text(Loan *loan, PyObject *text, const char **out) {
    *out = NULL;
    return text == Py_None ||
           (keep_new(loan, Py_NewRef(text)) && PyArg_Parse(text, PyBytes_Check(text) ? "y" : "s", out));
}

bool borrow_texts(Loan *loan, PyObject *texts, const char *const **out, size_t *count) {
    PyObject *tuple = keep_new(loan, PySequence_Tuple(texts)); /* which no other thread can change */
    *count = tuple ? (size_t)PyTuple_Size(tuple) : 0;
    const char **items = tuple ? loan_alloc(loan, *count, sizeof *items) : NULL;
    for (size_t i = 0; items && i < *count; i++) {
        PyObject *text = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        if (!PyArg_Parse(text, PyBytes_Check(text) ? "y" : "s", &items[i]))
            return false;
    }
    *out = items;
    return items;
}

/* ---- From Python ---- */

/* The capsule holds a reference to the array, so that NumPy refuses to resize it meanwhile. */
static const ArrayStruct *look_into(Loan *loan, PyObject *array) {
    PyObject *capsule = keep_new(loan, PyObject_GetAttr(array, python.struct_name));
    return capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
}

static bool take_shape(const ArrayStruct *array, WeftShape *out) {
    if (array->rank > WEFT_MAX_RANK)
        return refuse("a tensor has at most %d axes, not %d", WEFT_MAX_RANK, array->rank);
    *out = (WeftShape){array->rank};
    for (int axis = 0; axis < array->rank; axis++)
        out->dims[axis] = array->shape[axis];
    return true;
}

static bool is_plain_array(PyObject *value) {
    return (PyObject *)Py_TYPE(value) == python.ndarray;
}

static bool is_usable_as(const ArrayStruct *array, WeftType type) {
    return (array->flags & IS_USABLE) == IS_USABLE && (size_t)array->item_size == weft_type_size(type);
}

/* Leaves the type undefined if the array must be simplified first. */
static bool borrow_as_it_is(Loan *loan, PyObject *value, WeftTensor *out) {
    OWNED *dtype = PyObject_GetAttr(value, python.dtype_name);
    PyObject *number = dtype ? PyDict_GetItemWithError(python.native_types, dtype) : NULL;
    const ArrayStruct *array = number ? look_into(loan, value) : NULL;
    if (!array || !is_usable_as(array, (WeftType)PyLong_AsLong(number)))
        return !PyErr_Occurred();
    out->type = (WeftType)PyLong_AsLong(number);
    out->data = array->data;
    return take_shape(array, &out->shape);
}

static bool borrow_sequence(Loan *loan, PyObject *items, const WeftPort *port, WeftTensor *out) {
    Py_ssize_t count = PyTuple_Size(items);
    WeftTensor *elements = count < 0 ? NULL : loan_alloc(loan, (size_t)count, sizeof *elements);
    for (Py_ssize_t i = 0; elements && i < count; i++)
        if (!borrow_tensor(loan, PyTuple_GetItem(items, i), &(WeftPort){.type = port->type}, &elements[i]))
            return false;
    *out = (WeftTensor){WEFT_SEQUENCE, {1, {count}}, elements};
    return elements;
}

static bool borrow_strings(Loan *loan, PyObject *value, WeftTensor *out) {
    OWNED *flat = PyObject_GetAttrString(value, "flat");
    const char *const *texts;
    size_t count;
    if (!flat || !borrow_texts(loan, flat, &texts, &count))
        return false;
    out->data = (void *)texts;
    return count == weft_tensor_elements(out) || refuse("an array of strings has changed its shape");
}

bool borrow_tensor(Loan *loan, PyObject *value, const WeftPort *port, WeftTensor *out) {
    static const WeftPort anything = {0};
    port = port ? port : &anything;
    out->type = WEFT_UNDEFINED;
    if (is_plain_array(value) && !port->is_sequence && !borrow_as_it_is(loan, value, out))
        return false;
    if (out->type != WEFT_UNDEFINED)
        return true;

    PyObject *simple = keep_new(
        loan, PyObject_CallFunction(python.simplify, "Oii", value, (int)port->type, (int)port->is_sequence));
    int type;
    if (!simple || !PyArg_ParseTuple(simple, "iO", &type, &value))
        return false;
    *out = (WeftTensor){(WeftType)type};
    if (type == WEFT_NOTHING)
        return true;
    if (type == WEFT_SEQUENCE)
        return borrow_sequence(loan, value, port, out);
    const ArrayStruct *array = look_into(loan, value);
    if (!array || !take_shape(array, &out->shape))
        return false;
    if (type == WEFT_STRING)
        return borrow_strings(loan, value, out);
    out->data = array->data;
    return is_usable_as(array, out->type) || refuse("an array has changed its layout");
}

bool borrow_feeds(Loan *loan, PyObject *pairs, const WeftFeed **out, size_t *count) {
    PyObject *tuple = keep_new(loan, PySequence_Tuple(pairs)), *name, *value;
    *count = tuple ? (size_t)PyTuple_Size(tuple) : 0;
    WeftFeed *feeds = tuple ? loan_alloc(loan, *count, sizeof *feeds) : NULL;
    for (size_t i = 0; feeds && i < *count; i++) {
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, (Py_ssize_t)i), "OO", &name, &value) ||
            !borrow_text(loan, name, &feeds[i].name) || !borrow_tensor(loan, value, NULL, &feeds[i].tensor))
            return false;
        if (feeds[i].tensor.type == WEFT_NOTHING)
            return refuse("data is an array, not None");
    }
    *out = feeds;
    return feeds;
}

/* ---- To Python ---- */

PyObject *shape_object(const WeftShape *shape) {
    if (shape->rank < 0)
        Py_RETURN_NONE;
    OWNED *dims = PyTuple_New(shape->rank);
    for (int axis = 0; dims && axis < shape->rank; axis++) {
        PyObject *dim = PyLong_FromLongLong(shape->dims[axis]);
        if (!dim || PyTuple_SetItem(dims, axis, dim) != 0)
            return NULL;
    }
    return Py_XNewRef(dims);
}

PyObject *empty_array(WeftTensor *tensor) {
    PyObject *dtype = PyTuple_GetItem(python.storage, tensor->type);
    OWNED *shape = dtype ? shape_object(&tensor->shape) : NULL;
    OWNED *array = shape ? PyObject_CallFunctionObjArgs(python.empty, shape, dtype, NULL) : NULL;
    OWNED *capsule = array ? PyObject_GetAttr(array, python.struct_name) : NULL;
    const ArrayStruct *inside = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    if (!inside)
        return NULL;
    tensor->data = inside->data;
    return Py_NewRef(array);
}

PyObject *finish_array(PyObject *array, WeftType type) {
    if (!array || type < WEFT_BFLOAT16)
        return array;
    return PyObject_CallFunction(python.finish, "Ni", array, (int)type);
}

static PyObject *list_of_elements(const WeftTensor *tensor) {
    OWNED *list = PyList_New(0);
    for (size_t i = 0, count = weft_tensor_elements(tensor); list && i < count; i++)
        if (!append_new(list, tensor->type == WEFT_STRING ? text_object(((const char **)tensor->data)[i])
                                                          : copy_of_tensor((WeftTensor *)tensor->data + i)))
            return NULL;
    return Py_XNewRef(list);
}

PyObject *copy_of_tensor(const WeftTensor *tensor) {
    if (tensor->type == WEFT_NOTHING)
        Py_RETURN_NONE;
    if (tensor->type == WEFT_SEQUENCE)
        return list_of_elements(tensor);
    if (tensor->type == WEFT_STRING) {
        OWNED *texts = list_of_elements(tensor);
        OWNED *shape = texts ? shape_object(&tensor->shape) : NULL;
        return shape ? PyObject_CallFunction(python.finish, "OiO", texts, (int)WEFT_STRING, shape) : NULL;
    }
    WeftTensor copy = *tensor;
    PyObject *array = empty_array(&copy);
    if (array)
        copy_bytes(copy.data, tensor->data, weft_tensor_bytes(tensor));
    return finish_array(array, tensor->type);
}
