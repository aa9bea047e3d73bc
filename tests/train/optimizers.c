/* Every optimizer against its equations, in double precision. */
#include "ir/numbers.h"
#include "train/fixtures.h"
#include <math.h>
#include <stdio.h>

enum { LENGTH = 150, WEIGHTS = 2, UPDATES = 4, MOST_MICRO_BATCHES = 3, HYPERS = WEFT_LOSS_SCALE + 1 };

typedef struct {
    const char *name;
    WeftOptimizer optimizer;
    double hypers[HYPERS]; /* 0: the default */
    double max_norm;
} Row;

#define DECAY [WEFT_WEIGHT_DECAY] = 0.1
#define MOMENTUM [WEFT_MOMENTUM] = 0.8
#define DAMPED [WEFT_DAMPENING] = 0.25, [WEFT_VELOCITY_SCALING] = 0.5
#define SCALED [WEFT_LOSS_SCALE] = 8
#define BETAS [WEFT_BETA1] = 0.7, [WEFT_BETA2] = 0.9
#define L2 .adds_decay_to_gradient = true

static const Row rows[] = {
    {"SGD0", {WEFT_SGD}},
    {"SGD0, decayed and damped", {WEFT_SGD}, {DECAY, DAMPED, SCALED}},
    {"SGD0, summed", {WEFT_SGD, .accumulation = 3}, {DECAY}},
    {"SGD0, mean", {WEFT_SGD, .accumulation = 3, .reduction = WEFT_MEAN}, {SCALED}},
    {"SGD0, running mean", {WEFT_SGD, .accumulation = 3, .reduction = WEFT_RUNNING_MEAN}, {SCALED}},
    {"SGD0, clipped in scaled units", {WEFT_SGD}, {SCALED}, 2},
    {"SGD1", {WEFT_SGD}, {MOMENTUM, DECAY, DAMPED, SCALED}},
    {"SGD1, mean", {WEFT_SGD, .accumulation = 2, .reduction = WEFT_MEAN}, {MOMENTUM, DECAY, DAMPED}},
    {"SGD1, running mean", {WEFT_SGD, .accumulation = 2, .reduction = WEFT_RUNNING_MEAN}, {MOMENTUM}},
    {"SGD1, clipped velocity", {WEFT_SGD}, {MOMENTUM, DAMPED}, 1},
    {"SGD1, Nesterov", {WEFT_SGD}, {MOMENTUM, DECAY, [WEFT_NESTEROV] = 1, [WEFT_VELOCITY_SCALING] = 4}},
    {"SGD1, Nesterov, summed", {WEFT_SGD, .accumulation = 2}, {MOMENTUM, DECAY, [WEFT_NESTEROV] = 1}},
    {"SGD2", {WEFT_SGD, .separates_velocity = true}, {MOMENTUM, DECAY, DAMPED, SCALED}},
    {"SGD2, Nesterov",
     {WEFT_SGD, .separates_velocity = true, .accumulation = 2},
     {MOMENTUM, DECAY, [WEFT_NESTEROV] = 1}},
    {"SGD2, clipped gradient",
     {WEFT_SGD, .separates_velocity = true, .clips_gradients = true},
     {MOMENTUM, DECAY, SCALED},
     1},
    {"Adam", {WEFT_ADAM}},
    {"AdamW", {WEFT_ADAM}, {DECAY, BETAS, SCALED}},
    {"Adam, L2", {WEFT_ADAM, L2, .accumulation = 2, .reduction = WEFT_MEAN}, {DECAY, BETAS}},
    {"Adam, scaled state", {WEFT_ADAM, L2, .scales_state = true}, {DECAY, SCALED, [WEFT_EPSILON] = 0.01}},
    {"Adam, clipped after L2", {WEFT_ADAM, L2}, {DECAY, SCALED, [WEFT_EPSILON] = 0.1}, 1},
    {"Adam, clipped gradient",
     {WEFT_ADAM, L2, .clips_gradients = true, .accumulation = 2},
     {DECAY, [WEFT_EPSILON] = 0.1},
     1},
    {"Adam without bias", {WEFT_ADAM_NO_BIAS}, {BETAS}},
    {"AdaMax", {WEFT_ADAMAX}, {DECAY, BETAS}},
    {"AdaMax as PyTorch's", {WEFT_ADAMAX, .as_pytorch = true}, {DECAY, BETAS, [WEFT_EPSILON] = 0.1}},
    {"Lamb", {WEFT_LAMB}, {DECAY, BETAS}},
    {"Lamb, bounded", {WEFT_LAMB_NO_BIAS, L2, .accumulation = 2}, {DECAY, [WEFT_MAX_WEIGHT_NORM] = 2}},
    {"AdaGrad", {WEFT_ADAGRAD}, {DECAY}},
    {"AdaGrad, clipped", {WEFT_ADAGRAD, L2}, {DECAY, [WEFT_EPSILON] = 0.1}, 1},
    {"RMSProp", {WEFT_RMSPROP, L2}, {DECAY, MOMENTUM, SCALED}},
    {"RMSProp, centred", {WEFT_CENTERED_RMSPROP}, {[WEFT_ALPHA] = 0.9}},
    {"RMSProp as TensorFlow's", {WEFT_RMSPROP, .as_tensorflow = true}, {DECAY, [WEFT_EPSILON] = 0.1}},
    {"the same with momentum", {WEFT_CENTERED_RMSPROP, .as_tensorflow = true}, {DECAY, MOMENTUM}},
    {"AdaDelta", {WEFT_ADADELTA, .accumulation = 2}, {DECAY, MOMENTUM, [WEFT_EPSILON] = 0.01}},
};

