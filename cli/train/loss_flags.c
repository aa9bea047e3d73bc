/* --loss, and the choice of weights. */
#include "commands.h"
#include "job/subject.h"
#include "train/training.h"

static const char *loss, *prediction, *target;
static int64_t ignore_index;
static bool training_mode;
static Texts frozen, chosen, added, tied, untied;

const char *chosen_loss(void) {
    return loss;
}

static WeftStatus choose_weights(WeftOptions *options, WeftError *error) {
    for (size_t i = 0; i < frozen.count; i++)
        weft_options_freeze(options, frozen.items[i]);
    for (size_t i = 0; i < chosen.count; i++)
        weft_options_train_only(options, chosen.items[i]);
    for (size_t i = 0; i < added.count; i++)
        weft_options_also_train(options, added.items[i]);
    for (size_t i = 0; i < untied.count; i++)
        weft_options_untie(options, untied.items[i]);
    for (size_t i = 0; i < tied.count; i++) {
        const char *pair = tied.items[i], *sign = strchr(pair, '=');
        if (!sign)
            return error_set(error, WEFT_INVALID, "--tie takes two weights, as A=B, not '%s'", pair);
        AUTO_FREE char *first = format_text("%.*s", (int)(sign - pair), pair);
        weft_options_tie(options, first, sign + 1);
    }
    return WEFT_OK;
}

static WeftStatus configure(Session *session, WeftError *error) {
    if (!loss && (prediction || target || flag_was_given("ignore-index")))
        return error_set(error, WEFT_INVALID, "--prediction, --target and --ignore-index need --loss");
    weft_options_set_loss(session->options, loss, prediction);
    if (flag_was_given("ignore-index"))
        weft_options_set_ignore_index(session->options, ignore_index);
    weft_options_set_training_mode(session->options, training_mode);
    TRY(choose_weights(session->options, error));
    if (target)
        texts_add(&session->inputs, "%s=%s", weft_model_target_name(session->model), target);
    return WEFT_OK;
}

static WeftStatus start(Session *session, WeftError *error) {
    note_logits(session->program, said_notes);
    return WEFT_OK;
}

const FlagGroup loss_flags = {
    "The loss",
    (const Flag[]){
        {"loss", FLAG_TEXT, &loss, "X", "a one-element tensor of the model, or a built-in loss",
         .choice = weft_loss_name},
        {"target", FLAG_TEXT, &target, "FILE", "the labels or values that a built-in loss compares with"},
        {"prediction", FLAG_TEXT, &prediction, "TENSOR", "what it compares (default: the first output)"},
        {"ignore-index", FLAG_INTEGER, &ignore_index, "N",
         "the label that cross-entropy skips (default: -100)"},
        {"training-mode", FLAG_SWITCH, &training_mode, NULL,
         "dropout and batch normalisation as in a step of training, without an optimizer too"},
        {"freeze", FLAG_LIST, &frozen, "GLOB",
         "weights not to train: their name, or their node's name or scope"},
        {"train-only", FLAG_LIST, &chosen, "GLOB", "the only weights to train"},
        {"also-train", FLAG_LIST, &added, "GLOB", "tensors to train though they were taken for constants"},
        {"tie", FLAG_LIST, &tied, "A=B", "make the weight A the same parameter as B"},
        {"untie", FLAG_LIST, &untied, "GLOB", "give each node that reads a weight a parameter of its own"},
        {0},
    },
    .configure = configure,
    .start = start,
};

/* ---- Whether a model can be trained at all ---- */

static const char *first_float_output(const Session *session) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_output(session->model, i)); i++) {
        WeftType type = port->type;
        if (!port->is_sequence && (type == WEFT_FLOAT32 || type == WEFT_FLOAT16 || type == WEFT_BFLOAT16 ||
                                   type == WEFT_FLOAT64 || type == WEFT_UNDEFINED))
            return port->name;
    }
    return NULL;
}

static WeftStatus plan_backward_pass(const Session *session, const WeftProgram *program, WeftRequest *request,
                                     WeftError *error) {
    size_t n_inputs = session->sources.count;
    for (size_t i = 0; i < n_inputs; i++) {
        const Source *source = &session->sources.items[i];
        if (source->tensor.type != WEFT_UNDEFINED)
            TRY(weft_request_set_input(request, source->port->name, &source->tensor, error));
    }
    const WeftPort *port = weft_program_input(program, n_inputs);
    TRY(weft_request_set_input(request, port->name, &(WeftTensor){port->type ? port->type : WEFT_FLOAT32},
                               error));
    return weft_request_plan(request, error);
}

static WeftStatus check_weights(const WeftModel *model, const WeftProgram *program, WeftError *error) {
    WeftModel *adapted = NULL;
    WeftStatus status = weft_program_check_weights(program, error);
    if (status != WEFT_OK &&
        weft_model_start_adapters(model, &(WeftLora){.rank = 1}, &adapted, &(WeftError){0}) == WEFT_OK)
        error_append(error, status, "adapters can train beside its linear layers, with --lora");
    weft_model_free(adapted);
    return status;
}

WeftStatus check_trainable(Session *session, WeftError *error) {
    const char *output = first_float_output(session);
    if (!output)
        return error_set(error, WEFT_UNSUPPORTED, "no output is a floating-point tensor");
    WeftOptions *options;
    WeftProgram *program = NULL;
    WeftRequest *request = NULL;
    TRY(weft_options_new(&options, error));
    weft_options_set_threads(options, 1);
    weft_options_set_loss(options, "mse", output);
    WeftStatus status = weft_compile(session->model, options, &program, error);
    if (status == WEFT_OK)
        status = weft_request_new(program, &request, error);
    if (status == WEFT_OK)
        status = plan_backward_pass(session, program, request, error);
    if (status == WEFT_OK)
        status = check_weights(session->model, program, error);
    weft_request_free(request);
    weft_program_free(program);
    weft_options_free(options);
    return status;
}
