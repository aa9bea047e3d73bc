/* A row for each sample. It is made as a JSON object, which a table gets flattened: "y": [1, 2] becomes the
 * columns y_0 and y_1. */
#include "job/data/compare.h"
#include "job/data/metadata.h"
#include "job/predict/batches.h"
#include "job/predict/scores.h"
#include "job/tables/layout.h"
#include <math.h>
#include <unistd.h>

enum { FLOAT_DIGITS = 9, DOUBLE_DIGITS = 17, PROBABILITY_DIGITS = 6 };

struct RowWriter {
    Prediction *prediction;
    FILE *stream;
    char separator; /* 0 for JSON Lines */
    bool is_terminal;
    Classifier classifier; /* without an output if the rows have no classes */
    Names targets;         /* what the first output's numbers are called, if the model remembers that */
    int digits;
    size_t n_cells; /* of the header, once that is written */
};

bool is_rows_name(const char *path) {
    return has_ending(path, ".csv") || has_ending(path, ".tsv") || has_ending(path, ".jsonl");
}

WeftStatus row_writer_new(Prediction *prediction, FILE *stream, RowWriter **out, WeftError *error) {
    const WeftPredictionSpec *spec = prediction->spec;
    const char *path = spec->output ? spec->output : "";
    RowWriter *writer = *out = ARENA_NEW(&prediction->arena, RowWriter, 1);
    if (!writer)
        return arena_error(&prediction->arena, error);
    *writer = (RowWriter){
        .prediction = prediction,
        .stream = stream,
        .separator = (char)(has_ending(path, ".jsonl") ? 0
                            : has_ending(path, ".tsv") ? '\t'
                                                       : ','),
        .is_terminal = isatty(fileno(stream)),
        .digits = FLOAT_DIGITS,
    };
    Layout layout;
    TRY(load_layout(spec->model, &prediction->arena, &layout, error));
    if (!has_classes(spec->model) && count_scores(spec->model, NULL) == (int64_t)layout.targets.count)
        writer->targets = layout.targets;
    TRY(classifier_of(spec->model, &prediction->arena, &writer->classifier, error));
    if (spec->top && !writer->classifier.output)
        return error_set(error, WEFT_INVALID, "--top needs a model whose first output is scores");
    if (spec->keeps_outputs || !(writer->classifier.is_certain || spec->top))
        writer->classifier.output = NULL;
    return WEFT_OK;
}

/* ---- Making a row. Once memory has run out, these give false or NULL. ---- */

static json_t *json_of_text(const char *text) {
    SCOPED_ARENA(scratch);
    json_t *valid = json_string(text);
    return valid ? valid : json_string(arena_valid_utf8(&scratch, text));
}

/* A name that is taken gets a mark, so that no value replaces another. */
static bool add_field(json_t *row, const char *name, json_t *value) {
    SCOPED_ARENA(scratch);
    while (name && json_object_get(row, name))
        name = arena_printf(&scratch, "%s'", name);
    return json_object_set_new_nocheck(row, name, value) == 0;
}

static json_t *json_of_number(const RowWriter *writer, double number) {
    if (isfinite(number))
        return json_real(number);
    return writer->separator ? json_string(isnan(number) ? "nan" : number > 0 ? "inf" : "-inf") : json_null();
}

static json_t *json_of_probability(const RowWriter *writer, double probability) {
    double scale = probability > 1e-300 ? pow(10, PROBABILITY_DIGITS - ceil(log10(probability))) : 1;
    return json_of_number(writer, round(probability * scale) / scale);
}

typedef struct {
    const char *name;
    const WeftTensor *tensor;
    const double *numbers;
    size_t width; /* of a sample */
} Output;

static json_t *json_of_element(const RowWriter *writer, const Output *output, size_t index) {
    WeftType type = output->tensor->type;
    if (type == WEFT_STRING)
        return json_of_text(((const char **)output->tensor->data)[index]);
    if (type == WEFT_INT64) /* a double would round it */
        return json_integer(((const int64_t *)output->tensor->data)[index]);
    return type == WEFT_BOOL || (strstr(weft_type_name(type), "int") && type != WEFT_UINT64)
               ? json_integer((json_int_t)output->numbers[index])
               : json_of_number(writer, output->numbers[index]);
}

