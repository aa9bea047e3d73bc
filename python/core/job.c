/* Whole jobs. They run without the GIL, and take it to tell a listener how they go. */
#include "core.h"

#include <math.h>
#include <weft/file.h>
#include <weft/quantize.h>

typedef struct {
    PyObject *listener;
    PyThreadState *thread;
    WeftTraining *training;
    PyObject *raised[3]; /* the listener's first exception, which ends the job */
} Audience;

/* Takes over `argument`. Python runs its signal handlers here, so this is how Ctrl-C reaches a job. */
static WeftStatus tell(Audience *audience, const char *method, PyObject *argument, WeftError *error) {
    OWNED *owned = argument;
    if (!audience->raised[0]) {
        OWNED *answer = owned ? PyObject_CallMethod(audience->listener, method, "(O)", owned) : NULL;
        if (!answer)
            PyErr_Fetch(&audience->raised[0], &audience->raised[1], &audience->raised[2]);
    }
    PyErr_Clear();
    return audience->raised[0] ? error_set(error, WEFT_CANCELLED, "the job was stopped") : WEFT_OK;
}

static void on_note(void *context, const char *line) {
    Audience *audience = context;
    PyEval_RestoreThread(audience->thread);
    tell(audience, "note", text_object(line), NULL);
    PyEval_SaveThread();
}

static bool add_figure(PyObject *figures, const char *name, double value) {
    OWNED *number = PyFloat_FromDouble(value);
    return number && PyDict_SetItemString(figures, name, number) == 0;
}

static PyObject *figures_object(const WeftFigures *figures) {
    OWNED *values = PyDict_New();
    for (WeftFigure figure = 0; values && figure < WEFT_N_FIGURES; figure++)
        if ((figure == WEFT_FIGURE_LOSS || !isnan(figures->values[figure])) &&
            !add_figure(values, weft_figure_name(figure), figures->values[figure]))
            return NULL;
    return Py_XNewRef(values);
}

/* The arguments of weft.Progress. */
static PyObject *progress_object(const WeftProgress *progress) {
    bool is_judged = progress->held_out && progress->held_out_step == progress->step;
    return Py_BuildValue("(KKKndN)", (unsigned long long)progress->step,
                         (unsigned long long)progress->total_steps,
                         (unsigned long long)progress->steps_per_epoch, (Py_ssize_t)progress->samples,
                         progress->loss, is_judged ? figures_object(progress->held_out) : Py_NewRef(Py_None));
}

static WeftStatus on_start(void *context, const WeftProgress *progress, WeftError *error) {
    Audience *audience = context;
    PyEval_RestoreThread(audience->thread);
    const WeftProgram *program = weft_trainer_program(weft_training_trainer(audience->training));
    WeftStatus status = tell(audience, "start", weights_object(program), error);
    PyEval_SaveThread();
    return status;
}

static WeftStatus on_step(void *context, const WeftProgress *progress, WeftError *error) {
    Audience *audience = context;
    PyEval_RestoreThread(audience->thread);
    WeftStatus status = tell(audience, "step", progress_object(progress), error);
    PyEval_SaveThread();
    return status;
}

/* The listener's exception is raised again. It hears what else went wrong, as a checkpoint that was not
 * written. */
static bool job_succeeded(Audience *audience, WeftStatus status, const WeftError *error) {
    if (!audience->raised[0])
        return succeeded(status, error);
    const char *further = status == WEFT_OK ? NULL : strchr(error->message, '\n');
    OWNED *answer =
        further ? PyObject_CallMethod(audience->listener, "warn", "N", text_object(further + 1)) : NULL;
    PyErr_Restore(audience->raised[0], audience->raised[1], audience->raised[2]);
    return false;
}

/* (model, settings, loss, prediction, data, batch, listener). The caller frees the options. */
static bool borrow_job(Loan *loan, PyObject *job, Audience *audience, WeftJobSpec *out) {
    PyObject *settings, *data;
    Py_ssize_t batch;
    *out = (WeftJobSpec){.notes = {on_note, audience}};
    if (!PyArg_ParseTuple(job, "O&OszOnO", parse_model, &out->model, &settings, &out->loss, &out->prediction,
                          &data, &batch, &audience->listener))
        return false;
    out->batch = (size_t)batch;
    return borrow_data(loan, data, &out->data) && (out->options = options_from(settings));
}

