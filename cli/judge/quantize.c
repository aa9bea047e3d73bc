/* weft quantize: a smaller and quicker model, and what that has cost. */
#include "commands.h"
#include "images/images.h"
#include "job/saving.h"
#include "judge/figures.h"
#include "tables/flags.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <weft/quantize.h>

enum { MOST_LAYERS_SHOWN = 12 };

static const char *output, *form = "static";
static Texts kept;
static int64_t samples, batch, block, float_layers;
static bool full_range;
static double min_agreement, min_cosine;

/* ---- For people ---- */

/* Those that share a reason share a line. */
static void print_float_layers(const WeftQuantization *q) {
    for (const WeftJudgedLayer *first = q->layers; first < q->layers + q->n_layers; first++) {
        const char *reason = first->layer.why_float;
        size_t count = 0, weights = 0;
        bool is_first = reason && isnan(first->harm);
        for (const WeftJudgedLayer *other = q->layers; is_first && other < q->layers + q->n_layers; other++)
            if (same_text(other->layer.why_float, reason)) {
                is_first = other >= first;
                count++;
                weights += other->layer.weights;
            }
        if (!is_first)
            continue;
        printf("  float32    %s", name_label(first->layer.name).text);
        if (count > 1)
            printf(" and %zu more", count - 1);
        printf(", %s: %s\n", size_label(weights * sizeof(float)).text, reason);
    }
}

static void print_harm(const WeftQuantization *q) {
    AUTO_FREE bool *is_shown = allocate(q->n_layers, sizeof *is_shown);
    for (size_t line = 0;; line++) {
        const WeftJudgedLayer *worst = NULL;
        for (size_t i = 0; i < q->n_layers; i++)
            if (!is_shown[i] && !isnan(q->layers[i].harm) && (!worst || q->layers[i].harm > worst->harm))
                worst = &q->layers[i];
        if (!worst || (line >= MOST_LAYERS_SHOWN && !worst->layer.why_float))
            return;
        if (!line)
            printf("\nThe error that each layer causes by itself:\n");
        printf("%9s  %-9s  %s\n", percent_label(worst->harm).text,
               worst->layer.why_float ? "float32" : "quantized", name_label(worst->layer.name).text);
        is_shown[worst - q->layers] = true;
    }
}

static void print_output(const WeftJudgedOutput *judged, bool is_first) {
    printf("  %-10s %s: cosine %.6f", is_first ? "agreement" : "", name_label(judged->name).text,
           judged->cosine);
    if (is_first && judged->rows)
        printf(", and the same top class in %zu of %zu (%s)", judged->agreeing, judged->rows,
               percent_label((double)judged->agreeing / (double)judged->rows).text);
    putchar('\n');
}

static void print_verdict(const WeftQuantization *q) {
    int decimals = q->seconds[0] < 1e-3 ? 3 : 1;
    printf("  time       %.*f ms -> %.*f ms for a batch of %zu (%.2f of it)\n", decimals, q->seconds[0] * 1e3,
           decimals, q->seconds[1] * 1e3, q->batch, q->seconds[1] / q->seconds[0]);
    const WeftJudgedOutput *worst = NULL;
    for (size_t i = 1; i < q->n_outputs; i++)
        worst = !worst || !(q->outputs[i].cosine >= worst->cosine) ? &q->outputs[i] : worst;
    if (q->n_outputs)
        print_output(q->outputs, true);
    if (worst)
        print_output(worst, false);
    if (q->calibrated)
        printf("  samples    %zu to calibrate, and %zu %s to judge\n", q->calibrated, q->judged,
               q->judged_calibration ? "that overlap with them" : "others");
    else
        printf("  samples    %zu\n", q->judged);
}

