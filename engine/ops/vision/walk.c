#include "ops/vision/walk.h"

/* Neighbours in a span lie so far apart in the output, and in the input. */
static int64_t output_step(const Window *window, int axis) {
    return window->is_transposed ? window->axes[axis].stride : 1;
}

static int64_t input_step(const Window *window, int axis) {
    return window->is_transposed ? 1 : window->axes[axis].stride;
}

/* How many outputs, from this one on, are sure to use the same taps: all up to the far edge, unless the
 * near edge still hides a tap. */
static int64_t sure_run(const Window *window, int axis, Reach reach) {
    const WindowAxis *a = &window->axes[axis];
    int64_t last_tap = reach.tap + (reach.count - 1) * reach.tap_step;
    bool hides_a_tap = window->is_transposed ? last_tap + reach.tap_step < a->size : reach.tap > 0;
    if (!reach.count || hides_a_tap)
        return 1;
    int64_t farthest = MAX(reach.input, reach.input + (reach.count - 1) * reach.input_step);
    return (a->in - 1 - farthest) / input_step(window, axis) + 1;
}

static WeftStatus find_spans(Lowering *l, StripWalk *walk, int axis) {
    const Window *window = &walk->window;
    int64_t step = output_step(window, axis), size = window->axes[axis].out;
    ARRAY(Span) spans = {0};
    for (int64_t phase = 0; phase < MIN(step, size); phase++) {
        Reach previous = {.count = -1};
        for (int64_t at = phase, run; at < size; at += run * step) {
            Reach reach = window_reach(window, axis, at);
            run = MIN(sure_run(window, axis, reach), CEIL_DIV(size - at, step));
            if (reach.count == previous.count && (!reach.count || reach.tap == previous.tap))
                spans.items[spans.count - 1].count += run;
            else if (!ARRAY_PUSH(l->arena, &spans, (Span){at, run}))
                return arena_error(l->arena, l->error);
            previous = reach;
        }
    }
    walk->spans[axis] = spans.items;
    walk->n_spans[axis] = spans.count;
    return WEFT_OK;
}

/* The batch is dimension 0, and the axes follow. */
static int64_t dimension(const Window *window, int index) {
    return index ? window->axes[index - 1].out : window->batch;
}

static void cut_boxes(StripWalk *walk, int64_t pixels) {
    walk->n_boxes = walk->box_pixels = 1;
    for (int i = WINDOW_AXES; i >= 0; i--) {
        int64_t size = MAX(dimension(&walk->window, i), 1), wanted = MAX(pixels, 1);
        int64_t pieces = MAX((size + wanted / 2) / wanted, 1);
        pieces += pieces > 1 && pieces % 2; /* or one worker would be left alone with the last */
        walk->box[i] = CEIL_DIV(size, pieces);
        if (i == WINDOW_AXES && pieces > 1)
            walk->box[i] = ROUND_UP(walk->box[i], 2 * STRIP_ROWS); /* the tallest register tile */
        walk->n_boxes *= CEIL_DIV(dimension(&walk->window, i), walk->box[i]);
        walk->box_pixels *= walk->box[i];
        pixels = pieces > 1 ? 1 : (pixels + size / 2) / size;
    }
}

/* A region is the pixels of a box that use the same taps. Each may end in a short strip. */
static size_t most_strips(const StripWalk *walk) {
    return walk->box_pixels / STRIP_ROWS + walk->most_regions;
}

/* Where no pixel has neighbours, the whole batch may as well be one line. */
static Window as_one_line(Window window) {
    window.axes[2].in = window.axes[2].out = window.batch * window_outputs(&window);
    window.axes[0].in = window.axes[0].out = window.axes[1].in = window.axes[1].out = window.batch = 1;
    return window;
}

