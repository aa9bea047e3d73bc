#include "judge/checks.h"

#include "frame/junit.h"
#include <stdarg.h>

static const char *junit;

const FlagGroup junit_flags = {
    "For CI",
    (const Flag[]){{"junit", FLAG_OUTPUT, &junit, "FILE.xml", "write each check as a JUnit test case"}, {0}},
};

void add_check(json_t *result, const char *name, bool has_passed, const char *format, ...) {
    char finding[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(finding, sizeof finding, format, args);
    va_end(args);
    if (!json_object_get(result, "checks"))
        json_object_set_new(result, "checks", json_array());
    json_array_append_new(json_object_get(result, "checks"),
                          json_pack("{so sb so}", "check", json_text(name), "passed", has_passed, "finding",
                                    json_text(finding)));
}

WeftStatus conclude_checks(json_t *result, WeftError *error) {
    json_t *checks = json_object_get(result, "checks");
    size_t count = json_array_size(checks);
    AUTO_FREE Verdict *verdicts = allocate(count, sizeof *verdicts);
    AUTO_TEXTS failures = {0};
    for (size_t i = 0; i < count; i++) {
        json_t *check = json_array_get(checks, i);
        verdicts[i].name = json_string_value(json_object_get(check, "check"));
        if (json_is_true(json_object_get(check, "passed")))
            continue;
        verdicts[i].failure = json_string_value(json_object_get(check, "finding"));
        texts_add(&failures, "%s: %s", verdicts[i].name, verdicts[i].failure);
    }
    json_object_set_new(result, "passed", json_boolean(failures.count == 0));
    AUTO_FREE char *suite = format_text("weft %s", current_command()->name),
                   *list = texts_join(&failures, "; ");
    if (junit)
        TRY(junit_write(junit, suite, verdicts, count, error));
    return failures.count ? error_set(error, WEFT_CHECK_FAILED, "%s", list) : WEFT_OK;
}

WeftStatus check_fraction(const char *flag, double value, WeftError *error) {
    return value <= 1
               ? WEFT_OK
               : error_set(error, WEFT_INVALID, "--%s takes a fraction from 0 to 1, not %g", flag, value);
}
