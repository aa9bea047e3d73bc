/* bench-generate FOLDER [THREADS [CONTEXT]]: tokens a second after 128 and 4,096 tokens of context, and the
 * share of the memory's bandwidth that this is. Tokens and plain reads take turns on the same threads, since
 * the bandwidth of a shared machine changes from second to second. */
#include "base/clock.h"
#include "base/pages.h"
#include <stdio.h>
#include <stdlib.h>
#include <weft/generate.h>
#include <weft/weft.h>

enum { ROUNDS = 9, TOKENS = 4, PROBE_TILES = 256, PROBE_TILE_BYTES = 2 << 20 };

static WeftError error;

static void must(WeftStatus status) {
    if (status != WEFT_OK) {
        fprintf(stderr, "bench-generate: %s\n", error.message);
        exit(1);
    }
}

static WeftStatus read_tile(void *ones, WeftTaskId task, uint32_t tile, void *scratch, unsigned worker) {
    return memchr((char *)ones + (size_t)tile * PROBE_TILE_BYTES, 0, PROBE_TILE_BYTES) ? WEFT_INVALID
                                                                                       : WEFT_OK;
}

/* In bytes a nanosecond. */
static double bandwidth(WeftPool *pool, char *ones) {
    uint64_t start = clock_ns();
    must(weft_pool_for(pool, PROBE_TILES, 0, read_tile, ones, &error));
    return (double)PROBE_TILES * PROBE_TILE_BYTES / (double)(clock_ns() - start);
}

static double ns_per_token(WeftGenerator *generator, int count) {
    uint64_t start = clock_ns();
    WeftGenerated next;
    for (int i = 0; i < count; i++)
        must(weft_generator_next(generator, &next, &error));
    return (double)(clock_ns() - start) / count;
}

/* The resident weights, and the cache. */
static double bytes_per_token(WeftGenerator *generator) {
    WeftRequest *request = weft_generator_request(generator);
    size_t bytes = weft_request_footprint(request).constant_bytes;
    const WeftPort *port;
    WeftTensor state;
    for (size_t i = 0; (port = weft_program_input(weft_generator_program(generator), i)); i++)
        bytes +=
            weft_request_state(request, port->name, &state, NULL) == WEFT_OK ? weft_tensor_bytes(&state) : 0;
    return (double)bytes;
}

static double median(double x[ROUNDS]) {
    for (int i = 1; i < ROUNDS; i++)
        for (int k = i; k > 0 && x[k - 1] > x[k]; k--)
            SWAP(x[k - 1], x[k]);
    return x[ROUNDS / 2];
}

static void measure(WeftGenerator *generator, WeftPool *pool, char *ones, int64_t context) {
    weft_generator_cut(generator, 0);
    for (int64_t i = 0; i < context; i++)
        must(weft_generator_add_tokens(generator, &(int64_t){(context + i * 37) % 251}, 1, &error));
    WeftSampling sampling = {ROUNDS * TOKENS + 1, .ignores_eos = true};
    if (weft_generator_start(generator, &sampling, &error) != WEFT_OK) {
        printf("%7d  %s\n", (int)context, error.message);
        return;
    }
    double prompt_ns = ns_per_token(generator, 1), ns[ROUNDS], rates[ROUNDS], shares[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        rates[round] = bandwidth(pool, ones);
        ns[round] = ns_per_token(generator, TOKENS);
        shares[round] = bytes_per_token(generator) / ns[round] / rates[round];
    }
    printf("%7d  %10.0f  %8.1f  %10.0f  %11.1f  %4.0f%%\n", (int)context, 1e9 * (double)context / prompt_ns,
           1e9 / median(ns), bytes_per_token(generator) / 1e6, median(rates), 100 * median(shares));
}

int main(int argc, char *argv[]) {
    if (argc < 2) {
        fputs("usage: bench-generate FOLDER [THREADS [CONTEXT]]\n", stderr);
        return 2;
    }
    WeftPool *pool;
    WeftOptions *options;
    WeftGenerator *generator;
    must(weft_pool_new(argc > 2 ? (unsigned)strtoul(argv[2], NULL, 10) : weft_default_threads(), &pool,
                       &error));
    must(weft_options_new(&options, &error));
    weft_options_set_pool(options, pool);
    must(weft_generator_new(&(WeftGeneratorSpec){argv[1], .options = options}, &generator, &error));
    size_t bytes = (size_t)PROBE_TILES * PROBE_TILE_BYTES;
    char *ones = pages_alloc(bytes);
    if (!ones)
        return 1;
    memset(ones, 1, bytes);
    puts("context  prompt / s  tokens/s  MB a token  memory GB/s  share");
    measure(generator, pool, ones, argc > 3 ? strtol(argv[3], NULL, 10) : 128);
    if (argc <= 3)
        measure(generator, pool, ones, 4096);
    pages_free(ones, bytes);
    weft_generator_free(generator);
    weft_options_free(options);
    weft_pool_free(pool);
    return 0;
}
