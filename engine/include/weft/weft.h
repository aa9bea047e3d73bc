/* weft runs and trains ONNX models on CPUs.
 *
 *   model --weft_compile()--> program --weft_request_new()--> request --weft_request_run()--> outputs
 *
 * Models and programs are shared among threads; a request belongs to one thread at a time. */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <weft/adapters.h>
#include <weft/builder.h>
#include <weft/debug.h>
#include <weft/edit.h>
#include <weft/events.h>
#include <weft/file.h>
#include <weft/graph.h>
#include <weft/memory.h>
#include <weft/model.h>
#include <weft/operator.h>
#include <weft/plan.h>
#include <weft/program.h>
#include <weft/replicas.h>
#include <weft/state.h>
#include <weft/train.h>

#endif
