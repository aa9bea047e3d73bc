/* Shows a chart of any kind: the wheel zooms, dragging pans, the ruler scrubs and a click selects. */
#pragma once

#include "draw/chart.h"
#include <adwaita.h>

#define WEFT_TYPE_CHART weft_chart_get_type()
G_DECLARE_FINAL_TYPE(WeftChart, weft_chart, WEFT, CHART, GtkWidget)

void weft_chart_bind(WeftChart *self, const ChartKind *kind, WeftDocument *document);

/* Writes what is in sight as SVG, PNG or PDF. */
bool weft_chart_export(WeftChart *self, const char *path, GError **error);
