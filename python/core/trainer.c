/* A trainer that Python steps by hand. */
#include "core.h"

static const char TRAINER[] = "weft.trainer";

typedef struct {
    WeftTrainer *trainer;
    bool is_busy; /* in the child of a fork it may stay so for good */
} Trainer;

static void release_trainer(void *pointer) {
    Trainer *held = pointer;
    if (!held->is_busy)
        weft_trainer_free(held->trainer);
    free(held);
}

static void end_turn(Trainer **held) {
    if (*held)
        (*held)->is_busy = false;
}

/* Gives this call the trainer, which is its first argument, to itself. */
static Trainer *take_turn(PyObject *args) {
    PyObject *capsule = PyTuple_GetItem(args, 0);
    Trainer *held = capsule ? PyCapsule_GetPointer(capsule, TRAINER) : NULL;
    if (!held || (held->is_busy && !refuse("the trainer is in use by another thread")))
        return NULL;
    held->is_busy = true;
    return held;
}

#define TURN __attribute__((cleanup(end_turn))) Trainer

static PyObject *new_trainer(PyObject *self, PyObject *args) {
    WeftModel *model;
    PyObject *settings;
    if (!PyArg_ParseTuple(args, "O&O", parse_model, &model, &settings))
        return NULL;
    OWNED_OPTIONS *options = options_from(settings);
    WeftTrainer *trainer;
    WeftError error;
    WeftStatus status;
    if (!options)
        return NULL;
    WITHOUT_GIL(status = weft_trainer_new(model, options, &trainer, &error));
    if (!succeeded(status, &error))
        return NULL;
    Trainer *held = malloc(sizeof *held);
    if (!held) {
        weft_trainer_free(trainer);
        return PyErr_NoMemory();
    }
    *held = (Trainer){trainer};
    return wrap(held, TRAINER, release_trainer);
}

/* ---- What it has ---- */

/* The arguments of each weft.Weight, and the notes on the export. */
PyObject *weights_object(const WeftProgram *program) {
    OWNED *weights = PyList_New(0);
    OWNED *notes = PyList_New(0);
    const WeftWeight *weight;
    const char *note;
    if (!weights || !notes)
        return NULL;
    for (size_t i = 0; (weight = weft_program_weight(program, i)); i++) {
        const char *state = weight->role == WEFT_WEIGHT_TRAINED     ? "trained"
                            : weight->role == WEFT_WEIGHT_STATISTIC ? "statistic"
                            : weight->role == WEFT_WEIGHT_TIED      ? "tied"
                                                                    : "fixed";
        if (!append_new(weights,
                        Py_BuildValue("(NNiNsNi)", text_object(weight->name), text_object(weight->label),
                                      (int)weight->type, shape_object(&weight->shape), state,
                                      text_object(weight->reason), weight->is_guess)))
            return NULL;
    }
    for (size_t i = 0; (note = weft_program_export_note(program, i)); i++)
        if (!append_new(notes, text_object(note)))
            return NULL;
    return PyTuple_Pack(2, weights, notes);
}

static PyObject *describe(PyObject *self, PyObject *args) {
    TURN *held = take_turn(args);
    OWNED *inputs = held ? PyList_New(0) : NULL;
    if (!inputs)
        return NULL;
    const WeftProgram *program = weft_trainer_program(held->trainer);
    const WeftPort *port;
    for (size_t i = 0; (port = weft_program_input(program, i)); i++)
        if (!same_text(port->name, WEFT_SHARE_INPUT) && !same_text(port->name, WEFT_DIVISORS_INPUT) &&
            !append_new(inputs, port_object(port)))
            return NULL;
    return Py_BuildValue("(ONN)", inputs, text_object(weft_program_target_name(program)),
                         weights_object(program));
}

static PyObject *steps(PyObject *self, PyObject *args) {
    TURN *held = take_turn(args);
    return held ? PyLong_FromUnsignedLongLong(weft_trainer_steps(held->trainer)) : NULL;
}

