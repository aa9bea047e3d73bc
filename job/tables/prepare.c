/* Settling what a model takes from tables: its columns, and from one pass over the rows its classes and
 * scaling. */
#include "job/data/metadata.h"
#include "job/data/samples.h"
#include "job/tables/classes.h"
#include "job/tables/texts.h"
#include <inttypes.h>
#include <math.h>

enum { USUAL_MAX_TOKENS = 512, MOST_CLASSES = 1 << 20, SPARE_LABELS = 100 };

/* ---- Columns ---- */

static Names names_of(WeftColumns columns) {
    return (Names){.items = (const char **)columns.names, .count = columns.count};
}

static WeftStatus apply_options(const WeftTableOptions *options, WeftPurpose purpose, Layout *layout,
                                WeftError *error) {
    if (options->texts.count > 2)
        return error_set(error, WEFT_INVALID, "a sample has one text column, or two that make a pair");
    if (options->features.count) {
        bool is_same = options->features.count == layout->features.count;
        for (size_t i = 0; purpose == WEFT_FOR_TRAINING && is_same && i < layout->features.count; i++)
            is_same = same_text(options->features.names[i], layout->features.items[i]);
        /* Outside training, other names are those that this file has for the same columns. */
        if (!is_same && layout->mean)
            return error_set(
                error, WEFT_INVALID,
                "the model has learned from the scaled columns %s; `weft edit --metadata weft.table=` forgets them",
                names_label(layout->features.items, layout->features.count).text);
        layout->features = names_of(options->features);
    }
    if (options->targets.count)
        layout->targets = names_of(options->targets);
    if (options->texts.count)
        layout->texts = names_of(options->texts);
    if (options->max_tokens)
        layout->max_tokens = options->max_tokens;
    if (!layout->texts.count && (options->tokenizer || options->max_tokens))
        return error_set(error, WEFT_INVALID, "--tokenizer and --max-tokens need --text-column");
    return WEFT_OK;
}

static WeftStatus settle_pairs(const WeftData *data, Layout *layout, WeftError *error) {
    bool has_pairs = weft_loss_kind(data->loss) == WEFT_LOSS_OF_PAIRS;
    if (has_pairs && layout->texts.count != 2)
        return error_set(error, WEFT_INVALID, "%s compares two texts of a row: name each with --text-column",
                         data->loss);
    if (!has_pairs && layout->has_texts_apart && !data->table.texts.count)
        return error_set(error, WEFT_INVALID,
                         "the model has learned from the texts %s one at a time: name one with --text-column",
                         names_label(layout->texts.items, layout->texts.count).text);
    layout->has_texts_apart = has_pairs;
    return WEFT_OK;
}

static WeftStatus mark_columns(const Table *table, Names names, bool is_taken[], WeftError *error) {
    size_t column;
    EACH (name, names) {
        TRY(find_column(table, *name, &column, error));
        is_taken[column] = true;
    }
    return WEFT_OK;
}

/* The input that takes the features, if any does. Marks the columns that others take. */
static WeftStatus find_feature_port(const WeftModel *model, const Layout *layout, const Table *table,
                                    bool is_taken[], const WeftPort **out, WeftError *error) {
    const WeftPort *port, *tokens = NULL;
    *out = NULL;
    for (size_t i = 0; (port = weft_model_input(model, i)); i++) {
        Feeding feeding = feeding_of(model, port, layout, table);
        if (feeding == FED_BY_NAME)
            TRY(mark_columns(table, names_of((WeftColumns){&port->name, 1}), is_taken, error));
        if (feeding == FED_BY_FEATURES && *out)
            return error_set(
                error, WEFT_INVALID,
                "the columns of %s can feed one input, but the model has '%s' and '%s'. Any other needs a "
                "column of its own name, and tokens need --text-column",
                table->path, (*out)->name, port->name);
        if (feeding == FED_BY_TOKENS && tokens)
            return error_set(error, WEFT_UNSUPPORTED,
                             "a text can feed one input, but the model has '%s' and '%s'", tokens->name,
                             port->name);
        if (feeding == FED_BY_TOKENS && !strstr(weft_type_name(port->type), "int"))
            return error_set(error, WEFT_INVALID, "a text becomes token ids, but input '%s' is %s",
                             port->name, port_label(port).text);
        *out = feeding == FED_BY_FEATURES ? port : *out;
        tokens = feeding == FED_BY_TOKENS ? port : tokens;
    }
    if (layout->texts.count && !tokens)
        return error_set(error, WEFT_INVALID,
                         "a text needs an input such as input_ids, and the model has none");
    return WEFT_OK;
}

