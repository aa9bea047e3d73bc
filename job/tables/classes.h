/* The cells of a column of labels, as classes. */
#pragma once

#include "base/map.h"
#include "job/tables/reader.h"

typedef struct {
    const char *name;
    size_t rows, first_line;
} Tally;

/* The different labels of a column. A zeroed one is empty. */
typedef struct {
    Map tallies; /* by name, and by each way in which a cell has spelled it */
    Names names;
    size_t n_numbers; /* of the names that are whole numbers */
} Census;

/* Counts the label in that column of the current row. `most` bounds the memory that this takes. */
WeftStatus census_add(Census *census, const Table *table, size_t column, size_t most, Arena *arena,
                      WeftError *error);

/* The classes of a model with `scores` for each sample, which is -1 if that is unknown. */
WeftStatus census_classes(Census *census, int64_t scores, Arena *arena, Names *out, WeftError *error);

/* Of too many labels, the likeliest slip. NULL if there is none. */
const Tally *rarest_label(const Census *census);

/* Finds the class of a cell. */
typedef struct {
    Names names;
    Map exact, folded;
    bool has_numbers; /* as names, so that no other number can be a class's index */
} ClassIndex;

WeftStatus class_index_new(const WeftModel *model, Arena *arena, ClassIndex *out, WeftError *error);

/* By its name, by a name in another letter case, or by its number. A negative number that is no name is
 * passed on, for the loss to ignore or refuse. */
WeftStatus class_of_cell(const ClassIndex *index, const Table *table, size_t column, int64_t *out,
                         WeftError *error);
