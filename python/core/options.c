/* WeftOptions, optimizers and schedules, from what weft/_settings.py makes of keywords. */
#include "core.h"

typedef struct {
    const char *name;
    void (*text)(WeftOptions *, const char *);
    void (*texts)(WeftOptions *, const char *, const char *);
    void (*flag)(WeftOptions *, bool);
    void (*count)(WeftOptions *, unsigned);
    bool (*other)(WeftOptions *, PyObject *arguments);
} Setter;

static bool set_seed(WeftOptions *options, PyObject *arguments) {
    unsigned long long seed;
    return PyArg_ParseTuple(arguments, "K", &seed) && (weft_options_set_seed(options, seed), true);
}

static bool set_ignore_index(WeftOptions *options, PyObject *arguments) {
    long long label;
    return PyArg_ParseTuple(arguments, "L", &label) && (weft_options_set_ignore_index(options, label), true);
}

static bool set_clip_norm(WeftOptions *options, PyObject *arguments) {
    double norm;
    return PyArg_ParseTuple(arguments, "d", &norm) &&
           (weft_options_add_clipping(options, NULL, 0, norm), true);
}

static bool set_sample_axis(WeftOptions *options, PyObject *arguments) {
    const char *input;
    int axis;
    return PyArg_ParseTuple(arguments, "si", &input, &axis) &&
           (weft_options_set_sample_axis(options, input, axis), true);
}

static bool borrow_loss_weights(Loan *loan, PyObject *array, WeftLossWeights *out) {
    WeftTensor tensor;
    if (!borrow_tensor(loan, array, NULL, &tensor))
        return false;
    if (tensor.type == WEFT_FLOAT64)
        *out = (WeftLossWeights){tensor.data, weft_tensor_elements(&tensor)};
    return true;
}

static bool set_loss_settings(WeftOptions *options, PyObject *arguments) {
    SCOPED_LOAN(loan);
    WeftLossSettings settings = {0};
    PyObject *of_classes, *of_positives;
    if (!PyArg_ParseTuple(arguments, "OOddd", &of_classes, &of_positives, &settings.label_smoothing,
                          &settings.huber_delta, &settings.temperature) ||
        !borrow_loss_weights(&loan, of_classes, &settings.class_weights) ||
        !borrow_loss_weights(&loan, of_positives, &settings.positive_weights))
        return false;
    weft_options_set_loss_settings(options, &settings);
    return true;
}

static bool set_optimizer(WeftOptions *options, PyObject *arguments) {
    SCOPED_LOAN(loan);
    WeftPreset preset;
    WeftError error;
    return borrow_preset(&loan, arguments, &preset) &&
           succeeded(weft_options_set_preset(options, &preset, true, &error), &error);
}

static const Setter setters[] = {
    {"threads", .count = weft_options_set_threads},
    {"replicas", .count = weft_options_set_replicas},
    {"precision", .text = weft_options_set_precision},
    {"freeze", .text = weft_options_freeze},
    {"train_only", .text = weft_options_train_only},
    {"also_train", .text = weft_options_also_train},
    {"untie", .text = weft_options_untie},
    {"tie", .texts = weft_options_tie},
    {"loss", .texts = weft_options_set_loss},
    {"keep_modes", .flag = weft_options_keep_modes},
    {"gradients", .flag = weft_options_anchor_gradients},
    {"seed", .other = set_seed},
    {"ignore_index", .other = set_ignore_index},
    {"clip_norm", .other = set_clip_norm},
    {"sample_axis", .other = set_sample_axis},
    {"loss_settings", .other = set_loss_settings},
    {"optimizer", .other = set_optimizer},
};

static bool call_setter(const Setter *setter, WeftOptions *options, PyObject *arguments) {
    const char *first, *second;
    int number;
    if (setter->other)
        return setter->other(options, arguments);
    if (setter->text && PyArg_ParseTuple(arguments, "s", &first))
        setter->text(options, first);
    if (setter->texts && PyArg_ParseTuple(arguments, "sz", &first, &second))
        setter->texts(options, first, second);
    if (setter->flag && PyArg_ParseTuple(arguments, "p", &number))
        setter->flag(options, number);
    if (setter->count && PyArg_ParseTuple(arguments, "i", &number))
        setter->count(options, (unsigned)number);
    return !PyErr_Occurred();
}

static bool apply(WeftOptions *options, PyObject *setting) {
    const char *name;
    PyObject *arguments;
    if (!PyArg_ParseTuple(setting, "sO!", &name, &PyTuple_Type, &arguments))
        return false;
    for (const Setter *setter = setters; setter < setters + COUNT(setters); setter++)
        if (same_text(setter->name, name))
            return call_setter(setter, options, arguments);
    return refuse("there is no setting '%s'", name);
}

WeftOptions *options_from(PyObject *settings) {
    OWNED *tuple = PySequence_Tuple(settings);
    WeftOptions *options;
    WeftError error;
    if (!tuple || !succeeded(weft_options_new(&options, &error), &error))
        return NULL;
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
        if (!apply(options, PyTuple_GetItem(tuple, i))) {
            weft_options_free(options);
            return NULL;
        }
    }
    return options;
}

bool borrow_preset(Loan *loan, PyObject *optimizer, WeftPreset *out) {
    static const char *const hypers[] = {
        [WEFT_LEARNING_RATE] = "lr",      [WEFT_WEIGHT_DECAY] = "weight_decay",
        [WEFT_MOMENTUM] = "momentum",     [WEFT_NESTEROV] = "nesterov",
        [WEFT_BETA1] = "beta1",           [WEFT_BETA2] = "beta2",
        [WEFT_ALPHA] = "alpha",           [WEFT_EPSILON] = "eps",
        [WEFT_LOSS_SCALE] = "loss_scale",
    };
    PyObject *name, *given;
    WeftHyperValue *values = loan_alloc(loan, COUNT(hypers), sizeof *values);
    *out = (WeftPreset){.values = values};
    if (!values || !PyArg_ParseTuple(optimizer, "OO!I", &name, &PyDict_Type, &given, &out->accumulation) ||
        !borrow_text(loan, name, &out->name))
        return false;
    for (size_t hyper = 0; hyper < COUNT(hypers) && !PyErr_Occurred(); hyper++) {
        PyObject *value = hypers[hyper] ? PyDict_GetItemString(given, hypers[hyper]) : NULL;
        if (value)
            values[out->n_values++] = (WeftHyperValue){(WeftHyper)hyper, PyFloat_AsDouble(value)};
    }
    out->adapts_loss_scale = PyDict_GetItemString(given, "auto_loss_scale") != NULL;
    return !PyErr_Occurred();
}

int parse_schedule(PyObject *schedule, void *out) {
    int curve;
    unsigned long long warmup, period;
    double factor;
    if (!PyArg_ParseTuple(schedule, "iKKd", &curve, &warmup, &period, &factor))
        return false;
    *(WeftRateSchedule *)out = (WeftRateSchedule){(WeftRateCurve)curve, warmup, period, factor};
    return true;
}
