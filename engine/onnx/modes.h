/* Taking a model out of training mode. */
#pragma once

#include "onnx/document.h"

/* Makes every Dropout and BatchNormalization compute what it does when weft scores the model. False if memory
 * ran out. */
bool leave_training_mode(Document *document);
