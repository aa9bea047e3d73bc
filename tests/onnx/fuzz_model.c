/* libFuzzer's entry for models. Whatever loads must also load after it is written out again. */
#include <stdlib.h>
#include <weft/model.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    WeftError error;
    WeftModel *model, *again = NULL;
    if (weft_model_load_memory(bytes, size, &model, &error) != WEFT_OK)
        return 0;
    void *written;
    if (weft_model_serialize(model, &written, &size, &error) == WEFT_OK &&
        weft_model_load_memory(written, size, &again, &error) == WEFT_INVALID)
        abort();
    free(written);
    weft_model_free(again);
    weft_model_free(model);
    return 0;
}