static bool add_values(const RowWriter *writer, const Output *output, const Names *names, size_t sample,
                       json_t *row) {
    size_t first = sample * output->width;
    if (names->count == output->width) {
        for (size_t i = 0; i < names->count; i++)
            if (!add_field(row, names->items[i], json_of_element(writer, output, first + i)))
                return false;
        return true;
    }
    if (output->width == 1 && output->tensor->shape.rank <= 2)
        return add_field(row, output->name, json_of_element(writer, output, first));
    json_t *list = json_array();
    bool is_whole = add_field(row, output->name, list);
    for (size_t i = 0; is_whole && i < output->width; i++)
        is_whole = json_array_append_new(list, json_of_element(writer, output, first + i)) == 0;
    return is_whole;
}

static const char *class_name(const Classifier *classifier, size_t index, Arena *arena) {
    return index < classifier->names.count ? classifier->names.items[index]
                                           : arena_printf(arena, "%zu", index);
}

static bool add_classes(const RowWriter *writer, const Output *output, size_t sample, json_t *row) {
    SCOPED_ARENA(scratch);
    const Classifier *classifier = &writer->classifier;
    size_t count = count_classes(output->width), top = writer->prediction->spec->top;
    double *shares = ARENA_NEW(&scratch, double, count);
    if (!shares)
        return false;
    to_probabilities(classifier, output->numbers + sample * output->width, output->width, shares);
    bool is_whole = true;
    for (size_t place = 1; is_whole && place <= MAX(MIN(top, count), 1); place++) {
        size_t best = best_class(shares, count);
        char class_key[32], share_key[32];
        snprintf(class_key, sizeof class_key, place > 1 ? "class_%zu" : "class", place);
        snprintf(share_key, sizeof share_key, place > 1 ? "probability_%zu" : "probability", place);
        is_whole =
            add_field(row, class_key,
                      best < count ? json_string(class_name(classifier, best, &scratch)) : json_null()) &&
            add_field(row, share_key, json_of_probability(writer, best < count ? shares[best] : NAN));
        if (top && best < count)
            shares[best] = -1;
    }
    if (top || !is_whole)
        return is_whole;
    json_t *all = json_object();
    is_whole = add_field(row, "p", all);
    for (size_t i = 0; is_whole && i < count; i++)
        is_whole =
            add_field(all, class_name(classifier, i, &scratch), json_of_probability(writer, shares[i]));
    return is_whole;
}

/* One score for each class. A map of them, as in segmentation, is written as it is. */
static bool holds_classes(const RowWriter *writer, const Output *output) {
    const WeftShape *shape = &output->tensor->shape;
    size_t named = writer->classifier.names.count;
    return same_text(output->name, writer->classifier.output) && output->numbers && output->width &&
           (shape->rank <= 2 || (size_t)shape->dims[1] == output->width) &&
           (!named || named == count_classes(output->width));
}

/* ---- Tables ---- */

/* A spreadsheet would run a text that begins so as a formula, unless it is behind an apostrophe. */
static bool may_be_a_formula(const char *text) {
    const char *start = text + strspn(text, " ");
    if (is_whole_number(text, &(int64_t){0}))
        return false;
    return (*start && strchr("=+-@\t\r\n", *start)) || starts_with(start, "\uFF1D") ||
           starts_with(start, "\uFF0B") || starts_with(start, "\uFF0D") || starts_with(start, "\uFF20");
}

static void write_text(const RowWriter *writer, const char *text) {
    bool is_quoted = strpbrk(text, ",;\t\"\r\n") || *text == ' ' || has_ending(text, " ");
    fputs(is_quoted ? "\"" : "", writer->stream);
    fputs(may_be_a_formula(text) ? "'" : "", writer->stream);
    for (size_t length; *text; text += MAX(length, 1)) {
        length = writer->is_terminal ? printable_length(text) : 1;
        fwrite(length ? text : "?", 1, MAX(length, 1), writer->stream);
        if (*text == '"')
            fputc('"', writer->stream);
    }
    fputs(is_quoted ? "\"" : "", writer->stream);
}