/* Under automatic loss scaling: how many updates were skipped, and whether the scale can fall no further. */
static PyObject *skips(PyObject *self, PyObject *args) {
    TURN *held = take_turn(args);
    double skipped, scale;
    WeftError error;
    if (!held ||
        !succeeded(weft_trainer_read(held->trainer, WEFT_SKIPPED_STATE, &skipped, sizeof skipped, &error),
                   &error) ||
        !succeeded(weft_trainer_read(held->trainer, WEFT_LOSS_SCALE_STATE, &scale, sizeof scale, &error),
                   &error))
        return NULL;
    return Py_BuildValue("(KN)", (unsigned long long)skipped,
                         PyBool_FromLong(scale <= WEFT_LEAST_LOSS_SCALE));
}

static PyObject *reseed_trainer(PyObject *self, PyObject *args) {
    TURN *held = take_turn(args);
    PyObject *capsule;
    unsigned long long seed;
    if (!held || !PyArg_ParseTuple(args, "OK", &capsule, &seed))
        return NULL;
    weft_trainer_reseed(held->trainer, seed);
    Py_RETURN_NONE;
}

static PyObject *is_between_steps(PyObject *self, PyObject *args) {
    TURN *held = take_turn(args);
    return held ? PyBool_FromLong(weft_trainer_is_between_steps(held->trainer)) : NULL;
}

/* ---- Steps. None is cancelled, since that would leave half an update. ---- */

static bool borrow_batch(Loan *loan, PyObject *pairs, Py_ssize_t samples, WeftBatch *out) {
    *out = (WeftBatch){.samples = (size_t)samples};
    return borrow_feeds(loan, pairs, &out->feeds, &out->n_feeds);
}

static PyObject *step(PyObject *self, PyObject *args) {
    SCOPED_LOAN(loan);
    TURN *held = take_turn(args);
    PyObject *capsule, *pairs;
    Py_ssize_t samples;
    WeftBatch batch;
    double rate, loss;
    WeftError error;
    if (!held || !PyArg_ParseTuple(args, "OOnd", &capsule, &pairs, &samples, &rate) ||
        !borrow_batch(&loan, pairs, samples, &batch))
        return NULL;
    WeftStatus status = weft_trainer_set_hyper(held->trainer, NULL, WEFT_LEARNING_RATE, rate, &error);
    if (status == WEFT_OK)
        WITHOUT_GIL(status = weft_trainer_step(held->trainer, &batch, &loss, &error));
    return succeeded(status, &error) ? PyFloat_FromDouble(loss) : NULL;
}

/* Takes an iterator of (pairs, samples). */
static PyObject *score(PyObject *self, PyObject *args) {
    TURN *held = take_turn(args);
    PyObject *capsule, *batches;
    if (!held || !PyArg_ParseTuple(args, "OO", &capsule, &batches))
        return NULL;
    OWNED *iterator = PyObject_GetIter(batches);
    WeftScore sums = {0};
    while (iterator) {
        SCOPED_LOAN(loan);
        OWNED *next = PyIter_Next(iterator);
        PyObject *pairs;
        Py_ssize_t samples;
        WeftBatch batch;
        WeftError error;
        WeftStatus status;
        if (!next || !PyArg_ParseTuple(next, "On", &pairs, &samples) ||
            !borrow_batch(&loan, pairs, samples, &batch))
            break;
        WITHOUT_GIL(status = weft_trainer_evaluate(held->trainer, &batch, &sums, &error));
        if (!succeeded(status, &error))
            break;
    }
    return PyErr_Occurred()
               ? NULL
               : Py_BuildValue("(ddKK)", sums.loss, sums.weight, (unsigned long long)sums.labelled,
                               (unsigned long long)sums.correct);
}

