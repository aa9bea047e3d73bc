#include "weft-tensor-view.h"

#include "model/facts.h"
#include "model/phrase.h"
#include "widgets.h"
#include <math.h>

enum { COLUMNS = 3, PAGE = 4 * COLUMNS, AXIS_HEIGHT = 16 };

struct _WeftTensorView {
    AdwBin parent_instance;
    WeftDocument *document;
    GtkLabel *heading, *name, *statistics, *values, *range;
    GtkDrawingArea *histogram;
    GtkWidget *card, *details, *earlier, *later;
};

G_DEFINE_FINAL_TYPE(WeftTensorView, weft_tensor_view, ADW_TYPE_BIN)

static void draw_histogram(GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer self) {
    const WeftSummary *summary = &WEFT_TENSOR_VIEW(self)->document->contents.summary;
    g_auto(Canvas) canvas = canvas_begin(cr, width, height, is_dark_style());
    uint64_t most = 1;
    float base = (float)height - AXIS_HEIGHT;
    for (int bin = 0; bin < WEFT_SUMMARY_BINS; bin++)
        most = MAX(most, summary->histogram[bin]);
    for (int bin = 0; bin < WEFT_SUMMARY_BINS; bin++) {
        int left = bin * width / WEFT_SUMMARY_BINS, right = (bin + 1) * width / WEFT_SUMMARY_BINS;
        float tall = ceilf(base * (float)summary->histogram[bin] / (float)most);
        canvas_fill(&canvas, (WeftRect){left, base - tall, right - left - 1, tall}, canvas.theme->accent,
                    0.8);
    }
    canvas_fill(&canvas, (WeftRect){0, base, width, 1}, canvas.theme->faint, 0.4);
    for (int end = 0; end < 2; end++) {
        g_autofree char *label = g_strdup_printf("%.4g", end ? summary->most : summary->least);
        canvas_text(&canvas, end * width, base + AXIS_HEIGHT / 2.0 + 2, end ? ALIGN_RIGHT : ALIGN_LEFT, 0,
                    canvas.theme->faint, label);
    }
}

static char *statistics_of(const WeftSummary *summary) {
    GString *text = g_string_new(NULL);
    if (isnan(summary->mean))
        g_string_assign(text, summary->elements ? "no finite element" : "no elements");
    else
        g_string_printf(text, "mean %.4g · deviation %.4g%s", summary->mean, summary->deviation,
                        summary->nans || summary->infinities ? ", of what is finite" : "");
    if (summary->zeros)
        g_string_append_printf(text, "\n%.3g%% zeros",
                               100.0 * (double)summary->zeros / (double)summary->elements);
    if (summary->nans || summary->infinities)
        g_string_append_printf(text, "\n%s · %s infinite", phrase_count(summary->nans, "NaNs").text,
                               phrase_count(summary->infinities, "").text);
    return g_string_free(text, FALSE);
}

static void show_values(WeftTensorView *self, const WeftSummary *summary) {
    int count = MIN(summary->n_values, PAGE);
    g_autoptr(GString) values = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        g_string_append_printf(values, i && i % COLUMNS == 0 ? "\n%11.4g" : "%11.4g", summary->values[i]);
    g_autofree char *range = g_strdup_printf("%s to %s of %s", phrase_count(summary->first + 1, "").text,
                                             phrase_count(summary->first + count, "").text,
                                             phrase_count(summary->elements, "").text);
    gtk_label_set_text(self->values, values->str);
    gtk_label_set_text(self->range, range);
    gtk_widget_set_sensitive(self->earlier, summary->first > 0);
    gtk_widget_set_sensitive(self->later, summary->first + count < summary->elements);
}

static void follow(WeftTensorView *self, unsigned changes) {
    const Contents *contents = &self->document->contents;
    const WeftGraph *graph = contents->graph;
    if (!(changes & CHANGED_TENSOR))
        return;
    gtk_widget_set_opacity(self->card,
                           contents->is_awaited ? 0.3 : 1); /* what it shows is then out of date */
    if (contents->is_awaited)
        return;
    gtk_widget_set_visible(GTK_WIDGET(self), contents->value >= 0);
    if (contents->value < 0)
        return;
    g_autofree char *heading = g_strdup_printf("Contents, %s", contents->source);
    g_autofree char *statistics = contents->problem
                                      ? g_strconcat("It cannot be read: ", contents->problem, NULL)
                                      : statistics_of(&contents->summary);
    gtk_label_set_text(self->heading, heading);
    gtk_label_set_text(self->name, value_title(graph, contents->value));
    gtk_label_set_text(self->statistics, statistics);
    gtk_widget_set_visible(self->details, !contents->problem && contents->summary.n_values);
    gtk_widget_set_visible(GTK_WIDGET(self->histogram), !isnan(contents->summary.mean));
    show_values(self, &contents->summary);
    gtk_widget_queue_draw(GTK_WIDGET(self->histogram));
}

static void on_turned(WeftTensorView *self, GtkWidget *button) {
    uint64_t first = self->document->contents.summary.first;
    weft_document_read_contents(self->document,
                                button == self->later ? first + PAGE : first - MIN(first, PAGE));
}

void weft_tensor_view_bind(WeftTensorView *self, WeftDocument *document) {
    self->document = g_object_ref(document);
    gtk_drawing_area_set_draw_func(self->histogram, draw_histogram, self, NULL);
    weft_document_follow(document, G_CALLBACK(follow), self);
}

static void weft_tensor_view_finalize(GObject *object) {
    WeftTensorView *self = WEFT_TENSOR_VIEW(object);
    g_clear_object(&self->document);
    G_OBJECT_CLASS(weft_tensor_view_parent_class)->finalize(object);
}

static void weft_tensor_view_class_init(WeftTensorViewClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->finalize = weft_tensor_view_finalize;
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-tensor-view.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftTensorView, heading);
    gtk_widget_class_bind_template_child(widget_class, WeftTensorView, name);
    gtk_widget_class_bind_template_child(widget_class, WeftTensorView, statistics);
    gtk_widget_class_bind_template_child(widget_class, WeftTensorView, values);
    gtk_widget_class_bind_template_child(widget_class, WeftTensorView, range);
    gtk_widget_class_bind_template_child(widget_class, WeftTensorView, histogram);
    gtk_widget_class_bind_template_child(widget_class, WeftTensorView, details);
    gtk_widget_class_bind_template_child(widget_class, WeftTensorView, card);
    gtk_widget_class_bind_template_child(widget_class, WeftTensorView, earlier);
    gtk_widget_class_bind_template_child(widget_class, WeftTensorView, later);
    gtk_widget_class_bind_template_callback(widget_class, on_turned);
}

static void weft_tensor_view_init(WeftTensorView *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
}
