/* NonMaxSuppression: of boxes that overlap, only the best is kept. */
#include "ops/sampling/sampling.h"

#include "ir/lowering/host.h"
#include "ir/numbers.h"
#include <math.h>
#include <stdlib.h>

typedef struct {
    float low[2], high[2], area, score;
    int64_t index;
} Box;

typedef struct {
    int64_t batch, class, box;
} Pick;

typedef ARRAY(Pick) Picks;

typedef struct {
    int64_t n_boxes, most;
    float overlap, least_score;
    bool is_centred, has_least_score;
} Suppression;

static Box read_box(const float numbers[4], bool is_centred) {
    Box box = {.area = 1};
    for (int axis = 0; axis < 2; axis++) {
        float a = numbers[axis], b = numbers[2 + axis];
        box.low[axis] = is_centred ? a - b / 2 : MIN(a, b);
        box.high[axis] = is_centred ? a + b / 2 : MAX(a, b);
        box.area *= box.high[axis] - box.low[axis];
    }
    return box;
}

static float overlap(const Box *a, const Box *b) {
    float shared = 1;
    for (int axis = 0; axis < 2; axis++)
        shared *= MAX(MIN(a->high[axis], b->high[axis]) - MAX(a->low[axis], b->low[axis]), 0);
    return shared > 0 ? shared / (a->area + b->area - shared) : 0;
}

static int better_first(const void *a, const void *b) {
    const Box *x = a, *y = b;
    return x->score != y->score ? (x->score < y->score) - (x->score > y->score)
                                : (x->index > y->index) - (x->index < y->index);
}

/* Leaves the chosen boxes at the front of `boxes`, and counts them. */
static int64_t choose(const Suppression *s, const float *corners, const float *scores, Box boxes[]) {
    int64_t count = 0, kept = 0;
    for (int64_t i = 0; i < s->n_boxes; i++) {
        if (isnan(scores[i]) || (s->has_least_score && scores[i] <= s->least_score))
            continue;
        boxes[count] = read_box(corners + 4 * i, s->is_centred);
        boxes[count].score = scores[i];
        boxes[count++].index = i;
    }
    qsort(boxes, (size_t)count, sizeof *boxes, better_first);
    for (int64_t i = 0; i < count && kept < s->most; i++) {
        int64_t other = 0;
        while (other < kept && !(overlap(&boxes[i], &boxes[other]) > s->overlap))
            other++;
        if (other == kept)
            boxes[kept++] = boxes[i];
    }
    return kept;
}

static const Tensor *optional_number(const HostCall *call, int input) {
    const Tensor *tensor = input < call->node->n_in ? call->in[input] : NULL;
    return tensor && type_is_numeric(tensor->type) && weft_tensor_elements(tensor) ? tensor : NULL;
}

static WeftStatus suppression_host(HostCall *call, const Node *node) {
    const Tensor *boxes = call->in[0], *scores = call->in[1];
    const int64_t *dims = scores->shape.dims;
    if (scores->type != WEFT_FLOAT32 || scores->shape.rank != 3 ||
        !shape_equal(&boxes->shape, &SHAPE(dims[0], dims[2], 4)))
        return error_set(call->error, WEFT_INVALID, "boxes of %s do not fit float32 scores of %s",
                         shape_text(&boxes->shape).text, shape_text(&scores->shape).text);
    const Tensor *most = optional_number(call, 2), *limit = optional_number(call, 3),
                 *least = optional_number(call, 4);
    Suppression s = {
        .n_boxes = dims[2],
        .most = most ? load_int(most->type, most->data, 0) : 0,
        .overlap = limit ? (float)load_double(limit->type, limit->data, 0) : 0,
        .least_score = least ? (float)load_double(least->type, least->data, 0) : 0,
        .is_centred = attr_int(node, "center_point_box", 0),
        .has_least_score = least,
    };
    Picks picks = {0};
    Box *chosen = ARENA_NEW(call->scratch, Box, (size_t)s.n_boxes);
    bool has_room = chosen;
    for (int64_t row = 0; has_room && s.n_boxes && row < dims[0] * dims[1]; row++) {
        int64_t batch = row / dims[1];
        int64_t count = choose(&s, (const float *)boxes->data + batch * s.n_boxes * 4,
                               (const float *)scores->data + row * s.n_boxes, chosen);
        for (int64_t i = 0; has_room && i < count; i++)
            has_room = ARRAY_PUSH(call->scratch, &picks, (Pick){batch, row % dims[1], chosen[i].index});
    }
    if (!has_room)
        return arena_error(call->scratch, call->error);
    return host_output_copy(call, 0, &(Tensor){WEFT_INT64, SHAPE((int64_t)picks.count, 3), picks.items});
}

const OpDef suppression_ops[] = {
    {"NonMaxSuppression", .since = 10, .inputs = {2, 5}, .types = TYPE_BIT(WEFT_FLOAT32),
     .attributes = "center_point_box:i", .host = suppression_host, .no_grad = INPUT_BIT(5) - 1},
    {0},
};
