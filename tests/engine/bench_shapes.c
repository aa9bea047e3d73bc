/* What a new input shape costs, and whether memory stays flat under many of them.
 * Usage: bench-shapes [MODEL], for a model whose inputs are int64[batch,sequence]. */
#include "base/clock.h"
#include "base/common.h"
#include "chain.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { N_CLIENTS = 8, N_SHAPES = 1000, ROUNDS = 3, LONGEST = 125 };

static WeftProgram *program;
static int64_t ones[N_CLIENTS * LONGEST];

static double run_ms(WeftRequest *request, int64_t batch, int64_t length) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_program_input(program, i)); i++)
        must(weft_request_set_input(request, port->name,
                                    &(WeftTensor){WEFT_INT64, {2, {batch, length}}, ones}, &failure));
    uint64_t start = clock_ns();
    must(weft_request_run(request, &failure));
    return (double)(clock_ns() - start) / 1e6;
}

static double resident_mib(void) {
    long size = 0, resident = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || fscanf(file, "%ld %ld", &size, &resident) != 2)
        exit(1);
    fclose(file);
    return (double)resident * 4096 / (1 << 20);
}

static int smaller_first(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_new_shapes(void) {
    WeftRequest *request;
    must(weft_request_new(program, &request, &failure));
    run_ms(request, 1, 64);
    double extra[41];
    for (size_t i = 0; i < COUNT(extra); i++) {
        double first = run_ms(request, 1, 8 + (int64_t)i);
        extra[i] = first - run_ms(request, 1, 8 + (int64_t)i);
    }
    qsort(extra, COUNT(extra), sizeof *extra, smaller_first);
    printf("a new shape costs %.2f ms more than a repeated one (median of %zu)\n", extra[COUNT(extra) / 2],
           COUNT(extra));
    weft_request_free(request);
}

/* Shapes come in a scrambled order, so that large ones are met early. */
static void *send_shapes(void *argument) {
    int client = (int)(intptr_t)argument;
    WeftRequest *request;
    must(weft_request_new(program, &request, &failure));
    run_ms(request, N_CLIENTS, LONGEST);
    for (int sent = client; sent < ROUNDS * N_SHAPES; sent += N_CLIENTS) {
        int shape = sent * 377 % N_SHAPES;
        run_ms(request, 1 + shape / LONGEST, 1 + shape % LONGEST);
        if (client == 0 && sent % 400 == 96)
            printf("after %4d shapes from %d threads: %.0f MiB resident\n", sent, N_CLIENTS, resident_mib());
    }
    weft_request_free(request);
    return NULL;
}

int main(int argc, char **argv) {
    for (size_t i = 0; i < COUNT(ones); i++)
        ones[i] = 1;
    WeftModel *model = NULL;
    if (argc > 1)
        must(weft_model_load(argv[1], &model, &failure));
    else
        model = chain_model(300);
    must(weft_compile(model, NULL, &program, &failure));
    weft_model_free(model);
    time_new_shapes();
    pthread_t clients[N_CLIENTS];
    for (intptr_t i = 0; i < N_CLIENTS; i++)
        pthread_create(&clients[i], NULL, send_shapes, (void *)i);
    for (int i = 0; i < N_CLIENTS; i++)
        pthread_join(clients[i], NULL);
    weft_program_free(program);
}
