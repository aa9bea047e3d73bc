/* weft runs and trains ONNX models on CPUs.
 *
 *   model --weft_compile()--> program --weft_request_new()--> request --weft_request_run()--> outputs
 *
 * Models and programs are shared among threads; a request belongs to one thread at a time. */
#ifndef WEFT_WEFT_H
#define WEFT_WEFT_H

#include <weft/model.h>
#include <weft/plan.h>
#include <weft/program.h>

#endif
