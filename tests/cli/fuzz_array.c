/* libFuzzer's entry for data files. The first bytes choose the format, as a name's ending would. */
#include "frame/common.h"
#include "job/data/array.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void read_all(const char *path, const WeftPort *port) {
    WeftError error;
    Array *array;
    if (array_open(path, port, &array, &error) != WEFT_OK)
        return;
    const WeftType types[] = {array->type, WEFT_FLOAT32, WEFT_INT64};
    for (size_t i = 0; i < COUNT(types); i++) {
        AUTO_FREE void *data =
            allocate((size_t)array_rows(array) * array_row_elements(array), sizeof(WeftTensor));
        array_read(array, 0, array_rows(array), types[i], data, &error);
    }
    array_free(array);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    uint8_t first = size ? bytes[0] : 0;
    const char *ending = first == 'P' ? "npz" : first == 0x93 || first == 0x1f || first == 0 ? "npy" : "pb";
    AUTO_FREE char *path = format_text("/tmp/weft-fuzz-%d.%s", (int)getpid(), ending);
    FILE *file = fopen(path, "wx");
    if (!file || fwrite(bytes, 1, size, file) < size || fclose(file) != 0)
        abort();
    read_all(path, NULL);
    if (same_text(ending, "pb")) {
        read_all(path, &(WeftPort){"x", .is_sequence = true});
        read_all(path, &(WeftPort){"x", .is_optional = true});
    }
    remove(path);
    return 0;
}
