/* RoiAlign and MaxRoiPool: a fixed grid of bins over each region of an image. Either way a bin is a weighted
 * sum of some pixels, so one walk over the bins serves the result and the gradient. */
#include "ops/sampling/sampling.h"

#include "ir/lowering/lower.h"
#include "ir/numbers.h"
#include <math.h>

typedef enum { ALIGNED_MEAN, ALIGNED_MAX, WHOLE_PIXEL_MAX } Pooling;

BEGIN_UNPADDED
typedef struct {
    Pooling pooling;
    WeftType type, box_type, index_type;
    int64_t batch, channels, n_regions, size[2], bins[2]; /* height, then width */
    int64_t samples;
    double scale, shift;
} Regions;
END_UNPADDED

/* One channel of one image, and if it is the gradient that is wanted, that too. */
typedef struct {
    const Regions *regions;
    const void *x;
    void *dx;
    size_t first;
    double dy, sum;
} Plane;

typedef struct {
    size_t pixel;
    double weight;
} Term;

static double term_value(const Plane *plane, Term term) {
    return term.weight * load_double(plane->regions->type, plane->x, plane->first + term.pixel);
}

static void add_term(Plane *plane, Term term) {
    WeftType type = plane->regions->type;
    size_t at = plane->first + term.pixel;
    if (plane->dx)
        store_double(type, plane->dx, at, load_double(type, plane->dx, at) + plane->dy * term.weight);
    else
        plane->sum += term_value(plane, term);
}

typedef struct {
    Term term;
    double value;
    bool is_set;
} Largest;

static void offer(const Plane *plane, Largest *largest, Term term) {
    double value = term_value(plane, term);
    if (!largest->is_set || value > largest->value)
        *largest = (Largest){term, value, true};
}

/* The two pixels around a position along one axis. More than a pixel outside, both weigh nothing. */
static void straddle(double position, int64_t length, Term pair[2]) {
    double is_near = position >= -1 && position <= (double)length;
    position = position > 0 ? MIN(position, (double)length - 1) : 0;
    size_t below = (size_t)position;
    pair[0] = (Term){below, is_near * (1 - (position - (double)below))};
    pair[1] = (Term){MIN(below + 1, (size_t)length - 1), is_near - pair[0].weight};
}

static void align_bin(Plane *plane, const double box[4], const int64_t bin[2]) {
    const Regions *r = plane->regions;
    double start[2], step[2];
    int64_t samples[2];
    for (int axis = 0; axis < 2; axis++) {
        double low = box[1 - axis] * r->scale - r->shift, length = (box[3 - axis] - box[1 - axis]) * r->scale;
        double width = (r->shift ? length : MAX(length, 1)) / (double)r->bins[axis];
        samples[axis] = r->samples > 0 ? r->samples
                        : width > 0    ? (int64_t)ceil(MIN(width, 4.0 * (double)r->size[axis]))
                                       : 0;
        step[axis] = width / (double)MAX(samples[axis], 1);
        start[axis] = low + (double)bin[axis] * width + step[axis] / 2;
    }
    Largest largest = {0};
    for (int64_t i = 0; i < samples[0]; i++) {
        for (int64_t k = 0; k < samples[1]; k++) {
            Term rows[2], columns[2];
            straddle(start[0] + (double)i * step[0], r->size[0], rows);
            straddle(start[1] + (double)k * step[1], r->size[1], columns);
            for (int corner = 0; corner < 4; corner++) {
                Term term = {rows[corner / 2].pixel * (size_t)r->size[1] + columns[corner % 2].pixel,
                             rows[corner / 2].weight * columns[corner % 2].weight};
                if (r->pooling == ALIGNED_MAX)
                    offer(plane, &largest, term);
                else
                    add_term(plane, (Term){term.pixel, term.weight / (double)(samples[0] * samples[1])});
            }
        }
    }
    if (largest.is_set)
        add_term(plane, largest.term);
}

static size_t pixel_within(double position, int64_t length) {
    return position > 0 ? (size_t)MIN(position, (double)length) : 0;
}

static void pool_bin(Plane *plane, const double box[4], const int64_t bin[2]) {
    const Regions *r = plane->regions;
    Range ranges[2];
    for (int axis = 0; axis < 2; axis++) {
        double low = round(box[1 - axis] * r->scale),
               length = MAX(round(box[3 - axis] * r->scale) - low + 1, 1);
        ranges[axis].first =
            pixel_within(low + floor((double)bin[axis] * length / (double)r->bins[axis]), r->size[axis]);
        ranges[axis].end =
            pixel_within(low + ceil((double)(bin[axis] + 1) * length / (double)r->bins[axis]), r->size[axis]);
    }
    Largest largest = {0};
    for (size_t row = ranges[0].first; row < ranges[0].end; row++)
        for (size_t column = ranges[1].first; column < ranges[1].end; column++)
            offer(plane, &largest, (Term){row * (size_t)r->size[1] + column, 1});
    if (largest.is_set)
        add_term(plane, largest.term);
}

