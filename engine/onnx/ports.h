/* Between declared types and WeftPort. */
#pragma once

#include "onnx/document.h"

/* `type` may be NULL. Returns NULL, or else what weft cannot represent;
 * `port` then says as much as it can. */
const char *port_decode(const char *name, const Onnx__Type *type, WeftPort *port);

/* Texts are copied. NULL if memory ran out. */
Onnx__ValueInfo *port_encode(Document *document, const WeftPort *port);
