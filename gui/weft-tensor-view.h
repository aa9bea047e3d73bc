/* Statistics, a histogram and a page of values of the tensor that the selection is about. */
#pragma once

#include "model/document.h"
#include <adwaita.h>

#define WEFT_TYPE_TENSOR_VIEW weft_tensor_view_get_type()
G_DECLARE_FINAL_TYPE(WeftTensorView, weft_tensor_view, WEFT, TENSOR_VIEW, AdwBin)

void weft_tensor_view_bind(WeftTensorView *self, WeftDocument *document);
