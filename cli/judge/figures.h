/* A model's figures, for people and as JSON. */
#pragma once

#include "frame/report.h"
#include <weft/job.h>

/* "91.25%", or "-" for NaN. */
Label percent_label(double share);

/* "accuracy", and "91.25%". */
const char *figure_title(WeftFigure figure);
Label figure_value(WeftFigure figure, double value);

/* "accuracy 91.25%"; and all that apply, with commas. */
Label figure_label(WeftFigure figure, double value);
Label figures_label(const WeftFigures *figures);

/* As PREFIXloss and so on. Loss and accuracy are always there, as null if need be. */
void add_figures(json_t *object, const char *prefix, const WeftFigures *figures);
