/* Names and numbers, made fit for a box. */
#include "base/utf8.h"
#include "drawing.h"

static void append(Phrase *phrase, const char *first, const char *end) {
    char *to = phrase->text + strlen(phrase->text);
    for (const char *c = first; c < end; c++) {
        /* XML has no way to write these, nor U+FFFE and U+FFFF. */
        if (starts_with(c, "\xef\xbf\xbe") || starts_with(c, "\xef\xbf\xbf"))
            *to++ = '?', c += 2;
        else if (*c == '\n' || *c == '\t')
            to += sprintf(to, "\\%c", *c == '\n' ? 'n' : 't');
        else if ((unsigned char)*c < ' ' || *c == 0x7f)
            to += sprintf(to, "\\x%02x", *c);
        else
            *to++ = *c;
    }
    *to = '\0';
}

Phrase shorten(const char *text, int most) {
    Phrase phrase = {0};
    const char *end = text + strlen(text), *head = text, *tail = end;
    int characters = 0;
    for (const char *c = text; *c; c++)
        characters += !utf8_continues(*c);
    if (characters <= most && end - text <= 4 * most) {
        append(&phrase, text, end);
        return phrase;
    }
    for (int taken = 0; taken < most / 2; taken++)
        for (int bytes = 0; bytes == 0 || (bytes < 4 && utf8_continues(*head)); bytes++)
            head++;
    for (int taken = 0; taken < (most - 1) / 2; taken++)
        for (int bytes = 0; bytes == 0 || (bytes < 4 && utf8_continues(*tail)); bytes++)
            tail--;
    append(&phrase, text, head);
    memcpy(phrase.text + strlen(phrase.text), "…", sizeof "…");
    append(&phrase, tail, end);
    return phrase;
}

static Phrase scaled(double amount, double base, const char *const units[4]) {
    int unit = 0;
    for (; unit < 3 && amount >= 999.5; unit++)
        amount /= base;
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.3g%s", amount, units[unit]);
    return phrase;
}

Phrase duration_phrase(double ns) {
    return scaled(ns, 1000, (const char *[]){" ns", " µs", " ms", " s"});
}

Phrase bytes_phrase(double bytes) {
    return scaled(bytes, 1024, (const char *[]){" B", " KiB", " MiB", " GiB"});
}

Phrase count_phrase(double count) {
    return scaled(count, 1000, (const char *[]){"", "k", "M", "G"});
}

WeftLine make_line(const Drawing *d, TextStyle style, const char *format, ...) {
    static const float sizes[] = {
        [TEXT_TITLE] = 16, [TEXT_HEADING] = 12, [TEXT_PLAIN] = 10, [TEXT_FAINT] = 10, [TEXT_NOTE] = 10};
    const Theme *theme = theme_of(d->style.is_dark);
    WeftLine line = {.size = sizes[style],
                     .is_bold = style != TEXT_PLAIN && style != TEXT_FAINT,
                     .colour = style == TEXT_FAINT ? theme->faint_text : theme->text,
                     .value = -1,
                     .link = -1};
    va_list args;
    va_start(args, format);
    char whole[4 * WEFT_LINE_BYTES];
    size_t length = (size_t)vsnprintf(whole, sizeof whole, format, args);
    va_end(args);
    for (length = MIN(length, sizeof line.text - 1); utf8_continues(whole[length]);)
        length--;
    memcpy(line.text, whole, length);
    return line;
}
