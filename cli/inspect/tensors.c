/* weft tensors: what is in each tensor of a run, and any one of them as a file. */
#include "commands.h"
#include "images/images.h"
#include "inspect/numbers.h"
#include "job/data/formats.h"
#include "job/predict/scores.h"

#include <math.h>
#include <weft/file.h>

enum { TOP_CLASSES = 5, MOST_SAMPLES = 64 };

static const char *output;
static Texts names;

/* JSON has no infinity, and null stands for what does not apply. */
static json_t *json_measure(double number) {
    return isinf(number) ? json_string("not finite") : json_number(number);
}

static json_t *row_json(const TensorRow *row) {
    json_t *object = json_pack("{so so ss so so so so so sI sI so}", "name", json_text(row->name), "node",
                               json_text(row->node), "type", weft_type_name(row->type), "shape",
                               json_shape(&row->shape), "min", json_number(row->least), "max",
                               json_number(row->most), "mean", json_number(row->mean), "deviation",
                               json_number(row->deviation), "nans", (json_int_t)row->nans, "infinities",
                               (json_int_t)row->infinities, "zeros", json_number(row->zeros));
    static const char *const keys[] = {"range", "dead_units", "gradient", "error"};
    for (size_t i = 0; i < COUNT(keys); i++)
        json_object_set_new(object, keys[i], json_measure(number_for(row, WEFT_COLOUR_BY_RANGE + i)));
    return object;
}

static void print_cell(double number, bool is_share) {
    printf(isnan(number) ? "          -"
           : is_share    ? " %9.3g%%"
                         : " %10.4g",
           is_share ? 100 * number : number);
}

static void print_row(const TensorRow *row) {
    const double plain[] = {row->least, row->most, row->mean, row->deviation};
    for (size_t i = 0; i < COUNT(plain); i++)
        print_cell(plain[i], false);
    print_cell(row->dead_units, true);
    if (flag_was_given("against"))
        print_cell(row->error, true);
    if (flag_was_given("loss"))
        print_cell(row->gradient, false);
    printf("  %s  %s", name_label(row->name).text, tensor_label(row->type, &row->shape).text);
    printf(row->nans || row->infinities ? "  (%zu NaN, %zu infinite)\n" : "\n", (size_t)row->nans,
           (size_t)row->infinities);
}

static void report(Session *session, const TensorRow *rows, size_t count) {
    json_t *list = json_array();
    const TensorRow *steepest = NULL;
    json_object_set_new(session->json, "tensors", list);
    if (!wants_json)
        printf(" %10s %10s %10s %10s %10s%s%s  tensor\n", "least", "most", "mean", "deviation", "dead units",
               flag_was_given("against") ? "      error" : "", flag_was_given("loss") ? "   gradient" : "");
    for (const TensorRow *row = rows; row < rows + count; row++) {
        steepest = row->rise > (steepest ? steepest->rise : 0) ? row : steepest;
        if (wants_json)
            json_array_append_new(list, row_json(row));
        else
            print_row(row);
    }
    if (steepest)
        json_object_set_new(session->json, "error_rises_most_at", json_text(steepest->node));
    if (steepest && !wants_json)
        printf("The error rises most at node '%s': by %.3g%%, to %.3g%%.\n", name_label(steepest->node).text,
               100 * steepest->rise, 100 * steepest->error);
}

/* ---- One tensor, to a file ---- */

static json_t *best_classes(const Classifier *classifier, const double *scores, size_t count) {
    size_t classes = count_classes(count);
    AUTO_FREE double *probabilities = allocate(classes, sizeof *probabilities);
    json_t *list = json_array();
    to_probabilities(classifier, scores, count, probabilities);
    for (size_t rank = 0, best;
         rank < MIN(classes, TOP_CLASSES) && (best = best_class(probabilities, classes)) < classes; rank++) {
        AUTO_FREE char *number = format_text("class %zu", best);
        json_array_append_new(
            list,
            json_pack("{so so}", "name",
                      json_text(best < classifier->names.count ? classifier->names.items[best] : number),
                      "probability", json_number(probabilities[best])));
        probabilities[best] = -1;
    }
    return list;
}