static void print_result(const WeftQuantization *q) {
    size_t quantized = 0;
    for (size_t i = 0; i < q->n_layers; i++)
        quantized += !q->layers[i].layer.why_float;
    printf("%s: %s, %zu of %zu layers\n", name_label(output).text, form, quantized, q->n_layers);
    printf("  size       %s -> %s (%.2f of it)\n", size_label(q->bytes[0]).text, size_label(q->bytes[1]).text,
           (double)q->bytes[1] / (double)q->bytes[0]);
    if (q->judged)
        print_verdict(q);
    print_float_layers(q);
    print_harm(q);
}

/* ---- As JSON ---- */

static void add_result(json_t *object, const WeftQuantization *q) {
    json_t *layers = json_array(), *outputs = json_array();
    for (const WeftJudgedLayer *each = q->layers; each < q->layers + q->n_layers; each++)
        json_array_append_new(layers,
                              json_pack("{so so sI sb ss? so}", "name", json_text(each->layer.name), "type",
                                        json_text(each->layer.type), "weights",
                                        (json_int_t)each->layer.weights, "quantized", !each->layer.why_float,
                                        "why_float", each->layer.why_float, "harm", json_number(each->harm)));
    for (size_t i = 0; i < q->n_outputs; i++) {
        const WeftJudgedOutput *each = &q->outputs[i];
        json_array_append_new(outputs,
                              json_pack("{so so so so so}", "output", json_text(each->name), "max_difference",
                                        json_number(each->furthest), "max_magnitude", json_number(each->peak),
                                        "cosine", json_number(each->cosine), "agreement",
                                        json_number((double)each->agreeing / (double)each->rows)));
    }
    json_object_update_new(object, json_pack("{so ss sI sI so so}", "model", json_text(output), "form", form,
                                             "old_bytes", (json_int_t)q->bytes[0], "new_bytes",
                                             (json_int_t)q->bytes[1], "layers", layers, "outputs", outputs));
    if (q->judged)
        json_object_update_new(object,
                               json_pack("{sf sf sI sI sI sb}", "old_ms", q->seconds[0] * 1e3, "new_ms",
                                         q->seconds[1] * 1e3, "batch", (json_int_t)q->batch, "calibrated",
                                         (json_int_t)q->calibrated, "judged", (json_int_t)q->judged,
                                         "judged_calibration", q->judged_calibration));
}

/* ---- The command ---- */

static WeftStatus choose_form(WeftQuantizedForm *out, WeftError *error) {
    for (*out = 0; weft_quantized_form_name(*out); ++*out)
        if (same_text(form, weft_quantized_form_name(*out)))
            return WEFT_OK;
    return error_set(error, WEFT_INVALID, "--to takes static, dynamic, int4 or float16, not '%s'", form);
}

/* A language model's folder becomes another, unless the output is named as a file. */
static WeftStatus choose_file(const Session *session, char **file, WeftError *error) {
    bool is_to_folder = is_folder(session->path) && (is_folder(output) || !has_ending(output, ".onnx"));
    if (!is_to_folder)
        return weft_file_check(output, error);
    *file = format_text("%s/" MODEL_FILE, output);
    AUTO_FREE char *from = realpath(session->path, NULL), *to = realpath(output, NULL);
    if (same_text(from, to) || weft_model_reads_file(session->model, *file))
        return error_set(error, WEFT_INVALID, "--output would overwrite %s", session->path);
    AUTO_FREE char *folder = format_text("%s", output);
    for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/';)
        folder[--length] = '\0';
    return weft_file_check(to ? *file : folder, error);
}

static WeftStatus save_in_folder(const WeftModel *model, const char *tokenizer, const char *file,
                                 WeftError *error) {
    if (mkdir(output, 0777) != 0 && errno != EEXIST)
        return error_errno(error, "cannot make %s", output);
    TRY(copy_companions(model, tokenizer, output, error));
    return weft_model_save(model, file, error);
}