static WeftStatus choose_features(const WeftModel *model, const WeftTableOptions *options, const Table *table,
                                  Layout *layout, Arena *arena, WeftError *error) {
    bool *is_taken = ARENA_NEW(arena, bool, table->header.count);
    if (!is_taken)
        return arena_error(arena, error);
    const WeftPort *port;
    TRY(find_feature_port(model, layout, table, is_taken, &port, error));
    if (!port)
        return layout->features.count || options->standardizes
                   ? error_set(error, WEFT_INVALID, "the model has no input left for columns of numbers")
                   : WEFT_OK;
    EACH (feature, layout->features) {
        EACH (target, layout->targets)
            if (strcasecmp(*feature, *target) == 0)
                return error_set(error, WEFT_INVALID,
                                 "the column '%s' cannot be both a feature and the target", *target);
        for (size_t i = 0; i < options->ignored.count; i++)
            if (strcasecmp(*feature, options->ignored.names[i]) == 0)
                return error_set(error, WEFT_INVALID, "the column '%s' cannot be ignored: the model takes it",
                                 *feature);
    }
    if (!layout->features.count) {
        TRY(mark_columns(table, layout->targets, is_taken, error));
        TRY(mark_columns(table, layout->texts, is_taken, error));
        TRY(mark_columns(table, names_of(options->ignored), is_taken, error));
        TRY(mark_columns(table, names_of((WeftColumns){&options->id, options->id != NULL}), is_taken, error));
        for (size_t i = 0; i < table->header.count; i++)
            if (!is_taken[i] && *table->header.items[i] &&
                !names_add(arena, &layout->features, "%s", table->header.items[i]))
                return arena_error(arena, error);
    }
    int64_t wanted = row_elements(port), count = (int64_t)layout->features.count;
    if (count && (wanted < 0 || wanted == count))
        return WEFT_OK;
    return error_set(error, WEFT_INVALID,
                     "input '%s' is %s, but %s has %" PRId64
                     " column%s for it: %s. Name them with --column, or the "
                     "others with --target-column, --text-column and --ignore-column",
                     port->name, port_label(port).text, table->path, count, count == 1 ? "" : "s",
                     names_label(layout->features.items, layout->features.count).text);
}

static WeftStatus settle_texts(const WeftModel *model, const WeftTableOptions *options, const Table *table,
                               Layout *layout, Arena *arena, WeftError *error) {
    __attribute__((cleanup(text_coder_close))) TextCoder coder;
    TRY(text_coder_open(model, options, layout, &coder, error));
    if (!(layout->vocabulary = arena_text(arena, coder.vocabulary)))
        return arena_error(arena, error);
    const WeftPort *port = weft_model_input(model, 0);
    for (size_t i = 1; feeding_of(model, port, layout, table) != FED_BY_TOKENS; i++)
        port = weft_model_input(model, i);
    size_t declared = (size_t)MAX(row_elements(port), 0);
    if (declared && layout->max_tokens > declared)
        return error_set(error, WEFT_INVALID, "input '%s' is %s, so it cannot take %zu tokens", port->name,
                         port_label(port).text, layout->max_tokens);
    if (!layout->max_tokens)
        layout->max_tokens = declared                ? declared
                             : coder.info.max_length ? coder.info.max_length
                                                     : USUAL_MAX_TOKENS;
    return WEFT_OK;
}

/* ---- The pass over the rows ---- */

typedef struct {
    bool finds_classes, finds_scaling;
    int64_t scores;
    bool may_be_shares; /* one score under bce: a label may be a probability */
    Census census;
    double *mean, *squares; /* Welford's sums */
    size_t rows, scaled_rows;
    double holdout;
    size_t all_rows; /* from an earlier pass, if some are held out */
} Survey;

static bool is_share(NumberReader *numbers, const Table *table, size_t column) {
    double value;
    return strpbrk(table_cell(table, column), "0123456789") &&
           read_number(numbers, table, column, &value, NULL) == WEFT_OK && value > 0 && value < 1;
}

static WeftStatus survey_rows(Survey *s, Table *table, const Layout *layout, char decimal, Arena *arena,
                              WeftError *error) {
    SCOPED_NUMBERS(numbers);
    size_t *features, *targets;
    TRY(numbers_open(decimal, &numbers, error));
    TRY(find_columns(table, &layout->features, arena, &features, error));
    TRY(find_columns(table, &layout->targets, arena, &targets, error));
    size_t most = s->scores < 0 ? MOST_CLASSES : (size_t)s->scores + SPARE_LABELS;
    for (;;) {
        TRY(table_next(table, error));
        if (!table->has_row)
            return WEFT_OK;
        bool counts = s->finds_scaling && !is_held_out(s->rows, s->all_rows, s->holdout);
        s->rows++;
        s->scaled_rows += counts;
        for (size_t i = 0; counts && i < layout->features.count; i++) {
            double value;
            TRY(read_number(&numbers, table, features[i], &value, error));
            double step = value - s->mean[i];
            s->mean[i] += step / (double)s->scaled_rows;
            s->squares[i] += step * (value - s->mean[i]);
        }
        if (s->finds_classes && !(s->may_be_shares && is_share(&numbers, table, targets[0])))
            TRY(census_add(&s->census, table, targets[0], most, arena, error));
    }
}

/* As scikit-learn's StandardScaler: the deviation of these very rows, and 1 for a column that never changes.
 */
