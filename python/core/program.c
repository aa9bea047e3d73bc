/* Programs and their runs. Each run borrows one of the program's requests, so threads can share it. All that
 * is here is guarded by the GIL. */
#include "core.h"

#include <weft/embed.h>

static const char PROGRAM[] = "weft.program";

enum { LARGE_BYTES = 32 << 10 }; /* from here on, copying an output costs more than finding its shape first */

typedef struct Runner {
    WeftRequest *request;
    bool is_taken;
    bool has_large_outputs; /* in its last run */
    bool is_spoilt;         /* its next run would be cancelled, or would read an input that is gone */
    PyObject *run_options;  /* of the run in progress */
    struct Runner *next;
} Runner;

typedef struct Program {
    WeftProgram *program;
    struct Program *whole; /* itself, unless it is a selection of outputs */
    PyObject *whole_capsule;
    Runner *runners;
    size_t n_outputs;

    /* These count in `whole`, for all its selections. */
    bool is_reseeded;
    uint64_t seed, n_runs;
    size_t n_running;
    bool is_abandoned; /* a thread that a fork left behind may hold its locks */
} Program;

static void release_program(void *pointer) {
    Program *program = pointer;
    bool is_torn = program->whole->is_abandoned;
    for (Runner *runner = program->runners; runner; runner = runner->next)
        is_torn |= runner->is_taken; /* a child frees what its parent's other threads were using */
    if (is_torn)
        return;
    for (Runner *runner = program->runners, *next; runner; runner = next) {
        next = runner->next;
        weft_request_free(runner->request);
        free(runner);
    }
    weft_program_free(program->program);
    Py_XDECREF(program->whole_capsule);
    free(program);
}

static PyObject *new_program(WeftProgram *compiled, Program *whole, PyObject *whole_capsule) {
    Program *program = calloc(1, sizeof *program);
    if (!program) {
        weft_program_free(compiled);
        return PyErr_NoMemory();
    }
    *program = (Program){compiled, whole ? whole : program, Py_XNewRef(whole_capsule)};
    while (weft_program_output_name(compiled, program->n_outputs))
        program->n_outputs++;
    return wrap(program, PROGRAM, release_program);
}

static PyObject *compile(PyObject *self, PyObject *args) {
    WeftModel *model;
    PyObject *settings;
    if (!PyArg_ParseTuple(args, "O&O", parse_model, &model, &settings))
        return NULL;
    OWNED_OPTIONS *options = options_from(settings);
    WeftProgram *compiled;
    WeftError error;
    WeftStatus status;
    if (!options)
        return NULL;
    WITHOUT_GIL(status = weft_compile(model, options, &compiled, &error));
    return succeeded(status, &error) ? new_program(compiled, NULL, NULL) : NULL;
}

static PyObject *select_outputs(PyObject *self, PyObject *args) {
    SCOPED_LOAN(loan);
    PyObject *capsule, *names;
    Program *whole;
    const char *const *outputs;
    size_t count;
    WeftProgram *compiled;
    WeftError error;
    if (!PyArg_ParseTuple(args, "OO", &capsule, &names) ||
        !(whole = PyCapsule_GetPointer(capsule, PROGRAM)) || !borrow_texts(&loan, names, &outputs, &count) ||
        !succeeded(weft_program_select(whole->program, outputs, count, &compiled, &error), &error))
        return NULL;
    return new_program(compiled, whole->whole, capsule);
}

/* ---- Runners ---- */

static Runner *take_runner(Program *program) {
    Runner *runner = program->runners;
    while (runner && runner->is_taken)
        runner = runner->next;
    if (!runner) {
        if (!(runner = calloc(1, sizeof *runner)))
            return (Runner *)PyErr_NoMemory();
        *runner = (Runner){.has_large_outputs = true, .next = program->runners};
        program->runners = runner;
    }
    WeftError error;
    if (!runner->request && !succeeded(weft_request_new(program->program, &runner->request, &error), &error))
        return NULL;
    runner->is_taken = true;
    program->whole->n_running++;
    return runner;
}

static void give_back(Program *program, Runner *runner) {
    if (runner->is_spoilt) {
        weft_request_free(runner->request);
        runner->request = NULL;
    }
    runner->is_taken = runner->is_spoilt = false;
    runner->run_options = NULL;
    program->whole->n_running--;
}

