/* weft eval: a model's figures on a data set, and on each of its classes. */
#include "commands.h"
#include "images/images.h"
#include "job/data/metadata.h"
#include "judge/checks.h"
#include "judge/figures.h"
#include "tables/flags.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_CLASSES_SHOWN = 20 }; /* in the confusion matrix */

static const char *loss, *prediction, *target;
static int64_t batch, ignore_index = -100;
static double min_recall, limits[WEFT_N_FIGURES];

/* ---- Classes ---- */

static bool occurs(const WeftClassFigures *class) {
    return class->labelled || class->predicted;
}

static void report_class(json_t *result, const char *name, const WeftClassFigures *class) {
    json_array_append_new(json_object_get(result, "classes"),
                          json_pack("{so sI so so so so}", "class", json_text(name), "labels",
                                    (json_int_t) class->labelled, "recall", json_number(class->recall),
                                    "precision", json_number(class->precision), "f1", json_number(class->f1),
                                    "auc", json_number(class->auc)));
    if (!wants_json) {
        printf("%8" PRIu64 " %9s %9s %7.4f", class->labelled, percent_label(class->recall).text,
               percent_label(class->precision).text, class->f1);
        printf(isnan(class->auc) ? "       -" : " %7.4f", class->auc);
        printf("  %s\n", name_label(name).text);
    }
    AUTO_FREE char *check = format_text("recall of %s", name);
    if (flag_was_given("min-recall") && class->labelled)
        add_check(result, check, class->recall >= min_recall, "%s, and the least allowed is %s",
                  percent_label(class->recall).text, percent_label(min_recall).text);
}

/* Its rows and columns are the classes that are listed. */
static json_t *confusion_json(const WeftFigures *figures) {
    json_t *rows = json_array();
    for (size_t label = 0; label < figures->n_classes; label++) {
        if (!occurs(&figures->classes[label]))
            continue;
        json_t *row = json_array();
        for (size_t chosen = 0; chosen < figures->n_classes; chosen++)
            if (occurs(&figures->classes[chosen]))
                json_array_append_new(
                    row, json_integer((json_int_t)figures->confusion[label * figures->n_classes + chosen]));
        json_array_append_new(rows, row);
    }
    return rows;
}

/* Columns have numbers, since names would make them wide. */
static void print_confusion(const WeftFigures *figures, const Names *names, size_t shown) {
    if (shown > MOST_CLASSES_SHOWN) {
        printf("\n--json has the confusion matrix of these %zu classes\n", shown);
        return;
    }
    size_t count = figures->n_classes;
    uint64_t most = count;
    for (size_t i = 0; i < count * count; i++)
        most = MAX(most, figures->confusion[i]);
    int width = snprintf(NULL, 0, "%" PRIu64, most) + 2;
    printf("\nA row for each label, and a column for each prediction:\n%*s", width + 1, "");
    for (size_t chosen = 0; chosen < count; chosen++)
        if (occurs(&figures->classes[chosen]))
            printf("%*zu", width, chosen);
    for (size_t label = 0; label < count; label++) {
        if (!occurs(&figures->classes[label]))
            continue;
        printf("\n%*zu:", width, label);
        for (size_t chosen = 0; chosen < count; chosen++)
            if (occurs(&figures->classes[chosen]))
                printf("%*" PRIu64, width, figures->confusion[label * count + chosen]);
        if (label < names->count)
            printf("  %s", name_label(names->items[label]).text);
    }
    putchar('\n');
}

static WeftStatus report_classes(json_t *result, const WeftEvaluation *evaluation, WeftError *error) {
    SCOPED_ARENA(scratch);
    const WeftFigures *figures = weft_evaluation_figures(evaluation);
    Names names = {0};
    TRY(read_classes(weft_evaluation_model(evaluation), &scratch, &names, error));
    json_object_set_new(result, "classes", json_array());
    if (!wants_json)
        printf("\n%8s %9s %9s %7s %7s  %s\n", "labels", "recall", "precision", "F1", "AUC", "class");
    for (size_t i = 0; i < figures->n_classes; i++) {
        AUTO_FREE char *number = format_text("%zu", i);
        if (occurs(&figures->classes[i]))
            report_class(result, i < names.count ? names.items[i] : number, &figures->classes[i]);
    }
    if (figures->confusion && wants_json)
        json_object_set_new(result, "confusion", confusion_json(figures));
    else if (figures->confusion)
        print_confusion(figures, &names, json_array_size(json_object_get(result, "classes")));
    return WEFT_OK;
}

/* ---- The whole set ---- */

static Label limit_flag(WeftFigure figure) {
    Label flag;
    snprintf(flag.text, sizeof flag.text, "%s-%s", weft_figure_is_error(figure) ? "max" : "min",
             weft_figure_name(figure));
    return flag;
}