static PyObject *anchor(PyObject *self, PyObject *args) {
    TURN *held = take_turn(args);
    PyObject *capsule;
    const char *name;
    if (!held || !PyArg_ParseTuple(args, "Os", &capsule, &name))
        return NULL;
    const WeftTensor *tensor = weft_request_output(weft_trainer_request(held->trainer), name);
    return tensor && tensor->type != WEFT_UNDEFINED ? copy_of_tensor(tensor) : Py_NewRef(Py_None);
}

/* ---- Weights and files ---- */

static PyObject *read_weight(PyObject *self, PyObject *args) {
    TURN *held = take_turn(args);
    PyObject *capsule;
    Py_ssize_t index;
    if (!held || !PyArg_ParseTuple(args, "On", &capsule, &index))
        return NULL;
    const WeftWeight *weight = weft_program_weight(weft_trainer_program(held->trainer), (size_t)index);
    if (!weight)
        return PyErr_Format(PyExc_IndexError, "there is no weight %zd", index);
    WeftTensor tensor = {weight->type, weight->shape};
    OWNED *array = empty_array(&tensor);
    WeftError error;
    WeftStatus status;
    if (!array)
        return NULL;
    WITHOUT_GIL(status = weft_trainer_read(held->trainer, weight->name, tensor.data,
                                           weft_tensor_bytes(&tensor), &error));
    return succeeded(status, &error) ? finish_array(Py_NewRef(array), tensor.type) : NULL;
}

static PyObject *write_weight(PyObject *self, PyObject *args) {
    SCOPED_LOAN(loan);
    TURN *held = take_turn(args);
    PyObject *capsule, *value;
    const char *name;
    WeftTensor tensor;
    WeftError error;
    WeftStatus status;
    if (!held || !PyArg_ParseTuple(args, "OsO", &capsule, &name, &value) ||
        !borrow_tensor(&loan, value, NULL, &tensor))
        return NULL;
    WITHOUT_GIL(status =
                    weft_trainer_write(held->trainer, name, tensor.data, weft_tensor_bytes(&tensor), &error));
    return succeeded(status, &error) ? Py_NewRef(Py_None) : NULL;
}

typedef WeftStatus FileFunction(WeftTrainer *trainer, const char *path, const char *job, WeftError *error);

static PyObject *with_file(PyObject *args, FileFunction *function) {
    TURN *held = take_turn(args);
    PyObject *capsule;
    const char *path;
    WeftError error;
    WeftStatus status;
    if (!held || !PyArg_ParseTuple(args, "Oy", &capsule, &path))
        return NULL;
    WITHOUT_GIL(status = function(held->trainer, path, "", &error));
    return succeeded(status, &error) ? Py_NewRef(Py_None) : NULL;
}

static WeftStatus write_model(WeftTrainer *trainer, const char *path, const char *job, WeftError *error) {
    return weft_trainer_save_model(trainer, path, error);
}

static PyObject *save_trained(PyObject *self, PyObject *args) {
    return with_file(args, write_model);
}

static PyObject *save_checkpoint(PyObject *self, PyObject *args) {
    return with_file(args, weft_trainer_save_checkpoint);
}

static PyObject *load_checkpoint(PyObject *self, PyObject *args) {
    return with_file(args, weft_trainer_load_checkpoint);
}

PyMethodDef trainer_methods[] = {
    {"new_trainer", new_trainer, METH_VARARGS},
    {"describe", describe, METH_VARARGS},
    {"skips", skips, METH_VARARGS},
    {"steps", steps, METH_VARARGS},
    {"reseed_trainer", reseed_trainer, METH_VARARGS},
    {"is_between_steps", is_between_steps, METH_VARARGS},
    {"step", step, METH_VARARGS},
    {"score", score, METH_VARARGS},
    {"anchor", anchor, METH_VARARGS},
    {"read_weight", read_weight, METH_VARARGS},
    {"write_weight", write_weight, METH_VARARGS},
    {"save_trained", save_trained, METH_VARARGS},
    {"save_checkpoint", save_checkpoint, METH_VARARGS},
    {"load_checkpoint", load_checkpoint, METH_VARARGS},
    {0},
};
