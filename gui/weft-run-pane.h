/* What a job did: timeline, memory, operators, values, log and loss, with the controls to replay a run. */
#pragma once

#include "weft-chart.h"

#define WEFT_TYPE_RUN_PANE weft_run_pane_get_type()
G_DECLARE_FINAL_TYPE(WeftRunPane, weft_run_pane, WEFT, RUN_PANE, AdwBin)

void weft_run_pane_bind(WeftRunPane *self, WeftDocument *document);

/* "timeline", "memory", "operators", "values" or "log". False for any other name. */
bool weft_run_pane_show(WeftRunPane *self, const char *page);
void weft_run_pane_toggle_replay(WeftRunPane *self);

/* "timeline", "memory" or "loss". */
WeftChart *weft_run_pane_chart(WeftRunPane *self, const char *name);

/* While it is active, the pane shows only the curves of training, and wants all the room. */
GtkToggleButton *weft_run_pane_dashboard(WeftRunPane *self);
