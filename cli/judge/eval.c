/* weft eval: a model's loss and accuracy on a data set, and on each of its classes. */
#include "commands.h"
#include "images/images.h"
#include "job/data/metadata.h"
#include "job/data/samples.h"
#include "judge/checks.h"
#include "train/training.h"

#include <math.h>
#include <stdlib.h>

static const char *loss = "cross-entropy", *prediction, *target;
static int64_t batch = 32, ignore_index = -100;
static double min_accuracy, min_recall, max_loss;

/* ---- Classes ---- */

typedef struct {
    size_t labelled, predicted, correct;
} Tally;

typedef struct {
    Tally *tallies;
    size_t count;
} Classes;

static void observe(void *context, int64_t label, int64_t predicted) {
    Classes *classes = context;
    size_t needed = (size_t)MAX(label, predicted) + 1;
    if (needed > classes->count) {
        classes->tallies = reallocate(classes->tallies, needed, sizeof(Tally));
        memset(classes->tallies + classes->count, 0, (needed - classes->count) * sizeof(Tally));
        classes->count = needed;
    }
    classes->tallies[label].labelled++;
    classes->tallies[label].correct += label == predicted;
    classes->tallies[predicted].predicted++;
}

static Label percent(double share) {
    Label label = {"-"};
    if (!isnan(share))
        snprintf(label.text, sizeof label.text, "%.2f%%", 100 * share);
    return label;
}

static void report_class(json_t *result, const char *name, const Tally *tally) {
    double recall = (double)tally->correct / (double)tally->labelled;
    double precision = (double)tally->correct / (double)tally->predicted;
    json_array_append_new(json_object_get(result, "classes"),
                          json_pack("{so sI so so}", "class", json_text(name), "labels",
                                    (json_int_t)tally->labelled, "recall", json_number(recall), "precision",
                                    json_number(precision)));
    if (!wants_json)
        printf("%8zu %9s %9s  %s\n", tally->labelled, percent(recall).text, percent(precision).text,
               name_label(name).text);
    AUTO_FREE char *check = format_text("recall of %s", name);
    if (flag_was_given("min-recall") && tally->labelled)
        add_check(result, check, recall >= min_recall, "%s, and the least allowed is %s",
                  percent(recall).text, percent(min_recall).text);
}

static WeftStatus report_classes(Session *session, const Classes *classes, WeftError *error) {
    SCOPED_ARENA(scratch);
    Names names = {0};
    TRY(read_classes(session->model, &scratch, &names, error));
    while (names.count < classes->count)
        if (!names_add(&scratch, &names, "%zu", names.count))
            return arena_error(&scratch, error);
    json_object_set_new(session->json, "classes", json_array());
    if (!wants_json)
        printf("\n%8s %9s %9s  %s\n", "labels", "recall", "precision", "class");
    for (size_t i = 0; i < classes->count; i++)
        if (classes->tallies[i].labelled || classes->tallies[i].predicted)
            report_class(session->json, names.items[i], &classes->tallies[i]);
    return WEFT_OK;
}

/* ---- The whole set ---- */

static WeftStatus report(Session *session, size_t samples, const WeftScore *score, WeftError *error) {
    double mean = score->loss / score->weight, accuracy = (double)score->correct / (double)score->labelled;
    if (!score->labelled && (flag_was_given("min-accuracy") || flag_was_given("min-recall")))
        return error_set(error, WEFT_INVALID,
                         "accuracy and recall need a cross-entropy, and labels that it does not ignore");
    json_object_update_new(session->json, json_pack("{so sI so so}", "model", json_text(session->path),
                                                    "samples", (json_int_t)samples, "loss", json_number(mean),
                                                    "accuracy", json_number(accuracy)));
    if (!wants_json)
        printf(score->labelled ? "%zu samples: loss %.4g, accuracy %s\n" : "%zu samples: loss %.4g\n",
               samples, mean, percent(accuracy).text);
    if (score->labelled)
        TRY(report_classes(session, score->context, error));
    if (flag_was_given("max-loss"))
        add_check(session->json, "loss", mean <= max_loss, "%.6g, and the most allowed is %g", mean,
                  max_loss);
    else
        add_check(session->json, "loss", isfinite(mean), "%.6g, and it must be finite", mean);
    if (flag_was_given("min-accuracy"))
        add_check(session->json, "accuracy", accuracy >= min_accuracy, "%s, and the least allowed is %s",
                  percent(accuracy).text, percent(min_accuracy).text);
    return conclude_checks(session->json, error);
}

