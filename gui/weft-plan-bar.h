/* Sliders for the memory limit and the workers of a document's recipe, and what its plan then costs. */
#pragma once

#include "model/document.h"
#include <adwaita.h>

#define WEFT_TYPE_PLAN_BAR weft_plan_bar_get_type()
G_DECLARE_FINAL_TYPE(WeftPlanBar, weft_plan_bar, WEFT, PLAN_BAR, AdwBin)

void weft_plan_bar_bind(WeftPlanBar *self, WeftDocument *document);
