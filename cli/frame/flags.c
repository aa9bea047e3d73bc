#include "frame/flags.h"
#include "frame/overwrites.h"
#include "frame/spelling.h"
#include "job/words.h"
#include "replicas/ranks.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <popt.h>
#include <stdlib.h>
#include <weft/file.h>

enum { MOST_FLAGS = 200 };

static GivenFlags given;

const GivenFlags *given_flags(void) {
    return &given;
}

const char *flag_argument(const char *name) {
    for (size_t i = 0; i < given.arguments.count; i++)
        if (same_text(given.flags[i]->name, name))
            return given.arguments.items[i];
    return NULL;
}

bool flag_was_given(const char *name) {
    return flag_argument(name);
}

/* ---- Values. Each parser returns NULL, or else what it wanted. ---- */

static const char *parse_integer(FlagKind kind, const char *text, int64_t *out) {
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    bool is_whole = end != text && !*end && !errno;
    if (kind == FLAG_COUNT)
        return is_whole && *out >= 1 && *out <= INT32_MAX ? NULL : "a whole number from 1 to 2147483647";
    if (kind == FLAG_NATURAL)
        return is_whole && *out >= 0 ? NULL : "a whole number from 0";
    return is_whole ? NULL : "a whole number";
}

static const char *parse_number(const char *text, double *out) {
    char *end;
    *out = strtod(text, &end);
    return end != text && !*end && isfinite(*out) && *out >= 0 ? NULL : "a number that is not negative";
}

static const char *parse_size(const char *text, size_t *out) {
    static const char units[] = "KMGT";
    char *end;
    double size = strtod(text, &end);
    bool has_number = end != text;
    end += *end == ' ';
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        size = ldexp(size, 10 * (int)(unit - units + 1));
        end += end[1] == 'i' ? 2 : 1;
    }
    if (!has_number || (*end && !same_text(end, "B")) || !(size >= 0 && size < 0x1p62))
        return "a size such as 4096, 512M or 1.5G";
    *out = (size_t)size;
    return NULL;
}

static bool writes_file(const Flag *flag) {
    return flag->kind == FLAG_OUTPUT || flag->kind == FLAG_MODEL;
}

static WeftStatus set_flag(const Flag *flag, const char *text, WeftError *error) {
    const char *wanted = NULL;
    switch (flag->kind) {
    case FLAG_SWITCH:
        *(bool *)flag->value = true;
        break;
    case FLAG_TEXT:
    case FLAG_OUTPUT:
    case FLAG_MODEL:
        *(const char **)flag->value = text;
        wanted = *text ? NULL : "a value";
        break;
    case FLAG_LIST:
        texts_add(flag->value, "%s", text);
        break;
    case FLAG_NUMBER:
        wanted = parse_number(text, flag->value);
        break;
    case FLAG_SIZE:
        wanted = parse_size(text, flag->value);
        break;
    default:
        wanted = parse_integer(flag->kind, text, flag->value);
    }
    if (wanted)
        return error_set(error, WEFT_INVALID, "--%s takes %s, not '%s'", flag->name, wanted, text);
    bool may_be_folder =
        same_text(flag->name, "save") && (is_folder(text) || has_ending(text, "/")); /* the job knows */
    return writes_file(flag) && !may_be_folder && !is_follower() ? weft_file_check(text, error) : WEFT_OK;
}

/* ---- Repeats ---- */

/* Of a list such as --dim NAME=N, only a repeat of the name replaces a value. */
static bool would_replace(const Flag *flag, const char *earlier, const char *later) {
    if (flag->kind != FLAG_LIST)
        return !same_text(earlier, later);
    const char *equals = strchr(later, '=');
    return flag->placeholder && strchr(flag->placeholder, '=') && equals && !same_text(earlier, later) &&
           strncmp(earlier, later, (size_t)(equals - later) + 1) == 0;
}

static WeftStatus check_repeat(const Flag *flag, const char *text, WeftError *error) {
    for (size_t i = 0; i < given.arguments.count; i++)
        if (given.flags[i] == flag && would_replace(flag, given.arguments.items[i], text))
            return error_set(error, WEFT_INVALID,
                             "--%s is given twice, as '%s' and as '%s', but takes only one", flag->name,
                             given.arguments.items[i], text);
    return WEFT_OK;
}

/* ---- Help ---- */

char *flag_choices(const Flag *flag, const char *separator) {
    AUTO_TEXTS choices = {0};
    while (flag->choice && flag->choice(choices.count))
        texts_add(&choices, "%s", flag->choice(choices.count));
    return texts_join(&choices, separator);
}

char *flag_help(const Flag *flag) {
    AUTO_FREE char *choices = flag_choices(flag, ", ");
    return format_text("%s%s%s", flag->help, *choices ? ": " : "", choices);
}

/* ---- popt's tables ---- */

