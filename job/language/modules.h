/* ONNX Runtime GenAI's builder names the modules of every architecture as Llama's, and cuts apart those that
 * compute several projections. PEFT needs the architecture's own. */
#pragma once

#include "base/array.h"
#include <weft/adapters.h>

typedef ARRAY(WeftAdapter) Adapters;

/* Each appends adapters that compute the same as `given`, and live in `arena` or borrow from those. The
 * architecture is that of the genai_config.json beside `model`. */
WeftStatus adapters_for_export(Arena *arena, const WeftModel *model, Adapters given, Adapters *out,
                               WeftError *error);
WeftStatus adapters_for_peft(Arena *arena, const WeftModel *model, Adapters given, Adapters *out,
                             WeftError *error);