/* ---- Inputs ---- */

static bool refuse_stranger(const WeftProgram *program, PyObject *feed) {
    OWNED *others = PyDict_Copy(feed);
    const WeftPort *port;
    for (size_t i = 0; others && (port = weft_program_input(program, i)); i++)
        if (PyDict_GetItemString(others, port->name) && PyDict_DelItemString(others, port->name) != 0)
            return false;
    OWNED *names = others ? PyDict_Keys(others) : NULL;
    OWNED *listed = names ? PyObject_Repr(names) : NULL;
    const char *text = listed ? PyUnicode_AsUTF8AndSize(listed, NULL) : NULL;
    return text && refuse("the model has no input among %.500s", text);
}

bool feed_request(Loan *loan, const WeftProgram *program, WeftRequest *request, PyObject *feed,
                  bool *has_overridden) {
    const WeftPort *port, *missing = NULL;
    Py_ssize_t n_used = 0;
    for (size_t i = 0; (port = weft_program_input(program, i)); i++) {
        OWNED *value = Py_XNewRef(PyDict_GetItemString(feed, port->name));
        WeftTensor tensor = {WEFT_NOTHING};
        WeftError error;
        if (!value && (port->has_default || !port->is_optional)) {
            missing = missing || port->has_default ? missing : port;
            continue;
        }
        n_used += value != NULL;
        *has_overridden |= port->has_default;
        if ((value && !borrow_tensor(loan, value, port, &tensor)) ||
            !succeeded(weft_request_set_input(request, port->name, &tensor, &error), &error))
            return false;
    }
    if (n_used != PyDict_Size(feed))
        return refuse_stranger(program, feed);
    return !missing || refuse("input '%.200s' was not given", missing->name);
}

/* ---- Outputs ---- */

static bool is_large(const WeftTensor *tensor) {
    return tensor->type != WEFT_UNDEFINED && tensor->type != WEFT_STRING && tensor->type < WEFT_SEQUENCE &&
           weft_tensor_bytes(tensor) >= LARGE_BYTES;
}

/* Has the run write each large output straight into the array that the caller gets. */
static bool place_outputs(const Program *program, WeftRequest *request, PyObject *outputs) {
    WeftError error;
    for (size_t i = 0; i < program->n_outputs; i++) {
        const char *name = weft_program_output_name(program->program, i);
        WeftTensor tensor = *weft_request_output(request, name);
        if (!is_large(&tensor))
            continue;
        PyObject *array = empty_array(&tensor);
        if (!array || PyList_SetItem(outputs, (Py_ssize_t)i, array) != 0 ||
            !succeeded(
                weft_request_set_output(request, name, tensor.data, weft_tensor_bytes(&tensor), &error),
                &error))
            return false;
    }
    return true;
}

static void unplace_outputs(const Program *program, Runner *runner) {
    for (size_t i = 0; i < program->n_outputs; i++) {
        const char *name = weft_program_output_name(program->program, i);
        runner->is_spoilt |= weft_request_set_output(runner->request, name, NULL, 0, NULL) != WEFT_OK;
    }
}

static bool collect_outputs(const Program *program, Runner *runner, PyObject *outputs) {
    runner->has_large_outputs = false;
    for (size_t i = 0; i < program->n_outputs; i++) {
        const WeftTensor *tensor =
            weft_request_output(runner->request, weft_program_output_name(program->program, i));
        PyObject *placed = PyList_GetItem(outputs, (Py_ssize_t)i);
        PyObject *value =
            placed == Py_None ? copy_of_tensor(tensor) : finish_array(Py_NewRef(placed), tensor->type);
        if (!value || PyList_SetItem(outputs, (Py_ssize_t)i, value) != 0)
            return false;
        runner->has_large_outputs |= is_large(tensor);
    }
    return true;
}

/* ---- A run ---- */

typedef enum { FAILED, DONE, INTERRUPTED } Outcome;

static Outcome execute(Runner *runner) {
    WeftError error;
    WeftStatus status;
    interrupt_watch(runner->request);
    WITHOUT_GIL(status = weft_request_run(runner->request, &error));
    bool is_interrupted = interrupt_unwatch();
    runner->is_spoilt |= is_interrupted;
    if (is_interrupted && status == WEFT_CANCELLED)
        return INTERRUPTED;
    return succeeded(status, &error) ? DONE : FAILED;
}