WeftStatus walk_plan(Lowering *l, const Window *window, size_t pixels, StripWalk *walk) {
    *walk = (StripWalk){window_is_pointwise(window) ? as_one_line(*window) : *window, .most_regions = 1};
    cut_boxes(walk, pixels);
    for (int axis = 0; axis < WINDOW_AXES; axis++) {
        TRY(find_spans(l, walk, axis));
        walk->most_regions *= MIN(walk->n_spans[axis], (size_t)walk->box[1 + axis]);
    }
    size_t tap_bytes = walk->most_regions * window_most_taps(window) * sizeof(Tap);
    walk->scratch_bytes = ROUND_UP(most_strips(walk) * sizeof(Strip) + tap_bytes, CACHE_LINE);
    return WEFT_OK;
}

/* Boxes only shrink, so the scratch is still enough. Where they were whole lines, they stay so. */
void walk_cut_finer(const Lowering *l, StripWalk *walk, size_t copies, double pixel_ns, double overhead,
                    Division *across) {
    const Window *window = &walk->window;
    size_t all = window->batch * window_outputs(window), line = window->axes[2].out;
    size_t unit = all == line || (size_t)walk->box[WINDOW_AXES] < line ? STRIP_ROWS : line;
    Division down = {CEIL_DIV(all, unit), CEIL_DIV(walk->box_pixels, unit), overhead / (double)unit};
    if (!cut_for_workers(l, copies, pixel_ns * (double)unit, &down, across))
        return;
    int64_t pixels = down.per_tile * unit;
    walk->n_boxes = walk->box_pixels = 1;
    for (int i = WINDOW_AXES; i >= 0; i--) {
        int64_t size = dimension(window, i), most = MIN(walk->box[i], MAX(pixels, 1));
        walk->box[i] = i == WINDOW_AXES ? most : CEIL_DIV(size, CEIL_DIV(size, most));
        walk->n_boxes *= CEIL_DIV(size, walk->box[i]);
        walk->box_pixels *= walk->box[i];
        pixels = walk->box[i] < size ? 1 : pixels / size;
    }
}

/* Fills in the box's extent along the batch and each axis, and returns its pixels. */
static Range locate_box(const StripWalk *walk, size_t box, Span extents[1 + WINDOW_AXES]) {
    size_t first = 0, count = 1, stride = 1;
    for (int i = WINDOW_AXES; i >= 0; i--) {
        int64_t size = dimension(&walk->window, i), pieces = CEIL_DIV(size, walk->box[i]);
        int64_t start = box % pieces * walk->box[i];
        extents[i] = (Span){start, MIN(walk->box[i], size - start)};
        box /= pieces;
        first += start * stride;
        count *= extents[i].count;
        stride *= size;
    }
    return (Range){first, first + count};
}

/* From the first input along an axis that these outputs may read, to the last. */
static Span inputs_of(const Window *window, int axis, Span outputs) {
    const WindowAxis *a = &window->axes[axis];
    int64_t reach = (a->size - 1) * a->dilation, last_output = outputs.first + outputs.count - 1;
    int64_t first = window->is_transposed ? (outputs.first + a->pad - reach) / a->stride
                                          : outputs.first * a->stride - a->pad;
    int64_t last =
        window->is_transposed ? (last_output + a->pad) / a->stride : last_output * a->stride - a->pad + reach;
    return (Span){MAX(first, 0), MIN(last, a->in - 1) + 1 - MAX(first, 0)};
}

void walk_touches(const StripWalk *walk, size_t box, Range *input, Range *output) {
    const Window *window = &walk->window;
    Span extents[1 + WINDOW_AXES];
    *output =
        range_times(locate_box(walk, box, extents), output->end / (window->batch * window_outputs(window)));
    size_t first = extents[0].first, last = first + extents[0].count - 1;
    for (int axis = 0; axis < WINDOW_AXES; axis++) {
        Span span = inputs_of(window, axis, extents[1 + axis]);
        if (span.count <= 0) { /* all its taps fall on padding */
            *input = (Range){0};
            return;
        }
        first = first * window->axes[axis].in + span.first;
        last = last * window->axes[axis].in + span.first + span.count - 1;
    }
    *input = range_times((Range){first, last + 1}, input->end / (window->batch * window_inputs(window)));
}

/* ---- Listing the strips of a box ---- */

typedef struct {
    const StripWalk *walk;
    Span box[1 + WINDOW_AXES], region[WINDOW_AXES];
    Strip *next_strip;
    Tap *next_tap;
} Listing;

