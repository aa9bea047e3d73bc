/* NumPy's .npy: a header that is a Python dictionary, and then the elements. */
#include "job/data/formats.h"

#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>

enum { LONGEST_HEADER = 1 << 20, HEADER_ALIGNMENT = 64, TRANSPOSE_BYTES = 8 << 20 };

static const struct {
    const char *code;
    WeftType type;
} codes[] = {
    {"b1", WEFT_BOOL},      {"i1", WEFT_INT8},        {"i2", WEFT_INT16},   {"i4", WEFT_INT32},
    {"i8", WEFT_INT64},     {"u1", WEFT_UINT8},       {"u2", WEFT_UINT16},  {"u4", WEFT_UINT32},
    {"u8", WEFT_UINT64},    {"f2", WEFT_FLOAT16},     {"f4", WEFT_FLOAT32}, {"f8", WEFT_FLOAT64},
    {"c8", WEFT_COMPLEX64}, {"c16", WEFT_COMPLEX128},
};

/* Converts `size` bytes into `to`, which has room for four times as many. Returns the length, or -1 if they
 * are not valid. */
static ssize_t recode(const char *from_code, const char *to_code, const char *text, size_t size, char *to) {
    iconv_t converter = iconv_open(to_code, from_code);
    if (converter == (iconv_t)-1)
        return -1;
    size_t room = 4 * size;
    char *end = to;
    bool is_valid = iconv(converter, (char **)&text, &size, &end, &room) != (size_t)-1;
    iconv_close(converter);
    return is_valid ? end - to : -1;
}

/* ---- The header ---- */

typedef struct {
    size_t element_size;
    bool is_unicode, is_fortran;
} Header;

/* What follows 'key': */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static WeftStatus parse_type(const char *text, Array *array, Header *header, WeftError *error) {
    if (*text == '[')
        return error_set(error, WEFT_UNSUPPORTED, "it holds records: save each field as an array of its own");
    array->is_swapped = *text == '>';
    text += *text && strchr("<>|=", *text);
    char code[9];
    snprintf(code, sizeof code, "%.*s", (int)MIN(strcspn(text, "'\""), 8), text);
    if (*code == 'O')
        return error_set(
            error, WEFT_UNSUPPORTED,
            "it holds pickled Python objects, such as rows of unequal length, and not a plain array");
    if (*code == 'U' || *code == 'S') {
        array->type = WEFT_STRING;
        header->is_unicode = *code == 'U';
        header->element_size = (size_t)MAX(strtol(code + 1, NULL, 10), 1) * (header->is_unicode ? 4 : 1);
        return WEFT_OK;
    }
    for (size_t i = 0; i < COUNT(codes); i++)
        if (same_text(code, codes[i].code))
            array->type = codes[i].type;
    header->element_size = weft_type_size(array->type);
    return array->type ? WEFT_OK
                       : error_set(error, WEFT_UNSUPPORTED, "NumPy's type '%s' is not one of ONNX's", code);
}

static WeftStatus parse_shape(const char *text, WeftShape *shape, WeftError *error) {
    if (*text++ != '(')
        return error_set(error, WEFT_INVALID, "its header is damaged: it has no shape");
    while (*(text += strspn(text, " ,L")) != ')') {
        if (shape->rank == WEFT_MAX_RANK)
            return error_set(error, WEFT_UNSUPPORTED, "its rank is above the limit of %d", WEFT_MAX_RANK);
        if (*text < '0' || *text > '9')
            return error_set(error, WEFT_INVALID, "its header is damaged: the shape is not a list of sizes");
        shape->dims[shape->rank++] = strtoll(text, (char **)&text, 10);
    }
    return WEFT_OK;
}

static WeftStatus read_header(Array *array, Header *header, WeftError *error) {
    uint8_t start[12];
    TRY(bytes_read(array->bytes, 0, sizeof start, start, error));
    if (start[6] < 1 || start[6] > 3)
        return error_set(error, WEFT_UNSUPPORTED, "version %d of the .npy format is unknown", start[6]);
    size_t offset = start[6] == 1 ? 10 : 12, length = 0;
    for (size_t i = offset; i-- > 8;)
        length = length << 8 | start[i];
    if (length > LONGEST_HEADER)
        return error_set(error, WEFT_INVALID, "its header is damaged: it claims %zu bytes", length);
    SCOPED_ARENA(scratch);
    char *text = arena_alloc(&scratch, length + 1, 1);
    if (!text)
        return arena_error(&scratch, error);
    TRY(bytes_read(array->bytes, offset, length, text, error));
    array->start = offset + length;
    const char *order = value_of(text, "fortran_order");
    header->is_fortran = strncmp(order, "True", 4) == 0;
    if (!header->is_fortran && strncmp(order, "False", 5) != 0)
        return error_set(error, WEFT_INVALID, "its header is damaged: it states no order");
    TRY(parse_type(value_of(text, "descr"), array, header, error));
    return parse_shape(value_of(text, "shape"), &array->shape, error);
}

