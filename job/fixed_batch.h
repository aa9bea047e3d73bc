#pragma once

#include "job/data/samples.h"

/* Whether a model that declares batches of `unit` samples also gives the right outputs for any other. */
bool batch_can_be_freed(const WeftModel *model, const Samples *samples, size_t unit);
