#include "inspect/baseline.h"

#include "inspect/profile.h"
#include <math.h>
#include <stdlib.h>

enum { MOST_LAYERS = 12, MOST_CHANGES = 20, DEEPEST_LAYER = 8 };

enum { BASELINE, JOB, SIDES };

typedef struct {
    const History *sides[SIDES]; /* the baseline may be NULL */
    Limits limits;
    Comparison *out;
} Comparer;

typedef Label Labeller(double amount);

static Label time_label(double ns) {
    Label label;
    snprintf(label.text, sizeof label.text, ns < 1e7 ? "%.3g ms" : "%.1f ms", ns / 1e6);
    return label;
}

static Label bytes_label(double bytes) {
    return size_label((size_t)bytes);
}

static double growth_of(const double amounts[SIDES]) {
    return amounts[JOB] == amounts[BASELINE] ? 0 : 100 * (amounts[JOB] / amounts[BASELINE] - 1);
}

static void start_table(const Comparer *c, Table *table, const char *title, const char *subject) {
    *table = (Table){title, c->sides[BASELINE] ? 4 : 2, 1};
    const char *const compared[] = {subject, "Baseline", "Now", "Change"}, *const alone[] = {subject, "Now"};
    for (size_t i = 0; i < table->n_columns; i++)
        texts_add(&table->cells, "%s", (c->sides[BASELINE] ? compared : alone)[i]);
}

static void add_row(const Comparer *c, Table *table, const char *name, const double amounts[SIDES],
                    Labeller *label) {
    texts_add(&table->cells, "%s", name);
    for (int side = c->sides[BASELINE] ? BASELINE : JOB; side < SIDES; side++)
        texts_add(&table->cells, "%s", amounts[side] > 0 ? label(amounts[side]).text : "–");
    if (c->sides[BASELINE])
        texts_add(&table->cells,
                  isinf(growth_of(amounts)) ? "new"
                  : growth_of(amounts) == 0 ? "0"
                                            : "%+.1f%%",
                  growth_of(amounts));
}

/* ---- Figures ---- */

static double median_ns(const History *h) {
    const RecordedRun *run = history_typical_run(h);
    return run ? (double)(run->run.end_ns - run->run.start_ns) : 0;
}

static double largest_arena(const History *h) {
    double bytes = 0;
    for (size_t i = 0; i < h->n_recorded; i++)
        bytes = fmax(bytes, (double)h->timeline[i].plan->arena_bytes);
    return bytes;
}

static double weight_bytes(const History *h) {
    const WeftGraph *graph = history_stage(h, "imported");
    double bytes = 0;
    for (int v = 0; graph && v < graph->n_values; v++)
        bytes += graph->values[v].kind == WEFT_VALUE_CONSTANT ? (double)graph->values[v].bytes : 0;
    return bytes;
}

static double resident_bytes(const History *h) {
    return (double)h->peak_resident_bytes;
}

static void add_figures(const Comparer *c) {
    const struct {
        const char *name;
        double (*measure)(const History *history);
        Labeller *label;
        double limit;
    } figures[] = {
        {"Median run", median_ns, time_label, c->limits.slowdown},
        {"Arena", largest_arena, bytes_label, c->limits.memory_growth},
        {"Weights", weight_bytes, bytes_label, c->limits.memory_growth},
        {"Peak resident memory", resident_bytes, bytes_label, c->limits.memory_growth},
    };
    Table *table = &c->out->tables[TABLE_FIGURES];
    start_table(c, table, "Time and memory", "Figure");
    for (size_t i = 0; i < COUNT(figures); i++) {
        double amounts[SIDES] = {c->sides[BASELINE] ? figures[i].measure(c->sides[BASELINE]) : 0,
                                 figures[i].measure(c->sides[JOB])};
        add_row(c, table, figures[i].name, amounts, figures[i].label);
        if (figures[i].limit >= 0 && growth_of(amounts) > figures[i].limit)
            texts_add(&c->out->failures, "%s grew from %s to %s, by more than %g%%", figures[i].name,
                      figures[i].label(amounts[BASELINE]).text, figures[i].label(amounts[JOB]).text,
                      figures[i].limit);
    }
}

/* ---- Layers ---- */

typedef struct {
    char *name;
    double ns[SIDES];
} Layer;

typedef struct {
    Layer *items;
    size_t count;
} Layers;

static void layers_free(Layers *layers) {
    for (size_t i = 0; i < layers->count; i++)
        free(layers->items[i].name);
    free(layers->items);
}

static char *layer_name(const ProfileRow *row, int depth) {
    const char *end = row->scope;
    for (int level = 0; level < depth && *end; level++)
        end += (level > 0) + strcspn(end + (level > 0), "/");
    return *row->scope ? format_text("%.*s", (int)(end - row->scope), row->scope)
                       : format_text("%s", *row->name ? row->name : row->kernel);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const Layer *)a)->name, ((const Layer *)b)->name);
}

static int by_difference(const void *left, const void *right) {
    const double *a = ((const Layer *)left)->ns, *b = ((const Layer *)right)->ns;
    double x = fabs(a[JOB] - a[BASELINE]), y = fabs(b[JOB] - b[BASELINE]);
    return (x < y) - (x > y);
}

static Layers layers_at(const Profile profiles[SIDES], int depth) {
    Layers layers = {allocate(profiles[BASELINE].count + profiles[JOB].count + 1, sizeof(Layer))};
    size_t listed = 0;
    for (int side = 0; side < SIDES; side++)
        for (size_t i = 0; i < profiles[side].count; i++) {
            layers.items[listed].name = layer_name(&profiles[side].rows[i], depth);
            layers.items[listed++].ns[side] = profiles[side].rows[i].ns;
        }
    qsort(layers.items, listed, sizeof(Layer), by_name);
    for (const Layer *next = layers.items; next < layers.items + listed; next++) {
        Layer *last = layers.count ? &layers.items[layers.count - 1] : NULL;
        if (!last || by_name(last, next)) {
            layers.items[layers.count++] = *next;
            continue;
        }
        last->ns[BASELINE] += next->ns[BASELINE], last->ns[JOB] += next->ns[JOB];
        free(next->name);
    }
    qsort(layers.items, layers.count, sizeof(Layer), by_difference);
    return layers;
}