/* A figure without a value passes no limit. */
static void check_figure(json_t *result, WeftFigure figure, double value) {
    const char *name = weft_figure_name(figure);
    double limit = limits[figure];
    if (!flag_was_given(limit_flag(figure).text)) {
        if (figure == WEFT_FIGURE_LOSS)
            add_check(result, name, isfinite(value), "%.6g, and it must be finite", value);
    } else if (isnan(value)) {
        add_check(result, name, false, "it has no value for this model on this data");
    } else if (weft_figure_is_error(figure)) {
        add_check(result, name, isfinite(value) && value <= limit, "%.6g, and the most allowed is %g", value,
                  limit);
    } else if (figure == WEFT_FIGURE_ACCURACY) {
        add_check(result, name, value >= limit, "%s, and the least allowed is %s", percent_label(value).text,
                  percent_label(limit).text);
    } else {
        add_check(result, name, value >= limit, "%.6g, and the least allowed is %g", value, limit);
    }
}

static WeftStatus report(Session *session, const WeftEvaluation *evaluation, WeftError *error) {
    const WeftFigures *figures = weft_evaluation_figures(evaluation);
    if ((isnan(figures->values[WEFT_FIGURE_ACCURACY]) && flag_was_given("min-accuracy")) ||
        (!figures->n_classes && flag_was_given("min-recall")))
        return error_set(error, WEFT_INVALID,
                         "accuracy and recall need a cross-entropy, and labels that it does not ignore");
    json_object_update_new(session->json, json_pack("{so sI}", "model", json_text(session->path), "samples",
                                                    (json_int_t)figures->samples));
    add_figures(session->json, "", figures);
    if (!wants_json)
        printf("%zu samples: %s\n", figures->samples, figures_label(figures).text);
    if (figures->n_classes)
        TRY(report_classes(session->json, evaluation, error));
    for (WeftFigure figure = 0; figure < WEFT_N_FIGURES; figure++)
        check_figure(session->json, figure, figures->values[figure]);
    return conclude_checks(session->json, error);
}

static WeftStatus evaluate(Session *session, const char *path, WeftEvaluation **evaluation,
                           WeftError *error) {
    TRY(session_load(session, path, error));
    if (flag_was_given("ignore-index"))
        weft_options_set_ignore_index(session->options, ignore_index);
    WeftJobSpec spec;
    TRY(session_job(session, &spec, error));
    spec.data.target = target;
    spec.batch = (size_t)batch;
    TRY(weft_evaluate(&spec, evaluation, error));
    return report(session, *evaluation, error);
}

static WeftStatus eval(const Texts *operands, WeftError *error) {
    for (WeftFigure figure = 0; figure < WEFT_N_FIGURES; figure++)
        if (!weft_figure_is_error(figure))
            TRY(check_fraction(limit_flag(figure).text, limits[figure], error));
    TRY(check_fraction("min-recall", min_recall, error));
    Session session;
    WeftEvaluation *evaluation = NULL;
    WeftStatus status = evaluate(&session, operands->items[0], &evaluation, error);
    weft_evaluation_free(evaluation);
    return session_close(&session, status, error);
}

const Command eval_command = {
    .name = "eval",
    .operands = "MODEL",
    .summary = "Measure loss, accuracy and other figures on a data set, and for each class",
    .examples = "  weft eval tuned.onnx --input photos/test --min-accuracy 0.9 --junit eval.xml\n"
                "  weft eval model.onnx --input test.npz --target test.npz:labels --json\n"
                "  weft eval smollm2 --adapter tuned --input chapter.txt\n",
    .flags =
        (const Flag[]){
            {"target", FLAG_TEXT, &target, "FILE", "the right answers; a folder of images has its own"},
            {"loss", FLAG_TEXT, &loss, "X",
             "a tensor of the model, or a built-in loss, by default the first of", .choice = weft_loss_name},
            {"prediction", FLAG_TEXT, &prediction, "TENSOR", "what is judged (default: the first output)"},
            {"ignore-index", FLAG_INTEGER, &ignore_index, "N", "a label that does not count (default: -100)"},
            {"batch", FLAG_COUNT, &batch, "N", "samples at a time (default: 32, or 8 for next-token)"},
            {"min-accuracy", FLAG_NUMBER, &limits[WEFT_FIGURE_ACCURACY], "FRACTION",
             "exit with 1 if fewer labels are predicted"},
            {"min-recall", FLAG_NUMBER, &min_recall, "FRACTION", "the same for each class"},
            {"min-f1", FLAG_NUMBER, &limits[WEFT_FIGURE_F1], "FRACTION",
             "exit with 1 if the mean F1 of the classes is lower"},
            {"min-auc", FLAG_NUMBER, &limits[WEFT_FIGURE_AUC], "FRACTION",
             "the same for the area under the ROC curve"},
            {"min-r2", FLAG_NUMBER, &limits[WEFT_FIGURE_R2], "FRACTION",
             "the same for the R² of a regression"},
            {"max-mae", FLAG_NUMBER, &limits[WEFT_FIGURE_MAE], "X",
             "exit with 1 if its mean absolute error is higher"},
            {"max-loss", FLAG_NUMBER, &limits[WEFT_FIGURE_LOSS], "X",
             "exit with 1 if the mean loss is higher"},
            {"max-perplexity", FLAG_NUMBER, &limits[WEFT_FIGURE_PERPLEXITY], "X",
             "the same for a language model's perplexity"},
            {0},
        },
    .groups = {&input_flags, &image_flags, &table_flags, &language_flags, &adapter_flags, &loss_setting_flags,
               &compile_flags, &junit_flags, &json_flags},
    .run = eval,
};
