#include "inspect/html.h"
#include "base/utf8.h"

#include <stdarg.h>

enum { LONGEST_TEXT = 2000, LONGEST_LIST = 200 };

void html_text(FILE *page, const char *text) {
    json_t *mended = json_text(text);
    const char *start = json_string_value(mended), *c = start;
    for (; *c && (c - start < LONGEST_TEXT || utf8_continues(*c)); c++)
        if (strchr("&<>\"'", *c))
            fprintf(page, "&#%d;", *c);
        else
            fprintf(page, (unsigned char)*c < ' ' && *c != '\n' ? "\\x%02x" : "%c", *c);
    fputs(*c ? "…" : "", page);
    json_decref(mended);
}

void html_open_section(FILE *page, const char *title, const char *format, ...) {
    fputs("<section>\n<h2>", page);
    html_text(page, title);
    fputs("</h2>\n<p>", page);
    va_list args;
    va_start(args, format);
    vfprintf(page, format, args);
    va_end(args);
    fputs("</p>\n", page);
}

void html_close_section(FILE *page) {
    fputs("</section>\n", page);
}

static void write_object(FILE *page, json_t *object) {
    const char *key;
    json_t *value;
    fputs("<table class=\"facts\">", page);
    json_object_foreach(object, key, value) {
        fputs("<tr><th>", page);
        html_text(page, key);
        fputs("</th><td>", page);
        html_json(page, value);
        fputs("</td></tr>\n", page);
    }
    fputs("</table>", page);
}

/* Row -1 is the heading. The first object's keys are the columns. */
static void write_objects(FILE *page, json_t *list, int count) {
    fputs("<table>", page);
    for (int row = -1; row < count; row++) {
        const char *key;
        json_t *unused;
        fputs("<tr>", page);
        json_object_foreach(json_array_get(list, 0), key, unused) {
            fputs(row < 0 ? "<th>" : "<td>", page);
            if (row < 0)
                html_text(page, key);
            else
                html_json(page, json_object_get(json_array_get(list, (size_t)row), key));
            fputs(row < 0 ? "</th>" : "</td>", page);
        }
        fputs("</tr>\n", page);
    }
    fputs("</table>", page);
}

static void write_list(FILE *page, json_t *list) {
    size_t shown = MIN(json_array_size(list), LONGEST_LIST);
    bool is_table = json_is_object(json_array_get(list, 0));
    if (is_table)
        write_objects(page, list, (int)shown);
    for (size_t i = 0; !is_table && i < shown; i++) {
        fputs(!i ? "" : json_is_array(json_array_get(list, i)) ? "<br>" : ", ", page);
        html_json(page, json_array_get(list, i));
    }
    if (shown < json_array_size(list))
        fprintf(page, " and %zu more", json_array_size(list) - shown);
}

void html_json(FILE *page, json_t *value) {
    if (json_is_object(value))
        write_object(page, value);
    else if (json_is_array(value))
        write_list(page, value);
    else if (json_is_string(value))
        html_text(page, json_string_value(value));
    else if (json_is_number(value))
        fprintf(page, json_is_real(value) ? "%.4g" : "%.0f", json_number_value(value));
    else
        fputs(json_is_true(value) ? "yes" : json_is_false(value) ? "no" : "–", page);
}
