#include "frame/spelling.h"

/* The fewest letters to add, drop, change or swap; or more than `most`. */
static int count_edits(const char *a, const char *b, int most) {
    while (*a && *a == *b) {
        a++;
        b++;
    }
    if (!*a || !*b)
        return (int)strnlen(*a ? a : b, (size_t)most + 1);
    if (most == 0)
        return 1;
    int added = count_edits(a + 1, b, most - 1), dropped = count_edits(a, b + 1, most - 1);
    int step = a[0] == b[1] && a[1] == b[0] ? 2 : 1, changed = count_edits(a + step, b + step, most - 1);
    return 1 + MIN(MIN(added, dropped), changed);
}

static bool begins(const char *text, const char *start) {
    return strlen(start) > 3 && strncmp(text, start, strlen(start)) == 0;
}

char *spelling_hint(const char *typed, const Texts *known) {
    int most = strlen(typed) > 6 ? 2 : 1;
    const char *nearest = NULL;
    for (size_t i = 0; i < known->count; i++) {
        const char *word = known->items[i];
        int edits = count_edits(typed, word, most);
        if (edits <= most || (!nearest && (begins(word, typed) || begins(typed, word))))
            nearest = word;
        if (edits <= most)
            most = MAX(edits - 1, 0);
    }
    return nearest ? format_text("; did you mean %s?", nearest) : format_text("%s", "");
}
