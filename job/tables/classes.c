#include "job/tables/classes.h"

#include "job/data/metadata.h"
#include "job/tables/numbers.h"
#include <inttypes.h>
#include <stdlib.h>

enum { USUAL_IGNORE_INDEX = -100 };

/* In NFC and without the spaces around it; 7.0 is 7. */
static WeftStatus label_in_cell(const Table *table, size_t column, Arena *arena, const char **out,
                                WeftError *error) {
    const char *cell = table_cell(table, column);
    int64_t number;
    *out = is_whole_number(cell, &number) ? arena_printf(arena, "%" PRId64, number) : trimmed(arena, cell);
    if (!*out)
        return arena_error(arena, error);
    return **out ? composed_name(arena, *out, out, error)
                 : cell_error(table, column, error, "the cell is empty");
}

/* ---- Finding the classes ---- */

WeftStatus census_add(Census *census, const Table *table, size_t column, size_t most, Arena *arena,
                      WeftError *error) {
    const char *cell = table_cell(table, column), *name = NULL;
    Tally *tally = map_get(&census->tallies, cell);
    if (!tally) {
        TRY(label_in_cell(table, column, arena, &name, error));
        tally = map_get(&census->tallies, name);
    }
    if (!tally) {
        if (census->names.count == most)
            return cell_error(
                table, column, error,
                "there are more than %zu different labels by now (%s, ...). A column of numbers needs "
                "--loss mse, l1 or huber",
                most, names_label(census->names.items, 4).text);
        tally = arena_copy(arena, &(Tally){.name = name, .first_line = table->line}, sizeof *tally);
        if (!tally || !ARRAY_PUSH(arena, &census->names, name) ||
            !map_put(arena, &census->tallies, name, tally))
            return arena_error(arena, error);
        census->n_numbers += is_whole_number(name, &(int64_t){0});
    }
    tally->rows++;
    return !name || map_put(arena, &census->tallies, cell, tally) ? WEFT_OK : arena_error(arena, error);
}

const Tally *rarest_label(const Census *census) {
    const Tally *rarest = NULL;
    EACH (name, census->names) {
        const Tally *tally = map_get(&census->tallies, *name);
        rarest = !rarest || tally->rows < rarest->rows ? tally : rarest;
    }
    return rarest;
}

/* Of labels that differ only in case, the most common spelling. */
static WeftStatus merge_cases(const Census *census, Arena *arena, Names *out, WeftError *error) {
    Map usual = {0};
    Names folded = {0};
    EACH (name, census->names) {
        const char *key = folded_name(arena, *name);
        const Tally *tally = map_get(&census->tallies, *name), *rival = key ? map_get(&usual, key) : NULL;
        if (!key || (!rival && !ARRAY_PUSH(arena, &folded, key)) ||
            ((!rival || tally->rows >= rival->rows) && !map_put(arena, &usual, key, tally)))
            return arena_error(arena, error);
    }
    EACH (key, folded)
        *key = ((const Tally *)map_get(&usual, *key))->name;
    sort_names(&folded);
    *out = folded;
    return WEFT_OK;
}

static int64_t number_in(const char *name) {
    return strtoll(name, NULL, 10);
}

static int in_numeric_order(const void *a, const void *b) {
    int64_t left = number_in(*(const char *const *)a), right = number_in(*(const char *const *)b);
    return (left > right) - (left < right);
}

WeftStatus census_classes(Census *census, int64_t scores, Arena *arena, Names *out, WeftError *error) {
    Names *names = &census->names;
    int64_t wanted = scores == 1 ? 2 : scores;
    if (census->n_numbers < names->count || !names->count) {
        sort_names(names);
        *out = *names;
        /* A and a are two classes only if the model has room for both. */
        return wanted >= 0 && (int64_t)names->count > wanted ? merge_cases(census, arena, out, error)
                                                             : WEFT_OK;
    }
    qsort(names->items, names->count, sizeof *names->items, in_numeric_order);
    size_t ignored = names->count > 1 && number_in(names->items[0]) == USUAL_IGNORE_INDEX;
    Names found = {.items = names->items + ignored, .count = names->count - ignored};
    int64_t highest = number_in(found.items[found.count - 1]);

    /* Numbers that can be the classes' own are. Others, such as 1 to 5 or -1 and 1, are names. */
    *out = (Names){0};
    if (wanted >= 0 && ((int64_t)found.count == wanted || highest >= wanted))
        *out = found;
    else
        for (int64_t i = 0; i < wanted; i++)
            if (!names_add(arena, out, "%" PRId64, i))
                return arena_error(arena, error);
    return WEFT_OK;
}

/* ---- Finding a cell's class ---- */

/* Stands for a folded name that several classes have. */
static const char *const shared_name = "";

WeftStatus class_index_new(const WeftModel *model, Arena *arena, ClassIndex *out, WeftError *error) {
    *out = (ClassIndex){0};
    TRY(read_classes(model, arena, &out->names, error));
    EACH (name, out->names) {
        const char *folded = folded_name(arena, *name);
        if (!folded || !map_put(arena, &out->exact, *name, name) ||
            !map_put(arena, &out->folded, folded, map_get(&out->folded, folded) ? &shared_name : name))
            return arena_error(arena, error);
        out->has_numbers |= is_whole_number(*name, &(int64_t){0});
    }
    return WEFT_OK;
}

WeftStatus class_of_cell(const ClassIndex *index, const Table *table, size_t column, int64_t *out,
                         WeftError *error) {
    SCOPED_ARENA(scratch);
    const char *label = table_cell(table, column), *const *found = map_get(&index->exact, label);
    if (!found) {
        TRY(label_in_cell(table, column, &scratch, &label, error));
        found = map_get(&index->exact, label);
    }
    if (!found) {
        const char *folded = folded_name(&scratch, label);
        found = folded ? map_get(&index->folded, folded) : NULL;
    }
    if (found && found != &shared_name) {
        *out = found - index->names.items;
        return WEFT_OK;
    }
    if (is_whole_number(label, out) &&
        (*out < 0 || !index->names.count || (!index->has_numbers && *out < (int64_t)index->names.count)))
        return WEFT_OK;
    return cell_error(table, column, error, "'%s' is not one of the model's classes, which are %s",
                      name_label(label).text, names_label(index->names.items, index->names.count).text);
}
