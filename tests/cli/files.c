#include "cli/files.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zip.h>

void write_bytes(const char *path, const void *bytes, size_t size) {
    enter_test_folder();
    FILE *file = fopen(path, "w");
    ck_assert(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

void write_model(const char *path, const char *text) {
    enter_test_folder();
    WeftModel *model = text_model("%s", text);
    MUST(weft_model_save(model, path, &test_error));
    weft_model_free(model);
}

void write_pb(const char *path, const char *tensor) {
    enter_test_folder();
    WeftTensor value = text_tensor(tensor);
    MUST(weft_tensor_save(&value, NULL, path, &test_error));
}

void write_raw_npy(const char *path, const char *descr, const char *fortran, const char *shape,
                   const void *data, size_t size) {
    enter_test_folder();
    char header[118];
    snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", descr, fortran,
             shape);
    FILE *file = fopen(path, "w");
    ck_assert(file && fprintf(file, "\x93NUMPY\1%c%c%c%-117s\n", 0, 118, 0, header) == 128);
    ck_assert(fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

void write_npy(const char *path, const char *tensor) {
    WeftTensor value = text_tensor(tensor);
    char shape[60] = "(", *end = shape + 1;
    for (int axis = 0; axis < value.shape.rank; axis++)
        end += sprintf(end, "%" PRId64 ", ", value.shape.dims[axis]);
    *end = ')';
    const char *descr = value.type == WEFT_FLOAT32 ? "<f4" : value.type == WEFT_INT64 ? "<i8" : "|u1";
    write_raw_npy(path, descr, "False", shape, value.data, weft_tensor_bytes(&value));
}

void write_zip(const char *path, bool compressed, const char *const members[]) {
    zip_t *archive = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    ck_assert_ptr_nonnull(archive);
    for (size_t i = 0; members[i]; i++) {
        ck_assert(zip_file_add(archive, members[i], zip_source_file(archive, members[i], 0, -1), 0) >= 0);
        ck_assert(zip_set_file_compression(archive, i, compressed ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 0) == 0);
    }
    ck_assert(zip_close(archive) == 0);
}

void assert_pb(const char *path, const char *tensor) {
    WeftTensor *got, wanted = text_tensor(tensor);
    MUST(weft_tensor_load(path, NULL, &got, &test_error));
    assert_close(path, got, &wanted, 0);
    weft_tensor_free(got);
}
