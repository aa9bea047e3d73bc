/* The man page, the completion and docs/cli.md list all that the program takes. */
#include "cli/shell.h"

#include <string.h>

#define COMMANDS "$(weft --help | sed -n 's/^  \\([a-z-]*\\)   *[A-Z].*/\\1/p')"

TEST(every_command_and_flag_is_listed) {
    const char *missing = succeeds(
        "weft --man | sed 's/\\\\f.//g; s/\\\\-/-/g' >man.txt; weft --bash-completion >weft.bash\n"
        "for command in " COMMANDS
        "; do weft $command --help | sed -n 's/^ \\{1,6\\}\\(-., \\)\\?\\(--[a-z0-9-]*\\).*/\\2/p';"
        "  echo $command; done | sort -u | grep -v -e --help >words\n"
        "grep -qx -e --threads words || echo 'no flags were found'\n"
        "for page in man.txt weft.bash $SOURCE/docs/cli.md; do\n"
        "  while read word; do grep -qE -e \"$word([^a-z0-9-]|$)\" $page || echo $page lacks $word; done <words\n"
        "done");
    ck_assert_msg(!*missing, "%.3000s", missing);
}

static const struct {
    const char *words, *offered;
} completions[] = {{"weft ev", "eval events"},
                   {"weft eval --min-ac", "--min-accuracy"},
                   {"weft edit --head f", "first"},
                   {"weft eval --loss hu", "huber"},
                   {"weft train --keep-best a", "accuracy auc"},
                   {"weft run --filter bi", "bilinear bicubic"}};

TEST_EACH(bash_completes_commands_flags_and_choices, completions) {
    Outcome outcome =
        shell("weft --bash-completion >weft.bash && bash -c '. ./weft.bash; COMP_WORDS=(%s);"
              "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _weft weft ${COMP_WORDS[-1]} ${COMP_WORDS[-2]};"
              "echo -n ${COMPREPLY[*]}'",
              completions[row].words);
    ck_assert_str_eq(outcome.out, completions[row].offered);
}