typedef struct {
    struct poptOption groups[MOST_GROUPS + 3];
    struct poptOption options[MOST_FLAGS]; /* each group's, with an empty one after them */
    const Flag *flags[MOST_FLAGS];         /* beside `options` */
    int n_groups, n_options;
    Texts *helps; /* keeps what `options` point to */
} Tables;

static void add_group(Tables *tables, const char *title, const Flag *flags) {
    if (!flags)
        return;
    tables->groups[tables->n_groups++] = (struct poptOption){
        .argInfo = POPT_ARG_INCLUDE_TABLE, .arg = &tables->options[tables->n_options], .descrip = title};
    for (const Flag *flag = flags; flag->name; flag++) {
        int at = tables->n_options++;
        tables->flags[at] = flag;
        unsigned takes = flag->kind == FLAG_SWITCH ? POPT_ARG_NONE : POPT_ARG_STRING;
        AUTO_FREE char *help = flag_help(flag);
        texts_add(tables->helps, "%s", help);
        tables->options[at] = (struct poptOption){
            .longName = flag->name,
            .shortName = flag->letter,
            .argInfo = takes,
            .val = at + 1,
            .descrip = tables->helps->items[tables->helps->count - 1],
            .argDescrip = flag->placeholder,
        };
    }
    tables->n_options++;
}

static WeftStatus refuse_flag(poptContext context, const Tables *tables, int fault, WeftError *error) {
    const char *typed = poptBadOption(context, POPT_BADOPTION_NOALIAS);
    AUTO_FREE char *word = format_text("%.*s", (int)strcspn(typed, "="), typed);
    AUTO_TEXTS known = {0};
    for (int i = 0; fault == POPT_ERROR_BADOPT && i < tables->n_options; i++)
        if (tables->flags[i])
            texts_add(&known, "--%s", tables->flags[i]->name);
    AUTO_FREE char *hint = spelling_hint(word, &known);
    return error_set(error, WEFT_INVALID, "%s: %s%s (see `%s --help`)", typed, poptStrerror(fault), hint,
                     poptGetInvocationName(context));
}

static WeftStatus read_arguments(poptContext context, const Tables *tables, Texts *operands,
                                 WeftError *error) {
    int found;
    while ((found = poptGetNextOpt(context)) > 0) {
        const Flag *flag = tables->flags[found - 1];
        AUTO_FREE char *argument = poptGetOptArg(context);
        TRY(check_repeat(flag, argument ? argument : "", error));
        size_t at = given.arguments.count;
        given.flags = reallocate(given.flags, at + 1, sizeof(const Flag *));
        given.flags[at] = flag;
        texts_add(&given.arguments, "%s", argument ? argument : "");
        TRY(set_flag(flag, given.arguments.items[at], error));
    }
    if (found < -1)
        return refuse_flag(context, tables, found, error);
    for (const char *operand; (operand = poptGetArg(context));)
        texts_add(operands, "%s", operand);
    return check_overwrites(operands, error);
}

static void print_help(poptContext context, const Command *command) {
    AUTO_FREE char *usage = format_text("%s [FLAG...]", command->operands);
    printf("%s\n\n", command->summary);
    poptSetOtherOptionHelp(context, usage);
    poptPrintHelp(context, stdout, 0);
    if (command->examples)
        printf("\nExamples:\n%s%s", command->examples, has_ending(command->examples, "\n") ? "" : "\n");
}

WeftStatus parse_flags(const Command *command, int argc, char **argv, Texts *operands, bool *helped,
                       WeftError *error) {
    static bool wants_help;
    static const Flag help[] = {{"help", FLAG_SWITCH, &wants_help, NULL, "show this help", 'h'}, {0}};
    AUTO_TEXTS helps = {0};
    Tables tables = {.helps = &helps};
    add_group(&tables, "Flags:", command->flags);
    AUTO_TEXTS titles = {0};
    for (size_t i = 0; i < MOST_GROUPS && command->groups[i]; i++) {
        const char *title = command->groups[i]->title ? command->groups[i]->title : "More";
        texts_add(&titles, "%s%s", title, has_ending(title, ":") ? "" : ":");
        add_group(&tables, titles.items[i], command->groups[i]->flags);
    }
    add_group(&tables, "Help:", help);

    AUTO_FREE char *invocation = format_text("weft %s", command->name);
    AUTO_FREE const char **words = allocate((size_t)argc + 1, sizeof *words);
    for (int i = 0; i < argc; i++)
        words[i] = i ? argv[i] : invocation;
    /* With either, popt would take whatever follows a file for more files. */
    unsetenv("POSIXLY_CORRECT");
    unsetenv("POSIX_ME_HARDER");
    poptContext context = poptGetContext(NULL, argc, words, tables.groups, 0);
    if (!context)
        return error_set(error, WEFT_NO_MEMORY, "out of memory");
    WeftStatus status = read_arguments(context, &tables, operands, error);
    *helped = wants_help;
    if (status == WEFT_OK && wants_help)
        print_help(context, command);
    poptFreeContext(context);
    return status;
}