static WeftStatus finish_scaling(const Survey *s, Layout *layout, WeftError *error) {
    layout->mean = s->mean;
    layout->deviation = s->squares;
    for (size_t i = 0; i < layout->features.count; i++) {
        if (!isfinite(s->squares[i]))
            return error_set(error, WEFT_INVALID, "the numbers in column '%s' are too large to scale",
                             layout->features.items[i]);
        layout->deviation[i] = s->squares[i] > 0 ? sqrt(s->squares[i] / (double)s->scaled_rows) : 1;
    }
    return WEFT_OK;
}

static WeftStatus survey_files(Survey *s, const WeftData *data, const WeftModel *model, Layout *layout,
                               Arena *arena, WeftError *error) {
    for (size_t i = 0; i < data->n_inputs; i++) {
        SCOPED_TABLE(table);
        TRY(open_for_layout(data->inputs[i], model, layout, &data->table, &table, error));
        TRY(survey_rows(s, &table, layout, data->table.decimal, arena, error));
    }
    return WEFT_OK;
}

static WeftStatus survey(const WeftData *data, WeftPurpose purpose, WeftModel **model, Layout *layout,
                         Arena *arena, WeftError *error) {
    Survey s = {
        .finds_classes = purpose != WEFT_FOR_RUNNING && has_labels(data, layout) && !has_classes(*model),
        .finds_scaling = data->table.standardizes && !layout->mean,
        .mean = ARENA_NEW(arena, double, layout->features.count),
        .squares = ARENA_NEW(arena, double, layout->features.count),
    };
    if (!s.mean || !s.squares)
        return arena_error(arena, error);
    if (s.finds_scaling && purpose != WEFT_FOR_TRAINING)
        return error_set(error, WEFT_INVALID,
                         "only training can standardize: the model was trained without it");
    if (!s.finds_classes && !s.finds_scaling)
        return WEFT_OK;
    s.scores = count_scores(*model, data->prediction);
    s.may_be_shares = s.scores == 1 && weft_loss_kind(data->loss) == WEFT_LOSS_OF_FLAGS;
    if (s.finds_classes && s.scores == 1 && !s.may_be_shares)
        return error_set(
            error, WEFT_INVALID,
            "the model gives one number for a sample: name its loss with --loss, which is bce for two "
            "classes, and else mse, l1 or huber");
    if (s.finds_scaling && data->table.holdout > 0) { /* which rows are held out depends on their number */
        Survey counting = {0};
        TRY(survey_files(&counting, data, *model, layout, arena, error));
        s.all_rows = counting.rows;
        s.holdout = data->table.holdout;
    }
    TRY(survey_files(&s, data, *model, layout, arena, error));
    if (s.finds_scaling)
        TRY(finish_scaling(&s, layout, error));
    if (!s.finds_classes)
        return WEFT_OK;
    Names classes;
    TRY(census_classes(&s.census, s.scores, arena, &classes, error));
    WeftStatus status = store_classes(&classes, data, model, error);
    const Tally *rarest = rarest_label(&s.census);
    if (status == WEFT_INVALID && rarest && (int64_t)classes.count > s.scores && data->n_inputs == 1)
        error_append(error, status, "The rarest is '%s', on %zu of the rows and first on line %zu",
                     name_label(rarest->name).text, rarest->rows, rarest->first_line);
    return error_context(error, status, "%s, column '%s'", data->inputs[0],
                         name_label(layout->targets.items[0]).text);
}

WeftStatus prepare_tables(const WeftData *data, WeftPurpose purpose, WeftModel **model, WeftNotes notes,
                          WeftError *error) {
    for (size_t i = 0; i < data->n_inputs; i++)
        if (!is_table_name(data->inputs[i]))
            return error_set(error, WEFT_INVALID, "%s is no table, so it does not go with one",
                             data->inputs[i]);
    SCOPED_ARENA(scratch);
    SCOPED_TABLE(table);
    Layout layout;
    TRY(load_layout(*model, &scratch, &layout, error));
    TRY(apply_options(&data->table, purpose, &layout, error));
    TRY(settle_pairs(data, &layout, error));
    TRY(open_for_layout(data->inputs[0], *model, &layout, &data->table, &table, error));
    bool was_chosen = layout.features.count;
    TRY(choose_features(*model, &data->table, &table, &layout, &scratch, error));
    if (!was_chosen && layout.features.count)
        notes_say(notes, "the model takes the columns %s",
                  names_label(layout.features.items, layout.features.count).text);
    if (layout.texts.count)
        TRY(settle_texts(*model, &data->table, &table, &layout, &scratch, error));
    TRY(survey(data, purpose, model, &layout, &scratch, error));

    /* A column for each class, of zeros and ones or of probabilities. */
    if (purpose != WEFT_FOR_RUNNING && layout.targets.count > 1 && !has_classes(*model) &&
        (weft_loss_kind(data->loss) == WEFT_LOSS_OF_FLAGS ||
         weft_loss_kind(data->loss) == WEFT_LOSS_OF_CLASSES))
        TRY(store_classes(&layout.targets, data, model, error));
    return store_layout(&layout, model, error);
}
