/* Files that appear whole or not at all. */
#include "cli/shell.h"

#include <string.h>
#include <weft/file.h>

static WeftFile *file_with(const char *path, const char *text) {
    WeftFile *file;
    MUST(weft_file_check(path, &test_error));
    MUST(weft_file_create(path, &file, &test_error));
    fputs(text, weft_file_stream(file));
    return file;
}

TEST(the_old_contents_stay_until_the_end_and_links_and_modes_for_good) {
    succeeds("printf old >real && chmod 600 real && ln -s real link");
    WeftFile *file = file_with("link", "new");
    fflush(weft_file_stream(file));
    ck_assert_str_eq(succeeds("cat real"), "old");
    MUST(weft_file_close(file, WEFT_OK, &test_error));
    ck_assert_str_eq(succeeds("test -L link && cat real && stat -c %a real"), "new600\n");

    ck_assert_int_eq(weft_file_close(file_with("link", "abandoned"), WEFT_CANCELLED, NULL), WEFT_CANCELLED);
    ck_assert_str_eq(succeeds("cat real; ls -A | grep weft; true"), "new");
}

TEST(a_pipe_is_written_to_and_not_replaced) {
    succeeds("mkfifo pipe");
    FILE *reader = popen("cat pipe", "r");
    MUST(weft_file_close(file_with("pipe", "through"), WEFT_OK, &test_error));
    char line[20];
    ck_assert(fgets(line, sizeof line, reader) && strcmp(line, "through") == 0);
    pclose(reader);
    succeeds("test -p pipe");
}

TEST(impossible_paths_are_refused) {
    succeeds("touch file");
    MUST_FAIL(weft_file_check("absent/out", &test_error), WEFT_IO, "there is no folder absent/");
    MUST_FAIL(weft_file_check("file/out", &test_error), WEFT_IO, "Not a directory");
    MUST_FAIL(weft_file_check(".", &test_error), WEFT_IO, "Is a directory");
    MUST_FAIL(weft_file_check("", &test_error), WEFT_IO, "cannot write");
}

TEST(what_a_killed_job_left_goes_and_what_a_live_one_writes_stays) {
    enter_test_folder();
    WeftFile *live = file_with("first", "1");
    succeeds("touch .weft-12-0.part .weft-notes.part");
    MUST(weft_file_close(file_with("second", "2"), WEFT_OK, &test_error));
    MUST(weft_file_close(live, WEFT_OK, &test_error));
    ck_assert_str_eq(succeeds("cat first second; ls -A | grep weft"), "12.weft-notes.part\n");
}

TEST(a_link_may_lead_to_a_file_that_is_yet_to_be_made) {
    succeeds("mkdir far && ln -s far/new link");
    MUST(weft_file_close(file_with("link", "made"), WEFT_OK, &test_error));
    ck_assert_str_eq(succeeds("test -L link && cat far/new"), "made");
}

TEST(a_descriptor_keeps_appending) {
    succeeds("printf earlier >log");
    FILE *appended = fopen("log", "a"), *growing;
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(appended));
    MUST(weft_file_close(file_with(path, ", whole"), WEFT_OK, &test_error));
    MUST(weft_file_open_growing(path, false, &growing, &test_error));
    fputs(", growing", growing);
    fclose(growing);
    fclose(appended);
    ck_assert_str_eq(succeeds("cat log"), "earlier, whole, growing");
}

TEST(a_growing_file_belongs_to_one_job_at_a_time) {
    succeeds("printf old >log");
    FILE *first, *second;
    MUST(weft_file_open_growing("log", false, &first, &test_error));
    fputs("one", first);
    fflush(first);
    MUST_FAIL(weft_file_open_growing("log", false, &second, &test_error), WEFT_IO, "still running");
    MUST_FAIL(weft_file_check("log", &test_error), WEFT_IO, "still running");
    fclose(first);
    MUST(weft_file_open_growing("log", true, &second, &test_error));
    fputs(" two", second);
    fclose(second);
    ck_assert_str_eq(succeeds("cat log"), "one two");
}
