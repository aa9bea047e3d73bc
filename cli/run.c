/* weft run: one run, or one for each batch, whose results are written or summarized. */
#include "commands.h"
#include "images/images.h"
#include "job/data/compare.h"
#include "job/data/metadata.h"
#include "job/data/outputs.h"
#include "job/predict/scores.h"
#include "predict.h"
#include "tables/flags.h"
#include "train/training.h"

#include <math.h>
#include <weft/file.h>
#include <weft/replicas.h>

enum { VALUES_SHOWN = 10 };

static const char *output;
static Texts anchors;
static int64_t top = 5, batch;

/* Some of its elements, from `first` on. */
static WeftTensor some_of(const WeftTensor *tensor, size_t first, size_t most) {
    return (WeftTensor){tensor->type,
                        {1, {(int64_t)MIN(weft_tensor_elements(tensor) - first, most)}},
                        (char *)tensor->data + first * weft_type_size(tensor->type)};
}

static json_t *summarize(const char *name, const WeftTensor *tensor) {
    enum { AT_ONCE = 1 << 14 }; /* all of them as doubles might pass a memory limit */
    size_t count = 0, n_finite = 0;
    double least = NAN, most = NAN, sum = 0;
    json_t *values = json_array();
    for (size_t first = 0, here; tensor->type < WEFT_SEQUENCE && first < weft_tensor_elements(tensor);
         first += AT_ONCE) {
        WeftTensor piece = some_of(tensor, first, AT_ONCE);
        AUTO_FREE double *numbers = numbers_of(&piece, &here);
        for (size_t i = 0; i < here; i++) {
            if (count++ < VALUES_SHOWN)
                json_array_append_new(values, json_number(numbers[i]));
            if (!isfinite(numbers[i]))
                continue;
            least = fmin(least, numbers[i]);
            most = fmax(most, numbers[i]);
            sum += numbers[i];
            n_finite++;
        }
    }
    for (size_t i = 0; tensor->type == WEFT_STRING && i < MIN(weft_tensor_elements(tensor), VALUES_SHOWN);
         i++)
        json_array_append_new(values, json_text(((const char **)tensor->data)[i]));
    return json_pack("{so ss so so so so sI so}", "name", json_text(name), "type",
                     weft_type_name(tensor->type), "shape", json_shape(&tensor->shape), "min",
                     json_number(least), "mean", json_number(sum / (double)n_finite), "max",
                     json_number(most), "not_finite", (json_int_t)(count - n_finite), "first_values", values);
}

static void print_first_values(const WeftTensor *tensor) {
    size_t count = weft_tensor_elements(tensor), n_numbers;
    WeftTensor first = some_of(tensor, 0, VALUES_SHOWN);
    AUTO_FREE double *numbers = numbers_of(&first, &n_numbers);
    printf("   ");
    for (size_t i = 0; i < n_numbers; i++)
        printf(" %.*g", strstr(weft_type_name(tensor->type), "int") ? 16 : 6, numbers[i]);
    for (int64_t i = 0; tensor->type == WEFT_STRING && i < first.shape.dims[0]; i++)
        printf(" \"%s\"", name_label(((const char **)tensor->data)[i]).text);
    puts(count > VALUES_SHOWN ? " ..." : "");
}

static void print_summary(const char *name, const WeftTensor *tensor) {
    printf("%s  %s", name_label(name).text, tensor_label(tensor->type, &tensor->shape).text);
    json_t *summary = summarize(name, tensor), *least = json_object_get(summary, "min");
    if (json_is_real(least) && weft_tensor_elements(tensor) > 1)
        printf("  min %g  mean %g  max %g", json_real_value(least),
               json_real_value(json_object_get(summary, "mean")),
               json_real_value(json_object_get(summary, "max")));
    json_int_t not_finite = json_integer_value(json_object_get(summary, "not_finite"));
    printf(not_finite ? "  (%lld not finite)\n" : "\n", not_finite);
    json_decref(summary);

    for (size_t i = 0; tensor->type == WEFT_SEQUENCE && i < weft_tensor_elements(tensor); i++) {
        AUTO_FREE char *item = format_text("%s/%zu", name, i);
        print_summary(item, (const WeftTensor *)tensor->data + i);
    }
    if (tensor->type < WEFT_SEQUENCE && weft_tensor_elements(tensor))
        print_first_values(tensor);
}

static void report(Session *session, const Results *results) {
    json_t *outputs = json_array();
    json_object_set_new(session->json, "outputs", outputs);
    const char *name;
    for (size_t i = 0; (name = weft_program_output_name(session->program, i)); i++) {
        const WeftTensor *tensor = result_at(results, i);
        if (wants_json)
            json_array_append_new(outputs, summarize(name, tensor));
        else if (!output)
            print_summary(name, tensor);
    }
}

static WeftStatus add_anchors(Session *session, WeftError *error) {
    for (size_t i = 0; i < anchors.count; i++)
        weft_options_add_anchor(session->options, anchors.items[i]);
    return WEFT_OK;
}

static const FlagGroup result_flags = {
    "Results",
    (const Flag[]){
        {"output", FLAG_TEXT, &output, "PATH",
         "rows in a .csv, .tsv or .jsonl file; or arrays in an .npy or .npz file, or else in a folder as output_0.pb, ...",
         'o'},
        {"anchor", FLAG_LIST, &anchors, "TENSOR", "also return this tensor; repeatable"},
        {"top", FLAG_NATURAL, &top, "N",
         "the best classes to give (default: 5 of an image, all in rows; 0: the outputs instead)"},
        {"batch", FLAG_COUNT, &batch, "N", "samples at a time (default: all of an array, and else 32)"},
        {0},
    },
    .configure = add_anchors,
};

