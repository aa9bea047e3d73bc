/* The manual says what the program does: its commands run, and its lists are whole. */
#include "cli/shell.h"

#include <string.h>

/* Of each ```sh block below the line <!-- tested -->: the weft commands, and assignments. */
#define EXTRACT                                                                                              \
    "awk '/^```/ { inside = marked } { marked = $0 == \"<!-- tested -->\"; sub(/^build\\/weft /, \"weft \") }" \
    "     inside && (goes_on || /^(weft |[a-zA-Z_]+=)/) { print; goes_on = /\\\\$/ }'"

static const char *const pages[] = {"docs/tutorial.md"};

TEST_EACH(the_commands_of_a_page_run, pages) {
    Outcome outcome = shell("ln -s $SOURCE/data $SOURCE/examples . && mkdir build && %s $SOURCE/%s >page.sh &&"
                            "grep -q '^weft ' page.sh && sh -ex page.sh", EXTRACT, pages[row]);
    size_t length = strlen(outcome.err);
    ck_assert_msg(outcome.status == 0, "%s: %s", pages[row], outcome.err + (length > 1500 ? length - 1500 : 0));
}

#define COMMANDS "$(weft --help | sed -n 's/^  \\([a-z-]*\\)   *[A-Z].*/\\1/p')"

TEST(every_command_and_flag_is_listed) {
    const char *missing = succeeds(
        "weft --man | sed 's/\\\\f.//g; s/\\\\-/-/g' >man.txt; weft --bash-completion >weft.bash\n"
        "for command in " COMMANDS "; do weft $command --help | sed -n 's/^ \\{1,6\\}\\(-., \\)\\?\\(--[a-z0-9-]*\\).*/\\2/p';"
        "  echo $command; done | sort -u | grep -v -e --help >words\n"
        "grep -qx -e --threads words || echo 'no flags were found'\n"
        "for page in man.txt weft.bash $SOURCE/docs/cli.md; do\n"
        "  while read word; do grep -qE -e \"$word([^a-z0-9-]|$)\" $page || echo $page lacks $word; done <words\n"
        "done");
    ck_assert_msg(!*missing, "%.3000s", missing);
}

static const struct {
    const char *words, *offered;
} completions[] = {{"weft ev", "eval events"}, {"weft eval --min-a", "--min-accuracy"}, {"weft edit --head f", "first"}};

TEST_EACH(bash_completes_commands_flags_and_choices, completions) {
    Outcome outcome = shell("weft --bash-completion >weft.bash && bash -c '. ./weft.bash; COMP_WORDS=(%s);"
                            "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _weft weft ${COMP_WORDS[-1]} ${COMP_WORDS[-2]};"
                            "echo -n ${COMPREPLY[*]}'", completions[row].words);
    ck_assert_str_eq(outcome.out, completions[row].offered);
}
