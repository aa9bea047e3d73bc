/* What tunes a built-in loss, and further terms beside it. */
#include "commands.h"

#include <math.h>
#include <stdlib.h>

static const char *class_weights, *positive_weights;
static WeftLossSettings given;
static Texts terms;

/* The caller frees `*values`. */
static WeftStatus parse_weights(const char *flag, const char *list, double **values, WeftLossWeights *out,
                                WeftError *error) {
    if (!list)
        return WEFT_OK;
    out->values = *values = allocate(strlen(list) + 1, sizeof **values);
    for (const char *at = list;; at++) {
        char *end;
        (*values)[out->count++] = strtod(at, &end);
        if (end == at || (*end && *end != ','))
            return error_set(error, WEFT_INVALID, "--%s takes numbers with commas between them, not '%s'",
                             flag, list);
        if (!*(at = end))
            return WEFT_OK;
    }
}

static char *trimmed(char *text) {
    size_t length = strlen(text);
    while (length && text[length - 1] == ' ')
        text[--length] = 0;
    return text + strspn(text, " ");
}

/* [WEIGHT*]LOSS[(PREDICTION[,TARGET])] */
static WeftStatus add_term(WeftOptions *options, const char *term, WeftError *error) {
    AUTO_FREE char *copy = format_text("%s", term);
    char *loss = copy, *end;
    double weight = strtod(copy, &end);
    end += strspn(end, " ");
    if (end > copy && *end == '*')
        loss = end + 1;
    else
        weight = 1;
    loss = trimmed(loss);
    char *prediction = strchr(loss, '('), *target = NULL;
    if (prediction) {
        if (!has_ending(prediction, ")"))
            return error_set(error, WEFT_INVALID, "--add-loss takes a term such as '0.5*mse(box)', not '%s'",
                             term);
        prediction[strlen(prediction) - 1] = 0;
        *prediction++ = 0;
        if ((target = strchr(prediction, ',')))
            *target++ = 0;
    }
    weft_options_add_loss(options, weight, trimmed(loss), prediction ? trimmed(prediction) : NULL,
                          target ? trimmed(target) : NULL);
    return WEFT_OK;
}

static WeftStatus configure(Session *session, WeftError *error) {
    if ((flag_was_given("huber-delta") && given.huber_delta == 0) ||
        (flag_was_given("temperature") && given.temperature == 0))
        return error_set(error, WEFT_INVALID, "--huber-delta and --temperature must be above 0");
    AUTO_FREE double *of_classes = NULL;
    AUTO_FREE double *of_positives = NULL;
    WeftLossSettings settings = given;
    TRY(parse_weights("class-weights", class_weights, &of_classes, &settings.class_weights, error));
    TRY(parse_weights("positive-weights", positive_weights, &of_positives, &settings.positive_weights,
                      error));
    weft_options_set_loss_settings(session->options, &settings);
    for (size_t i = 0; i < terms.count; i++)
        TRY(add_term(session->options, terms.items[i], error));
    return WEFT_OK;
}

const FlagGroup loss_setting_flags = {
    "Settings of the loss",
    (const Flag[]){
        {"class-weights", FLAG_TEXT, &class_weights, "1,5,2",
         "how much each class counts, in cross-entropy and bce"},
        {"positive-weights", FLAG_TEXT, &positive_weights, "3,1",
         "how much a yes counts for each label, in bce"},
        {"label-smoothing", FLAG_NUMBER, &given.label_smoothing, "X",
         "the share of each label that cross-entropy spreads over all classes"},
        {"huber-delta", FLAG_NUMBER, &given.huber_delta, "X",
         "the miss from which huber is linear (default: 1)"},
        {"temperature", FLAG_NUMBER, &given.temperature, "X",
         "what contrastive divides cosines by (default: 0.05)"},
        {"add-loss", FLAG_LIST, &terms, "TERM",
         "a further term, as 0.5*mse(OUTPUT), mse(OUTPUT,TARGET) or 0.1*TENSOR; repeatable"},
        {0},
    },
    .configure = configure,
};
