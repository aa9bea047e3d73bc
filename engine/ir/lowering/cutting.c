#include "ir/lowering/cutting.h"

#include "ir/options/options.h"

/* With more tiles for each worker than this, their ends are even enough. */
enum { MOST_TILES_PER_WORKER = 8 };

/* What it costs to take a tile, and the least work that is worth handing over. */
enum { TILE_OVERHEAD_NS = 300, LEAST_TILE_NS = 1000 };

/* The last worker ends later than the others by about this part of a tile, even if they all get as many. */
static const double STRAGGLING = 0.6;

/* The next smaller number of units that gives more tiles and that the division allows, or 0. */
static size_t next_finer(const Division *d, size_t per_tile) {
    if (per_tile <= 1)
        return 0;
    size_t finer = CEIL_DIV(d->units, CEIL_DIV(d->units, per_tile - 1));
    if (d->block && finer >= d->block)
        finer = ROUND_UP(finer, d->block) < per_tile ? ROUND_UP(finer, d->block) : finer - finer % d->block;
    while (finer < d->block && d->block % finer)
        finer--;
    return finer < d->least ? 0 : finer;
}

size_t workers_of(const Lowering *l) {
    return l->options ? l->options->schedule.workers / (size_t)MAX(l->n_replicas, 1) : 1;
}

bool cut_for_workers(const Lowering *l, size_t copies, double unit_ns, Division *down, Division *across) {
    size_t workers = workers_of(l);
    Division whole = {1, 1};
    across = across ? across : &whole;
    if (workers <= FEW_WORKERS || !copies || !down->units || !across->units)
        return false;
    size_t usual_height = MIN(down->per_tile, down->units),
           usual_width = MIN(across->per_tile, across->units);
    double soonest = 0;
    bool is_finer = false;
    for (size_t width = usual_width; width; width = next_finer(across, width))
        for (size_t height = usual_height; height; height = next_finer(down, height)) {
            size_t tiles = copies * CEIL_DIV(down->units, height) * CEIL_DIV(across->units, width);
            double ns = ((double)height + down->overhead) * ((double)width + across->overhead) * unit_ns;
            bool is_usual = width == usual_width && height == usual_height;
            if (!is_usual && (tiles > MOST_TILES_PER_WORKER * workers || ns < LEAST_TILE_NS))
                break;
            size_t rounds = CEIL_DIV(tiles, workers);
            double end = ((double)rounds + STRAGGLING) * (ns + TILE_OVERHEAD_NS);
            if (!is_usual && end >= soonest)
                continue;
            soonest = end;
            is_finer = !is_usual;
            down->per_tile = is_usual ? down->per_tile : height;
            across->per_tile = is_usual ? across->per_tile : width;
        }
    return is_finer;
}
