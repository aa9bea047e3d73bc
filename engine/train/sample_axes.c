/* Which axis of each array counts samples. The model's declared shapes rule out most choices, and of the rest
 * the first wins whose samples stay apart. */
#include "train/survey.h"

#include "ir/numbers.h"

enum { MOST_SURVEYS = 12 };

typedef struct {
    const WeftProgram *program;
    const WeftFeed *data;
    size_t n_data;
    TrainOptions options; /* with one of `sample_axes` for each array: the choice being made */
    int n_surveys;

    int best_rank, *best_axes;
} Search;

static const WeftPort *port_of(const Search *s, size_t index) {
    return map_get(&s->program->input_by_name, s->data[index].name);
}

/* Whether the array has the declared shape, leaving one axis (or none) aside. */
static bool fits_beside(const Search *s, size_t index, int aside) {
    const Shape *declared = &port_of(s, index)->shape, *given = &s->data[index].tensor.shape;
    if (declared->rank >= 0 && declared->rank != given->rank)
        return false;
    for (int axis = 0; axis < declared->rank; axis++)
        if (axis != aside && declared->dims[axis] >= 0 && declared->dims[axis] != given->dims[axis])
            return false;
    return true;
}

static bool is_target(const Search *s, size_t index) {
    return s->program->train && !graph_find(s->program->model->graph, s->data[index].name);
}

/* An array that could hold one value for all is taken so, unless the model leaves an axis of that length
 * free. */
static bool is_whole_as_declared(const Search *s, size_t index, int axis) {
    const Shape *declared = &port_of(s, index)->shape;
    return declared->rank >= 0 && declared->dims[axis] >= 0 && fits_beside(s, index, -1);
}

/* Lower is better. Samples that are seen to mix still train, a whole batch at a time. But where something
 * else may point into them, as edges do into nodes, they cannot be picked out or shuffled. */
enum { RANK_APART, RANK_MIXED, RANK_UNKNOWN, RANK_NONE };

static bool may_point_into_samples(const Search *s, const Survey *survey, int64_t count) {
    for (size_t i = 0; i < s->n_data; i++) {
        const Tensor *tensor = &s->data[i].tensor;
        int chosen = s->options.sample_axes.items[i].axis;
        if (chosen < 0 && weft_tensor_elements(tensor) > 1 &&
            (!type_is_float(tensor->type) || !shape_is_valid(&port_of(s, i)->shape)))
            return true;
        for (int axis = 0; axis < tensor->shape.rank && !survey->is_followed; axis++)
            if (axis != chosen && tensor->shape.dims[axis] == count)
                return true;
    }
    return false;
}

static int rank_of(const Search *s, const Survey *survey, int64_t count) {
    bool is_apart = survey->is_followed && !*survey->report.mixing;
    if (!(is_apart && survey->report.takes_any_batch) && may_point_into_samples(s, survey, count))
        return RANK_NONE;
    if (survey->is_followed)
        return is_apart ? RANK_APART : RANK_MIXED;
    for (size_t i = 0; i < s->n_data; i++)
        if (s->options.sample_axes.items[i].axis > 0)
            return RANK_NONE;
    return RANK_UNKNOWN;
}

/* All inputs that declare a number of samples must declare the same. */
static bool declares_one_batch(const Search *s) {
    int64_t batch = 0;
    for (size_t i = 0; i < s->n_data; i++) {
        int64_t own = declared_samples(&s->options, port_of(s, i));
        if (own && batch && own != batch)
            return false;
        batch = MAX(batch, own);
    }
    return true;
}

static WeftStatus try_choice(Search *s, int64_t count, WeftError *error) {
    bool has_samples = false;
    for (size_t i = 0; i < s->n_data; i++)
        has_samples |= s->options.sample_axes.items[i].axis >= 0 && !is_target(s, i);
    if (!has_samples || !declares_one_batch(s))
        return WEFT_OK;
    Survey survey;
    s->n_surveys++;
    TRY(survey_samples(s->program, &s->options, s->data, s->n_data, NULL, &survey, error));
    int rank = rank_of(s, &survey, count);
    if (rank >= s->best_rank)
        return WEFT_OK;
    s->best_rank = rank;
    for (size_t i = 0; i < s->n_data; i++)
        s->best_axes[i] = s->options.sample_axes.items[i].axis;
    return WEFT_OK;
}

static bool is_over(const Search *s) {
    return s->best_rank == RANK_APART || s->n_surveys >= MOST_SURVEYS;
}