static bool choose_figure(const char *name, WeftFigure *out) {
    for (*out = 0; *out < WEFT_N_FIGURES; ++*out)
        if (same_text(weft_figure_name(*out), name))
            return true;
    return refuse("there is no figure '%.200s' to keep the best by", name);
}

/* If the job saves nothing itself, its weights go to `result`. */
static WeftStatus carry_out(const WeftTrainingSpec *spec, const char *result, Audience *audience,
                            WeftError *error) {
    TRY(weft_training_open(spec, &audience->training, error));
    TRY(weft_training_run(audience->training, error));
    return spec->save ? WEFT_OK
                      : weft_trainer_save_model(weft_training_trainer(audience->training), result, error);
}

static PyObject *train(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"job",          "optimizer",
                            "schedule",     "epochs",
                            "steps",        "seed",
                            "shuffle",      "holdout",
                            "validation",   "evaluate_every",
                            "figure",       "keeps_best",
                            "patience",     "save",
                            "checkpoint",   "checkpoint_every",
                            "resume",       "new_data",
                            "memory_limit", "result",
                            "save_adapter", NULL};
    SCOPED_LOAN(loan);
    Audience audience = {0};
    WeftTrainingSpec spec = {.on_start = on_start, .on_step = on_step, .context = &audience};
    PyObject *job, *optimizer, *validation, *save, *checkpoint, *save_adapter;
    const char *figure, *result;
    int shuffles, keeps_best, resumes, accepts_new_data;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OOO&KKKpdOKspIOOKppnyO", names, &job, &optimizer,
                                     parse_schedule, &spec.schedule, &spec.epochs, &spec.steps, &spec.seed,
                                     &shuffles, &spec.holdout, &validation, &spec.evaluate_every, &figure,
                                     &keeps_best, &spec.patience, &save, &checkpoint, &spec.checkpoint_every,
                                     &resumes, &accepts_new_data, &spec.memory_limit, &result,
                                     &save_adapter) ||
        !borrow_text(&loan, save_adapter, &spec.save_adapter) || !choose_figure(figure, &spec.watched) ||
        !borrow_preset(&loan, optimizer, &spec.optimizer) ||
        !borrow_data(&loan, validation, &spec.held_out_data) || !borrow_text(&loan, save, &spec.save) ||
        !borrow_text(&loan, checkpoint, &spec.checkpoint) || !borrow_job(&loan, job, &audience, &spec.job))
        return NULL;
    OWNED_OPTIONS *options = spec.job.options;
    spec.keeps_order = !shuffles;
    spec.keeps_best = keeps_best;
    spec.resumes = resumes;
    spec.accepts_new_data = accepts_new_data;

    WeftError error;
    audience.thread = PyEval_SaveThread();
    WeftStatus status = carry_out(&spec, result, &audience, &error);
    PyEval_RestoreThread(audience.thread);
    PyObject *outcome = NULL;
    if (job_succeeded(&audience, status, &error)) {
        const WeftProgress *progress = weft_training_progress(audience.training);
        outcome = Py_BuildValue("(NK)", progress_object(progress), (unsigned long long)progress->best_step);
    }
    WITHOUT_GIL(weft_training_free(audience.training));
    return outcome;
}

static PyObject *evaluate(PyObject *self, PyObject *job) {
    SCOPED_LOAN(loan);
    Audience audience = {0};
    WeftJobSpec spec;
    if (!borrow_job(&loan, job, &audience, &spec))
        return NULL;
    OWNED_OPTIONS *options = spec.options;
    WeftEvaluation *evaluation = NULL;
    WeftError error;
    audience.thread = PyEval_SaveThread();
    WeftStatus status = weft_evaluate(&spec, &evaluation, &error);
    PyEval_RestoreThread(audience.thread);
    PyObject *figures =
        job_succeeded(&audience, status, &error) ? figures_object(weft_evaluation_figures(evaluation)) : NULL;
    weft_evaluation_free(evaluation);
    return figures;
}

static WeftStatus on_run(void *context, WeftError *error) {
    Audience *audience = context;
    PyEval_RestoreThread(audience->thread);
    WeftStatus status = tell(audience, "run", Py_NewRef(Py_None), error);
    PyEval_SaveThread();
    return status;
}

