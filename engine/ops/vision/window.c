#include "ops/vision/window.h"

/* So that no product of two sizes overflows. */
static const int64_t LARGEST = INT32_MAX;

typedef enum { PAD_EXPLICIT, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER } AutoPad;

static AutoPad auto_pad_of(Builder *b, const Node *node) {
    static const char *const names[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
    const char *name = attr_text(node, "auto_pad", "");
    for (AutoPad mode = 0; mode < COUNT(names); mode++)
        if (same_text(name, names[mode]))
            return mode;
    if (*name)
        build_fail(b, "auto_pad is '%s', not NOTSET, VALID, SAME_UPPER or SAME_LOWER", name);
    return PAD_EXPLICIT;
}

static bool check_list(Builder *b, const char *name, Ints list, int count, int64_t least) {
    if (!build_require(b, list.count == count, "%s has %d numbers, not %d", name, list.count, count))
        return false;
    for (int i = 0; i < count; i++)
        if (list.items[i] < least || list.items[i] > LARGEST)
            build_fail(b, "%s cannot hold %lld", name, (long long)list.items[i]);
    return !build_failed(b);
}

/* Item `index` of an attribute that has `count` numbers. The least that it may hold is its default. */
static int64_t listed(Builder *b, const Node *node, const char *name, int count, int index, int64_t least) {
    Ints list = attr_ints(node, name);
    return list.count && check_list(b, name, list, count, least) ? list.items[index] : least;
}

static WindowAxis *spatial_axis(Window *window, int index) {
    return &window->axes[WINDOW_AXES - window->rank + index];
}

static int64_t extent(const WindowAxis *axis) {
    return (axis->size - 1) * axis->dilation + 1;
}

/* Everything but the size of the output. */
static bool read_axes(Builder *b, const Node *node, Ints size, Window *window) {
    const Shape *x = &node->in[0]->shape;
    int rank = x->rank - 2;
    if (rank > WINDOW_AXES)
        build_unsupported(b, "an image of %d dimensions; weft takes 1 to 3", rank);
    if (!build_require(b, rank > 0, "the input %s is not a batch of images", shape_text(x).text) ||
        !check_list(b, "the kernel's shape", size, rank, 1) ||
        !check_list(b, "the image's shape", (Ints){x->dims + 2, rank}, rank, 0))
        return false;
    *window = (Window){.batch = x->dims[0], .rank = rank};
    for (int i = 0; i < WINDOW_AXES; i++)
        window->axes[i] = (WindowAxis){.in = 1, .out = 1, .size = 1, .stride = 1, .dilation = 1};
    bool has_pads = auto_pad_of(b, node) == PAD_EXPLICIT;
    for (int i = 0; i < rank; i++) {
        *spatial_axis(window, i) = (WindowAxis){
            .in = x->dims[2 + i],
            .size = size.items[i],
            .stride = listed(b, node, "strides", rank, i, 1),
            .dilation = listed(b, node, "dilations", rank, i, 1),
            .pad = has_pads ? listed(b, node, "pads", 2 * rank, i, 0) : 0,
            .pad_end = has_pads ? listed(b, node, "pads", 2 * rank, rank + i, 0) : 0,
        };
        if (window_size(window) > LARGEST || extent(spatial_axis(window, i)) > LARGEST)
            build_fail(b, "the kernel is too large");
        if (build_failed(b))
            return false;
    }
    return true;
}

static void share_padding(WindowAxis *axis, int64_t total, AutoPad mode) {
    int64_t half = total / 2;
    axis->pad = mode == PAD_SAME_UPPER ? half : total - half;
    axis->pad_end = total - axis->pad;
}

bool window_of_node(Builder *b, const Node *node, Ints size, Window *window) {
    if (!read_axes(b, node, size, window))
        return false;
    AutoPad mode = auto_pad_of(b, node);
    bool rounds_up = mode == PAD_EXPLICIT && attr_int(node, "ceil_mode", 0);
    for (int i = 0; i < window->rank; i++) {
        WindowAxis *a = spatial_axis(window, i);
        if (mode >= PAD_SAME_UPPER) {
            a->out = CEIL_DIV(a->in, a->stride);
            share_padding(a, MAX((a->out - 1) * a->stride + extent(a) - a->in, 0), mode);
            continue;
        }
        int64_t padded = a->in + a->pad + a->pad_end;
        int64_t room = padded - extent(a) + (rounds_up ? a->stride - 1 : 0);
        if (!build_require(b, room >= 0, "the kernel spans %lld on axis %d, but the padded input only %lld",
                           (long long)extent(a), 2 + i, (long long)padded))
            return false;
        a->out = room / a->stride + 1;
        if (rounds_up && (a->out - 1) * a->stride >= a->in + a->pad)
            a->out--; /* it would start in the padding */
    }
    return true;
}

bool transposed_window_of_node(Builder *b, const Node *node, Ints size, Window *window) {
    if (!read_axes(b, node, size, window))
        return false;
    window->is_transposed = true;
    AutoPad mode = auto_pad_of(b, node);
    Ints wanted = attr_ints(node, "output_shape");
    if (wanted.count == window->rank + 2) /* some exporters include the batch and the channels */
        wanted = (Ints){wanted.items + 2, window->rank};
    if (wanted.count && !check_list(b, "output_shape", wanted, window->rank, 0))
        return false;
    for (int i = 0; i < window->rank; i++) {
        WindowAxis *a = spatial_axis(window, i);
        int64_t extra = listed(b, node, "output_padding", window->rank, i, 0);
        int64_t unpadded = (a->in - 1) * a->stride + extent(a) + extra;
        if (wanted.count || mode >= PAD_SAME_UPPER) {
            a->out = wanted.count ? wanted.items[i] : a->in * a->stride;
            share_padding(a, MAX(unpadded - a->out, 0), mode);
        } else {
            a->out = unpadded - a->pad - a->pad_end;
        }
        if (a->out < 0 || a->out > LARGEST)
            build_fail(b, "axis %d of the output would have %lld elements", 2 + i, (long long)a->out);
    }
    return !build_failed(b);
}

Window window_transposed(Window window) {
    for (int i = 0; i < WINDOW_AXES; i++)
        SWAP(window.axes[i].in, window.axes[i].out);
    window.is_transposed = !window.is_transposed;
    return window;
}

int64_t window_inputs(const Window *window) {
    return window->axes[0].in * window->axes[1].in * window->axes[2].in;
}

int64_t window_outputs(const Window *window) {
    return window->axes[0].out * window->axes[1].out * window->axes[2].out;
}

int64_t window_size(const Window *window) {
    return window->axes[0].size * window->axes[1].size * window->axes[2].size;
}

bool window_is_pointwise(const Window *window) {
    for (const WindowAxis *a = window->axes; a < window->axes + WINDOW_AXES; a++)
        if (a->size != 1 || a->stride != 1 || a->pad || a->in != a->out)
            return false;
    return true;
}

Shape window_output_shape(const Window *window, int64_t channels, bool channels_last) {
    Shape shape = {window->rank + 2, {window->batch}};
    shape.dims[channels_last ? window->rank + 1 : 1] = channels;
    for (int i = 0; i < window->rank; i++)
        shape.dims[(channels_last ? 1 : 2) + i] = window->axes[WINDOW_AXES - window->rank + i].out;
    return shape;
}

/* The taps t for which start + t * dilation lies in 0 .. limit - 1. */
static Reach taps_within(const WindowAxis *a, int64_t start, int64_t limit) {
    int64_t first = start < 0 ? CEIL_DIV(-start, a->dilation) : 0;
    int64_t end = limit > start ? MIN(CEIL_DIV(limit - start, a->dilation), a->size) : 0;
    return (Reach){MAX(end - first, 0), first, 1, start + first * a->dilation, a->dilation};
}

static int64_t common_divisor(int64_t x, int64_t y) {
    return y ? common_divisor(y, x % y) : x;
}

Reach window_reach(const Window *window, int axis, int64_t output) {
    const WindowAxis *a = &window->axes[axis];
    if (!window->is_transposed)
        return taps_within(a, output * a->stride - a->pad, a->in);

    /* Seen from the last input backwards, only the taps that land on a multiple of the stride count. */
    int64_t last = (a->in - 1) * a->stride, common = common_divisor(a->stride, a->dilation);
    Reach all = taps_within(a, last - output - a->pad, last + 1);
    for (int64_t skipped = 0; skipped < MIN(all.count, a->stride); skipped++) {
        int64_t back = all.input + skipped * a->dilation, step = a->stride / common;
        if (back % a->stride == 0)
            return (Reach){CEIL_DIV(all.count - skipped, step), all.tap + skipped, step,
                           (last - back) / a->stride, -a->dilation / common};
    }
    return (Reach){0};
}

static int64_t output_coordinate(const Window *window, int64_t pixel, int axis) {
    for (int later = WINDOW_AXES - 1; later > axis; later--)
        pixel /= window->axes[later].out;
    return pixel % window->axes[axis].out;
}

size_t window_taps(const Window *window, int64_t pixel, Tap taps[]) {
    Reach d = window_reach(window, 0, output_coordinate(window, pixel, 0));
    Reach h = window_reach(window, 1, output_coordinate(window, pixel, 1));
    Reach w = window_reach(window, 2, output_coordinate(window, pixel, 2));
    const WindowAxis *height = &window->axes[1], *width = &window->axes[2];
    size_t count = 0;
    for (int64_t i = 0; i < d.count; i++) {
        for (int64_t j = 0; j < h.count; j++) {
            int64_t line = (d.input + i * d.input_step) * height->in + h.input + j * h.input_step;
            int64_t tap_line = (d.tap + i * d.tap_step) * height->size + h.tap + j * h.tap_step;
            for (int64_t k = 0; k < w.count; k++)
                taps[count++] = (Tap){line * width->in + w.input + k * w.input_step,
                                      tap_line * width->size + w.tap + k * w.tap_step};
        }
    }
    return count;
}

size_t window_most_taps(const Window *window) {
    return MIN(window_size(window), window_inputs(window));
}

int64_t window_divisor(const Window *window, int64_t pixel, bool counts_padding) {
    /* With ceil_mode a window may hang over the padding. PyTorch does not count that part, and ONNX's
     * reference does. Models come from the first, so the second decides only for dilated windows, which
     * PyTorch lacks. */
    if (counts_padding &&
        window->axes[0].dilation + window->axes[1].dilation + window->axes[2].dilation > WINDOW_AXES)
        return window_size(window);
    int64_t count = 1;
    for (int axis = 0; axis < WINDOW_AXES; axis++) {
        const WindowAxis *a = &window->axes[axis];
        int64_t start = output_coordinate(window, pixel, axis) * a->stride;
        count *= counts_padding ? taps_within(a, start, a->pad + a->in + a->pad_end).count
                                : taps_within(a, start - a->pad, a->in).count;
    }
    return count;
}
