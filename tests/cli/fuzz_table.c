/* libFuzzer's entry for tables. One that begins with a brace is JSON Lines, as its name's ending would say.
 */
#include "frame/common.h"
#include "job/tables/classes.h"
#include "job/tables/numbers.h"

#include <stdlib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static WeftStatus read_all(const char *path, char decimal, WeftError *error) {
    SCOPED_ARENA(scratch);
    SCOPED_TABLE(table);
    SCOPED_NUMBERS(numbers);
    Census census = {0};
    Names expected = {.items = (const char *[]){"a"}, .count = 1}, classes;
    TRY(numbers_open(decimal, &numbers, error));
    TRY(table_open(path, &expected, decimal == ',', &table, error));
    while (table_next(&table, error) == WEFT_OK && table.has_row)
        for (size_t i = 0; i < table.header.count; i++) {
            read_number(&numbers, &table, i, &(double){0}, error);
            census_add(&census, &table, i, 100, &scratch, error);
        }
    TRY(census_classes(&census, 3, &scratch, &classes, error));
    return require_plain_marks(&numbers, &table, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    AUTO_FREE char *path =
        format_text("/tmp/weft-fuzz-%d.%s", (int)getpid(), size && *bytes == '{' ? "jsonl" : "csv");
    FILE *file = fopen(path, "wx");
    if (!file || fwrite(bytes, 1, size, file) < size || fclose(file) != 0)
        abort();
    read_all(
        path, "\0.," [size % 3], &(WeftError) { 0 });
    remove(path);
    return 0;
}
