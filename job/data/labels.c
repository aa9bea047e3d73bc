#include "job/data/labels.h"

#include "job/data/metadata.h"

WeftShape shape_of_scores(const WeftModel *model, const char *prediction, int64_t count) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_output(model, i)); i++)
        if (!prediction || same_text(port->name, prediction))
            break;
    return port && port->shape.rank == 1 && count == 1 ? (WeftShape){1, {1}} : (WeftShape){2, {1, count}};
}

WeftType target_type(const WeftProgram *program, const char *target) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_program_input(program, i)); i++)
        if (same_text(port->name, target) && strstr(weft_type_name(port->type), "float"))
            return port->type;
    return WEFT_FLOAT32;
}

WeftStatus label_column(const WeftData *data, const WeftModel *model, const WeftProgram *program,
                        Arena *arena, WeftFeed *out, WeftError *error) {
    const char *name = arena_text(arena, weft_program_target_name(program));
    if (!name)
        return arena_error(arena, error);
    int64_t scores = count_scores(model, data->prediction);
    if (weft_loss_kind(data->loss) == WEFT_LOSS_OF_FLAGS && scores > 0) {
        *out =
            (WeftFeed){name, {target_type(program, name), shape_of_scores(model, data->prediction, scores)}};
        return WEFT_OK;
    }
    if (data->loss && weft_loss_kind(data->loss) != WEFT_LOSS_OF_CLASSES)
        return error_set(error, WEFT_INVALID,
                         "the labels are classes, so they need --loss cross-entropy or bce");
    if (scores == 1)
        return error_set(error, WEFT_INVALID,
                         "the model has one score for its classes, so it needs --loss bce");
    *out = (WeftFeed){name, {WEFT_INT64, {1, {1}}}};
    return WEFT_OK;
}

void set_label(WeftTensor *column, size_t row, int64_t label) {
    if (column->type == WEFT_INT64) {
        ((int64_t *)column->data)[row] = label;
        return;
    }
    size_t scores = column->shape.rank > 1 ? (size_t)column->shape.dims[1] : 1,
           size = weft_type_size(column->type);
    char *to = (char *)column->data + row * scores * size;
    memset(to, 0, scores * size);
    if (scores == 1 && label == 0)
        return;
    WeftTensor one = {.type = WEFT_FLOAT32, .data = &(float){1}};
    WeftTensor place = {.type = column->type, .data = to + (scores == 1 ? 0 : (size_t)label * size)};
    UNUSED WeftStatus status = weft_tensor_convert(&one, &place, NULL); /* every type has a 1 */
}
