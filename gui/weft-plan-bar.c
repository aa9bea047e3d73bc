#include "weft-plan-bar.h"

#include "widgets.h"
#include <math.h>

/* The limit's scale is logarithmic, and its last notch stands for none. */
enum { LEAST_MIB = 16, NOTCHES_TO_DOUBLE = 16 };

static const unsigned worker_counts[] = {1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128}; /* by notch */

struct _WeftPlanBar {
    AdwBin parent_instance;
    WeftDocument *document;
    GtkRange *limit, *workers;
    GtkLabel *limit_text, *workers_text, *cost;
    GtkSpinner *spinner;
    bool is_following;
};

G_DEFINE_FINAL_TYPE(WeftPlanBar, weft_plan_bar, ADW_TYPE_BIN)

static double last_notch(const WeftPlanBar *self) {
    return gtk_adjustment_get_upper(gtk_range_get_adjustment(self->limit));
}

static double mib_at(double notch) {
    return round(LEAST_MIB * exp2(notch / NOTCHES_TO_DOUBLE));
}

/* Of a size as weft reads it. */
static double mib_of(const char *size) {
    char *unit;
    double number = g_ascii_strtod(size, &unit);
    const char *units = "KMGT", *found = *unit ? strchr(units, g_ascii_toupper(*unit)) : NULL;
    return number * pow(1024, found ? (double)(found - units) - 1 : -2);
}

static void on_moved(WeftPlanBar *self, GtkRange *range) {
    if (self->is_following || !self->document)
        return;
    double value = round(gtk_range_get_value(range));
    bool is_limit = range == self->limit;
    g_autofree char *setting = !is_limit ? g_strdup_printf("%u", worker_counts[(size_t)value])
                               : value < last_notch(self) ? g_strdup_printf("%.0fM", mib_at(value))
                                                          : NULL;
    recipe_set(&self->document->recipe, is_limit ? SETTING_MEMORY_LIMIT : SETTING_THREADS, setting);
    weft_document_try_plan(self->document);
}

static void show_settings(WeftPlanBar *self) {
    const char *limit = self->document->recipe.values[SETTING_MEMORY_LIMIT],
               *threads = self->document->recipe.values[SETTING_THREADS];
    double mib = limit ? MAX(mib_of(limit), 0) : 0;
    guint64 workers = threads ? g_ascii_strtoull(threads, NULL, 10) : weft_default_threads();
    self->is_following = true;
    if (!limit)
        gtk_range_set_value(self->limit, last_notch(self));
    else if (mib != mib_at(gtk_range_get_value(self->limit)))
        gtk_range_set_value(
            self->limit, MIN(round(NOTCHES_TO_DOUBLE * log2(MAX(mib / LEAST_MIB, 1))), last_notch(self) - 1));
    size_t notch = 0;
    while (notch + 1 < G_N_ELEMENTS(worker_counts) && worker_counts[notch] < workers)
        notch++;
    gtk_range_set_value(self->workers, (double)notch);
    self->is_following = false;
    gtk_label_set_text(self->limit_text, limit ? phrase_bytes(mib * (1 << 20)).text : "none");
    gtk_label_set_text(self->workers_text, phrase_count(workers, "").text);
}

static void follow(WeftPlanBar *self, unsigned changes) {
    const WeftDocument *document = self->document;
    if (!(changes & (CHANGED_TRIAL | CHANGED_JOB | CHANGED_RUN)))
        return;
    g_autofree char *cost = weft_document_plan_cost(document);
    show_settings(self);
    gtk_label_set_text(self->cost, cost);
    gtk_widget_set_tooltip_text(GTK_WIDGET(self->cost), cost);
    (document->trial.problem ? gtk_widget_add_css_class : gtk_widget_remove_css_class)(GTK_WIDGET(self->cost),
                                                                                       "error");
    gtk_widget_set_opacity(GTK_WIDGET(self->cost), document->trial.running ? 0.4 : 1); /* it is outdated */
    gtk_spinner_set_spinning(self->spinner, document->trial.running != NULL);
    gtk_widget_set_sensitive(GTK_WIDGET(self), !document->feed);
}

void weft_plan_bar_bind(WeftPlanBar *self, WeftDocument *document) {
    self->document = g_object_ref(document);
    gtk_widget_set_visible(GTK_WIDGET(self), document->model != NULL);
    weft_document_follow(document, G_CALLBACK(follow), self);
}

static void weft_plan_bar_finalize(GObject *object) {
    g_clear_object(&WEFT_PLAN_BAR(object)->document);
    G_OBJECT_CLASS(weft_plan_bar_parent_class)->finalize(object);
}

static void weft_plan_bar_class_init(WeftPlanBarClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->finalize = weft_plan_bar_finalize;
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-plan-bar.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftPlanBar, limit);
    gtk_widget_class_bind_template_child(widget_class, WeftPlanBar, workers);
    gtk_widget_class_bind_template_child(widget_class, WeftPlanBar, limit_text);
    gtk_widget_class_bind_template_child(widget_class, WeftPlanBar, workers_text);
    gtk_widget_class_bind_template_child(widget_class, WeftPlanBar, cost);
    gtk_widget_class_bind_template_child(widget_class, WeftPlanBar, spinner);
    gtk_widget_class_bind_template_callback(widget_class, on_moved);
}

static void weft_plan_bar_init(WeftPlanBar *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
}
