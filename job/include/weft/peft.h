/* Adapters as Hugging Face's PEFT stores them: a folder with these two files. This is part of libweft-job. */
#ifndef WEFT_PEFT_H
#define WEFT_PEFT_H

#include <weft/adapters.h>

#define WEFT_ADAPTER_CONFIG "adapter_config.json"
#define WEFT_ADAPTER_WEIGHTS "adapter_model.safetensors"

/* As weft_model_add_adapters(), with those in `folder`. Whatever is more than plain LoRA on linear layers,
 * such as DoRA or further trained modules, is refused by name. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_load_adapter(const WeftModel *model, const char *folder,
                                                           WeftModel **out, WeftError *error);

/* Writes both files into `folder`, which must exist. The adapters are for `model`, whose architecture decides
 * what PEFT calls their modules. `task` is PEFT's task_type, such as "CAUSAL_LM", or NULL. Numbers that are
 * not finite are WEFT_CHECK_FAILED. */
WEFT_API WEFT_NODISCARD WeftStatus weft_adapters_save(const WeftModel *model, const WeftAdapter adapters[],
                                                      size_t count, const char *task, const char *folder,
                                                      WeftError *error);

#endif
