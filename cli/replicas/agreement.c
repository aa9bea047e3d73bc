/* Ranks compare their command lines before they train together. */
#include "replicas/ranks.h"

/* These concern one machine, or name files whose contents are compared instead. */
static bool may_differ(const char *flag) {
    static const char *const names[] = {"threads",     "isa",       "input",  "target", "eval-input",
                                        "eval-target", "spill-dir", "log",    "json",   "memory-limit",
                                        "trace",       "profile",   "record", "serve",  "wait"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (same_text(flag, names[i]))
            return true;
    return false;
}

static char *flag_setting(const Flag *flag) {
    switch (flag->kind) {
    case FLAG_SWITCH:
    case FLAG_OUTPUT:
    case FLAG_MODEL:
        return format_text("%s", flag_was_given(flag->name) ? "given" : "not given");
    case FLAG_TEXT:
        return format_text("%s", *(const char **)flag->value ? *(const char **)flag->value : "not given");
    case FLAG_LIST:
        return texts_join(flag->value, ", ");
    case FLAG_NUMBER:
        return flag_was_given(flag->name) ? format_text("%.15g", *(double *)flag->value)
                                          : format_text("not given");
    case FLAG_SIZE:
        return format_text("%zu", *(size_t *)flag->value);
    case FLAG_COUNT:
    case FLAG_NATURAL:
    case FLAG_INTEGER:
        break;
    }
    return format_text("%lld", (long long)*(int64_t *)flag->value);
}

static void describe_flags(const Flag *flags, Texts *lines) {
    for (const Flag *flag = flags; flag && flag->name; flag++) {
        AUTO_FREE char *setting = flag_setting(flag);
        if (!may_differ(flag->name))
            texts_add(lines, "--%s %s", flag->name, setting);
    }
}

char *describe_command(void) {
    const Command *command = current_command();
    AUTO_TEXTS lines = {0};
    describe_flags(command->flags, &lines);
    for (size_t i = 0; i < COUNT(command->groups) && command->groups[i]; i++)
        describe_flags(command->groups[i]->flags, &lines);
    return texts_join(&lines, "\n");
}