/* `*samples` loses those that do not fill a batch which the model insists on. */
static WeftStatus fit_batch(Session *session, Samples *samples, WeftError *error) {
    size_t declared = weft_trainer_fixed_batch(session->trainer);
    if (!declared)
        return WEFT_OK;
    if (batch_can_be_freed(session->model, samples, declared)) {
        weft_options_free_batch(session->options, true);
        return session_make_trainer(session, error);
    }
    if (samples->count < declared)
        return error_set(error, WEFT_INVALID, "the model takes %zu samples at a time, and the data has fewer",
                         declared);
    if (samples->count % declared || (flag_was_given("batch") && (size_t)batch != declared))
        say("the model takes %zu samples at a time, which leaves out the last %zu", declared,
            samples->count % declared);
    samples->count -= samples->count % declared;
    batch = (int64_t)declared;
    return WEFT_OK;
}

static WeftStatus evaluate(Session *session, const char *path, WeftDataset **dataset, Classes *classes,
                           WeftError *error) {
    TRY(session_load(session, path, error));
    TRY(session_prepare_data(session, WEFT_FOR_JUDGING, error));
    weft_options_set_loss(session->options, loss, prediction);
    if (flag_was_given("ignore-index"))
        weft_options_set_ignore_index(session->options, ignore_index);
    if (target)
        texts_add(&session->inputs, "%s=%s", weft_model_target_name(session->model), target);
    TRY(session_make_trainer(session, error));
    TRY(session_dataset(session, &session->inputs, dataset, error));
    Samples samples = all_samples(*dataset);
    TRY(fit_batch(session, &samples, error));
    announce_logits(session->program);
    WeftScore score = {.observe = observe, .context = classes};
    TRY(score_samples(session->trainer, &samples, (size_t)batch, &score, error));
    return report(session, samples.count, &score, error);
}

static WeftStatus eval(const Texts *operands, WeftError *error) {
    TRY(check_fraction("min-accuracy", min_accuracy, error));
    TRY(check_fraction("min-recall", min_recall, error));
    Session session;
    WeftDataset *dataset = NULL;
    Classes classes = {0};
    WeftStatus status = evaluate(&session, operands->items[0], &dataset, &classes, error);
    free(classes.tallies);
    weft_dataset_free(dataset);
    return session_close(&session, status, error);
}

const Command eval_command = {
    "eval",
    "MODEL",
    "Measure loss and accuracy on a data set, and for each class",
    "  weft eval tuned.onnx --input photos/test --min-accuracy 0.9 --junit eval.xml\n"
    "  weft eval model.onnx --input test.npz --target test.npz:labels --json\n",
    (const Flag[]){
        {"target", FLAG_TEXT, &target, "FILE", "the right answers; a folder of images has its own"},
        {"loss", FLAG_TEXT, &loss, "X", "cross-entropy (the default), mse, l1, or a tensor of the model"},
        {"prediction", FLAG_TEXT, &prediction, "TENSOR", "what is judged (default: the first output)"},
        {"ignore-index", FLAG_INTEGER, &ignore_index, "N", "a label that does not count (default: -100)"},
        {"batch", FLAG_COUNT, &batch, "N", "samples at a time (default: 32)"},
        {"min-accuracy", FLAG_NUMBER, &min_accuracy, "FRACTION", "exit with 1 if fewer labels are predicted"},
        {"min-recall", FLAG_NUMBER, &min_recall, "FRACTION", "the same for each class"},
        {"max-loss", FLAG_NUMBER, &max_loss, "X", "exit with 1 if the mean loss is higher"},
        {0},
    },
    {&input_flags, &image_flags, &compile_flags, &junit_flags, &json_flags},
    eval,
};