/* The outermost modules of which none takes more than a third of the time. */
static Layers choose_layers(const Profile profiles[SIDES]) {
    for (int depth = 1;; depth++) {
        Layers layers = layers_at(profiles, depth);
        bool is_fine = true;
        for (size_t i = 0; i < layers.count; i++)
            is_fine &= layers.items[i].ns[JOB] <= profiles[JOB].ns / 3;
        if (is_fine || depth == DEEPEST_LAYER)
            return layers;
        layers_free(&layers);
    }
}

static void add_layers(const Comparer *c) {
    Profile profiles[SIDES] = {c->sides[BASELINE] ? profile_of(c->sides[BASELINE], BY_NODE) : (Profile){0},
                               profile_of(c->sides[JOB], BY_NODE)};
    Layers layers = choose_layers(profiles);
    Table *table = &c->out->tables[TABLE_LAYERS];
    if (layers.count)
        start_table(c, table, "Time by layer", "Layer");
    for (size_t i = 0; i < MIN(layers.count, MOST_LAYERS); i++)
        add_row(c, table, name_label(layers.items[i].name).text, layers.items[i].ns, time_label);
    table->remark = format_text("%zu of %zu layers, the %s first. Times add up all workers.",
                                MIN(layers.count, MOST_LAYERS), layers.count,
                                c->sides[BASELINE] ? "largest difference" : "slowest");
    layers_free(&layers);
    free(profiles[BASELINE].rows);
    free(profiles[JOB].rows);
}

/* ---- The graph ---- */

static WeftStatus add_changes(const Comparer *c, WeftError *error) {
    const WeftGraph *graph = history_stage(c->sides[JOB], "imported"),
                    *before = history_stage(c->sides[BASELINE], "imported");
    if (!graph || !before)
        return WEFT_OK;
    if (!same_text(graph->sizes, before->sizes) && *graph->sizes && *before->sizes)
        texts_add(&c->out->warnings, "The inputs differ: the baseline has %s, and this job %s", before->sizes,
                  graph->sizes);
    WeftView **diff = &c->out->diff;
    TRY(weft_view_new(graph, &(WeftViewOptions){before}, diff, error));
    Table *table = &c->out->tables[TABLE_CHANGES];
    *table = (Table){"Changes to the graph", 3, 3};
    int count = 0;
    for (const WeftNodeChange *change; (change = weft_view_change(*diff, count)); count++) {
        const char *const heading[] = {"Node", "Operator", "Change"};
        const char *const row[] = {change->node->name, change->node->type, change->note};
        for (size_t i = 0; !count && i < COUNT(heading); i++)
            texts_add(&table->cells, "%s", heading[i]);
        for (size_t i = 0; count < MOST_CHANGES && i < COUNT(row); i++)
            texts_add(&table->cells, "%s", name_label(row[i]).text);
    }
    table->remark = format_text(
        "%d added, %d removed, %d changed.%s%s", weft_view_count_changes(*diff, WEFT_ADDED),
        weft_view_count_changes(*diff, WEFT_REMOVED), weft_view_count_changes(*diff, WEFT_CHANGED),
        count > MOST_CHANGES ? " Only the first are listed." : "",
        weft_view_count_uncompared(*diff) ? " The values of weights are not compared." : "");
    if (c->limits.changes >= 0 && count > c->limits.changes)
        texts_add(&c->out->failures, "%d node%s from the baseline, and the limit is %d", count,
                  count == 1 ? " differs" : "s differ", (int)MIN(c->limits.changes, count));
    return WEFT_OK;
}

/* ---- The whole ---- */

/* NULL if its figures are those of whole runs. */
static const char *flaw_of(const History *h) {
    const RecordedRun *run = history_typical_run(h);
    return h->failure                   ? "failed"
           : h->is_cut_short            ? "was cut short"
           : !run || run->run.continues ? "has no whole run"
                                        : NULL;
}

WeftStatus compare_jobs(const History *job, const History *baseline, Limits limits, Comparison *out,
                        WeftError *error) {
    *out =
        (Comparison){.has_limits = limits.slowdown >= 0 || limits.memory_growth >= 0 || limits.changes >= 0};
    Comparer c = {{baseline, job}, limits, out};
    /* A limit is never met by what was not measured. */
    for (int side = 0; side < SIDES; side++)
        if (c.sides[side] && flaw_of(c.sides[side]))
            texts_add(out->has_limits ? &out->failures : &out->warnings, "%s %s",
                      side == JOB ? "The job" : "The baseline", flaw_of(c.sides[side]));
    if (baseline && baseline->n_recorded && job->n_recorded &&
        baseline->timeline->run.threads != job->timeline->run.threads)
        texts_add(&out->warnings, "The workers differ: the baseline has %u, and this job %u",
                  baseline->timeline->run.threads, job->timeline->run.threads);
    add_figures(&c);
    add_layers(&c);
    return baseline ? add_changes(&c, error) : WEFT_OK;
}

void comparison_free(Comparison *comparison) {
    for (Table *table = comparison->tables; table < comparison->tables + TABLE_COUNT; table++) {
        texts_free(&table->cells);
        free(table->remark);
    }
    texts_free(&comparison->warnings);
    texts_free(&comparison->failures);
    weft_view_free(comparison->diff);
}
