/* What a report says of a plan, whether or not it has run. */
#include "inspect/html.h"

#include <stdlib.h>

enum { LARGEST_TENSORS = 5, NAMED_NODES = 8 };

static void open_row(FILE *page, const char *title) {
    fprintf(page, "<tr><th>%s</th><td>", title);
}

static void write_nodes(FILE *page, const char *title, const WeftGraph *plan,
                        bool (*is_wanted)(const WeftGraphNode *node)) {
    int count = 0;
    for (const WeftGraphNode *node = plan->nodes; node < plan->nodes + plan->n_nodes; node++) {
        if (!is_wanted(node) || count++ >= NAMED_NODES)
            continue;
        if (count == 1)
            open_row(page, title);
        fputs(count > 1 ? ", " : "", page);
        html_text(page, name_label(*node->name ? node->name : node->type).text);
    }
    if (count > NAMED_NODES)
        fprintf(page, " and %d more", count - NAMED_NODES);
    fputs(count ? "</td></tr>\n" : "", page);
}

static int peak_step(const WeftGraph *plan) {
    int peak = 0;
    for (int step = 0; step < plan->n_tasks; step++)
        peak = plan->live_bytes[step] > plan->live_bytes[peak] ? step : peak;
    return peak;
}

void html_schedule(FILE *page, const WeftGraph *plan) {
    uint64_t peak = plan->live_bytes[peak_step(plan)], bound = plan->lower_bound_bytes;
    html_open_section(page, "Schedule", "%d tasks%s.", plan->n_tasks,
                      plan->is_partial ? ". The plan is partial: it ends at a shape that depends on data"
                                       : "");
    fputs("<table class=\"facts\">\n", page);
    if (bound) {
        open_row(page, "Other orders");
        fprintf(page,
                bound < peak ? "may save up to %.2g%% of the peak</td></tr>\n"
                             : "none needs less memory</td></tr>\n",
                100 * (1 - (double)bound / (double)MAX(peak, 1)));
    }
    if (plan->needed_bytes) {
        open_row(page, plan->memory_limit ? "Memory in all" : "Memory, with weights and data");
        fprintf(page, "%s%s%s</td></tr>\n", size_label(plan->needed_bytes).text,
                plan->memory_limit ? ", under a limit of " : "",
                plan->memory_limit ? size_label(plan->memory_limit).text : "");
    }
    write_nodes(page, "Recomputed", plan, weft_node_is_recomputed);
    write_nodes(page, "Spilled or loaded", plan, weft_node_is_spill);
    if (plan->extra_work > 0) {
        open_row(page, "That costs");
        fprintf(page, "about %.0f%% more work, and moves %s a run</td></tr>\n", 100 * plan->extra_work,
                size_label(plan->moved_bytes).text);
    }
    if (plan->workers > 1 && plan->speedup > 0) {
        open_row(page, "Predicted speed-up");
        fprintf(page, "%.1f on %u workers</td></tr>\n", plan->speedup, plan->workers);
    }
    fputs("</table>\n", page);
    html_close_section(page);
}

static int largest_first(const void *left, const void *right) {
    uint64_t a = ((const WeftGraphBuffer *)left)->bytes, b = ((const WeftGraphBuffer *)right)->bytes;
    return (a < b) - (a > b);
}

void html_memory(FILE *page, const WeftGraph *plan, bool is_of_stages) {
    int peak = peak_step(plan);
    html_open_section(
        page, "Memory",
        "The tensors alive at each step of the schedule, weights aside%s. The peak is %s, at step %d.",
        is_of_stages ? ", one stage of the pipeline after another" : "",
        size_label(plan->live_bytes[peak]).text, peak + 1);
    html_memory_curve(page, plan);
    AUTO_FREE WeftGraphBuffer *alive = allocate((size_t)plan->n_buffers + 1, sizeof *alive);
    size_t count = 0;
    for (const WeftGraphBuffer *buffer = plan->buffers; buffer < plan->buffers + plan->n_buffers; buffer++)
        if (buffer->first_step <= peak && peak <= buffer->last_step)
            alive[count++] = *buffer;
    qsort(alive, count, sizeof *alive, largest_first);
    fputs(
        "<table>\n<tr><th>Largest at the peak, by what gives it</th><th>Shape</th><th class=\"n\">Size</th></tr>\n",
        page);
    for (const WeftGraphBuffer *buffer = alive; buffer < alive + MIN(count, LARGEST_TENSORS); buffer++) {
        int node = plan->tasks[plan->schedule[buffer->first_step]].node;
        fputs("<tr><td>", page);
        html_text(
            page,
            node < 0
                ? ""
                : name_label(*plan->nodes[node].name ? plan->nodes[node].name : plan->nodes[node].type).text);
        fputs("</td><td>", page);
        html_text(page, buffer->value < 0 ? "temporary" : plan->values[buffer->value].type_text);
        fprintf(page, "</td><td class=\"n\">%s</td></tr>\n", size_label(buffer->bytes).text);
    }
    fputs("</table>\n", page);
    html_close_section(page);
}
