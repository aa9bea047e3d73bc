/* Questions about the numbers in stored tensors. Large ones are read in pieces, and seldom further than the
 * first piece. */
#include "compile/parameters/analysis.h"

#include "ir/numbers.h"
#include "onnx/tensors.h"
#include <math.h>
#include <stdlib.h>

enum { PIECE = 1 << 20 }; /* bytes */

static bool read_bytes(Analysis *a, const Stored *stored, size_t first, size_t bytes, void *to) {
    return !has_failed(a) && (!bytes || stored_read(stored, first, bytes, to, &a->failure) == WEFT_OK);
}

void read_numbers(Analysis *a, const Stored *stored, size_t first, size_t count, double *to) {
    double raw[NUMBERS_AT_ONCE];
    size_t size = weft_type_size(stored->type);
    if (read_bytes(a, stored, first * size, count * size, raw))
        load_doubles(stored->type, raw, 0, count, to);
    else
        memset(to, 0, count * sizeof *to);
}

static int by_bits(const void *left, const void *right) {
    return memcmp(left, right, sizeof(double));
}

static size_t count_different(double *numbers, size_t count) {
    qsort(numbers, count, sizeof *numbers, by_bits);
    size_t different = count > 0;
    for (size_t i = 1; i < count; i++)
        different += by_bits(&numbers[i], &numbers[i - 1]) != 0;
    return different;
}

static bool holds_only(Analysis *a, const Stored *stored, double number) {
    double numbers[NUMBERS_AT_ONCE];
    size_t total = (size_t)shape_elements(&stored->shape);
    for (size_t first = 0; first < total && !has_failed(a); first += COUNT(numbers)) {
        size_t count = MIN(COUNT(numbers), total - first);
        read_numbers(a, stored, first, count, numbers);
        for (size_t i = 0; i < count; i++)
            if (numbers[i] != number)
                return false;
    }
    return true;
}

/* It looks at the middle, since a table of embeddings may start with a row of zeros. */
Pattern pattern_of(Analysis *a, const Stored *stored) {
    enum { ENOUGH = 64 }; /* different numbers, even in a tensor that was pruned */
    double numbers[NUMBERS_AT_ONCE] = {0};
    size_t total = (size_t)shape_elements(&stored->shape), count = MIN(total, COUNT(numbers));
    if (!type_in(stored->type, TYPES_FLOAT))
        return PATTERN_REGULAR;
    read_numbers(a, stored, (total - count) / 2, count, numbers);
    size_t different = count_different(numbers, count);
    if (different <= 1)
        return holds_only(a, stored, numbers[0]) ? PATTERN_UNIFORM : PATTERN_REGULAR;
    bool is_round = true;
    for (size_t i = 0; i < count; i++)
        is_round &= numbers[i] * 8 == round(numbers[i] * 8);
    return !is_round && (different > count / 2 || different >= ENOUGH) ? PATTERN_IRREGULAR : PATTERN_REGULAR;
}

bool has_repeats(Analysis *a, const Stored *stored) {
    double numbers[NUMBERS_AT_ONCE];
    size_t count = MIN((size_t)shape_elements(&stored->shape), COUNT(numbers));
    read_numbers(a, stored, 0, count, numbers);
    return count_different(numbers, count) < count * 3 / 4;
}

/* ---- Copies ---- */

Hash likeness_of(Analysis *a, const Stored *stored) {
    size_t total = (size_t)shape_elements(&stored->shape);
    double ends[2] = {0};
    for (size_t i = 0; total && i < COUNT(ends); i++)
        read_numbers(a, stored, i * (total - 1), 1, &ends[i]);
    return hash_bytes(hash_word(hash_word((Hash){0}, stored->type), total), ends, sizeof ends);
}

static bool is_same(Analysis *a, const Stored *one, const Stored *other, char *pieces) {
    size_t total = one == other ? 0 : stored_bytes(one);
    for (size_t first = 0; first < total; first += PIECE) {
        size_t bytes = MIN(total - first, PIECE);
        if (!read_bytes(a, one, first, bytes, pieces) ||
            !read_bytes(a, other, first, bytes, pieces + PIECE) || memcmp(pieces, pieces + PIECE, bytes) != 0)
            return false;
    }
    return true;
}

/* A block of the tall one's rows against a stretch of each row of the wide one. */
static bool is_transpose(Analysis *a, const Stored *tall, const Stored *wide, char *block, size_t most) {
    size_t rows = (size_t)tall->shape.dims[0], columns = (size_t)tall->shape.dims[1];
    size_t size = weft_type_size(tall->type);
    char *stretch = block + most * columns * size;
    for (size_t first = 0; first < rows; first += most) {
        size_t count = MIN(most, rows - first);
        if (!read_bytes(a, tall, first * columns * size, count * columns * size, block))
            return false;
        for (size_t column = 0; column < columns; column++) {
            if (!read_bytes(a, wide, (column * rows + first) * size, count * size, stretch))
                return false;
            for (size_t row = 0; row < count; row++)
                if (memcmp(stretch + row * size, block + (row * columns + column) * size, size) != 0)
                    return false;
        }
    }
    return true;
}

bool fits_view(const Shape *shape, const Shape *of, bool is_transposed) {
    if (!is_transposed)
        return shape_equal(shape, of);
    return of->rank == 2 && shape_equal(shape, &SHAPE(of->dims[1], of->dims[0]));
}

bool is_copy(Analysis *a, const Stored *copy, const Stored *stored, bool is_transposed) {
    if (copy->type != stored->type || !fits_view(&copy->shape, &stored->shape, is_transposed))
        return false;
    if (is_transposed && copy->shape.dims[0] < stored->shape.dims[0])
        SWAP(copy, stored);
    size_t row = is_transposed ? ((size_t)copy->shape.dims[1] + 1) * weft_type_size(copy->type) : PIECE;
    size_t most = MAX(2 * PIECE / row, 2);
    char *room = malloc(most * row);
    bool found = has_room(a, room) &&
                 (is_transposed ? is_transpose(a, copy, stored, room, most) : is_same(a, copy, stored, room));
    free(room);
    return found;
}

/* ---- Views ---- */

WeftStatus apply_view(Arena *arena, View view, const Stored *from, Shape shape, Stored *out,
                      WeftError *error) {
    *out = *from;
    if (!view.functions[0] && !view.is_repeated && !view.is_transposed)
        return WEFT_OK;
    TRY(make_resident(arena, out, error));
    size_t size = weft_type_size(from->type), total = (size_t)shape_elements(&shape);
    char *data = arena_alloc(arena, total, size);
    if (!data)
        return arena_error(arena, error);
    int64_t strides[MAX_RANK];
    shape_strides(&from->shape, strides);
    if (view.is_transposed)
        SWAP(strides[0], strides[1]);
    for (int axis = 0; view.is_repeated && axis < shape.rank; axis++)
        strides[axis] = from->shape.dims[axis] == 1 ? 0 : strides[axis];
    for (size_t i = 0; i < total; i++) {
        size_t source = 0, rest = i;
        for (int axis = shape.rank; axis-- > 0; rest /= (size_t)shape.dims[axis])
            source += rest % (size_t)shape.dims[axis] * (size_t)strides[axis];
        memcpy(data + i * size, (const char *)out->data + source * size, size);
        for (size_t k = 0; k < COUNT(view.functions) && view.functions[k]; k++)
            store_double(from->type, data, i, view.functions[k]->apply(load_double(from->type, data, i)));
    }
    *out = (Stored){.type = from->type, .shape = shape, .data = data};
    return WEFT_OK;
}