/* ---- The equations ---- */

typedef struct {
    const WeftOptimizer *optimizer;
    double h[HYPERS], max_norm;
    double w[WEIGHTS][LENGTH], x[WEIGHTS][LENGTH]; /* x: the gradient, then the direction */
    double s1[WEIGHTS][LENGTH], s2[WEIGHTS][LENGTH], s3[WEIGHTS][LENGTH];
    int t;
} Reference;

#define EACH_ELEMENT(k, i)                                                                                   \
    for (int k = 0; k < WEIGHTS; k++)                                                                        \
        for (int i = 0; i < LENGTH; i++)

static double norm_of(const double *x, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += x[i] * x[i];
    return sqrt(sum);
}

/* The norm is measured on `unit` times x. */
static void clip(Reference *r, double unit) {
    double norm = unit * hypot(norm_of(r->x[0], LENGTH), norm_of(r->x[1], LENGTH));
    EACH_ELEMENT(k, i)
    r->x[k][i] *= r->max_norm ? r->max_norm / fmax(norm, r->max_norm) : 1;
}

static void add_decay(Reference *r) {
    EACH_ELEMENT(k, i)
    r->x[k][i] += r->h[WEFT_WEIGHT_DECAY] * r->w[k][i];
}

static void sgd(Reference *r) {
    const double *h = r->h;
    bool clips_velocity = h[WEFT_MOMENTUM] && !r->optimizer->clips_gradients;
    if (!clips_velocity)
        clip(r, r->optimizer->clips_gradients ? 1 : h[WEFT_LOSS_SCALE]);
    add_decay(r);
    EACH_ELEMENT(k, i) {
        double v = r->s1[k][i] = h[WEFT_MOMENTUM] * r->s1[k][i] + (1 - h[WEFT_DAMPENING]) * r->x[k][i];
        r->x[k][i] = h[WEFT_NESTEROV] ? r->x[k][i] + h[WEFT_MOMENTUM] * v : v;
    }
    if (clips_velocity)
        clip(r, h[WEFT_VELOCITY_SCALING]);
    EACH_ELEMENT(k, i)
    r->w[k][i] -= h[WEFT_LEARNING_RATE] * r->x[k][i];
}

static void adam(Reference *r) {
    WeftOptimizerKind kind = r->optimizer->kind;
    double b1 = r->h[WEFT_BETA1], b2 = r->h[WEFT_BETA2], epsilon = r->h[WEFT_EPSILON];
    double inside = r->optimizer->as_pytorch ? epsilon : 0;
    bool is_biased = kind == WEFT_ADAM_NO_BIAS || kind == WEFT_LAMB_NO_BIAS;
    double c1 = is_biased ? 1 : 1 - pow(b1, r->t), c2 = is_biased ? 1 : 1 - pow(b2, r->t);
    EACH_ELEMENT(k, i) {
        double g = r->x[k][i], m = r->s1[k][i] = b1 * r->s1[k][i] + (1 - b1) * g;
        double v = r->s2[k][i] = kind == WEFT_ADAMAX ? fmax(b2 * r->s2[k][i], fabs(g) + inside)
                                                     : b2 * r->s2[k][i] + (1 - b2) * g * g;
        r->x[k][i] = m / c1 / ((kind == WEFT_ADAMAX ? v : sqrt(v / c2)) + epsilon - inside);
    }
    if (!r->optimizer->adds_decay_to_gradient)
        add_decay(r);
    for (int k = 0; k < WEIGHTS; k++) {
        double trust = fmin(norm_of(r->w[k], LENGTH), r->h[WEFT_MAX_WEIGHT_NORM]) / norm_of(r->x[k], LENGTH);
        for (int i = 0; i < LENGTH; i++)
            r->w[k][i] -= r->h[WEFT_LEARNING_RATE] * (kind >= WEFT_LAMB ? trust : 1) * r->x[k][i];
    }
}