/* For each of the first samples, if the tensor is a classifier's [samples, scores]. */
static void add_classes(Session *session, const char *name, const WeftTensor *tensor) {
    SCOPED_ARENA(scratch);
    Classifier classifier;
    if (classifier_of(session->model, &scratch, &classifier, NULL) != WEFT_OK ||
        !same_text(classifier.output, name) || tensor->shape.rank != 2 ||
        tensor->shape.dims[1] < 2 - classifier.is_certain)
        return;
    size_t count, width = (size_t)tensor->shape.dims[1];
    AUTO_FREE double *scores = numbers_of(tensor, &count);
    json_t *samples = json_array();
    for (size_t i = 0; i < MIN(count / width, MOST_SAMPLES); i++)
        json_array_append_new(samples, best_classes(&classifier, scores + i * width, width));
    json_object_update_new(session->json,
                           json_pack("{so sb}", "classes", samples, "is_classifier", classifier.is_certain));
}

static WeftStatus save(const char *name, const WeftTensor *tensor, WeftError *error) {
    if (has_ending(output, ".pb"))
        return weft_tensor_save(tensor, &(WeftPort){name}, output, error);
    WeftFile *file;
    TRY(weft_file_create(output, &file, error));
    return weft_file_close(file, npy_write(weft_file_stream(file), tensor, error), error);
}

static WeftStatus write_tensor(Session *session, const char *name, WeftError *error) {
    Anchored run;
    WeftStatus status = run_anchored(session, &name, 1, &run, error);
    const WeftTensor *tensor = status == WEFT_OK ? weft_request_output(run.request, name) : NULL;
    if (tensor && (status = save(name, tensor, error)) == WEFT_OK) {
        TensorRow row = {name, ""};
        describe_tensor(tensor, &row);
        report(session, &row, 1);
        add_classes(session, name, tensor);
    }
    anchored_free(&run);
    return status;
}

static WeftStatus list_tensors(Session *session, WeftError *error) {
    Numbers numbers;
    WeftStatus status = measure_numbers(session, &names, &numbers, error);
    if (status == WEFT_OK)
        report(session, numbers.rows.items, numbers.rows.count);
    arena_free(&numbers.arena);
    return status;
}

static WeftStatus tensors(const Texts *operands, WeftError *error) {
    if (output && (names.count != 1 || !(has_ending(output, ".npy") || has_ending(output, ".pb")) ||
                   flag_was_given("against")))
        return error_set(error, WEFT_INVALID,
                         "-o writes one --tensor of one model, to an .npy or a .pb file");
    Session session;
    WeftStatus status = open_for_numbers(&session, operands->items[0], error);
    if (status == WEFT_OK)
        status = output ? write_tensor(&session, names.items[0], error) : list_tensors(&session, error);
    return session_close(&session, status, error);
}

const Command tensors_command = {
    .name = "tensors",
    .operands = "MODEL",
    .summary = "List the range, dead units, gradient or error of every tensor",
    .examples = "  weft tensors model.onnx --input batch.npz\n"
                "  weft tensors float.onnx --input batch.npz --against int8.onnx\n"
                "  weft tensors model.onnx --input x.npy --tensor /layer1/Relu_output_0 -o relu.npy\n",
    .flags =
        (const Flag[]){
            {"tensor", FLAG_LIST, &names, "NAME", "only this one; repeatable"},
            {"output", FLAG_OUTPUT, &output, "FILE", "write it to an .npy or a .pb file", 'o'},
            {0},
        },
    .groups = {&number_flags, &input_flags, &image_flags, &compile_flags, &replica_flags, &loss_flags,
               &loss_setting_flags, &json_flags},
    .run = tensors,
};
