#include "judge/figures.h"

#include <math.h>

Label percent_label(double share) {
    Label label = {"-"};
    if (!isnan(share))
        snprintf(label.text, sizeof label.text, "%.2f%%", 100 * share);
    return label;
}

const char *figure_title(WeftFigure figure) {
    static const char *const titles[WEFT_N_FIGURES] = {"loss", "accuracy", "F1",        "AUC",
                                                       "MAE",  "R²",       "perplexity"};
    return titles[figure];
}

Label figure_value(WeftFigure figure, double value) {
    Label label;
    snprintf(label.text, sizeof label.text, weft_figure_is_error(figure) ? "%.4g" : "%.4f", value);
    return figure == WEFT_FIGURE_ACCURACY ? percent_label(value) : label;
}

Label figure_label(WeftFigure figure, double value) {
    Label label;
    snprintf(label.text, sizeof label.text, "%s %.40s", figure_title(figure),
             figure_value(figure, value).text);
    return label;
}

Label figures_label(const WeftFigures *figures) {
    Label label = figure_label(WEFT_FIGURE_LOSS, figures->values[WEFT_FIGURE_LOSS]);
    for (WeftFigure figure = WEFT_FIGURE_LOSS + 1; figure < WEFT_N_FIGURES; figure++) {
        size_t used = strlen(label.text);
        if (!isnan(figures->values[figure]))
            snprintf(label.text + used, sizeof label.text - used, ", %.60s",
                     figure_label(figure, figures->values[figure]).text);
    }
    return label;
}

void add_figures(json_t *object, const char *prefix, const WeftFigures *figures) {
    for (WeftFigure figure = 0; figure < WEFT_N_FIGURES; figure++) {
        AUTO_FREE char *key = format_text("%s%s", prefix, weft_figure_name(figure));
        if (figure <= WEFT_FIGURE_ACCURACY || !isnan(figures->values[figure]))
            json_object_set_new(object, key, json_number(figures->values[figure]));
    }
}