static void adaptive(Reference *r) {
    WeftOptimizerKind kind = r->optimizer->kind;
    double a = r->h[WEFT_ALPHA], epsilon = r->h[WEFT_EPSILON], rate = r->h[WEFT_LEARNING_RATE];
    double momentum = r->h[WEFT_MOMENTUM],
           decay = r->optimizer->adds_decay_to_gradient ? 0 : r->h[WEFT_WEIGHT_DECAY];
    EACH_ELEMENT(k, i) {
        double g = r->x[k][i], *s = &r->s1[k][i], *c = &r->s2[k][i], *b = &r->s3[k][i], *w = &r->w[k][i];
        *s = kind == WEFT_ADAGRAD ? *s + g * g : a * *s + (1 - a) * g * g;
        if (kind == WEFT_CENTERED_RMSPROP)
            *c = a * *c + (1 - a) * g;
        double variance = *s - *c * *c,
               u = g / (r->optimizer->as_tensorflow ? sqrt(variance + epsilon) : sqrt(variance) + epsilon);
        if (kind == WEFT_ADADELTA) {
            u = g * sqrt(*c + epsilon) / sqrt(*s + epsilon);
            *c = a * *c + (1 - a) * u * u;
        }
        bool keeps_rate_inside = r->optimizer->as_tensorflow && momentum;
        *b = momentum * *b + (keeps_rate_inside ? rate * u : u);
        *w = keeps_rate_inside ? *w * (1 - decay) - *b : *w * (1 - rate * decay) - rate * *b;
    }
}

/* The loss is the sum of x w^2 / 2 over both weights, so a gradient is x w. */
static void update(Reference *r, const WeftTensor *data) {
    int parts = (int)MAX(r->optimizer->accumulation, 1);
    EACH_ELEMENT(k, i) {
        r->x[k][i] = 0;
        for (int part = 0; part < parts; part++)
            r->x[k][i] += load_double(data->type, data->data, (size_t)part * LENGTH + (size_t)i) *
                          r->w[k][i] / (r->optimizer->reduction == WEFT_SUM ? 1 : parts);
    }
    r->t++;
    if (r->optimizer->kind == WEFT_SGD) {
        sgd(r);
        return;
    }
    bool is_adaptive = r->optimizer->kind >= WEFT_ADAGRAD,
         clips_first = is_adaptive || r->optimizer->clips_gradients;
    if (clips_first)
        clip(r, 1);
    if (r->optimizer->adds_decay_to_gradient)
        add_decay(r);
    if (!clips_first)
        clip(r, 1);
    (is_adaptive ? adaptive : adam)(r);
}

/* ---- Beside weft ---- */

static const char *const weight_names[WEIGHTS] = {"v", "w"};

static void start_reference(Reference *r, const Row *row, WeftTrainer *trainer) {
    *r = (Reference){&row->optimizer,
                     {[WEFT_LEARNING_RATE] = row->optimizer.kind >= WEFT_ADAGRAD ? 0.01 : 0.1,
                      [WEFT_VELOCITY_SCALING] = 1,
                      [WEFT_BETA1] = 0.9,
                      [WEFT_BETA2] = 0.999,
                      [WEFT_ALPHA] = 0.99,
                      [WEFT_EPSILON] = 1e-6,
                      [WEFT_MAX_WEIGHT_NORM] = 10,
                      [WEFT_LOSS_SCALE] = 1},
                     row->max_norm};
    for (int i = 0; i < HYPERS; i++)
        r->h[i] = row->hypers[i] ? row->hypers[i] : r->h[i];
    for (int k = 0; k < WEIGHTS; k++) {
        WeftTensor start = variable_of(trainer, weight_names[k]);
        load_doubles(start.type, start.data, 0, LENGTH, r->w[k]);
    }
    EACH_ELEMENT(k, i)
    r->s1[k][i] = row->optimizer.as_tensorflow;
}

typedef struct {
    WeftType type;
    bool optimize, may_change;
    Isa isa;
    double tolerance;
    bool overflows; /* before each update, under automatic loss scaling */
} Variant;

