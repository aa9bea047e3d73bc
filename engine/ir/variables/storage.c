#include "ir/variables/storage.h"
#include "ir/numbers.h"
#include "ir/variables/staging.h"
#include <math.h>

Shape variable_whole_shape(const Variable *variable) {
    Shape shape = variable->shape;
    if (variable->spread) { /* its initializer had room for the axis */
        UNUSED WeftStatus status = weft_grouping_shape_on_host(variable->spread->groups, "", &shape, NULL);
        assert(status == WEFT_OK);
    }
    return shape;
}

size_t variable_whole_bytes(const Variable *variable) {
    return variable_bytes(variable) * (variable->spread ? weft_grouping_count(variable->spread->groups) : 1);
}

static WeftStatus read_on_stage(Variable *variable, size_t first, size_t bytes, void *to, WeftError *error) {
    return variable->spread ? spread_read(variable->spread, first, bytes, to, error)
                            : variable_read_local(variable, first, bytes, to, error);
}

WeftStatus variable_read(Variable *variable, size_t first, size_t bytes, void *to, WeftError *error) {
    const Variable *holder = variable_holder(variable);
    if (!holder->holders)
        return read_on_stage(variable, first, bytes, to, error);
    const Staging *staging = holder->staging;
    unsigned stage = lowest_stage(holder->writers ? holder->writers : holder->holders);
    if (stage == staging->own)
        TRY(read_on_stage(variable, first, bytes, to, error));
    return ranks_broadcast(&(Site){staging->job}, stage * staging->peers.ranks, to, bytes, error);
}

WeftStatus variable_write(Variable *variable, size_t first, size_t bytes, const void *from,
                          WeftError *error) {
    if (!variable_is_here(variable_holder(variable)))
        return WEFT_OK;
    if (variable->spread)
        return spread_write(variable->spread, first, bytes, from, error);
    for (size_t copy = 0; copy < (size_t)MAX(variable->copies, 1); copy++)
        TRY(variable_write_local(variable, copy * variable_bytes(variable) + first, bytes, from, error));
    return WEFT_OK;
}

enum { PIECE = 1 << 14 }; /* elements that are converted at a time */

WeftStatus variable_read_narrow(Variable *variable, size_t first, size_t count, void *to, WeftError *error) {
    WeftType type = variable_model_type(variable);
    size_t size = weft_type_size(type);
    if (type == variable->type)
        return variable_read(variable, first * size, count * size, to, error);
    float wide[PIECE] = {0};
    for (size_t done = 0; done < count; done += PIECE) {
        Shape piece = SHAPE((int64_t)MIN(count - done, PIECE));
        TRY(variable_read(variable, (first + done) * sizeof *wide, (size_t)piece.dims[0] * sizeof *wide, wide,
                          error));
        TRY(weft_tensor_convert(&(Tensor){WEFT_FLOAT32, piece, wide},
                                &(Tensor){type, piece, (char *)to + done * size}, error));
    }
    return WEFT_OK;
}

WeftStatus variable_write_narrow(Variable *variable, size_t first, size_t count, const void *from,
                                 WeftError *error) {
    WeftType type = variable_model_type(variable);
    size_t size = weft_type_size(type);
    if (type == variable->type)
        return variable_write(variable, first * size, count * size, from, error);
    float wide[PIECE];
    for (size_t done = 0; done < count; done += PIECE) {
        Shape piece = SHAPE((int64_t)MIN(count - done, PIECE));
        TRY(weft_tensor_convert(&(Tensor){type, piece, (char *)from + done * size},
                                &(Tensor){WEFT_FLOAT32, piece, wide}, error));
        TRY(variable_write(variable, (first + done) * sizeof *wide, (size_t)piece.dims[0] * sizeof *wide,
                           wide, error));
    }
    return WEFT_OK;
}

static WeftStatus gather_contents(Variable *variable, Arena *scratch, Stored *contents, WeftError *error) {
    SCOPED_ARENA(passing);
    Arena *arena = !variable->spread || variable->spread->site.rank == 0 ? scratch : &passing;
    WeftType type = variable_model_type(variable);
    Shape shape = variable_whole_shape(variable);
    void *data = arena_alloc(arena, (size_t)shape_elements(&shape), weft_type_size(type));
    if (!data)
        return arena_error(arena, error);
    *contents = (Stored){type, shape, arena == scratch ? data : NULL};
    return variable_read_narrow(variable, 0, (size_t)shape_elements(&shape), data, error);
}

WeftStatus variable_contents(Variable *variable, Arena *scratch, Stored *contents, WeftError *error) {
    if (variable->spread || variable_model_type(variable) != variable->type)
        return gather_contents(variable, scratch, contents, error);
    TRY(variable_load(variable, error));
    *contents = (Stored){variable->type, variable->shape, variable->data};
    const Spill *spill = variable->spill;
    if (spill)
        *contents = (Stored){
            .type = variable->type,
            .shape = variable->shape,
            .file = spill->file,
            .offset = variable->spill_offset,
            .path = spill->folder,
        };
    return WEFT_OK;
}

WeftStatus variable_park(Variable *variable, const Spill *spill, size_t offset, Stored *contents,
                         WeftError *error) {
    WeftType type = variable_model_type(variable);
    *contents = (Stored){type, variable_whole_shape(variable), .file = spill->file, .offset = offset,
                         .path = spill->folder};
    char piece[1 << 16];
    size_t size = weft_type_size(type), total = variable_whole_elements(variable);
    for (size_t first = 0, count; first < total; first += count) {
        count = MIN(total - first, sizeof piece / size);
        TRY(variable_read_narrow(variable, first, count, piece, error));
        if (spill->is_open)
            TRY(spill_write(spill, offset + first * size, count * size, piece, error));
    }
    return WEFT_OK;
}

static WeftStatus count_not_finite(Variable *holder, WeftType type, double *found, WeftError *error) {
    size_t size = weft_type_size(holder->type), total = variable_local_bytes(holder) / size;
    double raw[2048], numbers[COUNT(raw)];
    for (size_t first = 0; first < total && type_is_float(holder->type); first += COUNT(raw)) {
        size_t count = MIN(COUNT(raw), total - first), here = 0;
        TRY(variable_read_local(holder, first * size, count * size, raw, error));
        load_doubles(holder->type, raw, 0, count, numbers);
        if (type != holder->type) { /* what a master copy holds may be too large for the model */
            store_doubles(type, raw, 0, count, numbers);
            load_doubles(type, raw, 0, count, numbers);
        }
        for (size_t i = 0; i < count; i++)
            here += !isfinite(numbers[i]);
        *found += (double)here;
    }
    return WEFT_OK;
}

WeftStatus variable_require_finite(Variable *variable, const char *label, WeftError *error) {
    double found = 0;
    Variable *holder = variable_holder(variable);
    if (variable_is_here(holder))
        TRY(count_not_finite(holder, variable_model_type(variable), &found, error));
    if (holder->holders)
        TRY(weft_transport_sum(holder->staging->job, &found, 1, error));
    else if (variable->spread)
        TRY(weft_transport_sum(variable->spread->site.transport, &found, 1, error));
    return found == 0 ? WEFT_OK
                      : error_set(error, WEFT_CHECK_FAILED,
                                  "'%s' holds a NaN or an infinity, so it is not saved", label);
}