/* ---- Fortran order ---- */

/* Where the element that is at `index` in a Fortran-order row lies in a C-order one. */
static size_t position_in_row(const WeftShape *shape, size_t index) {
    size_t position = 0;
    for (int axis = 1; axis < shape->rank; axis++) {
        position = position * (size_t)shape->dims[axis] + index % (size_t)shape->dims[axis];
        index /= (size_t)shape->dims[axis];
    }
    return position;
}

/* Each column is contiguous in the file, so a band of rows is one read for each, or one in all. */
static WeftStatus transpose_into(const Array *array, size_t size, Bytes *to, WeftError *error) {
    size_t rows = (size_t)array_rows(array), columns = array_row_elements(array);
    size_t band = MIN(MAX(TRANSPOSE_BYTES / (columns * size), 1), rows),
           per_read = band == rows ? columns : 1;
    SCOPED_ARENA(scratch);
    char *read = arena_alloc(&scratch, band * per_read, size),
         *turned = arena_alloc(&scratch, band * columns, size);
    if (!read || !turned)
        return arena_error(&scratch, error);
    for (size_t first = 0; first < rows; first += band) {
        size_t count = MIN(band, rows - first);
        for (size_t column = 0; column < columns; column++) {
            if (column % per_read == 0)
                TRY(bytes_read(array->bytes, array->start + (column * rows + first) * size,
                               count * per_read * size, read, error));
            size_t position = position_in_row(&array->shape, column);
            for (size_t row = 0; row < count; row++)
                memcpy(turned + (row * columns + position) * size,
                       read + (column % per_read * count + row) * size, size);
        }
        TRY(bytes_append(to, turned, count * columns * size, error));
    }
    return WEFT_OK;
}

static WeftStatus leave_fortran_order(Array *array, size_t size, WeftError *error) {
    Bytes *turned;
    TRY(bytes_temporary(&turned, error));
    WeftStatus status = transpose_into(array, size, turned, error);
    bytes_free(array->bytes);
    array->bytes = turned;
    array->start = 0;
    return status;
}

/* ---- Reading ---- */

static WeftStatus read_texts(Array *array, const Header *header, size_t count, WeftError *error) {
    SCOPED_ARENA(scratch);
    size_t size = header->element_size;
    if (!(array->texts = ARENA_NEW(&array->arena, char *, count)))
        return arena_error(&array->arena, error);
    char *element = arena_alloc(&scratch, size + 1, 1), *decoded = arena_alloc(&scratch, size + 1, 4);
    if (!element || !decoded)
        return arena_error(&scratch, error);
    const char *code = array->is_swapped ? "UTF-32BE" : "UTF-32LE";
    for (size_t i = 0; i < count; i++) {
        TRY(bytes_read(array->bytes, array->start + i * size, size, element, error));
        ssize_t length = header->is_unicode ? recode(code, "UTF-8", element, size, decoded) : 0;
        if (length < 0)
            return error_set(error, WEFT_INVALID, "element %zu is not valid Unicode", i);
        decoded[length] = '\0';
        if (!(array->texts[i] = arena_text(&array->arena, header->is_unicode ? decoded : element)))
            return arena_error(&array->arena, error);
    }
    return WEFT_OK;
}

WeftStatus npy_open(Array *array, WeftError *error) {
    Header header = {0};
    TRY(read_header(array, &header, error));
    TRY(check_array_size(array, header.element_size, error));
    size_t count = (size_t)array_rows(array) * array_row_elements(array);
    if (header.is_fortran && array->shape.rank > 1 && count > 0)
        TRY(leave_fortran_order(array, header.element_size, error));
    return array->type == WEFT_STRING ? read_texts(array, &header, count, error) : WEFT_OK;
}

/* ---- Writing ---- */

enum { MOST_HEADER_BYTES = 512 };

