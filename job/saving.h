/* What saving.c offers beyond training. */
#pragma once

#include <weft/model.h>

#define MODEL_FILE "model.onnx"

/* Copies the tokenizer and the settings that lie beside a language model into `folder`, whose model is
 * MODEL_FILE. `tokenizer`, if given, takes the place of its own. */
WeftStatus copy_companions(const WeftModel *model, const char *tokenizer, const char *folder,
                           WeftError *error);

/* Before any work: only an earlier model's files may be replaced, and none may stay to describe the new one.
 */
WeftStatus check_companions(const WeftModel *model, const char *tokenizer, const char *folder,
                            WeftError *error);
