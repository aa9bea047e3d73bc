#include "model/phrase.h"

#include <glib.h>

/* Three significant digits, in the largest of `prefixes` that fits. */
static Phrase scaled(double number, double base, const char *const prefixes[], const char *unit) {
    int power = 0;
    for (; number >= 999.5 && prefixes[power + 1]; power++)
        number /= base;
    Phrase phrase;
    g_snprintf(phrase.text, sizeof phrase.text, number < 999.5 ? "%.3g %s%s" : "%.0f %s%s", number,
               prefixes[power], unit);
    g_strchomp(phrase.text);
    return phrase;
}

Phrase phrase_duration(double ns) {
    return scaled(ns, 1000, (const char *[]){"n", "µ", "m", "", NULL}, "s");
}

Phrase phrase_wait(double ns) {
    double seconds = ns / 1e9;
    Phrase phrase;
    if (seconds < 100)
        g_snprintf(phrase.text, sizeof phrase.text, "%.0f s", MAX(seconds, 1));
    else if (seconds < 6000)
        g_snprintf(phrase.text, sizeof phrase.text, "%.0f min", seconds / 60);
    else if (seconds < 48 * 3600)
        g_snprintf(phrase.text, sizeof phrase.text, "%.1f h", seconds / 3600);
    else
        g_snprintf(phrase.text, sizeof phrase.text, "%.0f days", seconds / (24 * 3600));
    return phrase;
}

Phrase phrase_bytes(double bytes) {
    return scaled(bytes, 1024, (const char *[]){"", "Ki", "Mi", "Gi", "Ti", NULL}, "B");
}

Phrase phrase_amount(double amount, const char *unit) {
    return scaled(amount, 1000, (const char *[]){"", "k", "M", "G", "T", NULL}, unit);
}

Phrase phrase_count(uint64_t count, const char *things) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%" G_GUINT64_FORMAT, count);
    for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
        g_string_insert_c(text, at, ',');
    g_string_append_printf(text, " %s", things);
    g_string_truncate(text, text->len - (count == 1 || !*things));
    Phrase phrase;
    g_strlcpy(phrase.text, text->str, sizeof phrase.text);
    return phrase;
}