static WeftTrainer *trainer_for(const Row *row, Variant variant) {
    WeftOptions *options = options_with_loss("loss");
    WeftOptimizer optimizer = row->optimizer;
    optimizer.state_type = variant.type == WEFT_FLOAT16 ? WEFT_FLOAT32 : WEFT_UNDEFINED;
    optimizer.adapts_loss_scale = variant.overflows;
    weft_options_set_optimizer(options, &optimizer);
    weft_options_set_optimize(options, variant.optimize);
    weft_options_set_instruction_set(options, isa_name(variant.isa));
    for (WeftHyper hyper = 0; hyper < (int)HYPERS; hyper++)
        if (row->hypers[hyper])
            weft_options_set_hyper(options, NULL, hyper, row->hypers[hyper],
                                   variant.may_change && hyper != WEFT_NESTEROV);
    if (row->max_norm)
        weft_options_add_clipping(options, NULL, 0, row->max_norm);
    char model[400];
    const char *type = weft_type_name(variant.type);
    snprintf(
        model, sizeof model,
        "input x %s[150]; weight v %s[150]; weight w %s[150]; p = Mul(v, v); q = Mul(w, w); s = Add(p, q);"
        "t = Mul(s, x); u = ReduceSum(t); loss = ai.graphcore:Scale(u) scale=0.5; output loss",
        type, type, type);
    return new_trainer(model, options);
}

static void run_on(WeftTrainer *trainer, const Row *row, WeftTensor data) {
    WeftInputStream input = {"x", {data.type, SHAPE(LENGTH), data.data}, weft_tensor_bytes(&data)};
    ck_assert_msg(weft_trainer_run(trainer, &(WeftDataFlow){1, &input, 1}, &test_error) == WEFT_OK, "%s: %s",
                  row->name, test_error.message);
}

static void check_variant(const Row *row, Variant variant) {
    static Reference r;
    WeftTrainer *trainer = trainer_for(row, variant);
    start_reference(&r, row, trainer);
    uint64_t seed = 5;
    for (int step = 0; step < (variant.type == WEFT_FLOAT16 ? 1 : UPDATES); step++) {
        Shape shape = SHAPE(MAX(row->optimizer.accumulation, 1), LENGTH);
        WeftTensor data = random_tensor(variant.type, shape, &seed),
                   bad = random_tensor(variant.type, shape, &seed);
        store_doubles(bad.type, (void *)bad.data, 7, 1, &(double){step % 2 ? NAN : INFINITY});
        if (variant.overflows)
            run_on(trainer, row, bad);
        run_on(trainer, row, data);
        update(&r, &data);
    }
    MUST(weft_schedule_verify(weft_request_schedule(weft_trainer_request(trainer), NULL), &test_error));
    EACH_ELEMENT(k, i) {
        WeftTensor got = variable_of(trainer, weight_names[k]);
        double w = load_double(got.type, got.data, (size_t)i);
        if (!(fabs(w - r.w[k][i]) <= variant.tolerance))
            ck_abort_msg("%s in %s: %s[%d] is %.9g, not %.9g", row->name, weft_type_name(got.type),
                         weight_names[k], i, w, r.w[k][i]);
    }
    weft_trainer_free(trainer);
}

TEST_EACH(follows_its_equations, rows) {
    check_variant(&rows[row], (Variant){WEFT_FLOAT64, true, false, ISA_BASELINE, 1e-7});
    check_variant(&rows[row], (Variant){WEFT_FLOAT32, false, false, ISA_BASELINE, 2e-5});
    check_variant(&rows[row], (Variant){WEFT_FLOAT32, true, true, isa_best(), 2e-5});
    check_variant(&rows[row], (Variant){WEFT_FLOAT16, true, false, isa_best(), 4e-3});
    for (Isa isa = 0; isa < ISA_COUNT; isa++)
        if (isa_available(isa))
            check_variant(&rows[row], (Variant){WEFT_FLOAT32, true, false, isa, 2e-5});
}

TEST_EACH(an_update_that_overflows_leaves_no_trace, rows) {
    const WeftOptimizer *optimizer = &rows[row].optimizer;
    bool is_sgd1 = rows[row].hypers[WEFT_MOMENTUM] && !optimizer->separates_velocity;
    if (optimizer->scales_state ||
        (optimizer->kind == WEFT_SGD && (is_sgd1 || (rows[row].max_norm && !optimizer->clips_gradients))))
        return; /* loss_scale.c sees that these are refused */
    check_variant(&rows[row], (Variant){WEFT_FLOAT64, false, false, ISA_BASELINE, 1e-7, .overflows = true});
    check_variant(&rows[row], (Variant){WEFT_FLOAT32, true, false, isa_best(), 2e-5, .overflows = true});
}