/* A tile is a channel, so the gradient's sums keep their order. With a fourth input, dy, it gives dx. */
static void regions_tile(const Tile *tile) {
    const Regions *r = tile->args;
    size_t pixels = (size_t)(r->size[0] * r->size[1]), bins = (size_t)(r->bins[0] * r->bins[1]),
           size = weft_type_size(r->type);
    Plane plane = {r, tile->in[0], tile->in[3] ? tile->out[0] : NULL};
    for (size_t image = 0; plane.dx && image < (size_t)r->batch; image++)
        memset((char *)plane.dx + (image * (size_t)r->channels + tile->index) * pixels * size, 0,
               pixels * size);
    for (size_t region = 0; region < (size_t)r->n_regions; region++) {
        double box[4];
        load_doubles(r->box_type, tile->in[1], 4 * region, 4, box);
        int64_t image = load_int(r->index_type, tile->in[2], region);
        if (image < 0 || image >= r->batch) {
            tile_fail(tile, "region %zu is of image %lld, in a batch of %lld", region, (long long)image,
                      (long long)r->batch);
            return;
        }
        plane.first = ((size_t)(image * r->channels) + tile->index) * pixels;
        for (size_t bin = 0, at = (region * (size_t)r->channels + tile->index) * bins; bin < bins;
             bin++, at++) {
            plane.sum = 0;
            plane.dy = plane.dx ? load_double(r->type, tile->in[3], at) : 0;
            (r->pooling == WHOLE_PIXEL_MAX ? pool_bin : align_bin)(
                &plane, box, (int64_t[]){(int64_t)bin / r->bins[1], (int64_t)bin % r->bins[1]});
            if (!plane.dx)
                store_double(r->type, tile->out[0], at, plane.sum);
        }
    }
}

static void regions_infer(Builder *b, Node *node) {
    const Regions *r = attr_bytes(node, "regions");
    set_output(node, 0, r->type,
               node_input(node, 3) ? node->in[0]->shape
                                   : SHAPE(r->n_regions, r->channels, r->bins[0], r->bins[1]));
}

static WeftStatus regions_lower(Lowering *l, const Node *node) {
    const Regions *r = attr_bytes(node, "regions");
    Slots in = SLOTS(slot_of(l, node->in[0]), slot_of(l, node->in[1]), slot_of(l, node->in[2]),
                     slot_of(l, node_input(node, 3)));
    return emit(l, (Task){regions_tile, (size_t)r->channels, ARGS(*r), .in = in,
                          .flops = 1000.0 * (double)value_elements(node->out[0])});
}

static Value *regions_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return build(b, "PoolRegionsBackward", INPUTS(node->in[0], node->in[1], node->in[2], dy[0]), node->attrs);
}

static Value *pool_regions(Builder *b, Regions *r, Value *x, Value *boxes, Value *images) {
    bool fits = x->shape.rank == 4 && value_dim(x, 2) > 0 && value_dim(x, 3) > 0 &&
                type_in(boxes->type, TYPES_FLOAT) && type_in(images->type, TYPES_NUMBER) &&
                shape_equal(&boxes->shape, &SHAPE(value_elements(images), 4));
    if (!build_require(b, fits, "regions of %s do not fit an image of %s", shape_text(&boxes->shape).text,
                       shape_text(&x->shape).text) ||
        !build_require(b, r->bins[0] > 0 && r->bins[1] > 0 && r->samples <= 1024,
                       "it needs at least one bin, of at most 1024 samples a side"))
        return x;
    r->type = x->type;
    r->box_type = boxes->type;
    r->index_type = images->type;
    r->batch = value_dim(x, 0);
    r->channels = value_dim(x, 1);
    r->n_regions = value_elements(images);
    memcpy(r->size, x->shape.dims + 2, sizeof r->size);
    return build(b, "PoolRegions", INPUTS(x, boxes, images), ATTRS(bytes_attr("regions", r, sizeof *r)));
}

static void roi_align_expand(Builder *b, const Node *node, Value *out[]) {
    static const char *const modes[] = {"avg", "max", NULL}, *const coordinates[] = {
                                                                 "half_pixel", "output_half_pixel", NULL};
    Regions r = {
        checked_choice(b, node, "mode", modes),
        .bins = {attr_int(node, "output_height", 1), attr_int(node, "output_width", 1)},
        .samples = attr_int(node, "sampling_ratio", 0),
        .scale = attr_float(node, "spatial_scale", 1),
        .shift =
            node->version >= 16 && checked_choice(b, node, "coordinate_transformation_mode", coordinates) == 0
                ? 0.5
                : 0,
    };
    out[0] = pool_regions(b, &r, node->in[0], node->in[1], node->in[2]);
}

static void max_roi_pool_expand(Builder *b, const Node *node, Value *out[]) {
    Ints bins = attr_ints(node, "pooled_shape");
    if (!build_require(b, bins.count == 2, "pooled_shape needs a height and a width"))
        return;
    Regions r = {WHOLE_PIXEL_MAX, .bins = {bins.items[0], bins.items[1]},
                 .scale = attr_float(node, "spatial_scale", 1)};
    out[0] = pool_regions(b, &r, node->in[0], op_slice(b, node->in[1], 1, 1, 5),
                          op_slice(b, node->in[1], 1, 0, 1));
}

const OpDef roi_ops[] = {
    {"RoiAlign", .since = 10, .inputs = {3}, .types = TYPES_FLOAT, .expand = roi_align_expand, .widens = true,
     .no_grad = INPUT_BIT(1),
     .attributes =
         "coordinate_transformation_mode:s mode:s output_height:i output_width:i sampling_ratio:i spatial_scale:f"},
    {"MaxRoiPool", .since = 1, .inputs = {2}, .types = TYPES_FLOAT,
     .attributes = "pooled_shape:ints spatial_scale:f", .expand = max_roi_pool_expand, .widens = true,
     .no_grad = INPUT_BIT(1)},
    {"PoolRegions", DOMAIN_WEFT, .inputs = {3}, .infer = regions_infer, .lower = regions_lower,
     .grad = regions_grad, .no_grad = INPUT_BIT(1) | INPUT_BIT(2)},
    {"PoolRegionsBackward", DOMAIN_WEFT, .inputs = {4}, .infer = regions_infer, .lower = regions_lower},
    {0},
};