/* Tries each choice for the arrays from `index` on in which there are `count` samples. */
static WeftStatus choose_from(Search *s, size_t index, int64_t count, WeftError *error) {
    if (index == s->n_data)
        return try_choice(s, count, error);
    const Shape *shape = &s->data[index].tensor.shape;
    int *chosen = &s->options.sample_axes.items[index].axis;
    bool may_be_shared = fits_beside(s, index, -1) && (!is_target(s, index) || shape->rank == 0);
    for (int axis = 0; axis < shape->rank && !is_over(s); axis++) {
        if (shape->dims[axis] != count || !fits_beside(s, index, axis))
            continue;
        may_be_shared &= is_whole_as_declared(s, index, axis);
        *chosen = axis;
        TRY(choose_from(s, index + 1, count, error));
    }
    *chosen = WEFT_NO_SAMPLE_AXIS;
    return may_be_shared && !is_over(s) ? choose_from(s, index + 1, count, error) : WEFT_OK;
}

/* A later axis that has just its declared length, such as that of colours, suggests no count. */
static bool suggests_count(const Search *s, size_t index, int axis) {
    const Shape *shape = &s->data[index].tensor.shape;
    return axis < shape->rank && shape->dims[axis] > 0 &&
           (axis == 0 || !is_whole_as_declared(s, index, axis));
}

static bool was_tried(const Search *s, size_t index, int axis) {
    for (int a = 0; a <= axis; a++)
        for (size_t i = 0; i < (a < axis ? s->n_data : index); i++)
            if (suggests_count(s, i, a) &&
                s->data[i].tensor.shape.dims[a] == s->data[index].tensor.shape.dims[axis])
                return true;
    return false;
}

static WeftStatus search(Search *s, WeftError *error) {
    for (int axis = 0; axis < MAX_RANK; axis++)
        for (size_t i = 0; i < s->n_data && !is_over(s); i++)
            if (suggests_count(s, i, axis) && !was_tried(s, i, axis))
                TRY(choose_from(s, 0, s->data[i].tensor.shape.dims[axis], error));
    return WEFT_OK;
}

/* As one sample, the arrays must be just what the model takes. */
static WeftStatus take_whole(const Search *s, WeftError *error) {
    bool fits = true;
    for (size_t i = 0; i < s->n_data; i++) {
        fits &= fits_beside(s, i, -1);
        s->best_axes[i] = s->options.sample_axes.items[i].axis = WEFT_NO_SAMPLE_AXIS;
    }
    Survey survey = {0};
    if (fits)
        TRY(survey_samples(s->program, &s->options, s->data, s->n_data, NULL, &survey, error));
    if (!survey.is_followed)
        return error_set(error, WEFT_INVALID,
                         "no axis of the data counts samples, nor does the model take the data whole");
    return WEFT_OK;
}

/* The program's options, with those axes for the data. */
static WeftStatus options_for(const WeftProgram *program, const WeftFeed data[], size_t n_data,
                              const int axes[], Arena *arena, TrainOptions *out, WeftError *error) {
    *out = program->options.train;
    out->sample_axes.count = n_data;
    if (!(out->sample_axes.items = ARENA_NEW(arena, SampleAxis, n_data)))
        return arena_error(arena, error);
    for (size_t i = 0; i < n_data; i++) {
        if (!map_get(&program->input_by_name, data[i].name))
            return error_set(error, WEFT_INVALID, "the model has no input named '%.200s'", data[i].name);
        if (!shape_is_valid(&data[i].tensor.shape))
            return error_set(error, WEFT_INVALID, "'%.200s' has no valid shape", data[i].name);
        out->sample_axes.items[i] = (SampleAxis){data[i].name, axes ? MAX(axes[i], WEFT_NO_SAMPLE_AXIS) : 0};
    }
    return WEFT_OK;
}

WeftStatus weft_program_find_sample_axes(const WeftProgram *program, const WeftFeed data[], size_t n_data,
                                         int axes[], WeftError *error) {
    SCOPED_ARENA(scratch);
    Search s = {
        .program = program, .data = data, .n_data = n_data, .best_rank = RANK_NONE, .best_axes = axes};
    TRY(options_for(program, data, n_data, NULL, &scratch, &s.options, error));
    TRY(search(&s, error));
    return s.best_rank == RANK_NONE ? take_whole(&s, error) : WEFT_OK;
}

WeftStatus weft_program_follow_samples(const WeftProgram *program, const WeftFeed data[], size_t n_data,
                                       const int input_axes[], int output_axes[], WeftSampleReport *report,
                                       WeftError *error) {
    SCOPED_ARENA(scratch);
    TrainOptions options;
    Survey survey;
    TRY(options_for(program, data, n_data, input_axes, &scratch, &options, error));
    TRY(survey_samples(program, &options, data, n_data, output_axes, &survey, error));
    *report = survey.report;
    return WEFT_OK;
}
