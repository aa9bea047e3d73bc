/* The model's free dimensions, each with a field for its size. */
#pragma once

#include "model/document.h"
#include <adwaita.h>

#define WEFT_TYPE_DIMENSIONS weft_dimensions_get_type()
G_DECLARE_FINAL_TYPE(WeftDimensions, weft_dimensions, WEFT, DIMENSIONS, GtkBox)

void weft_dimensions_bind(WeftDimensions *self, WeftDocument *document);
