/* Float32 pools with channels last. */
#include "kernels/vision/gather.h"
#include "ops/vision/pool.h"
#include "ops/vision/walk.h"

enum { READS_PER_TILE = 1 << 17 };

typedef struct {
    StripWalk walk;
    PoolKind kind;
    size_t channels;
    bool finds_winners;
    const GatherKernels *kernels;
} PoolArgs;

static float factor_of(const PoolArgs *args, size_t pixel) {
    const Window *window = &args->walk.window;
    if (args->kind != POOL_MEAN && args->kind != POOL_PADDED_MEAN)
        return 1;
    return 1.0f / window_divisor(window, pixel % window_outputs(window), args->kind == POOL_PADDED_MEAN);
}

static void pool_tile(const Tile *tile) {
    const PoolArgs *args = tile->args;
    PoolOperands operands = {tile->in[0], tile->out[0], args->channels,
                             .winners = args->finds_winners ? tile->out[1] : NULL,
                             .routes = args->kind == POOL_ROUTE ? tile->in[1] : NULL};
    Strips strips = walk_box(&args->walk, tile->index, tile->scratch);
    float factor = 1;
    for (const Strip *strip = strips.items; strip < strips.items + strips.count; strip++) {
        if (args->kind == POOL_MAX) {
            args->kernels->max_pool(&operands, strip);
            continue;
        }
        if (strip == strips.items || strip->taps != strip[-1].taps || !strip[-1].n_taps)
            factor = factor_of(args, strip->out[0]);
        args->kernels->sum_pool(&operands, strip, factor);
    }
}

static void pool_touches(const void *args, size_t index, Range in[], Range out[]) {
    const PoolArgs *a = args;
    Range image = in[0];
    walk_touches(&a->walk, index, &in[0], &out[0]);
    if (a->finds_winners)
        walk_touches(&a->walk, index, &image, &out[1]);
}

WeftStatus lower_channels_last_pool(Lowering *l, const Node *node) {
    const Pooling *pooling = node->params;
    PoolArgs args = {.kind = pooling->kind,
                     .channels = value_dim(node->in[0], -1),
                     .finds_winners = node->n_out > 1,
                     .kernels = PICK_KERNELS(gather_kernels, l->isa)};
    size_t reads = args.channels * MAX(window_most_taps(&pooling->window), 4);
    TRY(walk_plan(l, &pooling->window, MAX(READS_PER_TILE / reads, 4 * STRIP_ROWS), &args.walk));
    walk_cut_finer(l, &args.walk, 1, (double)reads / BYTES_PER_NS, 1, NULL);
    return emit(l, (Task){pool_tile, args.walk.n_boxes, ARGS(args), .scratch_bytes = args.walk.scratch_bytes,
                          .touches = pool_touches});
}
