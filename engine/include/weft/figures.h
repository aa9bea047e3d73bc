/* The figures by which a model is judged. docs/training.md defines each. */
#ifndef WEFT_FIGURES_H
#define WEFT_FIGURES_H

#include <weft/status.h>

/* Recordings store them by these numbers. */
typedef enum {
    WEFT_FIGURE_LOSS,
    WEFT_FIGURE_ACCURACY,
    WEFT_FIGURE_F1,
    WEFT_FIGURE_AUC,
    WEFT_FIGURE_MAE,
    WEFT_FIGURE_R2,
    WEFT_FIGURE_PERPLEXITY,
    WEFT_N_FIGURES,
} WeftFigure;

/* "loss", "accuracy", "f1", "auc", "mae", "r2", "perplexity"; NULL past the last. */
WEFT_API const char *weft_figure_name(WeftFigure figure);

/* Whether less is better. */
WEFT_API bool weft_figure_is_error(WeftFigure figure);

#endif
