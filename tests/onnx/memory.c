/* Each allocation of building, saving and loading fails in turn. The linker routes them through here. */
#include "onnx/wire_text.h"

#include <stdlib.h>
#include <weft/builder.h>

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *block, size_t size);

static long countdown = -1;

void *__wrap_malloc(size_t size) {
    return countdown-- ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return countdown-- ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *block, size_t size) {
    return countdown-- ? __real_realloc(block, size) : NULL;
}

static WeftStatus build_and_save(void) {
    static float numbers[2000];
    WeftBuilder *b;
    TRY(weft_builder_new(17, &b, &test_error));
    const char *flag =
        weft_builder_input(b, &(WeftPort){"flag", WEFT_BOOL, {1, {-1}}, {"n"}, .is_optional = true});
    weft_builder_open_scope(b, "scope");
    const char *w = weft_builder_initializer(b, NULL, &(WeftTensor){WEFT_FLOAT32, {1, {2000}}, numbers});
    weft_builder_op(b, "my:Unknown", WEFT_INPUTS(flag, "ghost"));
    weft_builder_set_texts(b, "texts", (const char *[]){"a"}, 1);
    weft_builder_open_body(b, "body");
    weft_builder_output(b, &(WeftPort){w});
    weft_builder_close(b);
    weft_builder_metadata(b, "key", "value");
    WeftModel *model;
    TRY(weft_builder_finish(b, &model, &test_error));
    WeftStatus status = weft_model_save(model, "built.onnx", &test_error);
    weft_model_free(model);
    return status;
}

static WeftStatus load_everything(void) {
    const char *const paths[] = {"built.onnx", "function.onnx"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        WeftModel *model;
        TRY(weft_model_load(paths[i], &model, &test_error));
        weft_model_free(model);
    }
    WeftTensor *list;
    TRY(weft_tensor_load("list.pb", &(WeftPort){.is_sequence = true}, &list, &test_error));
    WeftStatus status = weft_tensor_save(list, NULL, "again.pb", &test_error);
    weft_tensor_free(list);
    return status;
}

static WeftStatus (*const jobs[])(void) = {build_and_save, load_everything};

TEST_EACH(running_out_of_memory_is_a_status, jobs) {
    write_wire("list.pb", "2:1 3{1:2 2:8 6:'a' 6:'b'} 3{1:10000 2:21 9:z5000}");
    write_wire(
        "function.onnx",
        GRAPH(NODE(UNARY("F", "w",
                         "y")) "5{1:4 2:2 8:'w' 14:1 13{1:'location' 2:'list.pb'}}") "25{1:'F' 4:'a' 5:'a'}");
    MUST(build_and_save());
    for (long failing = 0;; failing++) {
        countdown = failing;
        WeftStatus status = jobs[row]();
        bool has_failed = countdown < 0;
        countdown = -1;
        ck_assert_msg(status == (has_failed ? WEFT_NO_MEMORY : WEFT_OK), "allocation %ld: status %d, %s",
                      failing, status, test_error.message);
        if (!has_failed)
            break;
    }
}
