/* The whole of the tensor that the selection is about, a plane at a time. While it is in sight, the document
 * computes what it has to. */
#pragma once

#include "model/document.h"
#include <adwaita.h>

#define WEFT_TYPE_VALUES_PANE weft_values_pane_get_type()
G_DECLARE_FINAL_TYPE(WeftValuesPane, weft_values_pane, WEFT, VALUES_PANE, AdwBin)

void weft_values_pane_bind(WeftValuesPane *self, WeftDocument *document);