static bool may_start(Runner *runner, PyObject *run_options) {
    if (run_options == Py_None)
        return true;
    runner->run_options = run_options;
    OWNED *terminate = PyObject_GetAttrString(run_options, "terminate");
    int is_set = terminate ? PyObject_IsTrue(terminate) : -1;
    return is_set == 0 ||
           (is_set > 0 && succeeded(WEFT_CANCELLED, &(WeftError){.message = "the run was cancelled"}));
}

static Outcome run_on(Program *program, Runner *runner, PyObject *feed, PyObject *outputs) {
    SCOPED_LOAN(loan);
    if (!feed_request(&loan, program->program, runner->request, feed, &runner->is_spoilt))
        return FAILED;
    if (program->whole->is_reseeded)
        weft_request_reseed(runner->request, program->whole->seed);
    weft_request_set_run_number(runner->request, program->whole->n_runs++);
    bool places = runner->has_large_outputs;
    WeftError error;
    WeftStatus status = WEFT_OK;
    if (places)
        WITHOUT_GIL(status = weft_request_plan(runner->request, &error));
    bool is_ready = !places || (succeeded(status, &error) && PyErr_CheckSignals() == 0 &&
                                place_outputs(program, runner->request, outputs));
    Outcome outcome = is_ready ? execute(runner) : FAILED;
    if (outcome == DONE && !collect_outputs(program, runner, outputs))
        outcome = FAILED;
    if (places)
        unplace_outputs(program, runner);
    return outcome;
}

static PyObject *list_of_nones(size_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++)
        PyList_SetItem(list, (Py_ssize_t)i, Py_NewRef(Py_None));
    return list;
}

/* A handler of SIGINT that raises nothing wants the work to go on, so the run starts again. */
static PyObject *run(PyObject *self, PyObject *const *args, Py_ssize_t n_args) {
    if (n_args != 3 || !PyDict_Check(args[1]))
        return PyErr_Format(PyExc_TypeError, "a run takes a program, a dict of inputs and its options");
    Program *program = PyCapsule_GetPointer(args[0], PROGRAM);
    for (Outcome outcome = INTERRUPTED; program && outcome == INTERRUPTED && PyErr_CheckSignals() == 0;) {
        OWNED *outputs = list_of_nones(program->n_outputs);
        Runner *runner = outputs ? take_runner(program) : NULL;
        if (!runner)
            return NULL;
        outcome = may_start(runner, args[2]) ? run_on(program, runner, args[1], outputs) : FAILED;
        give_back(program, runner);
        if (outcome == DONE)
            return Py_NewRef(outputs);
    }
    return NULL;
}

static PyObject *cancel(PyObject *self, PyObject *args) {
    PyObject *capsule, *run_options;
    Program *program;
    if (!PyArg_ParseTuple(args, "OO", &capsule, &run_options) ||
        !(program = PyCapsule_GetPointer(capsule, PROGRAM)))
        return NULL;
    for (Runner *runner = program->runners; runner; runner = runner->next) {
        if (runner->run_options == run_options) {
            runner->is_spoilt = true;
            weft_request_cancel(runner->request);
        }
    }
    Py_RETURN_NONE;
}

static PyObject *reseed(PyObject *self, PyObject *args) {
    PyObject *capsule;
    Program *program;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "OK", &capsule, &seed) || !(program = PyCapsule_GetPointer(capsule, PROGRAM)))
        return NULL;
    program->whole->is_reseeded = true;
    program->whole->seed = seed;
    program->whole->n_runs = 0;
    Py_RETURN_NONE;
}

/* For the child of a fork. If a thread of the parent was in a run, the program is never touched again. */
static PyObject *abandon_if_running(PyObject *self, PyObject *capsule) {
    Program *program = PyCapsule_GetPointer(capsule, PROGRAM);
    if (!program)
        return NULL;
    program->whole->is_abandoned |= program->whole->n_running > 0;
    return PyBool_FromLong(program->whole->is_abandoned);
}

PyMethodDef program_methods[] = {
    {"compile", compile, METH_VARARGS},
    {"select", select_outputs, METH_VARARGS},
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL},
    {"cancel", cancel, METH_VARARGS},
    {"reseed", reseed, METH_VARARGS},
    {"abandon_if_running", abandon_if_running, METH_O},
    {0},
};