/* Of a model that says that it classifies, or whose only output is [batch, classes]. */
static bool wants_classes(const Session *session) {
    SCOPED_ARENA(scratch);
    Classifier classifier;
    if (!top || output || anchors.count || weft_program_loss_name(session->program) ||
        classifier_of(session->model, &scratch, &classifier, NULL) != WEFT_OK || !classifier.output)
        return false;
    int rank = weft_model_output(session->model, 0)->shape.rank;
    bool is_alone = !weft_model_output(session->model, 1);
    if (count_scores(session->model, NULL) == 1)
        return classifier.is_certain && rank <= 2;
    return (is_alone && (rank == 2 || (rank < 0 && classifier.is_certain))) || classifier.names.count ||
           flag_was_given("top");
}

/* Whether the inputs are nothing but images for one input, and more than a single file. */
static bool has_many_images(const Session *session) {
    ImageInput input = {.path = ""};
    const WeftPort *second = weft_model_input(session->model, 1);
    for (size_t i = 0; i < session->inputs.count; i++)
        if (!is_image_input(session->model, session->inputs.items[i], &input))
            return false;
    return (!second || second->has_default) && (session->inputs.count > 1 || is_folder(input.path));
}

static bool writes_rows(const Session *session) {
    return output ? is_rows_name(output) : has_table_input(session) && !wants_json;
}

/* Gradients are of a whole batch, and replicas have an axis before the samples'. */
static bool can_take_batches(const Session *session) {
    return !weft_program_loss_name(session->program) && weft_program_replicas(session->program) == 1;
}

/* Takes over the data set. */
static WeftStatus run_batches(Session *session, WeftDataset *dataset, WeftError *error) {
    WeftPredictionSpec spec = {
        .batch = (size_t)batch,
        .output = output,
        .top = flag_was_given("top") ? (size_t)top : 0,
        .keeps_outputs = top == 0,
    };
    __attribute__((cleanup(prediction_free))) Prediction prediction = {
        .dataset = dataset,
        .stream = !output && writes_rows(session) ? stdout : NULL,
    };
    TRY(predict_in_session(session, &spec, &prediction, error));
    json_object_set_new(session->json, "samples", json_integer((json_int_t)dataset->count));
    if (prediction.gathered)
        report(session, &(Results){.program = session->program, .gathered = prediction.gathered});
    return WEFT_OK;
}

static WeftStatus run_whole(Session *session, WeftError *error) {
    WeftStatus status = session_feed(session, FEED_FILES, error);
    WeftDataset *dataset =
        status == WEFT_INVALID && can_take_batches(session) ? arrays_as_samples(session) : NULL;
    if (dataset)
        return run_batches(session, dataset, error);
    TRY(status);
    catch_interrupts(session->request);
    TRY(session_start(session, error));
    TRY(session_run(session, error));
    Results results = {.model = session->model, .program = session->program, .request = session->request};
    if (output)
        TRY(outputs_write(&results, output, error));
    report(session, &results);
    return WEFT_OK;
}

static WeftStatus check_combination(const Session *session, bool prints_classes, bool needs_batches,
                                    WeftError *error) {
    if (prints_classes && batch)
        return error_set(error, WEFT_INVALID,
                         "--batch needs --output here: classes are printed image by image");
    if (top && flag_was_given("top") && !prints_classes && !writes_rows(session))
        return error_set(
            error, WEFT_INVALID,
            "--top is for images of a classifier, without --output, --anchor or --loss, and for rows");
    if (needs_batches && !can_take_batches(session))
        return error_set(
            error, WEFT_INVALID,
            "--loss and --replicas do not go with tables or --batch; `weft eval` gives the loss");
    return WEFT_OK;
}

static WeftStatus run_model(Session *session, const char *path, WeftError *error) {
    TRY(session_load(session, path, error));
    TRY(session_prepare_data(session, WEFT_FOR_RUNNING, error));
    TRY(session_compile(session, error));
    if (!weft_program_output_name(session->program, 0))
        return error_set(error, WEFT_INVALID, "the model has no outputs: name a tensor with --anchor");
    bool prints_classes = has_image_input(session) && wants_classes(session);
    bool needs_batches = batch || writes_rows(session) || has_table_input(session);
    TRY(check_combination(session, prints_classes, needs_batches, error));
    if (needs_batches || (!prints_classes && has_many_images(session) && can_take_batches(session))) {
        WeftDataset *dataset;
        TRY(session_dataset(session, &session->inputs, &dataset, error));
        return run_batches(session, dataset, error);
    }
    if (flag_was_given("memory-limit") && has_image_input(session))
        TRY(reserve_for_images(session, error));
    if (!prints_classes)
        return run_whole(session, error);
    catch_interrupts(session->request);
    return classify_images(session, (size_t)top, error);
}

static WeftStatus run(const Texts *operands, WeftError *error) {
    if (output)
        TRY(is_rows_name(output) ? weft_file_check(output, error) : outputs_check(output, error));
    Session session;
    return session_close(&session, run_model(&session, operands->items[0], error), error);
}

const Command run_command = {
    "run",
    "MODEL",
    "Run a model on data, and write or summarize its outputs",
    "  weft run model.onnx --input x=x.npy\n"
    "  weft run tuned.onnx --input photo.jpg --top 3\n"
    "  weft run tuned.onnx --input customers.csv --id-column id --output predictions.csv\n"
    "  weft run model.onnx --input batch.npz --output results.npz --anchor hidden\n"
    "  weft run model.onnx --input test_data_set_0 --output results --threads 1\n",
    .groups = {&input_flags, &image_flags, &table_flags, &adapter_flags, &result_flags, &compile_flags,
               &replica_flags, &schedule_flags, &memory_flags, &loss_flags, &loss_setting_flags, &watch_flags,
               &json_flags},
    .run = run,
};
