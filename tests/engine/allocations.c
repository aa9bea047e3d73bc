/* Counts the library's allocations, and fails each in turn. The linker sends them here. */
#include "base/error.h"
#include "support/text_model.h"
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <weft/state.h>

void *__real_malloc(size_t size), *__real_calloc(size_t count, size_t size),
    *__real_realloc(void *block, size_t size);
void *__wrap_malloc(size_t size), *__wrap_calloc(size_t count, size_t size),
    *__wrap_realloc(void *block, size_t size);
int __real_posix_memalign(void **block, size_t alignment, size_t size);
int __wrap_posix_memalign(void **block, size_t alignment, size_t size);
void *__real_mmap64(void *at, size_t size, int protection, int flags, int file, off_t offset);
void *__wrap_mmap64(void *at, size_t size, int protection, int flags, int file, off_t offset);

static atomic_long n_allocations, doomed = -1;

static bool is_refused(void) {
    return n_allocations++ == doomed;
}

void *__wrap_malloc(size_t size) {
    return is_refused() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return is_refused() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size) {
    return is_refused() ? NULL : __real_realloc(block, size);
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size) {
    return is_refused() ? ENOMEM : __real_posix_memalign(block, alignment, size);
}

void *__wrap_mmap64(void *at, size_t size, int protection, int flags, int file, off_t offset) {
    return is_refused() ? MAP_FAILED : __real_mmap64(at, size, protection, flags, file, offset);
}

static const struct {
    const char *model, *input;
    bool trains;
} jobs[] = {
    {"input x f32[1,8,40,40]; weight k f32[32,8,3,3]; weight w f32[32,300]; weight g f32[300]; c = Conv(x, k); r = Relu(c);"
     "p = GlobalAveragePool(r); f = Flatten(p); m = MatMul(f, w); n = LayerNormalization(m, g); y = Softmax(n); output y",
     "f32[1,8,40,40]"},
    {"input x f32[5]; weight m i64[] = 3; at = NonZero(x); g = Gather(x, at);"
     "y = Loop(m, , g) body={ input i; input go; input s; n = Add(s, s); output go n }; output y",
     "f32[5]"},
    {"input x f32[4,20]; weight w f32[20,90]; weight b f32[90]; h = Gemm(x, w, b); t = Tanh(h); y = ReduceMean(t); output y",
     "f32[4,20]", true},
};

typedef struct {
    WeftModel *model;
    WeftOptions *options;
    TestRun run;
} Job;

static WeftStatus do_job(Job *job, int row, const void *bytes, size_t size, const WeftTensor *input) {
    TRY(weft_model_load_memory(bytes, size, &job->model, &test_error));
    TRY(weft_options_new(&job->options, &test_error));
    weft_options_set_threads(job->options, 1);
    if (jobs[row].trains) {
        weft_options_set_loss(job->options, "y", NULL);
        weft_options_set_optimizer(job->options, &(WeftOptimizer){WEFT_ADAM});
    }
    TRY(weft_compile(job->model, job->options, &job->run.program, &test_error));
    TRY(weft_request_new(job->run.program, &job->run.request, &test_error));
    TRY(weft_request_set_input(job->run.request, "x", input, &test_error));
    return weft_request_run(job->run.request, &test_error);
}

TEST_EACH(every_failed_allocation_is_a_status, jobs) {
    WeftModel *model = text_model("%s", jobs[row].model);
    WeftTensor input = text_tensor(jobs[row].input);
    void *bytes;
    size_t size;
    MUST(weft_model_serialize(model, &bytes, &size, &test_error));
    weft_model_free(model);
    for (long victim = 0;; victim++) {
        Job job = {0};
        n_allocations = 0;
        doomed = victim;
        WeftStatus status = do_job(&job, row, bytes, size, &input);
        doomed = -1;
        bool was_reached = n_allocations > victim;
        test_run_free(&job.run);
        weft_options_free(job.options);
        weft_model_free(job.model);
        if (!was_reached) {
            ck_assert_msg(status == WEFT_OK && victim > 20, "%s", test_error.message);
            break;
        }
        if (status != WEFT_NO_MEMORY && status != WEFT_OK) /* a failure may cost no more than a name */
            ck_abort_msg("allocation %ld: %s", victim, test_error.message);
    }
    free(bytes);
}

TEST(a_warm_run_allocates_nothing) {
    TestRun run;
    MUST(test_run(&run, text_model("%s", jobs[0].model), NULL, NULL));
    long before = n_allocations; /* check itself allocates, so nothing is asserted in between */
    WeftStatus status = WEFT_OK;
    for (int i = 0; i < 3 && status == WEFT_OK; i++)
        status = weft_request_run(run.request, &test_error);
    long after = n_allocations;
    MUST(status);
    ck_assert_int_gt(before, 0);
    ck_assert_int_eq(after, before);
    test_run_free(&run);
}

TEST(a_growing_state_allocates_nothing) {
    WeftModel *model = text_model("input x f32[1,4]; input past f32[n,4]; all = Concat(past, x) axis=0;"
                                  "t = Transpose(all); s = MatMul(x, t); w = Softmax(s); y = MatMul(w, all);"
                                  "output y all");
    WeftTensor x = text_tensor("f32[1,4]");
    WeftOptions *options;
    TestRun run;
    MUST(weft_options_new(&options, &test_error));
    weft_options_add_state(options, "past", "all", 0);
    MUST(weft_compile(model, options, &run.program, &test_error));
    MUST(weft_request_new(run.program, &run.request, &test_error));
    MUST(weft_request_set_input(run.request, "x", &x, &test_error));
    WeftStatus status = weft_request_run(run.request, &test_error);
    long before = n_allocations;
    for (int i = 1; i < 100 && status == WEFT_OK; i++)
        status = weft_request_run(run.request, &test_error);
    long after = n_allocations;
    MUST(status);
    ck_assert_int_eq(weft_request_extent(run.request), 100);
    ck_assert_int_eq(after, before);
    test_run_free(&run);
    weft_options_free(options);
    weft_model_free(model);
}