/* Writes the cells of `value`, or with a `title` their names. Counts them in `*cells`. */
static bool write_cells(const RowWriter *writer, json_t *value, const char *title, size_t *cells) {
    SCOPED_ARENA(scratch);
    const char *key, *inner = NULL;
    json_t *item;
    size_t index;
    json_object_foreach(value, key, item) {
        if ((title && !(inner = arena_printf(&scratch, "%s%s%s", title, *title ? "_" : "", key))) ||
            !write_cells(writer, item, inner, cells))
            return false;
    }
    json_array_foreach(value, index, item) {
        if ((title && !(inner = arena_printf(&scratch, "%s_%zu", title, index))) ||
            !write_cells(writer, item, inner, cells))
            return false;
    }
    if (json_is_object(value) || json_is_array(value))
        return true;
    if ((*cells)++)
        fputc(writer->separator, writer->stream);
    if (title || json_is_string(value))
        write_text(writer, title ? title : json_string_value(value));
    else if (json_is_number(value))
        json_dumpf(value, writer->stream, JSON_ENCODE_ANY | JSON_REAL_PRECISION(writer->digits));
    return true;
}

static WeftStatus write_row(RowWriter *writer, json_t *row, WeftError *error) {
    if (!writer->separator) {
        size_t flags = JSON_REAL_PRECISION(writer->digits) | (writer->is_terminal ? JSON_ENSURE_ASCII : 0);
        if (json_dumpf(row, writer->stream, flags) != 0 && !ferror(writer->stream))
            return error_no_memory(error, 0);
        fputc('\n', writer->stream);
        return WEFT_OK;
    }
    if (!writer->n_cells) {
        if (!write_cells(writer, row, "", &writer->n_cells))
            return error_no_memory(error, 0);
        fputc('\n', writer->stream);
    }
    size_t cells = 0;
    write_cells(writer, row, NULL, &cells);
    fputc('\n', writer->stream);
    return cells == writer->n_cells
               ? WEFT_OK
               : error_set(
                     error, WEFT_INVALID,
                     "the outputs differ in size from batch to batch, so they make no table: write a .jsonl file");
}

/* ---- A batch ---- */

static WeftStatus write_sample(RowWriter *writer, const Output *outputs, size_t n_outputs, size_t first,
                               size_t sample, WeftError *error) {
    WeftDataset *dataset = writer->prediction->dataset;
    json_auto_t *row = json_object();
    const char *name = NULL;
    if (dataset->name)
        TRY(dataset->name(dataset, first + sample, &name, error));
    bool is_whole = row && (!name || add_field(row, dataset->name_title, json_of_text(name)));
    for (size_t i = 0; is_whole && i < n_outputs; i++)
        is_whole =
            i == 0 && holds_classes(writer, &outputs[i])
                ? add_classes(writer, &outputs[i], sample, row)
                : add_values(writer, &outputs[i], i == 0 ? &writer->targets : &(Names){0}, sample, row);
    return is_whole ? write_row(writer, row, error) : error_no_memory(error, 0);
}

WeftStatus write_rows(RowWriter *writer, size_t first, size_t count, size_t fed, WeftError *error) {
    SCOPED_ARENA(scratch);
    const Prediction *p = writer->prediction;
    ARRAY(Output) outputs = {0};
    for (const char *name; (name = weft_program_output_name(p->program, outputs.count));) {
        WeftTensor *rows = ARENA_NEW(&scratch, WeftTensor, 1);
        if (!rows)
            return arena_error(&scratch, error);
        TRY(output_by_rows(p, outputs.count, fed, &scratch, rows, error));
        Output output = {.name = arena_valid_utf8(&scratch, name), .tensor = rows};
        size_t total = weft_tensor_elements(output.tensor);
        if (output.tensor->type != WEFT_STRING)
            output.numbers = numbers_in(&scratch, output.tensor, &total);
        output.width = total / fed;
        if (scratch.refused || !ARRAY_PUSH(&scratch, &outputs, output))
            return arena_error(&scratch, error);
        if (output.tensor->type == WEFT_FLOAT64 && !holds_classes(writer, &output))
            writer->digits = DOUBLE_DIGITS;
    }
    for (size_t sample = 0; sample < count; sample++)
        TRY(write_sample(writer, outputs.items, outputs.count, first, sample, error));
    return WEFT_OK;
}