/* Gives its length. */
static size_t make_header(char to[MOST_HEADER_BYTES], const char *code, const WeftShape *shape) {
    char header[80 + 24 * WEFT_MAX_RANK];
    static_assert(sizeof header + 2 * HEADER_ALIGNMENT <= MOST_HEADER_BYTES, "with its prefix and padding");
    char *end = header + sprintf(header, "{'descr': '<%.24s', 'fortran_order': False, 'shape': (", code);
    for (int axis = 0; axis < shape->rank; axis++)
        end += sprintf(end, "%s%" PRId64 ",", axis ? " " : "", shape->dims[axis]);
    memcpy(end, ")}", sizeof ")}");
    int length = ((int)strlen(header) + 10) / HEADER_ALIGNMENT * HEADER_ALIGNMENT + HEADER_ALIGNMENT - 10;
    return (size_t)snprintf(to, MOST_HEADER_BYTES, NPY_MAGIC "%c%c%c%c%-*s\n", 1, 0, length & 0xff,
                            length >> 8, length - 1, header);
}

/* NULL for a type that NumPy lacks. */
static const char *code_of(WeftType type) {
    for (size_t i = 0; i < COUNT(codes); i++)
        if (codes[i].type == type)
            return codes[i].code;
    return NULL;
}

NpyMaker npy_start(const WeftTensor *tensor) {
    char initial = weft_type_name(tensor->type)[0], header[MOST_HEADER_BYTES];
    WeftType stored = code_of(tensor->type) ? tensor->type
                      : initial == 'i'      ? WEFT_INT8
                      : initial == 'u'      ? WEFT_UINT8
                                            : WEFT_FLOAT32;
    size_t header_bytes = make_header(header, code_of(stored), &tensor->shape);
    return (NpyMaker){tensor, stored, header_bytes,
                      header_bytes + weft_tensor_elements(tensor) * weft_type_size(stored)};
}

size_t npy_next(NpyMaker *maker, void *to, size_t room) {
    const WeftTensor *tensor = maker->tensor;
    float piece[1024];
    const char *from = (const char *)piece;
    size_t count = MIN(room, maker->bytes - maker->done), size = weft_type_size(maker->stored);
    size_t at = maker->done - maker->header_bytes;
    if (maker->done < maker->header_bytes) {
        count = MIN(count, make_header((char *)piece, code_of(maker->stored), &tensor->shape) - maker->done);
        from += maker->done;
    } else if (count && maker->stored == tensor->type) {
        from = (const char *)tensor->data + at;
    } else if (count) {
        count = MIN(count, sizeof piece - at % size);
        WeftShape shape = {1, {(int64_t)CEIL_DIV(at % size + count, size)}};
        char *first = (char *)tensor->data + at / size * weft_type_size(tensor->type);
        UNUSED WeftStatus status = weft_tensor_convert(&(WeftTensor){tensor->type, shape, first},
                                                       &(WeftTensor){maker->stored, shape, piece}, NULL);
        assert(status == WEFT_OK);
        from += at % size;
    }
    memcpy(to, from, count);
    maker->done += count;
    return count;
}

static WeftStatus write_texts(FILE *stream, const WeftTensor *tensor, WeftError *error) {
    const char *const *texts = tensor->data;
    size_t count = weft_tensor_elements(tensor), width = 1;
    for (size_t i = 0; i < count; i++)
        width = MAX(width, strlen(texts[i]));
    SCOPED_ARENA(scratch);
    char *code = arena_printf(&scratch, "U%zu", width), *wide = arena_alloc(&scratch, width, 4);
    if (!code || !wide)
        return arena_error(&scratch, error);
    char header[MOST_HEADER_BYTES];
    fwrite(header, 1, make_header(header, code, &tensor->shape), stream);
    for (size_t i = 0; i < count; i++) {
        memset(wide, 0, 4 * width);
        if (recode("UTF-8", "UTF-32LE", texts[i], strlen(texts[i]), wide) < 0)
            return error_set(error, WEFT_INVALID, "string %zu is not UTF-8, so NumPy cannot hold it", i);
        fwrite(wide, 4, width, stream);
    }
    return WEFT_OK;
}

WeftStatus npy_write(FILE *stream, const WeftTensor *tensor, WeftError *error) {
    if (tensor->type == WEFT_STRING)
        return write_texts(stream, tensor, error);
    NpyMaker maker = npy_start(tensor);
    char piece[1 << 16];
    for (size_t made; (made = npy_next(&maker, piece, sizeof piece));)
        fwrite(piece, 1, made, stream);
    return WEFT_OK;
}
