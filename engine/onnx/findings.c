#include "onnx/findings.h"

#include "base/utf8.h"
#include <stdio.h>

static const struct {
    const char *heading, *separator;
    WeftStatus status;
} kinds[FOUND_KINDS] = {
    [FOUND_EXTERNAL_DATA] = {"external data", "; ", WEFT_IO},
    [FOUND_TENSOR] = {"bad tensors", "; ", WEFT_INVALID},
    [FOUND_UNDEFINED] = {"undefined values", ", ", WEFT_INVALID},
    [FOUND_DUPLICATE] = {"values that are defined twice", ", ", WEFT_INVALID},
    [FOUND_CYCLE] = {"nodes that cannot be ordered", "; ", WEFT_INVALID},
    [FOUND_RECURSION] = {"recursive functions", ", ", WEFT_INVALID},
    [FOUND_UNKNOWN_OPERATOR] = {"unknown operators", ", ", WEFT_UNSUPPORTED},
    [FOUND_SIGNATURE] = {"nodes that do not fit their operator", "; ", WEFT_INVALID},
    [FOUND_INPUT_TYPE] = {"unsupported inputs", "; ", WEFT_UNSUPPORTED},
};

enum { LINE_OVERHEAD = 70 }; /* a heading, and "and 123 more" */

bool findings_add(Findings *findings, FindingKind kind, const char *key, const char *format, ...) {
    WeftError text;
    va_list args;
    va_start(args, format);
    error_vset(&text, WEFT_INVALID, format, args);
    va_end(args);
    Hash hash = hash_text((Hash){kind}, key ? key : text.message);
    if (map_find(&findings->seen, hash))
        return true;
    const char *copy = arena_text(findings->arena, text.message);
    return copy && map_store(findings->arena, &findings->seen, hash, copy) &&
           ARRAY_PUSH(findings->arena, &findings->texts[kind], copy);
}

/* Lists findings while they fit in `room` bytes. The first is always there, if need be in part. */
static void report_kind(const Findings *findings, FindingKind kind, size_t room, WeftError *error) {
    const char **texts = findings->texts[kind].items;
    size_t count = findings->texts[kind].count, listed = 1, used = MIN(strlen(texts[0]), room);
    while (utf8_continues(texts[0][used]) && used > 0)
        used--;
    char line[sizeof error->message];
    used = (size_t)sprintf(line, "%.*s%s", (int)used, texts[0], texts[0][used] ? "..." : "");
    for (; listed < count && used + 2 + strlen(texts[listed]) <= room; listed++)
        used += (size_t)sprintf(line + used, "%s%s", kinds[kind].separator, texts[listed]);
    if (listed < count)
        sprintf(line + used, "%sand %zu more", kinds[kind].separator, count - listed);
    error_append(error, kinds[kind].status, "%s: %s", kinds[kind].heading, line);
}

void findings_report(const Findings *findings, WeftError *error) {
    size_t n_kinds = 0;
    for (int kind = 0; kind < FOUND_KINDS; kind++)
        n_kinds += findings->texts[kind].count > 0;
    size_t usable = sizeof error->message - 250; /* callers put a path in front */
    for (int kind = 0; kind < FOUND_KINDS; kind++)
        if (findings->texts[kind].count)
            report_kind(findings, kind, (usable - strlen(error->message)) / n_kinds-- - LINE_OVERHEAD, error);
}
