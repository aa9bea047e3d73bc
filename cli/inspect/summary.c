/* A comparison as Markdown, for a pull request or a job's summary, and as a part of the report. */
#include "inspect/baseline.h"
#include "inspect/html.h"

/* Whatever could start markup, a link, a mention or another cell is escaped. */
static void markdown_text(FILE *stream, const char *text) {
    AUTO_FREE char *valid = valid_utf8(text);
    for (const char *c = valid; *c; c++)
        if (*c == '@' || *c == '#' || starts_with(c, "://"))
            fprintf(stream, "%c&#8288;", *c);
        else
            fprintf(stream, (unsigned char)*c < ' ' ? " " : strchr("\\`*_[]<>|~&$!", *c) ? "\\%c" : "%c", *c);
}

static void markdown_table(FILE *stream, const Table *table) {
    fprintf(stream, "\n### %s\n\n", table->title);
    for (size_t i = 0; i < table->cells.count; i++) {
        bool ends_row = (i + 1) % table->n_columns == 0;
        fputs("| ", stream);
        markdown_text(stream, table->cells.items[i]);
        fputs(ends_row ? " |\n" : " ", stream);
        for (size_t column = 0; i + 1 == table->n_columns && column <= i; column++)
            fprintf(stream, "|%s%s", column < table->n_words ? "---" : "--:", column == i ? "|\n" : "");
    }
    if (table->remark)
        fprintf(stream, "%s%s\n", table->cells.count ? "\n" : "", table->remark);
}

static void markdown_lines(FILE *stream, const char *lead, const Texts *lines) {
    for (size_t i = 0; i < lines->count; i++) {
        fprintf(stream, "\n%s", lead);
        markdown_text(stream, lines->items[i]);
        fputs(".\n", stream);
    }
}

void write_markdown(FILE *stream, const char *title, const Comparison *comparison) {
    fputs("## ", stream);
    markdown_text(stream, title);
    fputs(comparison->has_limits && !comparison->failures.count
              ? "\n\n**Passed:** all is within the limits.\n"
              : "\n",
          stream);
    markdown_lines(stream, "**Failed:** ", &comparison->failures);
    markdown_lines(stream, "**Note:** ", &comparison->warnings);
    for (const Table *table = comparison->tables; table < comparison->tables + TABLE_COUNT; table++)
        if (table->title)
            markdown_table(stream, table);
}

static void html_table(FILE *page, const Table *table) {
    html_open_section(page, table->title, "%s", table->remark ? table->remark : "");
    fputs("<table>\n", page);
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % table->n_columns;
        const char *tag = i < table->n_columns ? "th" : "td";
        fprintf(page, "%s<%s%s>", column ? "" : "<tr>", tag, column < table->n_words ? "" : " class=\"n\"");
        html_text(page, table->cells.items[i]);
        fprintf(page, "</%s>%s", tag, column + 1 == table->n_columns ? "</tr>\n" : "");
    }
    fputs("</table>\n", page);
    html_close_section(page);
}

void html_comparison(FILE *page, const Comparison *comparison) {
    const Texts *failures = &comparison->failures, *warnings = &comparison->warnings;
    for (size_t i = 0; i < failures->count + warnings->count; i++) {
        fprintf(page, "<p class=\"alert\">%s", i < failures->count ? "<b>Failed:</b> " : "");
        html_text(page, i < failures->count ? failures->items[i] : warnings->items[i - failures->count]);
        fputs(".</p>\n", page);
    }
    if (comparison->has_limits && !failures->count)
        fputs("<p><b>Passed:</b> all is within the limits.</p>\n", page);
    for (const Table *table = comparison->tables; table < comparison->tables + TABLE_COUNT; table++)
        if (table->title)
            html_table(page, table);
}
