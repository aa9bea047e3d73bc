#include "tables/flags.h"

#include "job/data/kinds.h"
#include "job/tables/reader.h"

static Texts features, ignored, targets, texts;
static const char *id, *tokenizer, *decimal;
static int64_t max_tokens;
static bool standardizes, is_unquoted;

bool has_table_input(const Session *session) {
    for (size_t i = 0; i < session->inputs.count; i++)
        if (is_table_name(session->inputs.items[i]))
            return true;
    return false;
}

static WeftColumns columns_of(const Texts *names) {
    return (WeftColumns){texts_of(names), names->count};
}

static WeftStatus configure(Session *session, WeftError *error) {
    const char *given = standardizes ? "standardize" : NULL;
    WeftData data = session_data(session, &session->inputs);
    bool has_text = same_text(data.loss, WEFT_NEXT_TOKEN) || is_for_language(&data);
    for (const Flag *flag = table_flags.flags; flag->name; flag++)
        given = flag_was_given(flag->name) && !(has_text && flag->value == &tokenizer) ? flag->name : given;
    if (given && !has_table_input(session))
        return error_set(error, WEFT_INVALID,
                         "--%s is for tables, but no --input ends in .csv, .tsv or .jsonl", given);
    if (decimal && !same_text(decimal, "point") && !same_text(decimal, "comma"))
        return error_set(error, WEFT_INVALID, "--decimal takes point or comma, not '%s'", decimal);
    session->data.table = (WeftTableOptions){
        .features = columns_of(&features),
        .ignored = columns_of(&ignored),
        .targets = columns_of(&targets),
        .texts = columns_of(&texts),
        .id = id,
        .standardizes = standardizes,
        .tokenizer = tokenizer,
        .max_tokens = (size_t)max_tokens,
        .decimal = (char)(!decimal                      ? 0
                          : same_text(decimal, "point") ? '.'
                                                        : ','),
        .is_unquoted = is_unquoted,
    };
    return WEFT_OK;
}

const FlagGroup table_flags = {
    "Tables (by default as the model remembers them)",
    (const Flag[]){
        {"target-column", FLAG_LIST, &targets, "NAME", "the classes or numbers to learn; repeatable"},
        {"column", FLAG_LIST, &features, "NAME",
         "the next number that the model takes (default: all others); repeatable"},
        {"ignore-column", FLAG_LIST, &ignored, "NAME", "leave it out of that default; repeatable"},
        {"id-column", FLAG_TEXT, &id, "NAME", "leave it out too, and copy it into the predictions"},
        {"text-column", FLAG_LIST, &texts, "NAME",
         "its tokens feed input_ids and the like; twice for a pair"},
        {"tokenizer", FLAG_TEXT, &tokenizer, "FILE", "a tokenizer.json (default: the one beside the model)"},
        {"max-tokens", FLAG_COUNT, &max_tokens, "N",
         "cut longer texts (default: as the tokenizer says, or 512)"},
        {"decimal", FLAG_TEXT, &decimal, "point|comma",
         "the decimal mark; the other may then part thousands"},
        {"unquoted", FLAG_SWITCH, &is_unquoted, NULL, "quotation marks in the file are text like any other"},
        {0},
    },
    .configure = configure,
};

const FlagGroup scaling_flags = {
    "Training on tables",
    (const Flag[]){
        {"standardize", FLAG_SWITCH, &standardizes, NULL,
         "scale each column to a mean of 0 and a deviation of 1"},
        {0},
    },
};