/* The model, then the figures as weft/quantization.py takes them. */
static PyObject *quantization_object(const WeftQuantization *q) {
    OWNED *outputs = PyList_New(0);
    OWNED *layers = PyList_New(0);
    if (!outputs || !layers)
        return NULL;
    for (size_t i = 0; i < q->n_outputs; i++) {
        const WeftJudgedOutput *each = &q->outputs[i];
        if (!append_new(outputs,
                        Py_BuildValue("(Ndddnn)", text_object(each->name), each->cosine, each->furthest,
                                      each->peak, (Py_ssize_t)each->rows, (Py_ssize_t)each->agreeing)))
            return NULL;
    }
    for (const WeftJudgedLayer *each = q->layers; each < q->layers + q->n_layers; each++)
        if (!append_new(layers,
                        Py_BuildValue("(NNnzd)", text_object(each->layer.name), text_object(each->layer.type),
                                      (Py_ssize_t)each->layer.weights, each->layer.why_float, each->harm)))
            return NULL;
    return Py_BuildValue("(N(KK)(dd)OO)", model_object(weft_model_retain(q->model)),
                         (unsigned long long)q->bytes[0], (unsigned long long)q->bytes[1], q->seconds[0],
                         q->seconds[1], outputs, layers);
}

static PyObject *quantize(PyObject *self, PyObject *args) {
    SCOPED_LOAN(loan);
    Audience audience = {0};
    WeftJobSpec job;
    WeftQuantizationSpec spec = {.on_run = on_run, .context = &audience};
    PyObject *fields, *kept;
    int form, full_range;
    if (!PyArg_ParseTuple(args, "OiipOnndd", &fields, &form, &spec.settings.block, &full_range, &kept,
                          &spec.samples, &spec.float_layers, &spec.min_agreement, &spec.min_cosine) ||
        !borrow_texts(&loan, kept, &spec.settings.kept, &spec.settings.n_kept) ||
        !borrow_job(&loan, fields, &audience, &job))
        return NULL;
    OWNED_OPTIONS *options = spec.options = job.options;
    spec.settings.form = (WeftQuantizedForm)form;
    spec.settings.uses_full_range = full_range;
    spec.model = job.model;
    spec.data = job.data;
    spec.batch = job.batch;
    spec.notes = job.notes;
    WeftQuantization *result;
    WeftError error;
    audience.thread = PyEval_SaveThread();
    WeftStatus status = weft_quantize(&spec, &result, &error);
    PyEval_RestoreThread(audience.thread);
    PyObject *outcome = job_succeeded(&audience, status, &error) ? quantization_object(result) : NULL;
    weft_quantization_free(result);
    return outcome;
}

/* ---- For loops that Python drives ---- */

static PyObject *check_file(PyObject *self, PyObject *args) {
    const char *path;
    WeftError error;
    return PyArg_ParseTuple(args, "y", &path) && succeeded(weft_file_check(path, &error), &error)
               ? Py_NewRef(Py_None)
               : NULL;
}

static PyObject *preset_rate(PyObject *self, PyObject *optimizer) {
    SCOPED_LOAN(loan);
    OWNED_OPTIONS *options = NULL;
    WeftPreset preset;
    WeftError error;
    if (!borrow_preset(&loan, optimizer, &preset) || !succeeded(weft_options_new(&options, &error), &error) ||
        !succeeded(weft_options_set_preset(options, &preset, true, &error), &error))
        return NULL;
    return PyFloat_FromDouble(weft_preset_rate(&preset));
}

static PyObject *rate_factor(PyObject *self, PyObject *args) {
    WeftRateSchedule schedule;
    unsigned long long done, total;
    if (!PyArg_ParseTuple(args, "O&KK", parse_schedule, &schedule, &done, &total))
        return NULL;
    return PyFloat_FromDouble(weft_rate_factor(&schedule, done, total));
}

PyMethodDef job_methods[] = {
    {"train", (PyCFunction)(void (*)(void))train, METH_VARARGS | METH_KEYWORDS},
    {"evaluate", evaluate, METH_O},
    {"quantize", quantize, METH_VARARGS},
    {"check_file", check_file, METH_VARARGS},
    {"preset_rate", preset_rate, METH_O},
    {"rate_factor", rate_factor, METH_VARARGS},
    {0},
};