static WeftStatus quantize_model(Session *session, WeftQuantizedForm chosen, WeftQuantization **out,
                                 WeftError *error) {
    WeftJobSpec job;
    if (!session->inputs.count && chosen == WEFT_STATIC_INT8)
        return error_set(error, WEFT_INVALID,
                         "static 8 bits need data to calibrate on: give --input, or choose "
                         "--to dynamic, int4 or float16");
    AUTO_FREE char *in_folder = NULL;
    TRY(choose_file(session, &in_folder, error));
    TRY(session_job(session, &job, error));
    if (in_folder)
        TRY(check_companions(job.model, job.data.table.tokenizer, output, error));
    WeftQuantizationSpec spec = {
        .model = job.model,
        .options = job.options,
        .settings = {chosen, (int)block, full_range, texts_of(&kept), kept.count},
        .data = job.data,
        .samples = (size_t)samples,
        .batch = (size_t)batch,
        .float_layers = (size_t)float_layers,
        .min_agreement = min_agreement,
        .min_cosine = min_cosine,
        .notes = job.notes,
    };
    TRY(error_context(error, weft_quantize(&spec, out, error), "%s", session->path));
    TRY(in_folder ? save_in_folder((*out)->model, job.data.table.tokenizer, in_folder, error)
                  : weft_model_save((*out)->model, output, error));
    add_result(session->json, *out);
    if (!wants_json)
        print_result(*out);
    if (!(*out)->judged)
        say("nothing has checked its answers: --input DATA measures agreement and speed");
    return WEFT_OK;
}

static WeftStatus quantize(const Texts *operands, WeftError *error) {
    WeftQuantizedForm chosen;
    TRY(choose_form(&chosen, error));
    if (!output)
        return error_set(error, WEFT_INVALID, "name the new model with -o OUT.onnx");
    Session session;
    WeftQuantization *result = NULL;
    WeftStatus status = session_load(&session, operands->items[0], error);
    if (status == WEFT_OK)
        status = quantize_model(&session, chosen, &result, error);
    weft_quantization_free(result);
    return session_close(&session, status, error);
}

const Command quantize_command = {
    .name = "quantize",
    .operands = "MODEL",
    .summary = "Write a model with 8-bit, 4-bit or float16 weights, and measure what that costs",
    .examples =
        "  weft quantize tuned.onnx --input photos/train -o tuned-int8.onnx\n"
        "  weft quantize sorter.onnx --to dynamic --input train.csv --min-agreement 0.99 -o small.onnx\n"
        "  weft quantize smollm2 --to int4 --input chapter.txt -o smollm2-int4\n",
    .flags =
        (const Flag[]){
            {"output", FLAG_TEXT, &output, "OUT.onnx",
             "the new model; or a folder, for a language model's folder", 'o'},
            {"to", FLAG_TEXT, &form, "FORM", "by default static 8 bits, which need --input",
             .choice = weft_quantized_form_name},
            {"samples", FLAG_COUNT, &samples, "N",
             "so many calibrate, and as many others judge (default: 256; 16 of a text)"},
            {"batch", FLAG_COUNT, &batch, "N",
             "samples at a time (default: as the model declares, or else 8)"},
            {"keep-float", FLAG_LIST, &kept, "GLOB",
             "layers to leave alone: their name, scope or weight; repeatable"},
            {"float-layers", FLAG_COUNT, &float_layers, "N", "leave alone the N layers that hurt most"},
            {"min-agreement", FLAG_NUMBER, &min_agreement, "FRACTION",
             "and as many more as it takes for the top class to be the same so often"},
            {"min-cosine", FLAG_NUMBER, &min_cosine, "FRACTION",
             "the same for the cosine between the outputs"},
            {"block", FLAG_COUNT, &block, "N", "4-bit weights that share a scale (default: 32)"},
            {"full-range", FLAG_SWITCH, &full_range, NULL,
             "8-bit weights up to 127, not 64; wrong in ONNX Runtime on x86 without VNNI"},
            {0},
        },
    .groups = {&input_flags, &image_flags, &table_flags, &language_flags, &compile_flags, &json_flags},
    .run = quantize,
};