/* Keeps the first tap of each line of the window, and returns how many each stands for. */
static size_t merge_taps(Tap *taps, size_t *n_taps, Reach along_line) {
    size_t run = along_line.count;
    if (run < 2 || along_line.tap_step != 1 || along_line.input_step != 1)
        return 1;
    *n_taps /= run;
    for (size_t i = 0; i < *n_taps; i++)
        taps[i] = taps[i * run];
    return run;
}

/* A strip without rows, whose taps are those of the region's first pixel. */
static Strip region_taps(Listing *listing, size_t first_pixel) {
    const Window *window = &listing->walk->window;
    Strip strip = {listing->next_tap, window_taps(window, first_pixel, listing->next_tap), .run = 1};
    if (listing->walk->merges_taps)
        strip.run =
            merge_taps(listing->next_tap, &strip.n_taps, window_reach(window, 2, listing->region[2].first));
    listing->next_tap += strip.n_taps;
    return strip;
}

static void list_region(Listing *listing) {
    const Window *window = &listing->walk->window;
    const Span *images = listing->box, *region = listing->region;
    size_t in_steps[WINDOW_AXES], out_steps[WINDOW_AXES], inputs = 1, outputs = 1, first = 0;
    for (int axis = WINDOW_AXES - 1; axis >= 0; axis--) {
        in_steps[axis] = inputs * input_step(window, axis);
        out_steps[axis] = outputs * output_step(window, axis);
        first += outputs * region[axis].first;
        inputs *= window->axes[axis].in;
        outputs *= window->axes[axis].out;
    }
    Strip empty = region_taps(listing, first), *strip = NULL;
    size_t planes = region[0].count, lines = region[1].count, width = region[2].count, filled = 0;
    size_t left = images->count * planes * lines * width;
    for (size_t image = images->first; left; image++) {
        for (size_t line = 0; line < planes * lines; line++) {
            size_t d = planes > 1 ? line / lines : 0, h = line - d * lines;
            size_t in = image * inputs + d * in_steps[0] + h * in_steps[1];
            size_t out = image * outputs + first + d * out_steps[0] + h * out_steps[1];
            for (size_t w = 0; w < width; w++, left--, filled++) {
                if (!strip || filled == strip->rows) {
                    strip = listing->next_strip++;
                    strip->taps = empty.taps; /* copying the rows too would take as long as all else */
                    strip->n_taps = empty.n_taps;
                    strip->run = empty.run;
                    /* The last two share their rows, since a very short one cannot keep the CPU busy. */
                    strip->rows = left <= STRIP_ROWS ? left : MIN(CEIL_DIV(left, 2), STRIP_ROWS);
                    filled = 0;
                }
                strip->in[filled] = in + w * in_steps[2];
                strip->out[filled] = out + w * out_steps[2];
            }
        }
    }
}

static Span overlap(Span span, int64_t step, Span box) {
    int64_t skipped = box.first > span.first ? CEIL_DIV(box.first - span.first, step) : 0;
    int64_t reach = box.first + box.count - span.first;
    int64_t end = reach > 0 ? MIN(CEIL_DIV(reach, step), span.count) : 0;
    return (Span){span.first + skipped * step, end - skipped};
}

static void list_regions(Listing *listing, int axis) {
    const StripWalk *walk = listing->walk;
    if (axis == WINDOW_AXES) {
        list_region(listing);
        return;
    }
    for (size_t i = 0; i < walk->n_spans[axis]; i++) {
        Span part = overlap(walk->spans[axis][i], output_step(&walk->window, axis), listing->box[1 + axis]);
        listing->region[axis] = part;
        if (part.count > 0)
            list_regions(listing, axis + 1);
    }
}

Strips walk_box(const StripWalk *walk, size_t box, void *scratch) {
    Strip *strips = scratch;
    Listing listing = {walk, .next_strip = strips, .next_tap = (Tap *)(strips + most_strips(walk))};
    Range pixels = locate_box(walk, box, listing.box);
    list_regions(&listing, 0);
    return (Strips){strips, listing.next_strip - strips, pixels};
}
